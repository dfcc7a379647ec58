"""Each finding that rests on fits: a case where it fires, and a close one where it must not."""

import numpy as np
import pandas as pd
import pytest

from tests.support import offline
from tests.support.api import findings, model
from tests.support.tables import mixed_table

RNG = np.random.default_rng(0)
POINTS = RNG.normal(size=(200, 5))
LINE = pd.DataFrame(POINTS).add_prefix("x").assign(y=POINTS.sum(axis=1) / 2 + RNG.normal(size=200))
PLANTED = np.isin(np.arange(200), [3, 50, 120])
WRONG_TARGETS = LINE.assign(y=LINE.y + 15 * PLANTED)
FAR_OUT = LINE.assign(**{name: np.where(PLANTED, 12 * np.sign(LINE[name]), LINE[name]) for name in LINE.columns[:5]})
CLASSES = mixed_table(rows=300)
FEW = {"cv": {"repeats": 3}}
RIDGE = {"models": [model("Ridge")], "metrics": ["mse"]}
BAYES = {"models": [model("GaussianNB")], **FEW}


def linear(*params, **more):
    return {"models": [model("LogisticRegression", **one) for one in params], **FEW} | more


def weak_and_strong():
    return {"models": [model("GaussianNB"), model("GaussianNB") | {"features": ["count"]}], **FEW}


def until(margin):
    return RIDGE | {"cv": {"until": {"margin": margin, "max_repeats": 12}}}


def searched(*alphas):
    return RIDGE | FEW | {"models": [model("Ridge") | {"tune": {"grid": {"alpha": alphas}}}]}


CASES = [
    ("large_swing", (LINE[:25], RIDGE), (LINE, RIDGE)),
    ("heavy_rows", (WRONG_TARGETS, RIDGE), (LINE, RIDGE)),
    ("unstable_rows", (LINE.assign(y=LINE.y + 40 * PLANTED), RIDGE), (LINE, RIDGE)),
    ("margin_reached", (LINE, until(0.1)), (LINE, until(1e-6))),
    ("margin_not_reached", (LINE, until(1e-6)), (LINE, until(0.1))),
    (
        "undefined_scores",
        (LINE.assign(y=LINE.y * ~PLANTED), RIDGE | {"metrics": ["mape"]}),
        (LINE, RIDGE | {"metrics": ["mape"]}),
    ),
    ("not_converged", (CLASSES, linear({"max_iter": 1})), (CLASSES, linear({}))),
    ("pooled_differs", (WRONG_TARGETS, RIDGE | {"metrics": ["rmse"], "cv": {"folds": 20}}), (WRONG_TARGETS, RIDGE)),
    ("pooled_ranks_biased", (CLASSES[:40], BAYES), (CLASSES, BAYES)),
    ("no_better_than_baseline", (LINE.assign(y=RNG.normal(size=200)), RIDGE), (LINE, RIDGE)),
    (
        "no_better_than_baseline",
        (CLASSES[["count", "y"]], BAYES | {"metrics": ["log_loss"]}),
        (CLASSES, BAYES | {"metrics": ["accuracy"]}),
    ),
    ("gap_inside_resolution", (CLASSES, linear({}, {"C": 0.9})), (CLASSES, weak_and_strong())),
    ("winner_inflated", (CLASSES, linear({}, {"C": 0.9})), (CLASSES, weak_and_strong())),
    ("tuning_unstable", (LINE, searched(*range(1, 14))), (LINE, searched(1, 1e6))),
    ("model_failed", (CLASSES, linear({}, {"dual": True})), (CLASSES, linear({}))),
]


_EVALUATIONS = {}


def evaluated(table, request):
    """Several cases have the same quiet request, which is evaluated once."""
    key = (id(table), repr(request))
    if key not in _EVALUATIONS:
        _EVALUATIONS[key] = offline.evaluate(table, **request)
    return _EVALUATIONS[key]


@pytest.mark.parametrize(("code", "firing", "quiet"), CASES, ids=[case[0] for case in CASES])
def test_a_finding_fires_when_it_should_and_only_then(code, firing, quiet):
    (fired, *_) = findings(evaluated(*firing), code)

    assert fired["evidence"] and fired["remedy"]
    assert not findings(evaluated(*quiet), code)


@pytest.mark.parametrize(
    ("frame", "asked", "cause"),
    [
        (LINE[:25], RIDGE, "few_rows"),
        (LINE, RIDGE | {"models": [model("DecisionTreeRegressor")]}, "unstable_model"),
        (FAR_OUT, RIDGE, "few_unstable_rows"),
    ],
)
def test_a_large_swing_names_its_likely_cause(frame, asked, cause):
    (variation,) = findings(evaluated(frame, asked), "large_swing")

    assert variation["evidence"]["cause"] == cause


def test_the_rows_behind_a_swing_are_listed_by_their_number_in_the_file(api):
    with_a_gap_first = pd.concat([LINE[:1].assign(y=np.nan), FAR_OUT])

    (variation,) = findings(api.evaluate(with_a_gap_first, "y", cv={"repeats": 20}, **RIDGE), "large_swing")

    assert {4, 51, 121} <= set(variation["evidence"]["rows"])
    assert variation["evidence"]["swing_left"] < 0.5
