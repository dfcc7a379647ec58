"""Leaks are found by what they do, whatever the function, and honest signal is left in peace."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from tests.support.offline import early_findings

ROWS = 600
RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {name: RNG.lognormal(1, 0.7, ROWS) for name in "abcdef"}
    | {name: RNG.normal(size=ROWS) for name in "uvw"}
    | {name: RNG.choice(list("pqrs"), ROWS) for name in "kl"}
    | {name: RNG.integers(2, size=ROWS) for name in "ij"}
    | {name: np.where(RNG.random(ROWS) < 0.4, np.nan, RNG.random(ROWS)) for name in "mn"}
)
NOISE = RNG.normal(size=ROWS)
LEAKS = {
    "a sum": (X.a + X.b, "ab"),
    "a sum with one large term": (X.a + X.b / 30, "ab"),
    "a sum of five": (X.a + X.b + X.c + X.d + X.e, "abcde"),
    "a sum that a few rows break": ((X.a + X.b).where(X.index % 60 > 0, 3.0), "ab"),
    "a rounded ratio": ((X.a / X.b**2).round(2), "ab"),
    "a maximum": (np.maximum(X.u, X.v), "uv"),
    "a distance": (np.hypot(X.u, X.v), "uv"),
    "a product and a sum": (X.u * X.v + X.w, "uvw"),
    "a rate for each level": (X.a * X.k.map({"p": 1, "q": 2, "r": 5, "s": 0.5}), "ak"),
    "a comparison": (X.a > X.b, "ab"),
    "two thresholds": ((X.u > 0) & (X.a > 3), "au"),
    "equal signs": (X.u * X.v > 0, "uv"),
    "exclusive or": (X.i ^ X.j, "ij"),
    "a lookup": ((X.k + X.l).map(lambda pair: ord(pair[0]) * ord(pair[1]) % 3), "kl"),
    "a pattern of missing values": (X.m.isna() ^ X.n.isna(), "mn"),
}


def leaks(frame):
    return [set(one.evidence["columns"]) for one in early_findings(frame) if one.code == "possible_leak"]


@pytest.mark.parametrize("case", LEAKS)
def test_the_columns_that_determine_the_target_are_named(case):
    target, columns = LEAKS[case]

    assert leaks(X.assign(y=target.astype(float))) == [set(columns)]


@pytest.mark.parametrize("target", [NOISE, X.a + X.b + NOISE, X.u + X.v + NOISE / 3 > 0, X.m.isna() ^ (NOISE > 1)])
def test_strong_signal_with_noise_is_no_leak_even_in_a_table_of_copies(target):
    frame = X.assign(y=target.astype(float))

    assert leaks(frame) == leaks(pd.concat([frame] * 3)) == []


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "diabetes"])
def test_easy_textbook_tables_have_no_leak(name):
    assert leaks(getattr(datasets, f"load_{name}")(as_frame=True).frame.rename(columns={"target": "y"})) == []


@pytest.mark.parametrize(("blank", "share"), [(None, 1), ("", 1), (None, 0.5)])
def test_free_text_that_is_filled_only_for_one_class_is_a_leak_and_no_group(blank, share):
    cancelled, written = NOISE > 0.5, np.random.default_rng(1).random(ROWS) < share
    reasons = [f"reason {row}" if filled else blank for row, filled in enumerate(cancelled & written)]

    found = early_findings(X[["a", "u"]].assign(cancel_reason=reasons, y=cancelled.astype(int)))

    assert [(one.code, one.evidence["column"]) for one in found if one.severity == "warning"] == [
        ("possible_leak", "cancel_reason")
    ]


@pytest.mark.parametrize(("nothing", "something"), [(0.0, NOISE + 50), ("none", X.k.radd("because "))])
def test_a_column_that_departs_from_its_usual_value_only_for_one_class_is_a_leak(nothing, something):
    churned = NOISE > 0.5
    refund = np.where(churned & (np.random.default_rng(1).random(ROWS) < 0.9), something, nothing)

    assert leaks(X[["a", "u"]].assign(refund=refund, y=churned.astype(int))) == [{"refund"}]


MONTHS = pd.Series(pd.date_range("1990-01-01", periods=ROWS, freq="MS"))


@pytest.mark.parametrize(
    "column",
    [
        {"m": MONTHS.dt.strftime("%Y-%m")},
        {"period": MONTHS.dt.year * 100 + MONTHS.dt.month},
        {"createdAt": MONTHS.astype("int64")},
    ],
)
def test_a_forward_split_of_a_table_with_its_newest_rows_first_is_warned_of(column):
    found = early_findings(X[["u"]].assign(**column, y=NOISE)[::-1], cv={"scheme": "time_series"})

    assert [one.evidence["column"] for one in found if one.code == "possible_time_order"] == list(column)


@pytest.mark.parametrize(
    ("changes", "request_"), [({"y": NOISE * 1e-9}, {}), ({"y": NOISE, "w": 1 / ROWS}, {"weight": "w"})]
)
def test_a_tiny_target_or_tiny_weights_are_warned_of(changes, request_):
    assert [one.code for one in early_findings(X[["u"]].assign(**changes), **request_)] == ["small_units"]


@pytest.mark.parametrize("name", ["minutes_per_session", "Customer_Age", "user_count", "age_group", "SessionLength"])
def test_an_attribute_of_a_person_is_no_group(name):
    frame = X[["u"]].assign(**{name: np.random.default_rng(2).integers(26, 74, ROWS)}, y=X.u + NOISE)

    assert early_findings(frame) == []
