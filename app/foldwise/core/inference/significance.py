"""The catalogue of tests between two models. Each declares the plans it is valid on."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, fdtrc
from scipy.stats import rankdata

from foldwise.core.data.arrays import Floats
from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.inference.resampling import Resampling
from foldwise.core.inference.row_errors import FEWEST_UNITS, from_rows
from foldwise.core.inference.standard_errors import Estimate, conservative, corrected, half_sample
from foldwise.core.scoring.influence import has_influence
from foldwise.core.scoring.labels import hits
from foldwise.core.scoring.metric import Metric
from foldwise_client.schemas.common import Reason


@dataclass(frozen=True)
class TestResult:
    statistic: float
    p_value: float
    estimate: Estimate | None = None
    """Only tests with a standard error give an interval or can show equivalence."""


@dataclass(frozen=True)
class Test:
    name: str
    description: str
    valid_on: str
    is_valid: Callable[[Resampling, Metric], bool]
    run: Callable[[FoldScores, FoldScores, Resampling], TestResult | None]
    """None when the differences have no variance."""
    uses_halves: bool = False
    uses_rows: bool = False
    uses_contributions: bool = False
    has_interval: bool = True


def estimate_of(test: str, resampling: Resampling, a: FoldScores, b: FoldScores | None = None) -> Estimate:
    """Of one model's mean score, or of a's less b's."""

    def of(field: str) -> Floats:
        return np.asarray(getattr(a, field) - (getattr(b, field) if b else 0))

    if test == "corrected_t":
        return corrected(of("scores"), test_to_train=resampling.test_to_train, groups=resampling.groups)
    if test == "row_t":
        return from_rows(of("scores"), of("contributions"), resampling)
    return (half_sample if test == "half_sample_t" else conservative)(float(of("scores").mean()), of("halves"))


def _noise(a: FoldScores, b: FoldScores) -> float:
    return 1e-12 * float(max(np.abs(a.scores).max(), np.abs(b.scores).max()))


def _two_sided(estimate: Estimate) -> TestResult:
    return TestResult(estimate.mean / estimate.error, 2 * min(estimate.below(0), estimate.above(0)), estimate)


def _t_test(test: str) -> Callable[[FoldScores, FoldScores, Resampling], TestResult | None]:
    def run(a: FoldScores, b: FoldScores, resampling: Resampling) -> TestResult | None:
        estimate = estimate_of(test, resampling, a, b)
        return _two_sided(estimate) if estimate.error > _noise(a, b) else None

    return run


def _five_by_two(form: str) -> Callable[[FoldScores, FoldScores, Resampling], TestResult | None]:
    def run(a: FoldScores, b: FoldScores, resampling: Resampling) -> TestResult | None:
        differences = (a.scores - b.scores).reshape(5, 2)
        variance = float(np.sum(np.diff(differences) ** 2) / 2)
        if math.sqrt(variance) <= _noise(a, b):
            return None
        if form == "t":
            outcome = _two_sided(Estimate(differences[0, 0], math.sqrt(variance / 5), 5))
            return TestResult(outcome.statistic, outcome.p_value)
        statistic = float(np.sum(differences**2) / (2 * variance))
        return TestResult(statistic, float(fdtrc(10, 5, statistic)))

    return run


def _mcnemar(a: FoldScores, b: FoldScores, resampling: Resampling) -> TestResult:
    """Exact p-value. The statistic is the chi-squared form with continuity correction."""
    assert a.predicted and b.predicted
    differences = hits(a.predicted) - hits(b.predicted)
    only_a, only_b = int((differences > 0).sum()), int((differences < 0).sum())
    statistic = max(abs(only_a - only_b) - 1, 0) ** 2 / max(only_a + only_b, 1)
    return TestResult(statistic, min(1.0, 2 * float(bdtr(min(only_a, only_b), only_a + only_b, 0.5))))


def _delong(a: FoldScores, b: FoldScores, resampling: Resampling) -> TestResult | None:
    """By midranks (Sun and Xu, 2014), so that no positives-by-negatives matrix is built."""
    assert a.predicted and b.predicted
    positive = a.predicted.truth == a.predicted.positive
    if min(positive.sum(), (~positive).sum()) < 2:
        return None
    variance = 0.0
    for side in (positive, ~positive):
        first, second = (
            (rankdata(batch.positive_score)[side] - rankdata(batch.positive_score[side])) / (~side).sum()
            for batch in (a.predicted, b.predicted)
        )
        variance += np.var(first - second, ddof=1) / side.sum()
    estimate = Estimate(float(a.scores[0] - b.scores[0]), math.sqrt(variance), math.inf)
    return _two_sided(estimate) if estimate.error > _noise(a, b) else None


def _many_folds(resampling: Resampling, metric: Metric) -> bool:
    return resampling.splits > 1 and (metric.per_row is not None or not resampling.single_row_folds)


def _has_row_losses(resampling: Resampling, metric: Metric) -> bool:
    repeated = resampling.repeats > 1 and resampling.tests_every_row
    return (resampling.forward or repeated) and has_influence(metric, len(resampling.task.labels))


def _halvable(resampling: Resampling, metric: Metric) -> bool:
    return resampling.shuffled and "half_sample_t" in resampling.scheme.tests


def _is_five_by_two(resampling: Resampling, metric: Metric) -> bool:
    return "5x2_t" in resampling.scheme.tests and resampling.repeats == 5


def _single_holdout(metric_name: str) -> Callable[[Resampling, Metric], bool]:
    def is_valid(resampling: Resampling, metric: Metric) -> bool:
        independent = not (resampling.groups or resampling.forward or resampling.weighted)
        return (
            "mcnemar" in resampling.scheme.tests
            and resampling.splits == 1
            and independent
            and metric.name == metric_name
        )

    return is_valid


_HALVABLE = "shuffled kfold, stratified_kfold or holdout"
_FIVE_BY_TWO = "the 5x2 scheme, with five distinct partitions"
_ONE_HOLDOUT = "a single holdout of independent, unweighted rows, scored by {}"

TESTS = {
    test.name: test
    for test in [
        Test(
            "corrected_t",
            "Nadeau and Bengio's t test, corrected for overlapping training sets.",
            "two or more folds; with one row per fold, only for metrics that are a mean over rows",
            _many_folds,
            _t_test("corrected_t"),
        ),
        Test(
            "row_t",
            "Our own test, from each row's out-of-fold loss. On folds in time it allows for autocorrelation.",
            "two or more repeats of k-fold, or folds in time; and a metric that moves smoothly with each row",
            _has_row_losses,
            _t_test("row_t"),
            uses_contributions=True,
        ),
        Test(
            "half_sample_t",
            "Strict mode, and our own adaptation of the conservative Z: the error comes from disjoint halves.",
            _HALVABLE,
            _halvable,
            _t_test("half_sample_t"),
            uses_halves=True,
        ),
        Test(
            "conservative_z",
            "Nadeau and Bengio's conservative Z. It is as published on repeated holdout, and has a k-fold form.",
            _HALVABLE,
            _halvable,
            _t_test("conservative_z"),
            uses_halves=True,
        ),
        Test(
            "5x2_t",
            "Dietterich's t test. It can be liberal.",
            _FIVE_BY_TWO,
            _is_five_by_two,
            _five_by_two("t"),
            has_interval=False,
        ),
        Test(
            "5x2_f",
            "Alpaydin's combined F test. It can be liberal.",
            _FIVE_BY_TWO,
            _is_five_by_two,
            _five_by_two("f"),
            has_interval=False,
        ),
        Test(
            "mcnemar",
            "McNemar's exact test of two fitted models. It ignores how training varies.",
            _ONE_HOLDOUT.format("accuracy"),
            _single_holdout("accuracy"),
            _mcnemar,
            has_interval=False,
            uses_rows=True,
        ),
        Test(
            "delong",
            "DeLong's test of two fitted models. It ignores how training varies.",
            _ONE_HOLDOUT.format("roc_auc"),
            _single_holdout("roc_auc"),
            _delong,
            uses_rows=True,
        ),
    ]
}


def withheld(name: str, resampling: Resampling, metric: Metric, *fold_scores: FoldScores) -> Reason | None:
    """Why this test is not valid here, or None if it is."""
    test = TESTS[name]
    if not test.is_valid(resampling, metric):
        code = "single_split" if name == "corrected_t" and resampling.splits == 1 else "test_not_valid"
        return Reason(code=code, message=f"The {name} test needs {test.valid_on}.")
    if test.uses_halves and any(one.halves is None or np.isnan(one.halves).any() for one in fold_scores):
        return Reason(code="undefined_halves", message=f"{metric.name} is undefined in some half of the table.")
    for moves in (one.contributions for one in fold_scores if test.uses_contributions):
        if moves is None or moves.shape[1] < FEWEST_UNITS:
            return Reason(code="too_few_rows", message=f"{name} needs {FEWEST_UNITS} rows, groups or timestamps.")
        if not np.isfinite(moves**2).all():
            return Reason(code="overflow", message=f"The rows' shares of {metric.name} cannot be computed.")
    return None
