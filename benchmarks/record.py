"""Runs a benchmark and writes what it prints to docs/measured: python -m benchmarks.record NAME [ARGUMENT ...]

A run with arguments gets a file of its own, so that a part never replaces the whole.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
MEASURED = ROOT / "docs" / "measured"
# A benchmark that misses a target exits with 1, after its tables. Those figures are published too.
MISSED_A_TARGET = 1


def record(name, arguments, folder=MEASURED, root=ROOT):
    """Run the benchmark, and give its exit code. A run that crashes or prints no table leaves the old file alone."""
    command = shlex.join([name, *arguments])
    run = subprocess.run(
        [sys.executable, "-m", f"benchmarks.{name}", *arguments], cwd=root, capture_output=True, text=True
    )
    print(run.stdout, end="")
    print(run.stderr, end="", file=sys.stderr)

    has_crashed = run.returncode not in (0, MISSED_A_TARGET) or "Traceback (most recent call last)" in run.stderr
    if has_crashed or "| --- |" not in run.stdout:
        print("Nothing was recorded.", file=sys.stderr)
        return run.returncode or 2

    file_name = "-".join(re.findall(r"\w+", command))
    heading = f"# `python -m benchmarks.{command}`\n\nWritten by `python -m benchmarks.record {command}`."
    if run.returncode == MISSED_A_TARGET:
        heading += " This run missed a target."
    (folder / f"{file_name}.md").write_text(f"{heading}\n\n{run.stdout.strip()}\n", encoding="utf-8")
    return run.returncode


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    sys.exit(record(sys.argv[1], sys.argv[2:]))
