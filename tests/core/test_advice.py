"""Findings that once misled: a race, equal rows, a segment of few groups, and a target spelled out in indicators."""

import numpy as np
import pandas as pd
import pytest

from foldwise.core.results.analyses.segments import ANALYSIS as SEGMENTS
from tests.support import offline
from tests.support.api import findings, model

ROWS = 600
ROW = np.arange(ROWS)
RNG = np.random.default_rng(0)
NOISE = pd.DataFrame(RNG.normal(size=(ROWS, 3)), columns=list("uvw"))
FLAGS = pd.DataFrame(RNG.integers(2, size=(ROWS, 12))).add_prefix("flag")
CLASSES = NOISE[["u", "v"]].assign(y=(NOISE.u + NOISE.w > 0).astype(int))
BAYES = model("GaussianNB")
CLOSE = {"models": [BAYES, model("GaussianNB", "smoothed", var_smoothing=0.5)], "metrics": ["accuracy"]}


def early(frame, code, **request):
    return [finding for finding in offline.early_findings(frame, **request) if finding.code == code]


@pytest.mark.parametrize("race", [False, True])
def test_selection_bias_is_advised_only_without_a_race(race):
    evaluation = offline.evaluate(CLASSES[:200], **CLOSE, cv={"race": race, "repeats": 2})

    [finding] = findings(evaluation, "winner_inflated")

    assert ("selection_bias" in finding["remedy"]) is not race


def test_row_t_is_not_offered_for_three_timestamps():
    request = {"time": "month", "cv": {"folds": 2}, "compare": {"test": "5x2_f"}}

    remedies = [offline.refusal(CLASSES.assign(month=ROW // size), **request).remedy for size in (200, 10)]

    assert ["row_t" in remedy for remedy in remedies] == [False, True]


def policies(rows, levels):
    """Claim counts by coarse rating factors, so that many different policies have equal rows."""
    rng = np.random.default_rng(1)
    factors = pd.DataFrame({f"factor{place}": rng.integers(count, size=rows) for place, count in enumerate(levels)})
    return factors.assign(y=rng.poisson(0.05 + 0.05 * factors.factor0))


@pytest.mark.parametrize(
    "frame",
    [
        policies(600, [4, 3, 2]),
        policies(600, [6, 8, 5, 2]),
        policies(3000, [6, 8, 5, 2, 7]).sort_values("y"),
        policies(3000, [6, 8, 5, 2, 7]).assign(y=lambda frame: frame.y * NOISE.u.abs().repeat(5).to_numpy()),
    ],
    ids=["crowded", "sparse", "sorted by claims", "amounts"],
)
def test_equal_rows_of_pricing_data_are_not_taken_for_copies(frame):
    assert frame.duplicated().mean() > 0.2
    assert early(frame, "duplicate_rows", task="regression") == []


RARE = CLASSES.assign(y=(ROW % 30 == 0).astype(int))


@pytest.mark.parametrize(
    ("frame", "copies"),
    [
        (pd.concat([CLASSES] * 2), ROWS),
        (pd.concat([RARE, *[RARE[RARE.y == 1]] * 3]), 60),
        (pd.concat([NOISE, NOISE[:30]]).rename(columns={"w": "y"}), 30),
    ],
    ids=["doubled", "oversampled", "partly repeated"],
)
@pytest.mark.parametrize("cv", [{}, {"scheme": "time_series"}], ids=["shuffled", "in time"])
def test_copies_are_warned_of_and_deleting_them_is_never_suggested(frame, copies, cv):
    [finding] = early(frame, "duplicate_rows", cv=cv)

    assert finding.evidence["rows"] == copies
    assert not any(word in finding.remedy.lower() for word in ("remove", "delete", "drop"))


def test_the_copies_that_are_warned_of_do_flatter_a_model():
    request = {"models": [model("KNeighborsClassifier", n_neighbors=1)], "metrics": ["accuracy"], "cv": {"repeats": 1}}
    doubled = offline.upload(pd.concat([CLASSES] * 2))

    parted = offline.evaluate(doubled, **request)
    together = offline.evaluate(doubled, **request, group_duplicates=True)

    assert np.mean(offline.scores(parted)) > np.mean(offline.scores(together)) + 0.15
    assert findings(parted, "duplicate_rows") and not findings(together, "duplicate_rows")


@pytest.mark.parametrize(
    ("part", "group", "code", "said", "shown"),
    [
        (ROW % 2, ROW // 150, "too_few_groups", "300 rows come from 4", "too few groups"),
        (ROW >= 20, ROW % 40, "too_small", "it has 20", "too small"),
        (ROW % 40 >= 5, ROW % 40, "undefined_folds", "Some folds have no rows", "not scored in every fold"),
    ],
)
def test_a_segment_that_is_not_judged_says_why(part, group, code, said, shown):
    request = {"group": "g", "cv": {"folds": 4, "repeats": 3}, "analyses": {"segments": {"columns": ["part"]}}}

    answer = offline.evaluate(CLASSES.assign(part=part * 1, g=group), **CLOSE, **request).result.analyses.segments

    segment = answer.segments[0]
    assert (segment.too_small, segment.comparisons, segment.reasons["comparisons"].code) == (True, [], code)
    assert said in segment.reasons["comparisons"].message
    assert shown in SEGMENTS.section(answer, []).parts[0].rows[0][0]


def one_hot(labels, **options):
    return pd.get_dummies(labels, prefix="is", dtype=int, **options)


SIX = RNG.integers(6, size=ROWS)
UNEVEN = RNG.choice(6, ROWS, p=[0.7, 0.1, 0.1, 0.05, 0.03, 0.02])
TWENTY = RNG.integers(20, size=ROWS)
CAUSES = pd.DataFrame(RNG.random((ROWS, 5)) < 0.12).astype(int).add_prefix("cause")
SPELLED_OUT = {
    "six classes": (one_hot(SIX), SIX),
    "three classes": (one_hot(SIX % 3), SIX % 3),
    "twenty classes": (one_hot(TWENTY), TWENTY.astype(str)),
    "uneven classes": (one_hot(UNEVEN), UNEVEN),
    "without the first column": (one_hot(SIX, drop_first=True), SIX),
    "in words": (one_hot(SIX).map(["no", "yes"].__getitem__), SIX),
    "a few wrong rows": (one_hot(SIX), np.where(ROW % 100, SIX, 0)),
    "steps": (pd.DataFrame({f"over{step}": (step < SIX) * 1 for step in range(5)}), SIX),
    "bits": (pd.DataFrame({f"bit{bit}": TWENTY >> bit & 1 for bit in range(5)}), TWENTY.astype(str)),
    "finer than the target": (one_hot(SIX), SIX // 3),
    "any of five causes": (CAUSES, CAUSES.max(axis=1)),
    "amounts": (one_hot(TWENTY % 14), (TWENTY % 14) ** 1.5),
}


@pytest.mark.parametrize("case", SPELLED_OUT)
def test_indicators_that_spell_out_the_target_are_named_in_one_warning(case):
    indicators, target = SPELLED_OUT[case]

    [finding] = early(pd.concat([NOISE, FLAGS, indicators], axis=1).assign(y=target), "possible_leak")

    assert sorted(finding.evidence["columns"]) == sorted(indicators.columns)
    assert all(repr(name) in finding.message and repr(name) in finding.remedy for name in indicators.columns)


def test_a_table_of_nothing_but_the_indicators_is_a_leak_too():
    [finding] = early(one_hot(SIX).assign(y=SIX), "possible_leak")

    assert len(finding.evidence["columns"]) == 6


@pytest.mark.parametrize(
    "target",
    [SIX, np.where(ROW % 6, UNEVEN, SIX), FLAGS.sum(axis=1) + NOISE.w > 6, FLAGS.sum(axis=1) + NOISE.w],
    ids=["unrelated", "often but not always", "a noisy vote", "a noisy sum"],
)
def test_indicators_that_only_help_are_no_leak(target):
    frame = pd.concat([NOISE[["u"]], FLAGS, one_hot(UNEVEN)], axis=1).assign(y=target * 1)

    assert early(frame, "possible_leak") == []


def test_a_dummy_that_trails_a_perfect_model_on_every_fold_could_not_be_best():
    table = {"y": [0, 1] * 30, "x": [0, 1] * 30}
    models = [model("DecisionTreeClassifier", "tree"), model("DummyClassifier", "dummy")]

    result = offline.evaluate(table, models=models, metrics=["roc_auc"], cv={"repeats": 2})["result"]

    assert [one["could_be_best"] for one in result["models"]] == [True, False]
    assert result["summary"].startswith("Only tree could be best.")


def test_a_leader_that_was_named_for_the_final_fit_beforehand_was_not_picked():
    request = CLOSE | {"cv": {"repeats": 2}}
    picked = offline.evaluate(CLASSES, **request, analyses={"final_fit": {}})
    [finding] = findings(picked, "winner_inflated")

    named = offline.evaluate(CLASSES, **request, analyses={"final_fit": {"model": finding["model"]}})

    assert findings(named, "winner_inflated") == []


def test_a_leader_that_is_a_gates_challenger_was_not_picked():
    request = CLOSE | {"cv": {"repeats": 2}}
    [finding] = findings(offline.evaluate(CLASSES, **request), "winner_inflated")
    gate = {"challenger": finding["model"], "rules": [{"metric": "roc_auc", "require": "at_least", "value": 0.5}]}

    assert findings(offline.evaluate(CLASSES, **request, gate=gate), "winner_inflated") == []
