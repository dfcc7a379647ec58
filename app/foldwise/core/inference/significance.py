"""The catalogue of tests between two models. Each entry says on which plans and metrics the test is valid."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from foldwise.core.inference import paired_tests
from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.inference.paired_rows import why_no_estimate
from foldwise.core.inference.paired_tests import Estimator, TestResult, t_test
from foldwise.core.inference.resampling import Resampling
from foldwise.core.inference.row_errors import FEWEST_UNITS, score_from_rows
from foldwise.core.scoring.influence import has_influence
from foldwise.core.scoring.metric import Metric
from foldwise_client.schemas.common import Reason


@dataclass(frozen=True, kw_only=True)
class Test:
    """One significance test, with what it needs."""

    name: str
    description: str
    valid_on: str
    """What `is_valid` asks for, in words that complete "The test needs"."""
    is_valid: Callable[[Resampling, Metric], bool]
    """Whether a request may name it. To advise a test, ask `can_decide`."""
    run: Callable[[FoldScores, FoldScores, Resampling], TestResult | None]
    """Tests two models. It gives None when their differences have no variance."""
    estimate: Estimator | None = None
    """Gives the standard error of one model's mean, if the test can."""
    has_interval: bool = True
    uses_halves: bool = False
    """Whether the models must also be fitted inside halves of the table."""
    uses_rows: bool = False
    """Whether it needs the predictions themselves."""
    uses_contributions: bool = False
    """Whether it needs how far each row moves the score."""

    uses_sample: bool = False
    """Whether it works from the rows of one test set, as a `RowSample`."""

    def can_decide(self, resampling: Resampling, metric: Metric) -> bool:
        """Say whether the test is valid here, and the table is also large enough for it to reach a verdict."""
        if self.uses_contributions and resampling.units_tested < FEWEST_UNITS:
            return False
        if self.uses_sample and resampling.independent_tested < 2:
            return False
        return self.is_valid(resampling, metric)


def _has_many_folds(resampling: Resampling, metric: Metric) -> bool:
    if resampling.single_row_folds and metric.per_row is None:
        return False
    return resampling.splits > 1


def _has_row_losses(resampling: Resampling, metric: Metric) -> bool:
    if not has_influence(metric, resampling.task):
        return False
    if resampling.forward:
        return True
    is_shuffled_k_fold = resampling.scheme.is_k_fold and resampling.shuffled and not resampling.single_row_folds
    return resampling.tests_every_row and (resampling.repeats > 1 or is_shuffled_k_fold)


def _has_one_test_set(resampling: Resampling, metric: Metric) -> bool:
    return resampling.splits == 1 and not metric.is_extreme


def _can_be_halved(resampling: Resampling, metric: Metric) -> bool:
    return resampling.shuffled and "half_sample_t" in resampling.scheme.tests


def _is_five_by_two(resampling: Resampling, metric: Metric) -> bool:
    return "5x2_t" in resampling.scheme.tests and resampling.repeats == 5


def _is_single_holdout_scored_by(metric_name: str, resampling: Resampling, metric: Metric) -> bool:
    is_single_holdout = "mcnemar" in resampling.scheme.tests and resampling.splits == 1
    rows_are_alike = not (resampling.groups or resampling.forward or resampling.weighted)
    return is_single_holdout and rows_are_alike and metric.name == metric_name


_HALVABLE = "shuffled kfold, stratified_kfold or holdout"
_FIVE_BY_TWO = "the 5x2 scheme, with five distinct partitions"
_SINGLE_HOLDOUT = "a single holdout of independent, unweighted rows"

_ENTRIES = [
    Test(
        name="corrected_t",
        description="Nadeau and Bengio's t test, corrected for overlapping training sets.",
        valid_on="two or more folds; with one row per fold, only for metrics that are a mean over rows",
        is_valid=_has_many_folds,
        run=partial(t_test, paired_tests.corrected_estimate),
        estimate=paired_tests.corrected_estimate,
    ),
    Test(
        name="row_t",
        description="Our own test, from each row's out-of-fold loss. On folds in time it allows for autocorrelation.",
        valid_on="shuffled k-fold, or folds in time; and a metric that moves smoothly with each row",
        is_valid=_has_row_losses,
        run=paired_tests.row_t,
        estimate=score_from_rows,
        uses_contributions=True,
    ),
    Test(
        name="paired_rows",
        description="Compares fitted models on the rows of one test set. It ignores how training varies.",
        valid_on="a single test set, and a metric that is more than one row's value",
        is_valid=_has_one_test_set,
        run=paired_tests.paired_rows,
        estimate=paired_tests.sample_estimate,
        uses_rows=True,
        uses_sample=True,
    ),
    Test(
        name="half_sample_t",
        description="Strict mode, and our own adaptation of the conservative Z: the error comes from disjoint halves.",
        valid_on=_HALVABLE,
        is_valid=_can_be_halved,
        run=partial(t_test, paired_tests.half_sample_estimate),
        estimate=paired_tests.half_sample_estimate,
        uses_halves=True,
    ),
    Test(
        name="conservative_z",
        description=(
            "Nadeau and Bengio's conservative Z. It is as published on repeated holdout, and has a k-fold form."
        ),
        valid_on=_HALVABLE,
        is_valid=_can_be_halved,
        run=partial(t_test, paired_tests.conservative_estimate),
        estimate=paired_tests.conservative_estimate,
        uses_halves=True,
    ),
    Test(
        name="5x2_t",
        description="Dietterich's t test. It can be liberal.",
        valid_on=_FIVE_BY_TWO,
        is_valid=_is_five_by_two,
        run=paired_tests.five_by_two_t,
        has_interval=False,
    ),
    Test(
        name="5x2_f",
        description="Alpaydin's combined F test. It can be liberal.",
        valid_on=_FIVE_BY_TWO,
        is_valid=_is_five_by_two,
        run=paired_tests.five_by_two_f,
        has_interval=False,
    ),
    Test(
        name="mcnemar",
        description="McNemar's exact test of two fitted models. It ignores how training varies.",
        valid_on=f"{_SINGLE_HOLDOUT}, scored by accuracy",
        is_valid=partial(_is_single_holdout_scored_by, "accuracy"),
        run=paired_tests.mcnemar,
        has_interval=False,
        uses_rows=True,
    ),
    Test(
        name="delong",
        description="DeLong's test of two fitted models. It ignores how training varies.",
        valid_on=f"{_SINGLE_HOLDOUT}, scored by roc_auc",
        is_valid=partial(_is_single_holdout_scored_by, "roc_auc"),
        run=paired_tests.delong,
        uses_rows=True,
    ),
]
TESTS = {test.name: test for test in _ENTRIES}


def withheld(name: str, resampling: Resampling, metric: Metric, *models: FoldScores) -> Reason | None:
    """Say why the test can give no result for these models. Return None if it can."""
    test = TESTS[name]
    if not test.is_valid(resampling, metric):
        lacks_splits = name == "corrected_t" and resampling.splits == 1
        code = "single_split" if lacks_splits else "test_not_valid"
        return Reason(code=code, message=f"The {name} test needs {test.valid_on}.")

    for model in models:
        reason = _why_evidence_fails(test, metric, model)
        if reason is not None:
            return reason
    return None


def _why_evidence_fails(test: Test, metric: Metric, model: FoldScores) -> Reason | None:
    if test.uses_halves and (model.halves is None or np.isnan(model.halves).any()):
        return Reason(code="undefined_halves", message=f"{metric.name} is undefined in some half of the table.")

    if test.uses_sample:
        assert model.sample is not None
        return why_no_estimate(model.sample)

    if test.uses_contributions:
        if model.contributions is None or model.contributions.shape[1] < FEWEST_UNITS:
            return Reason(code="too_few_rows", message=f"{test.name} needs {FEWEST_UNITS} rows, groups or timestamps.")
        if not np.isfinite(model.contributions**2).all():
            return Reason(code="overflow", message=f"The rows' shares of {metric.name} cannot be computed.")
    return None
