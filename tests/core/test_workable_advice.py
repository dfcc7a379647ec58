"""A test or a scheme is advised only where it then works."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from foldwise.core.inference.significance import TESTS
from tests.support import offline

ROWS = 120
ROW = np.arange(ROWS)
NOISE = np.random.default_rng(0).normal(size=(2, ROWS))
TABLE = pd.DataFrame({"x": NOISE[0], "y": NOISE[0] + NOISE[1], "id": ROW})
TABLE = TABLE.assign(**{f"of_{count}": ROW * count // ROWS for count in (1, 2, 3, 9, 10, 12, 60)})
MODELS = {"models": [{"estimator": "Ridge"}, {"estimator": "DummyRegressor"}], "features": ["x"]}
HOLDOUT = {"scheme": "holdout"}


@pytest.mark.parametrize(
    ("roles", "works"),
    [
        ({"time": "of_3", "cv": HOLDOUT}, False),
        ({"time": "of_60", "cv": HOLDOUT}, True),
        ({"time": "of_10"}, False),
        ({"time": "of_12"}, True),
        ({"group": "of_9", "cv": {"repeats": 2}}, False),
        ({"group": "of_10", "cv": {"repeats": 2}}, True),
    ],
)
def test_row_t_is_said_to_decide_exactly_where_it_gives_a_p_value(roles, works):
    evaluation = offline.evaluate(TABLE, compare={"test": "row_t"}, **MODELS, **roles)
    experiment = evaluation.experiment

    assert TESTS["row_t"].can_decide(experiment.resampling, experiment.primary) == works
    assert (evaluation.result.comparisons[0].p_value is not None) == works


@pytest.mark.parametrize(
    ("time", "cv", "advises_it"), [("of_3", HOLDOUT, False), ("of_60", HOLDOUT, True)], ids=["3 months", "60 months"]
)
def test_a_refused_test_points_to_row_t_only_with_enough_timestamps(time, cv, advises_it):
    refusal = offline.refusal(TABLE, time=time, cv=cv, compare={"test": "corrected_t"}, **MODELS)

    assert ("row_t" in refusal.remedy) == advises_it


@pytest.mark.parametrize(
    "asked",
    [
        {"time": "of_60", "cv": {"scheme": "kfold", "repeats": 3}},
        {"time": "of_3", "cv": {"scheme": "kfold"}},
        {"time": "of_2", "cv": {"scheme": "holdout", "shuffle": True}},
        {"time": "of_60", "key": "id", "cv": {"scheme": "kfold"}},
        {"key": "id", "cv": {"scheme": "stratified_kfold"}},
        {"cv": {"folds": 1, "repeats": 3}},
    ],
    ids=str,
)
def test_the_cv_that_a_refusal_offers_is_accepted(asked):
    remedy = offline.refusal(TABLE, **MODELS, **asked).remedy

    advised = asked | {"cv": json.loads(re.search(r"\{.*\}", remedy)[0])}
    if "and leave out `key`" in remedy:
        del advised["key"]
    assert offline.preview(TABLE, **MODELS, **advised)["request"]["cv"]["scheme"] == advised["cv"]["scheme"]


@pytest.mark.parametrize(
    ("asked", "useless"),
    [
        ({"time": "of_1", "cv": {"scheme": "kfold"}}, "time_series"),
        ({"time": "of_60", "key": "id"}, "kfold"),
        ({"time": "of_60", "cv": HOLDOUT | {"repeats": 3}}, "Shuffle"),
        ({"group": "of_1", "cv": {"scheme": "leave_one_out"}}, "holdout"),
        ({"time": "of_60", "metrics": ["mase"]}, "Set `time`"),
        ({"metrics": ["cost"]}, "Set costs"),
    ],
    ids=str,
)
def test_a_refusal_offers_nothing_that_would_be_refused_in_turn(asked, useless):
    assert useless not in offline.refusal(TABLE, **MODELS, **asked).remedy
