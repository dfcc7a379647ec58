"""Comparing versions of a table, and storing a table once."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.support import offline
from tests.support.api import model, ok, refused
from tests.support.inprocess import in_process
from tests.support.tables import mixed_table

RIDGE = {"models": [model("Ridge")], "metrics": ["mae"], "cv": {"repeats": 3}}
TABLE = mixed_table(2, 300, classes=0).assign(id=[f"r{at}" for at in range(300)], team=np.arange(300) // 6)


def compare(api, a, b, **options):
    sides = {side: {"evaluation_id": one["id"], "model": "Ridge"} for side, one in (("a", a), ("b", b))}
    return api.post("/v1/comparisons", json=sides | options)


def test_a_new_feature_is_compared_as_it_would_be_within_one_table(api):
    old, new = (api.evaluate(TABLE[[*names, "y"]], "y", **RIDGE) for names in (["b"], ["a", "b"]))
    models = [model("Ridge", "new"), model("Ridge", "old") | {"exclude": ["a"]}]
    (within,) = offline.evaluate(TABLE[["a", "b", "y"]], "y", **RIDGE | {"models": models})["result"]["comparisons"]

    across = ok(compare(api, new, old), 201)

    assert (across["rows_compared"], across["verdict"]) == (300, "a_better")
    assert [across["difference"], across["p_value"]] == pytest.approx([within["difference"], within["p_value"]])


@pytest.mark.parametrize("group", [None, "team"])
def test_rows_that_came_or_went_are_paired_by_key(api, group):
    later = TABLE[20:].sample(frac=1, random_state=0).reset_index(drop=True)
    later.loc[later.id == "r50", "y"] += 1
    tables = [TABLE[:280].drop(columns="a"), later]
    old, new = (api.evaluate(table, "y", key="id", group=group, **RIDGE) for table in tables)

    found = ok(compare(api, old, new), 201)

    def errors(evaluation, table):
        rows = api.frame(evaluation, "predictions").assign(id=lambda frame: table.id[frame.row].to_numpy())
        return rows.set_index(["repeat", "fold", "id"]).eval("abs(actual - prediction)")

    differences = (errors(old, tables[0]) - errors(new, later)).dropna().drop("r50", level="id")
    by_fold = differences.groupby(["repeat", "fold"]).mean()
    assert len(differences) == 3 * 259 and found["rows_compared"] == 259 and "259 rows" in found["summary"]
    assert found["difference"] == pytest.approx(by_fold.mean())
    assert "id" not in new["request"]["features"] and new["request"]["cv"]["scheme"] == "kfold"
    assert ok(api.get(f"/v1/comparisons/{found['id']}")) == found


def test_folds_by_key_are_even_and_differ_between_repeats():
    table = pd.DataFrame({"id": range(5000), "x": np.arange(5000) % 7, "y": np.arange(5000) % 2})
    evaluation = offline.evaluate(table, "y", key="id", models=[model("DummyClassifier")], cv={"repeats": 2})

    folds = offline.frame(evaluation, "predictions").pivot(index="row", columns="repeat", values="fold")
    assert stats.chisquare(pd.crosstab(folds[0], folds[1]).to_numpy().ravel()).pvalue > 0.001


@pytest.fixture(scope="module")
def original(embedded):
    return embedded.api.evaluate(TABLE, "y", **RIDGE)


@pytest.mark.parametrize(
    ("table", "changes", "cause"),
    [
        (TABLE[1:], {}, "row for row"),
        (TABLE.drop(columns="a"), {"cv": {"repeats": 3, "seed": 1}}, "other folds"),
        (TABLE.assign(w=np.arange(300) + 1), {"weight": "w"}, "other weights"),
    ],
)
def test_what_cannot_be_paired_is_refused_with_the_cause(api, original, table, changes, cause):
    problem = refused(compare(api, original, api.evaluate(table, "y", **RIDGE | changes)), 409)
    assert problem["code"] == "plans_differ" and cause in problem["detail"] and "`key`" in problem["remedy"]


@pytest.mark.parametrize(
    "request_", [{"key": "team"}, {"key": "id", "time": "team"}, {"key": "id", "cv": {"scheme": "stratified_kfold"}}]
)
def test_a_key_must_be_unique_and_decide_the_fold(request_):
    assert offline.refusal(TABLE, "y", **request_).field == "key"


def test_a_table_sent_twice_is_stored_once_until_its_last_dataset_goes(tmp_path):
    with in_process(tmp_path) as service:
        api = service.api
        first, second, third = (api.upload(TABLE) for _ in range(3))
        download = api.get(f"/v1/datasets/{first['id']}/data").content
        assert len({one["id"] for one in (first, second, third)}) == 3
        assert len(list(tmp_path.rglob("table.parquet"))) == 1

        for gone, kept in ((first, second), (third, second)):
            assert api.delete(f"/v1/datasets/{gone['id']}").status_code == 204
            assert api.get(f"/v1/datasets/{kept['id']}/data").content == download
        service.caller("other").upload(TABLE)
        assert len(list(tmp_path.rglob("table.parquet"))) == 2
        api.delete(f"/v1/datasets/{second['id']}", headers={"Authorization": f"Bearer {service.key('default')}"})
        assert len(list(tmp_path.rglob("table.parquet"))) == 1
