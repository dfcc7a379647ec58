"""How often a gap between segments is reported when there is none, and how often a real one is found.

The argument is the number of tables for each scenario. Each table goes through the estimates that an evaluation uses.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple
from zlib import crc32

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit, logit

from benchmarks.measuring import print_table
from foldwise.core.data.row_data import RowData
from foldwise.core.inference.gaps import widest_gap
from foldwise.core.inference.segment_errors import estimate_segments, pooled_scores
from foldwise.core.inference.segmented_rows import SegmentedRows
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.tasks.classification import Classification
from foldwise.core.tasks.outputs import Outputs
from foldwise.core.tasks.regression import Regression

TABLES = 2000
SEGMENT_COUNTS = (2, 5, 20)
# A table of 20 segments takes the longest, so there are a quarter as many.
SHARES_OF_TABLES = {2: 1, 5: 1, 20: 0.25}
MOST_FALSE_GAPS = 6.0
ALPHA = 0.05
ROWS_FOR_TRUTH = 400_000


class Drawn(NamedTuple):
    """One table's predictions, with its groups or timestamps if it has any."""

    predicted: PredictedRows
    group: np.ndarray | None = None
    time: np.ndarray | None = None


def classes(rng, segment, harmed, *, prevalence=0.4, separation=1.5, varying_prevalence=False, shift=0.0):
    """A calibrated model of two classes. In harmed rows the classes are half as far apart."""
    share = np.where(varying_prevalence & (segment % 2 == 1), prevalence / 4, prevalence)
    y = (rng.random(len(segment)) < share).astype(np.int64)
    distance = (separation + shift) * np.where(harmed, 0.5, 1)
    signal = distance * (y - 0.5) + rng.normal(size=len(y))
    positive = expit(separation * signal + logit(prevalence))
    outputs = Outputs((signal > 0).astype(np.int64), probability=np.column_stack([1 - positive, positive]))
    return Drawn(PredictedRows.in_one_part(Classification(("0", "1")), RowData(y=y), outputs))


def grouped(rng, segment, harmed, *, spanning=None):
    """Groups differ in how well they are predicted. They are tens of rows, or `spanning` groups span all segments."""
    is_for_truth = len(segment) == ROWS_FOR_TRUTH
    group = np.arange(len(segment)) // 10
    if spanning and not is_for_truth:
        group = rng.integers(spanning, size=len(segment))
    shift = rng.normal(0, 1, size=group.max() + 1)[group]
    return classes(rng, segment, harmed, shift=shift)._replace(group=group)


def amounts(rng, segment, harmed, *, skewed=False, memory=0.0):
    """Errors of a regression, which are half as large again in harmed rows. With `memory` they are a series."""
    size = len(segment)
    errors = rng.lognormal(0, 1, size) if skewed else rng.normal(size=size)
    errors = lfilter([1], [1, -memory], errors) * np.where(harmed, 1.5, 1)
    prediction = rng.normal(0, 2, size)
    predicted = PredictedRows.in_one_part(Regression(), RowData(y=prediction + errors), Outputs(prediction))
    return Drawn(predicted, time=np.arange(size) if memory else None)


def claims(rng, segment, harmed):
    """Rare claims over uneven exposures. Harmed rows have twice as many as predicted."""
    exposure = rng.uniform(0.05, 1, len(segment))
    rate = 0.15 * rng.lognormal(0, 0.4, len(segment))
    counts = rng.poisson(rate * exposure * np.where(harmed, 2, 1))
    row_data = RowData(y=counts / exposure, weight=exposure)
    return Drawn(PredictedRows.in_one_part(Regression(), row_data, Outputs(rate)))


def cross_validated(rng, segment, harmed):
    """Five folds of a least-squares classifier on ten columns and the segment itself, refitted for every table."""
    y = (rng.random(len(segment)) < 0.5).astype(np.int64)
    columns = rng.normal(size=(len(y), 10))
    columns[:, 0] += 1.5 * (y - 0.5) * np.where(harmed, 0.5, 1)
    features = np.column_stack([columns, np.eye(segment.max() + 1)[segment]])

    fold = rng.permutation(len(y)) % 5
    signal = np.empty(len(y))
    for number in range(5):
        train = features[fold != number]
        coefficients = np.linalg.solve(train.T @ train, train.T @ (y[fold != number] - 0.5))
        signal[fold == number] = features[fold == number] @ coefficients
    outputs = Outputs((signal > 0).astype(np.int64))
    return Drawn(PredictedRows.in_one_part(Classification(("0", "1")), RowData(y=y), outputs))


@dataclass(frozen=True)
class Scenario:
    name: str
    metric: str
    draw: Callable[..., Drawn]
    largest: int
    smallest: int
    """The segments' sizes fall evenly on a log scale from the largest to this, in tens."""
    has_truth: bool = True
    """False where one large table does not give the true score of a small one."""

    def segment_of_rows(self, segments):
        sizes = np.geomspace(self.largest, self.smallest, segments).round(-1).astype(int)
        return np.repeat(np.arange(segments), sizes)


RARE = partial(classes, prevalence=0.05)
SCENARIOS = [
    Scenario("Equal sizes", "accuracy", classes, 200, 200),
    Scenario("Unequal sizes", "accuracy", classes, 1000, 30),
    Scenario("98% accurate", "accuracy", partial(classes, separation=4.1), 1000, 30),
    Scenario("5% positive", "recall", RARE, 1000, 100),
    Scenario("Equal sizes", "roc_auc", classes, 200, 200),
    Scenario("5% positive", "roc_auc", RARE, 1000, 100),
    Scenario("Unequal base rates", "roc_auc", partial(classes, varying_prevalence=True), 1000, 50),
    Scenario("5% positive", "average_precision", RARE, 1000, 100),
    Scenario("5% positive", "log_loss", RARE, 1000, 30),
    Scenario("5% positive", "net_benefit", RARE, 600, 50),
    Scenario("Unequal sizes", "calibration_intercept", classes, 300, 30),
    Scenario("Unequal sizes", "f1", classes, 1000, 30),
    Scenario("Unequal sizes", "rmse", amounts, 1000, 30),
    Scenario("Skewed errors", "mae", partial(amounts, skewed=True), 1000, 30),
    Scenario("Skewed errors", "rmse", partial(amounts, skewed=True), 1000, 30),
    Scenario("Rare claims, weighted", "mean_poisson_deviance", claims, 1000, 100),
    Scenario("Rare claims, weighted", "gini", claims, 600, 100),
    Scenario("Groups within segments", "accuracy", grouped, 600, 50),
    Scenario("Groups across segments", "accuracy", partial(grouped, spanning=60), 600, 100),
    Scenario("Four groups across segments", "accuracy", partial(grouped, spanning=4), 600, 100),
    Scenario("Errors in a series", "mae", partial(amounts, memory=0.7), 300, 100),
    Scenario("Cross-validated", "accuracy", cross_validated, 200, 200, has_truth=False),
]


def layout_of(segment, drawn):
    rows = np.arange(len(segment))
    return SegmentedRows(
        segment=segment,
        segments=int(segment.max()) + 1,
        repeat=np.zeros_like(rows),
        repeats=1,
        row=rows,
        group=drawn.group,
        time=drawn.time,
    )


def true_scores(scenario):
    """The scores of rows that are not harmed and of rows that are, each from one very large table."""
    rng = np.random.default_rng(0)
    segment = np.zeros(ROWS_FOR_TRUTH, dtype=np.int64)
    scores = []
    for is_harmed in (False, True):
        drawn = scenario.draw(rng, segment, np.full(ROWS_FOR_TRUTH, is_harmed))
        scores.append(pooled_scores(METRICS[scenario.metric], drawn.predicted, layout_of(segment, drawn))[0])
    return scores


def tables_of(scenario, segments, tables, *, with_gap):
    """Yield each table's estimates and its gap. With a gap, the second largest segment is the harmed one."""
    rng = np.random.default_rng([crc32(f"{scenario.name} {scenario.metric}".encode()), segments, with_gap])
    segment = scenario.segment_of_rows(segments)
    layout = None
    for _ in range(tables):
        drawn = scenario.draw(rng, segment, with_gap & (segment == 1))
        if layout is None or drawn.group is not None:
            layout = layout_of(segment, drawn)
        estimates = estimate_segments(METRICS[scenario.metric], drawn.predicted, layout)
        among = np.flatnonzero(estimates.has_interval)
        if len(among) > 1:
            yield estimates, widest_gap(estimates, among, alpha=ALPHA)


def without_gap(scenario, segments, tables, truth=np.nan):
    """In percent: gaps reported, gaps that the two extreme segments' own errors would show, and segments covered."""
    false_gaps = []
    naive_gaps = []
    covered = []
    for estimates, gap in tables_of(scenario, segments, tables, with_gap=False):
        false_gaps.append(gap.interval[0] > 0)
        variances = np.diag(estimates.covariance)[[gap.highest, gap.lowest]]
        naive_gaps.append(gap.difference > 1.96 * np.sqrt(variances.sum()))
        low, high = estimates.bounds(ALPHA)
        covered.extend(((low <= truth) & (truth <= high))[estimates.has_interval])
    return 100 * np.mean(false_gaps), 100 * np.mean(naive_gaps), 100 * np.mean(covered)


def with_gap(scenario, segments, tables, true_gap=np.nan):
    """In percent: gaps found, and intervals that hold the true gap."""
    intervals = np.array([gap.interval for _, gap in tables_of(scenario, segments, tables, with_gap=True)])
    low, high = intervals.T
    return 100 * np.mean(low > 0), 100 * np.mean((low <= true_gap) & (true_gap <= high))


def main(tables, scenarios=SCENARIOS):
    rows = []
    worst = 0.0
    for scenario in scenarios:
        truth, harmed_truth = true_scores(scenario) if scenario.has_truth else (np.nan, np.nan)
        true_gap = abs(truth - harmed_truth)
        null_rates = [without_gap(scenario, k, round(tables * SHARES_OF_TABLES[k]), truth) for k in SEGMENT_COUNTS]
        false_gaps, naive, covered = np.transpose(null_rates)
        power, gap_covered = np.transpose([with_gap(scenario, k, tables // 10, true_gap) for k in SEGMENT_COUNTS])
        worst = max(worst, false_gaps.max())

        known = [f"{true_gap:.2f}", f"{covered.min():.1f}", f"{gap_covered.min():.1f}"]
        rows.append(
            [
                scenario.name,
                scenario.metric,
                f"{scenario.largest} to {scenario.smallest}",
                ", ".join(f"{rate:.1f}" for rate in false_gaps),
                f"{naive[-1]:.0f}",
                ", ".join(f"{rate:.0f}" for rate in power),
                *(known if scenario.has_truth else ["", "", ""]),
            ]
        )
        print(*rows[-1], sep=" | ", file=sys.stderr)

    header = ["Scenario", "Metric", "Rows", "False gaps of 2, 5, 20", "Naive, of 20", "Found, of 2, 5, 20"]
    print_table([*header, "True gap", "Segment coverage", "Gap coverage"], rows)
    print(f"False gaps were at most {worst:.1f}%, and the limit is {MOST_FALSE_GAPS:g}%.")
    return 0 if worst <= MOST_FALSE_GAPS else 1


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else TABLES))
