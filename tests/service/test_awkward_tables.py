"""Awkward tables on their way into the service and out of it. Their scores are tested in core."""

import io

import numpy as np
import pandas as pd
import pytest

from tests.support.api import findings, model, refused, score
from tests.support.tables import mixed_table

ROW = np.arange(120)
TABLE = mixed_table()
CV = {"folds": 3, "repeats": 1}
MODELS = [model("LogisticRegression"), model("DecisionTreeClassifier")]


def test_infinity_is_refused_with_its_column_and_row(api):
    table = TABLE.assign(b=np.where(ROW == 17, -np.inf, TABLE.b))

    problem = refused(api.submit(table, "y"))

    assert "'b'" in problem["detail"] and "row 17" in problem["detail"]
    assert api.submit(table, "y", exclude=["b"], cv=CV, models=MODELS[:1]).status_code == 202


def test_exports_hold_no_spreadsheet_formula(api):
    table = {"=cmd|x": ["@SUM(A1)", "-5", "'quoted", 'say "a;b"'] * 5, "y": ["=1+1", "+x"] * 10}
    dataset = api.upload(table)
    evaluation = api.evaluate(dataset, "y", cv=CV, models=[model("GaussianNB", "=HYPERLINK(1)")])

    paths = [
        f"/v1/datasets/{dataset['id']}/data",
        *(f"/v1/evaluations/{evaluation['id']}/{one}" for one in ("predictions", "folds")),
    ]
    data, predictions, folds = (
        pd.read_csv(io.StringIO(api.get(path, params={"format": "csv"}).text), dtype=str) for path in paths
    )

    assert list(data) == ["row", "'=cmd|x", "y"]
    assert list(data.iloc[:4, 1]) == ["'@SUM(A1)", "-5", "''quoted", 'say "a;b"']
    assert set(predictions.prediction) == {"'=1+1", "'+x"}
    assert {*predictions.model, *folds.model} == {"'=HYPERLINK(1)"}
    assert set(api.frame(evaluation, "predictions").prediction) == {"=1+1", "+x"}


@pytest.mark.parametrize(
    "save",
    [
        lambda frame: frame.to_csv(sep=";", decimal=",", index=False).encode("utf-16"),
        lambda frame: ("Passengers\r\n\r\n" + frame.to_csv(sep="\t", na_rep="#N/A", lineterminator="\r\n")).encode(
            "utf-8-sig"
        ),
        lambda frame: frame.to_parquet(),
    ],
)
def test_a_resaved_table_gives_the_same_scores(api, shared_data, save):
    request = {"cv": CV, "models": MODELS, "reuse": False}

    clean = api.evaluate(shared_data / "titanic.csv", "survived", **request)
    resaved = api.evaluate(save(pd.read_csv(shared_data / "titanic.csv")), "survived", **request)

    assert [fold["scores"] for fold in api.folds(resaved)] == [fold["scores"] for fold in api.folds(clean)]


def test_a_warning_from_the_upload_follows_its_column_into_the_result(api):
    dataset = api.upload(TABLE.assign(a=TABLE.a.astype(str).mask(ROW == 3, "about 2")))

    used, unused = (api.evaluate(dataset, "y", cv=CV, models=MODELS[:1], exclude=names) for names in ([], ["a"]))

    assert findings(used, "mixed_column") == [one for one in dataset["findings"] if one["code"] == "mixed_column"] != []
    assert not findings(unused, "mixed_column")


@pytest.mark.parametrize("size", [1e100, 1e200, 1.7e308])
def test_a_target_too_large_to_square_gives_nulls_with_reasons_never_false_numbers(api, size):
    table = mixed_table(classes=0).assign(y=lambda table: np.where(ROW == 5, size, table.y))

    evaluation = api.evaluate(
        table, "y", models=[model("DummyRegressor"), model("KNeighborsRegressor")], cv={"folds": 3, "repeats": 2}
    )

    for found in (*evaluation["result"]["models"][0]["scores"].values(), *evaluation["result"]["comparisons"]):
        # These two describe the request and the metric, and measure nothing.
        nulls = {name for name, value in found.items() if value is None} - {"margin", "ideal"}
        assert nulls <= found["reasons"].keys()
    assert score(evaluation, "rmse")["mean"] is None or score(evaluation, "rmse")["mean"] > size / 1000
