"""Survival through the service: the client, the command line, the report and the script."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import foldwise
from foldwise.cli.main import main
from foldwise.core.models.libraries.survival_estimators import CoxPH
from foldwise_client.errors import Conflict, Invalid
from tests.support import survival
from tests.support.api import model
from tests.support.scripts import assert_reproduced
from tests.support.survival import TIMES, patients

QUICK = {"folds": 2, "repeats": 1}
PATIENTS = patients().assign(event=lambda table: table.event.map({1: "yes", 0: "no"}))


class WithStepFunctions:
    """Has the methods of scikit-survival's models."""

    def fit(self, features, y):
        assert [y.dtype[0].kind, y.dtype[1].kind] == ["b", "f"]
        self.cox = CoxPH().fit(features, y)

    def predict(self, features):
        return self.cox.predict(features)

    def predict_survival_function(self, features):
        return [lambda times, row=row: self.cox.predict_survival([row], times)[0] for row in features.to_numpy()]


class OnlyRanks:
    def fit(self, features, y):
        pass

    def predict(self, features):
        return features["x"]


@pytest.mark.full
@pytest.mark.parametrize("weight", [None, "w"])
def test_the_script_reproduces_every_score_and_the_final_model(api, client, download, run_here, weight):
    table = PATIENTS.assign(w=np.arange(150) % 4)
    new = patients(20, seed=1).assign(w=1).drop(columns=["y", "event"])
    boosted = model("XGBSurvival", "boosted", n_estimators=10) | {"tune": {"grid": {"max_depth": [1, 2]}, "folds": 2}}
    models = [boosted, model("KaplanMeier")] + ([] if weight else [model("CoxPH")])
    final_fit = {"model": "boosted", "test_dataset_id": api.upload(new)["id"]}
    request = {"event": "event", "weight": weight, "metrics": survival.METRICS, "analyses": {"final_fit": final_fit}}

    evaluation = api.evaluate(table, "y", models=models, cv=QUICK, **request)

    assert_reproduced(api, evaluation, run_here(evaluation).out)
    with pytest.raises(Conflict, match="XGBSurvival is the service's own class"):
        client.pipeline(evaluation["id"])
    assert api.get(f"/v1/evaluations/{evaluation['id']}/final/model").json()["code"] == "not_exportable"
    assert "xgboost" in evaluation["versions"] and evaluation["versions"]["foldwise"] != "unknown"
    path = download(evaluation)[0]
    assert "from foldwise" not in Path(path).read_text()
    script = runpy.run_path(path)
    y = script["survival_target"](table.y, script["was_seen"](table.event))
    shipped = script["final_model"]().fit(table, y, **({"model__sample_weight": table.w} if weight else {}))
    expected = client.final_predictions(evaluation["id"])
    assert script["survival_of"](shipped, new, [4])[:, 0] == pytest.approx(expected.survival_4)


@pytest.mark.full
def test_a_model_trained_by_the_caller_scores_as_the_same_model_does_here(client):
    models = {"here": "CoxPH", "at_home": foldwise.External(WithStepFunctions())}
    options = {"event": "event", "features": ["x"], "cv": QUICK}

    evaluation = client.evaluate(
        PATIENTS, "y", models=models, metrics=survival.METRICS, survival_times=TIMES, **options
    )

    here, at_home = ([score.mean for score in one.scores.values()] for one in evaluation.result.models)
    assert at_home == pytest.approx(here, abs=1e-5)
    assert list(client.predictions(evaluation).columns)[4:9] == [
        "actual",
        "event",
        "prediction",
        "survival_3",
        "survival_4",
    ]
    with pytest.raises(Invalid, match="missing or empty: 'survival_"):
        client.evaluate(PATIENTS, "y", models=[foldwise.External(OnlyRanks())], **options)


def test_fits_are_not_reused_for_a_time_that_they_did_not_predict(api):
    request = {"event": "event", "models": [model("KaplanMeier", "curve")], "cv": QUICK}
    first = api.evaluate(PATIENTS, "y", **request)

    other_metric = api.evaluate(PATIENTS, "y", metrics=["concordance_ipcw"], **request)
    other_time = api.evaluate(PATIENTS, "y", metrics=["brier_at(time=3.3)"], **request)

    assert [api.folds(one)[0]["reused"] for one in (other_metric, other_time)] == [True, False]
    assert other_time["plan"]["fingerprint"] == first["plan"]["fingerprint"]
    sides = {side: {"evaluation_id": one["id"], "model": "curve"} for side, one in (("a", other_time), ("b", first))}
    assert api.post("/v1/comparisons", json=sides).json()["code"] == "metric_not_available"


@pytest.mark.full
def test_the_command_line_writes_a_report_with_both_pictures(embedded, tmp_path, capsys):
    table = PATIENTS.assign(lasts=survival.survival_at(PATIENTS, [4])[:, 0], noise=np.arange(150) % 7)
    table.to_csv(tmp_path / "patients.csv", index=False)
    flags = ["--target", "y", "--event", "event", "--survival", "new=4:lasts", "--prediction", "old=noise"]
    report = tmp_path / "report.html"

    code = main(["evaluate", str(tmp_path / "patients.csv"), "--url", embedded.url, *flags, "--report", str(report)])

    assert code == 0 and "concordance" in capsys.readouterr().out
    page = report.read_text()
    assert "Survival by the risk that new predicted" in page and "Calibration at y = 4" in page
    assert "Not drawn for old" in page
