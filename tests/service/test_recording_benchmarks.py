"""The benchmarks' tables reach the manual as they were printed, and a crash replaces nothing."""

import pytest

from benchmarks.record import record

TABLE = "| Rows |\n| --- |\n| 7 |"


@pytest.mark.parametrize(("ending", "code", "is_recorded"), [("", 0, True), ("exit(1)", 1, True), ("1 / 0", 1, False)])
def test_a_run_is_recorded_unless_it_crashes(tmp_path, ending, code, is_recorded):
    (tmp_path / "benchmarks").mkdir()
    (tmp_path / "benchmarks" / "__init__.py").touch()
    (tmp_path / "benchmarks" / "toy.py").write_text(f"print({TABLE!r})\n{ending}")
    (tmp_path / "toy.md").write_text("The last run.")

    assert record("toy", [], folder=tmp_path, root=tmp_path) == code

    assert (tmp_path / "toy.md").read_text().endswith(f"{TABLE}\n" if is_recorded else "The last run.")
