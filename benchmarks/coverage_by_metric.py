"""How often `paired_rows` is right on 200 rows for other metrics than accuracy. The argument is the test sets drawn.

A tenth of the rows are positive, and a regression's errors are normal or have heavy tails. The two models are equally
good. The truth is the mean score over all the test sets, which for a biased metric is not its score on endless rows.
"""

import sys

import numpy as np
from scipy.special import expit

from benchmarks.measuring import print_table
from foldwise.core.inference.estimate import Estimate
from foldwise.core.inference.paired_rows import difference_estimate, sample_interval
from foldwise.core.inference.row_sample import RowSample
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.tasks.outputs import Outputs
from tests.support.predicted import predicted_rows

TEST_SETS = 300
ROWS = 200
ALPHA = 0.05
ONE_PART = np.zeros(ROWS, dtype=int)


def correlated(noise):
    """Turn three independent series into two that share half of their variance."""
    shared, *own = noise
    return [(shared + series) / np.sqrt(2) for series in own]


def rare_class(rng):
    truth = (rng.random(ROWS) < 0.1).astype(int)
    for noise in correlated(rng.normal(size=(3, ROWS))):
        log_odds = 1.5 * (1.5 * truth + noise - 0.75) + np.log(1 / 9)
        chance = expit(log_odds)
        outputs = Outputs((chance > 0.5).astype(int), probability=np.column_stack([1 - chance, chance]))
        yield predicted_rows(truth, outputs, ONE_PART, 1, classes=2)


def normal_errors(rng):
    for errors in correlated(rng.normal(size=(3, ROWS))):
        yield predicted_rows(np.zeros(ROWS), Outputs(errors), ONE_PART, 1)


def heavy_errors(rng):
    for errors in correlated(rng.standard_t(3, size=(3, ROWS))):
        yield predicted_rows(np.zeros(ROWS), Outputs(errors), ONE_PART, 1)


SCENARIOS = [
    ("10% positive", rare_class, ["roc_auc", "average_precision", "f1", "recall", "log_loss", "precision_at(k=20)"]),
    ("Normal errors", normal_errors, ["mse", "median_absolute_error"]),
    ("Student's errors, 3 degrees of freedom", heavy_errors, ["mse", "mae"]),
]


def measure(draw, metric, test_sets):
    """Give the coverage of the intervals that were given, their width, the false verdicts, and the share given."""
    rng = np.random.default_rng(0)
    scores = []
    intervals = []
    false_verdicts = 0
    for _ in range(test_sets):
        a, b = (RowSample(metric=metric, predicted=predicted) for predicted in draw(rng))
        scores += [a.score, b.score]
        intervals += [sample_interval(sample, alpha=ALPHA) for sample in (a, b)]

        difference = difference_estimate(a, b)
        if isinstance(difference, Estimate) and difference.is_uncertain:
            false_verdicts += difference.p_value() < ALPHA

    truth = np.nanmean(scores)
    low, high = np.transpose([interval for interval in intervals if isinstance(interval, list)])
    coverage = np.mean((low <= truth) & (truth <= high))
    width = np.mean(high - low) / (3.92 * np.nanstd(scores))
    return f"{coverage:.1%}", f"{width:.2f}", f"{false_verdicts / test_sets:.1%}", f"{len(low) / len(scores):.0%}"


def rows(test_sets):
    for title, draw, metrics in SCENARIOS:
        for name in metrics:
            yield title, f"`{name}`", *measure(draw, METRICS[name], test_sets)


if __name__ == "__main__":
    header = ["Rows", "Metric", "Coverage", "Width", "False verdicts", "Intervals given"]
    print_table(header, rows(int(sys.argv[1]) if sys.argv[1:] else TEST_SETS))
