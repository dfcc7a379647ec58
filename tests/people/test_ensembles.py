"""An ensemble through the service: its report, its script, its model to take away, and the reuse of its fits."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest

from foldwise.cli.main import main
from tests.core.test_ensembles import CLASSIFIERS, ENSEMBLE, FEATURES, REGRESSORS, table
from tests.support.api import refused
from tests.support.scripts import assert_reproduced

DOCS = Path(__file__).parents[2] / "docs"
QUICK = {"features": FEATURES, "cv": {"folds": 3, "repeats": 1}}


@pytest.mark.full
def test_the_script_the_report_and_the_markdown_give_an_ensemble(api, run_here, download):
    frame = table(2)
    models = [ENSEMBLE | {"threshold": {"metric": "f1"}}, CLASSIFIERS[0] | {"name": "<b>line"}, CLASSIFIERS[1]]
    final_fit = {"model": "ensemble", "test_dataset_id": api.upload(frame[FEATURES][:20])["id"]}

    evaluation = api.evaluate(frame, "y", models=models, weight="w", analyses={"final_fit": final_fit}, **QUICK)

    assert_reproduced(api, evaluation, run_here(evaluation, "train=true").out)
    script = runpy.run_path(download(evaluation, "train=true")[0])
    model = script["fit_with_weights"](script["final_model"](), frame, frame.y, frame.w)
    served = api.frame(evaluation, "final/predictions")
    assert list(model.predict(frame[:20])) == list(served.prediction)
    assert model.predict_proba(frame[:20]) == pytest.approx(served.filter(like="probability").to_numpy(), abs=1e-6)

    weight = f"{evaluation['result']['analyses']['final_fit']['weights']['tree']:.2f}"
    base = f"/v1/evaluations/{evaluation['id']}"
    page = api.get(f"{base}/report").text.partition("is made of")[2].partition("</table>")[0]
    assert f"<td>{weight}</td>" in page and "&lt;b&gt;line" in page
    assert f"tree {weight}" in api.get(f"{base}/report", params={"format": "markdown"}).text


@pytest.mark.full
def test_an_ensemble_takes_its_members_earlier_fits_and_is_reused_itself(api):
    dataset = api.upload(table(seed=7))
    models = [*REGRESSORS, ENSEMBLE]
    api.evaluate(dataset, "y", models=REGRESSORS, **QUICK)

    first = api.evaluate(dataset, "y", models=models, **QUICK)
    again = api.evaluate(dataset, "y", models=models, analyses={"final_fit": {"model": "ensemble"}}, **QUICK)
    other_member = api.evaluate(dataset, "y", models=[REGRESSORS[0] | {"params": {"alpha": 90}}, *models[1:]], **QUICK)

    # Three inner fits for each member; then each one's final fit and the saved model; then 3 outer and 6 inner fits.
    assert [evaluation["progress"]["fits_run"] for evaluation in (first, again, other_member)] == [6, 3, 9]
    assert again["result"]["models"][2]["weights"] == first["result"]["models"][2]["weights"]
    assert np.array_equal(api.scores(again, model="ensemble"), api.scores(first, model="ensemble"))
    problem = refused(api.get(f"/v1/evaluations/{first['id']}/pipeline", params={"model": "ensemble"}), 409)
    assert problem["code"] == "no_final_fit"


@pytest.mark.full
def test_the_command_line_adds_an_ensemble_and_prints_its_weights(embedded, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("FOLDWISE_URL", embedded.url)
    table()[[*FEATURES, "y"]].to_csv(tmp_path / "table.csv", index=False)
    flags = "--target y --model line=Ridge --model near=KNeighborsRegressor --ensemble --folds 3 --repeats 1"

    assert main(["evaluate", str(tmp_path / "table.csv"), *flags.split()]) == 0
    assert "ensemble, as a mean over the folds: near 0." in capsys.readouterr().out


@pytest.mark.full
def test_the_manuals_ensemble_runs_and_is_the_example_script(embedded, monkeypatch, capsys):
    monkeypatch.setenv("FOLDWISE_URL", embedded.url)
    section = (DOCS / "best-model.md").read_text(encoding="utf-8").partition("## An ensemble")[2]
    recipe, with_weights = re.findall(r"^```python\n(.*?)^```", section, re.DOTALL | re.MULTILINE)[:2]

    exec(recipe + with_weights, {})

    assert recipe == (DOCS / "examples" / "ensemble.py").read_text()
    assert "Its weights: linear 0." in capsys.readouterr().out
