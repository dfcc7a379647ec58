"""`auto` from the client and the command line."""

import json
import re
from pathlib import Path

import pytest
from sklearn.datasets import load_breast_cancer

from foldwise.cli.main import main

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.full
def test_the_manuals_recipe_runs_and_is_the_example_script(embedded, monkeypatch, capsys):
    monkeypatch.setenv("FOLDWISE_URL", embedded.url)
    page = (DOCS / "best-model.md").read_text(encoding="utf-8")
    recipe = re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)[0]

    exec(recipe, {})

    assert recipe == (DOCS / "examples" / "best_model.py").read_text()
    assert "ensemble, on all rows" in capsys.readouterr().out


@pytest.mark.full
def test_the_command_line_gives_its_threshold_to_the_ensemble_and_saves_it(embedded, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("FOLDWISE_URL", embedded.url)
    monkeypatch.chdir(tmp_path)
    load_breast_cancer(as_frame=True).frame.iloc[::3, -6:].to_csv("table.csv", index=False)
    flags = "--target target --auto 2 --threshold 0.3 --save model.skops --json"

    assert main(["evaluate", "table.csv", *flags.split()]) == 0

    evaluation = json.loads(capsys.readouterr().out)
    thresholds = {model["name"]: model["threshold"] for model in evaluation["request"]["models"] if model["threshold"]}
    assert thresholds == {"ensemble": 0.3}
    assert evaluation["result"]["analyses"]["final_fit"]["fitted_model"]["size"] == Path("model.skops").stat().st_size
