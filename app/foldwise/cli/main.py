"""The `foldwise` command."""

import argparse
import sys
import traceback
from collections.abc import Sequence
from importlib.metadata import version

from foldwise.cli import evaluate_flags, operator
from foldwise_client.errors import FoldwiseError
from foldwise_client.terminal import printable

ERROR = 2
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command that the arguments name, and return its exit code."""
    arguments = _build_parser().parse_args(argv)
    try:
        exit_code: int | None = arguments.run(arguments)
    except FoldwiseError as error:
        print(printable(f"foldwise: {error.message} {error.remedy}"), file=sys.stderr)
        return ERROR
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception:
        # Python's own exit code would read as a failed gate.
        traceback.print_exc()
        return ERROR
    return exit_code or 0


def _build_parser() -> argparse.ArgumentParser:
    """Declare the commands. Each sets `run` to the function that carries it out."""
    parser = argparse.ArgumentParser(prog="foldwise", description="Cross-validation as a service.")
    parser.add_argument("--version", action="version", version=version("foldwise"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    evaluate_flags.add_command(commands)
    operator.add_commands(commands)
    return parser
