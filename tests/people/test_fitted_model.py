"""The final fit as a skops file."""

import io
import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from operator import methodcaller
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import foldwise
from foldwise.cli.main import main
from foldwise.core.experiment import fitted_model
from foldwise.core.models.skops_file import to_skops
from foldwise.work.tables import EvaluationRow
from foldwise_client.fitted_models import load_fitted_model
from tests.people.test_final_fit import tables
from tests.support import offline
from tests.support.api import model, ok, refused
from tests.support.inprocess import in_process
from tests.support.pipelines import columns
from tests.support.servers import wait_until

HOLDOUT = {"scheme": "holdout"}
LINEAR = model("LogisticRegression", "linear")
TREE = model("DecisionTreeClassifier", "tree", max_depth=3)
MIXED = {"name": "mixed", "ensemble": {}}
pytestmark = pytest.mark.filterwarnings("ignore")


def small_table():
    rng = np.random.default_rng(0)
    x = rng.normal(size=60)
    return pd.DataFrame({"x": x, "y": np.where(x + rng.normal(size=60) > 0, "yes", "no")})


def final_of(evaluation):
    return evaluation["result"]["analyses"]["final_fit"]


# The last model of each case is the one that is saved.
CASES = {
    "default preprocessing": {
        "models": [LINEAR | {"tune": {"grid": {"C": [0.01, 1]}, "folds": 2}, "preprocessing": {"dates": "parts"}}],
        "text": "note",
    },
    "pipeline": {"models": {"own": make_pipeline(columns(), LogisticRegression())}},
    "lightgbm": {"models": [model("LGBMClassifier", "m", n_estimators=40, early_stopping_rounds=3)]},
    "xgboost": {"models": [model("XGBClassifier", "m", n_estimators=5)]},
    "catboost": {"models": [model("CatBoostClassifier", "m", iterations=5)]},
    "weights and a threshold": {"models": [LINEAR | {"threshold": 0.3}], "weight": "w"},
    "ensemble": {"models": [LINEAR, TREE, MIXED]},
    "weighted ensemble": {"models": [LINEAR, TREE, MIXED | {"threshold": 0.4}], "weight": "w"},
    "standard target": {
        "models": [model("SVR", "m") | {"preprocessing": {"target": "standard"}}],
        "task": "regression",
    },
    "log target": {"models": [model("Ridge", "m") | {"preprocessing": {"target": "log1p"}}], "task": "regression"},
}
WITHOUT_FOLDWISE = """
import json, sys, zipfile
sys.modules.update(foldwise=None, foldwise_client=None, foldwise_workers=None)
import pandas as pd, skops.io

for name in sys.argv[1:]:
    note = json.loads(zipfile.ZipFile(f"{name}.skops").read("fitted_model.json"))
    model = skops.io.load(f"{name}.skops", trusted=note["trusted"])
    test = pd.read_pickle(f"{name}.test")
    predicted = pd.DataFrame({"prediction": model.predict(test).ravel()})
    if hasattr(model, "predict_proba"):
        predicted["probability_yes"] = model.predict_proba(test)[:, 1]
    predicted.to_pickle(f"{name}.predicted")
"""


@pytest.mark.full
def test_the_file_predicts_as_the_service_did_where_foldwise_cannot_be_imported(client, tmp_path):
    served = {}
    for name, request in CASES.items():
        train, test = tables(0 if "task" in request else 2)
        if "weight" in request:
            train = train.assign(w=np.where(train.y == "yes", 3, 0.5))
        test = test.drop(columns="y")
        last = list(request["models"])[-1]
        final_fit = {
            "model": last if isinstance(last, str) else last["name"],
            "test_dataset_id": client.upload(test).id,
        }
        exclude = [] if "text" in request else ["note"]
        evaluation = client.evaluate(
            train, "y", cv=HOLDOUT, exclude=exclude, analyses={"final_fit": final_fit}, **request
        )

        client.save_model(evaluation, tmp_path / f"{name}.skops")
        test.iloc[:, ::-1].to_pickle(tmp_path / f"{name}.test")
        served[name] = client.final_predictions(evaluation)
        assert len(client.fitted_model(evaluation).predict(test)) == len(test)

    subprocess.run([sys.executable, "-c", WITHOUT_FOLDWISE, *CASES], cwd=tmp_path, check=True)

    for name, expected in served.items():
        predicted = pd.read_pickle(tmp_path / f"{name}.predicted")
        pd.testing.assert_frame_equal(
            predicted, expected[predicted.columns], rtol=0, atol=1e-6, check_dtype=False, obj=name
        )


@pytest.mark.full
def test_the_command_line_saves_a_model_that_predicts_the_file_as_pandas_reads_it(embedded, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = small_table()
    # pandas reads these as booleans, which it would write as True and False.
    table["member"] = np.where((table.y == "yes") ^ (table.index % 5 == 0), "TRUE", "FALSE")
    table["day"] = pd.date_range("2024-01-01", periods=60)
    table.to_csv("table.csv", index=False)
    flags = "--model LogisticRegression --scheme holdout --save model.skops --test-table table.csv --predictions p.csv"

    assert main(["evaluate", "table.csv", "--target", "y", "--url", embedded.url, *flags.split()]) == 0

    note = json.loads(ZipFile("model.skops").read("fitted_model.json"))
    fitted = skops.io.load("model.skops", trusted=note["trusted"])
    for frame in (pd.read_csv("table.csv"), table):
        np.testing.assert_allclose(fitted.predict_proba(frame)[:, 1], pd.read_csv("p.csv").probability_yes, atol=1e-6)
    assert list(fitted.classes_) == ["no", "yes"]
    assert note["versions"]["skops"] == skops.__version__


def test_the_result_describes_the_file_and_the_report_links_to_it(api):
    evaluation = api.evaluate(small_table(), "y", models=[LINEAR], cv=HOLDOUT, analyses={"final_fit": {}})
    path = f"/v1/evaluations/{evaluation['id']}"

    content = api.get(f"{path}/final/model").content

    described = final_of(evaluation)["fitted_model"]
    assert (described["size"], described["features"]) == (len(content), ["x"])
    assert described["trusted"] == skops.io.get_untrusted_types(data=content)
    assert f'href="{path}/final/model"' in api.get(f"{path}/report", headers={"accept": "text/html"}).text


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({}, "no_final_fit", "analyses.final_fit"),
        ({"analyses": {"final_fit": {"save": False}}}, "no_fitted_model", "analyses.final_fit.save"),
        (
            {
                "analyses": {"final_fit": {}},
                "costs": {"false_negative": {"column": "x"}, "false_positive": 1},
                "models": [LINEAR | {"threshold": {"metric": "cost"}}],
            },
            "not_exportable",
            "script",
        ),
    ],
)
def test_a_missing_file_is_explained(api, fields, code, words):
    evaluation = api.evaluate(small_table(), "y", **{"models": [LINEAR], "cv": HOLDOUT} | fields)

    problem = refused(api.get(f"/v1/evaluations/{evaluation['id']}/final/model"), 409)

    assert problem["code"] == code and words in problem["remedy"]


def test_a_file_that_would_predict_otherwise_is_not_kept(monkeypatch):
    def on_half_the_rows(tree, frame, experiment):
        return fitted_model.build(tree, None).fit(frame[:30], small_table().y[:30])

    monkeypatch.setattr(fitted_model, "_fit", on_half_the_rows)

    evaluation = offline.evaluate(small_table(), models=[LINEAR], cv=HOLDOUT, analyses={"final_fit": {}})

    assert final_of(evaluation)["model"] == "linear" and evaluation.predictions.store.fitted_model is None
    assert "from the final fit's" in final_of(evaluation)["reasons"]["fitted_model"]["message"]


def test_a_method_keeps_its_keyword_arguments_in_the_file():
    content = to_skops(methodcaller("split", ",", maxsplit=1))

    assert load_fitted_model(content, [])("a,b,c") == ["a", "b,c"]


def test_the_client_loads_no_type_of_an_unknown_library():
    content = skops.io.dumps(io.StringIO)

    with pytest.raises(foldwise.FoldwiseError, match="StringIO"):
        load_fitted_model(content, ["sklearn"])


@pytest.mark.full
def test_the_file_counts_towards_the_quota_until_retention_deletes_it(tmp_path):
    with in_process(tmp_path, workers=1, retention_days=30, lease_seconds=4) as service:
        api = service.api
        forest = model("RandomForestClassifier", n_estimators=30)
        evaluation = api.evaluate(small_table(), "y", models=[forest], cv=HOLDOUT, analyses={"final_fit": {}})
        size = final_of(evaluation)["fitted_model"]["size"]

        def used():
            return ok(api.get("/v1/usage"))["evaluations"]["bytes"]

        wait_until(lambda: used() > size)
        with service.database.write() as db:
            db.get(EvaluationRow, evaluation["id"]).finished_at = datetime.now(UTC) - timedelta(days=31)
        wait_until(lambda: used() < size)

        assert not list(tmp_path.rglob("*.skops"))
        assert refused(api.get(f"/v1/evaluations/{evaluation['id']}/final/model"), 410)["code"] == "predictions_deleted"
