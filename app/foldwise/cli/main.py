"""The `foldwise` command."""

import argparse
import sys
import traceback
from collections.abc import Sequence
from importlib.metadata import version

from foldwise.cli import evaluate, operator
from foldwise_client.errors import FoldwiseError
from foldwise_client.terminal import printable

ERROR = 2
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="foldwise", description="Cross-validation as a service.")
    parser.add_argument("--version", action="version", version=version("foldwise"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    evaluate.add_command(commands)
    operator.add_commands(commands)
    arguments = parser.parse_args(argv)
    try:
        return int(arguments.run(arguments) or 0)
    except FoldwiseError as error:
        print(printable(f"foldwise: {error.message} {error.remedy}"), file=sys.stderr)
        return ERROR
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception:
        # Python's own exit code would read as a failed gate.
        traceback.print_exc()
        return ERROR
