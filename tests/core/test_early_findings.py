"""Each finding that needs no fit: a case where it fires, and a close one where it must not."""

import numpy as np
import pandas as pd
import pytest

from tests.support.api import model
from tests.support.offline import early_findings

ROWS = 240
ROW = np.arange(ROWS)
NOISE = np.random.default_rng(0).normal(size=(4, ROWS))
SITE = np.random.default_rng(1).permutation(ROW % 40)
CLASSES = pd.DataFrame({"x": NOISE[0], "y": (NOISE[0] + NOISE[1] > 0).astype(int)})
AMOUNTS = CLASSES.assign(y=NOISE[0] + NOISE[1])
LARGE = pd.DataFrame({"x": np.sin(np.arange(1200)), "y": np.cos(np.arange(1200) ** 2)})

PLAIN = {"scheme": "kfold"}
UNSHUFFLED = {"cv": PLAIN | {"shuffle": False}}
LEAVE_ONE_OUT = {"cv": {"scheme": "leave_one_out"}}
FORWARD = {"cv": {"scheme": "time_series"}}
NEIGHBOURS = {"models": [model("KNeighborsClassifier"), model("LogisticRegression")]}


def third_class(rows):
    return CLASSES.assign(y=np.where(rows > ROW, 2, CLASSES.y))


def trees(**params):
    return {"models": [model("DecisionTreeClassifier", **params), model("LogisticRegression")]}


def by_site(effect, name="clinic"):
    return AMOUNTS.assign(**{name: [f"s{one}" for one in SITE]}, y=AMOUNTS.y + effect * NOISE[2][SITE])


def one_value(value):
    return np.where(ROW == 7, value, NOISE[2])


CASES = [
    ("rare_class", (third_class(4), {}), (third_class(5), {})),
    ("class_absent_from_training", (third_class(1), {}), (third_class(2), {})),
    (
        "imbalance_not_stratified",
        (CLASSES.assign(y=ROW % 10 // 9), {"cv": PLAIN}),
        (CLASSES.assign(y=ROW % 10 // 9), {}),
    ),
    ("imbalance_not_stratified", (third_class(10), {"cv": PLAIN}), (CLASSES, {"cv": PLAIN})),
    ("lopsided_folds", (CLASSES.sort_values("y"), UNSHUFFLED), (CLASSES, UNSHUFFLED)),
    ("lopsided_folds", (AMOUNTS.sort_values("y"), UNSHUFFLED), (AMOUNTS.sort_values("y"), {})),
    (
        "uneven_folds",
        (CLASSES.assign(g=np.maximum(ROW, 120)), {"group": "g"}),
        (CLASSES.assign(g=SITE), {"group": "g"}),
    ),
    ("few_groups", (CLASSES.assign(g=ROW % 9), {"group": "g"}), (CLASSES.assign(g=ROW % 10), {"group": "g"})),
    ("few_partitions", (CLASSES.assign(g=ROW % 5), {"group": "g"}), (CLASSES.assign(g=SITE), {"group": "g"})),
    ("single_split", (CLASSES, {"cv": {"scheme": "holdout", "repeats": 1}}), (CLASSES, {"cv": {"scheme": "holdout"}})),
    ("single_repeat", (CLASSES, {"cv": {"repeats": 1}}), (CLASSES, {"cv": {"repeats": 2}})),
    ("five_by_two", (CLASSES, {"cv": {"scheme": "5x2"}}), (CLASSES, {})),
    ("leave_one_out_large", (LARGE, LEAVE_ONE_OUT), (AMOUNTS, LEAVE_ONE_OUT)),
    ("liberal_test", (CLASSES, NEIGHBOURS), (CLASSES, NEIGHBOURS | {"compare": {"test": "half_sample_t"}})),
    ("liberal_test", (CLASSES, trees()), (CLASSES, trees(max_depth=3))),
    ("rows_without_target", (AMOUNTS.assign(y=one_value(np.nan)), {}), (AMOUNTS.assign(x=one_value(np.nan)), {})),
    ("numbers_as_classes", (third_class(50), {}), (third_class(50), {"task": "regression"})),
    ("constant_column", (CLASSES.assign(c=1), {}), (CLASSES.assign(c=1), {"exclude": ["c"]})),
    ("nearly_empty_column", (CLASSES.assign(c=CLASSES.x.head(9)), {}), (CLASSES.assign(c=CLASSES.x.head(99)), {})),
    ("many_levels", (CLASSES.assign(c=(ROW % 51).astype(str)), {}), (CLASSES.assign(c=(ROW % 50).astype(str)), {})),
    (
        "date_feature",
        (CLASSES.assign(c=ROW.astype("M8[s]")), {}),
        (CLASSES.assign(c=ROW.astype("M8[s]")), {"time": "c"}),
    ),
    ("extreme_values", (CLASSES.assign(c=one_value(1e6)), {}), (CLASSES.assign(c=np.exp(2 * NOISE[2])), {})),
    ("extreme_values", (AMOUNTS.assign(y=one_value(-1e300)), {}), (AMOUNTS.assign(y=AMOUNTS.y * 1e12), {})),
    (
        "more_columns_than_rows",
        (pd.concat([pd.DataFrame(np.eye(20)).add_prefix("c"), AMOUNTS[:20]], axis=1), {}),
        (AMOUNTS[:20], {}),
    ),
    ("identifier_column", (CLASSES.assign(n=ROW + 500), {}), (CLASSES.assign(n=(NOISE[2] * 1e6).round()), {})),
    ("identifier_column", (CLASSES.assign(n=[f"u{one}" for one in ROW]), {}), (by_site(0), {})),
    ("possible_leak", (AMOUNTS.assign(c=AMOUNTS.y + NOISE[2] / 4), {}), (AMOUNTS.assign(c=AMOUNTS.y + NOISE[2]), {})),
    (
        "possible_leak",
        (CLASSES.assign(c=CLASSES.y + NOISE[2] / 9), {}),
        (CLASSES.assign(c=CLASSES.y + NOISE[2] / 2), {}),
    ),
    (
        "possible_leak",
        (CLASSES.assign(c=np.where(CLASSES.y, "paid", None)), {}),
        (CLASSES.assign(c=ROW.astype(str)), {}),
    ),
    (
        "possible_leak",
        (CLASSES.assign(c=np.where(CLASSES.y, NOISE[2], np.nan)), {}),
        (CLASSES.assign(y=ROW // 239), {}),
    ),
    ("possible_group", (by_site(2), {}), (by_site(0), {})),
    ("possible_group", (by_site(0, "PatientID"), {}), (by_site(2, "PatientID"), {"group": "PatientID"})),
    ("possible_group", (by_site(2).assign(clinic=SITE), {}), (AMOUNTS.assign(age=SITE, y=AMOUNTS.y + SITE / 4), {})),
    (
        "possible_time_order",
        (CLASSES.assign(c=ROW.astype("M8[s]")), {}),
        (CLASSES.assign(c=ROW.astype("M8[s]")), {"time": "c"}),
    ),
    ("possible_time_order", (CLASSES.assign(year=ROW // 20), {}), (CLASSES.assign(year=SITE), {})),
    ("possible_time_order", (AMOUNTS.assign(y=NOISE[2].cumsum()), {}), (AMOUNTS.sort_values("y"), {})),
    (
        "duplicate_rows",
        (pd.concat([CLASSES, CLASSES[:9]]), {}),
        (pd.concat([CLASSES, CLASSES[:9]]), {"group": "x", "features": ["x"]}),
    ),
]


def codes(frame, request):
    return {finding.code for finding in early_findings(frame, **request)}


@pytest.mark.parametrize(("code", "firing", "quiet"), CASES, ids=[case[0] for case in CASES])
def test_a_finding_fires_when_it_should_and_only_then(code, firing, quiet):
    assert code in codes(*firing)
    assert code not in codes(*quiet)


@pytest.mark.parametrize("frame", [CLASSES, AMOUNTS])
def test_a_clean_table_with_default_folds_has_no_finding(frame):
    assert codes(frame, {}) == set()
