"""`core.evaluate` in one process gives what the service gives, unit by unit through its queue."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from foldwise.core.evaluate import evaluate
from foldwise.core.experiment.units import SearchUnit
from foldwise.core.tasks.outputs import Outputs
from foldwise_client.schemas.requests import EvaluationRequest
from tests.support import objects, offline
from tests.support.api import model
from tests.support.tables import mixed_table, parquet_of

BAYES = model("GaussianNB")
LOGISTIC = model("LogisticRegression")
DUMMY = model("DummyClassifier")
TREE = model("DecisionTreeClassifier") | {"tune": {"grid": {"max_depth": [1, 2, 4]}, "folds": 2}}
# A forest's estimated cost is high, so its search is spread over units.
FOREST = model("RandomForestClassifier", n_estimators=400) | {
    "tune": {"grid": {"max_depth": [1, 2, 3, 4], "min_samples_leaf": [1, 9]}, "inner": "shared", "race": True}
}
ANALYSES = {
    "importance": {},
    "learning_curve": {"fractions": [0.5, 1]},
    "permutation_test": {"permutations": 3},
    "segments": {"columns": ["colour"]},
    "selection_bias": {"bootstraps": 10},
}
REQUESTS = {
    "race": {"models": [LOGISTIC, BAYES, DUMMY], "cv": {"folds": 4, "repeats": 3, "race": True}},
    "until": {
        "models": [LOGISTIC, BAYES],
        "cv": {"folds": 3, "repeats": 2, "until": {"margin": 1e-4, "max_repeats": 4}},
    },
    "searches": {"models": [TREE, FOREST], "cv": {"folds": 3, "repeats": 1}},
    "analyses": {"models": [LOGISTIC, BAYES], "cv": {"folds": 3, "repeats": 1}, "analyses": ANALYSES},
    "failure": {
        "models": [model("MultinomialNB") | {"preprocessing": {"scale": "standard"}}, BAYES],
        "cv": {"repeats": 1},
    },
}
# Ids and times belong to one run.
NOT_COMPARED = {"id", "a_evaluation_id", "b_evaluation_id", "dataset_id", "test_dataset_id", "fit_seconds"}

with_real_processes = pytest.mark.parametrize("deployment", ["embedded"], indirect=True)


def leaves(value, path=""):
    if isinstance(value, list):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return {path: value}
    flat = {}
    for key in value.keys() - NOT_COMPARED:
        flat |= leaves(value[key], f"{path}/{key}")
    return flat


def assert_same(api, served, local):
    for evaluation in (served, local):
        # The summary may name the quicker of two models.
        assert evaluation["result"].pop("summary")
    for part in ("request", "plan", "result"):
        assert leaves(local[part]) == pytest.approx(leaves(served[part]))
    assert leaves(offline.folds(local)) == pytest.approx(leaves(api.folds(served)))
    pd.testing.assert_frame_equal(
        offline.frame(local, "predictions"), api.frame(served, "predictions"), check_dtype=False
    )


@with_real_processes
@pytest.mark.parametrize("case", REQUESTS)
def test_one_process_gives_the_result_of_the_service(deployment, case):
    api = deployment.api
    table = mixed_table(seed=2201 + len(case))

    local = offline.evaluate(table, "y", reuse=False, **REQUESTS[case])

    assert_same(api, api.evaluate(table, "y", reuse=False, **REQUESTS[case]), local)
    has_happened = {
        "race": local.predictions.dropped,
        "until": local["plan"]["distinct_partitions"] == 4,
        "searches": any(isinstance(file.unit, SearchUnit) for file in local.predictions.store.all_files()),
        "analyses": all(local["result"]["analyses"][name] for name in ANALYSES),
        "failure": local.result.models[0].error,
    }
    assert has_happened[case]


@with_real_processes
def test_one_process_gives_the_final_fit_of_the_service(deployment):
    api = deployment.api
    table, test_table = mixed_table(seed=2221), mixed_table(seed=2222, rows=40)

    def with_final_fit(where):
        final_fit = {"test_dataset_id": where.upload(test_table)["id"]}
        return where.evaluate(table, "y", models=[TREE, DUMMY], cv={"repeats": 1}, analyses={"final_fit": final_fit})

    served, local = with_final_fit(api), with_final_fit(offline)

    assert local["result"]["analyses"]["final_fit"]["test_rows"] == 40
    for evaluation in (served, local):
        # skops names what it stores by its address in memory, so the size varies by a few bytes.
        assert evaluation["result"]["analyses"]["final_fit"]["fitted_model"].pop("size") > 1000
    assert_same(api, served, local)
    pd.testing.assert_frame_equal(offline.frame(local, "final/predictions"), api.frame(served, "final/predictions"))


@pytest.mark.parametrize("labels", [(False, True), ("10", "9")], ids=["booleans in a text file", "strings of digits"])
def test_a_worker_knows_how_the_table_was_read(api, labels):
    """A tree breaks its ties toward the first class, so the labels' own type and order show in its scores."""
    table = mixed_table(seed=2230, gaps=False)[["count", "y"]].replace({"y": {"no": labels[0], "yes": labels[1]}})
    table = table.assign(code=(table.index % 3).astype(str)).infer_objects()
    tree = DecisionTreeClassifier(class_weight=None if labels[0] else {True: 3}, random_state=0)
    pipeline = make_pipeline(OneHotEncoder(handle_unknown="ignore"), tree)
    file = parquet_of(table) if labels[0] else table.to_csv(index=False).encode()
    request = objects.as_sent([pipeline], {}) | {"metrics": ["accuracy"], "cv": {"repeats": 1}, "reuse": False}

    local = offline.evaluate(file, "y", **request)
    served = api.evaluate(file, "y", **request)

    at_home = cross_val_score(pipeline, table[["count", "code"]], table.y, cv=offline.splits(local))
    assert api.scores(served) == pytest.approx(at_home)
    assert_same(api, served, local)


def test_supplied_predictions_are_scored_on_the_same_folds():
    def wrong_on_the_first_split(experiment):
        rows, split = experiment.plan.tested()
        return Outputs(np.where(split == 0, 1 - experiment.targets.y[rows], experiment.targets.y[rows]))

    evaluation = offline.evaluate(
        mixed_table(),
        models=[{"name": "mine", "external": True}, BAYES],
        metrics=["accuracy"],
        cv={"folds": 3, "repeats": 1},
        suppliers={"mine": wrong_on_the_first_split},
    )

    assert offline.scores(evaluation) == [0, 1, 1]


def test_a_test_table_that_the_request_does_not_name_is_not_silently_ignored():
    table = offline.upload(mixed_table()).table

    with pytest.raises(ValueError, match="test_dataset_id"):
        evaluate(table, EvaluationRequest(dataset_id="", target="y"), test_table=table)
