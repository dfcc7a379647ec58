"""The `foldwise` command."""

import argparse
import sys
from collections.abc import Sequence
from importlib.metadata import version

from foldwise.cli import operator
from foldwise.errors import FoldwiseError

ERROR = 2
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="foldwise", description="Cross-validation as a service.")
    parser.add_argument("--version", action="version", version=version("foldwise"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    operator.add_commands(commands)
    arguments = parser.parse_args(argv)
    try:
        return int(arguments.run(arguments) or 0)
    except FoldwiseError as error:
        print(f"foldwise: {error.message} {error.remedy}", file=sys.stderr)
        return ERROR
    except KeyboardInterrupt:
        return INTERRUPTED
