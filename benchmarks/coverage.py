"""How often `paired_rows` is right on simulated test sets. The argument is the number of them for each scenario.

Models A and B are equally accurate, and model C is three points worse. On half of the items the models share their
luck, so that they tend to fail together. In a cluster, all items are easier or harder, and a little so for each model.
"""

import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from benchmarks.measuring import print_table
from foldwise.core.inference.paired_rows import difference_estimate, sample_interval
from foldwise.core.inference.row_sample import RowSample
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.tasks.outputs import Outputs
from tests.support.predicted import predicted_rows

TEST_SETS = 3000
ALPHA = 0.05
ACCURACIES = (0.5, 0.9, 0.98)
GAP = 0.03
SHARED_LUCK = 0.5
SHARED_CLUSTER_EFFECT = 0.7

LEAST_COVERAGE = 0.93
MOST_FALSE_VERDICTS = 0.06
MOST_WIDTH = 1.2


@dataclass(frozen=True)
class Design:
    items: int
    clusters: int | None = None
    clustering: float = 0.0
    """The share of an item's difficulty, on the probit scale, that comes from its cluster."""

    @property
    def must_be_narrow(self):
        return self.items >= 200 and (self.clusters is None or self.clusters >= 25)


CLUSTERED = [(40, 20), (200, 20), (200, 25), (1000, 25), (10_000, 20), (10_000, 100)]
DESIGNS = [
    *(Design(items) for items in (30, 50, 100, 200, 1000, 10_000)),
    *(Design(items, clusters, 0.1) for items, clusters in CLUSTERED),
    *(Design(items, clusters, 0.3) for items, clusters in CLUSTERED),
]


def draw(rng, design, accuracies):
    """Give each item's cluster, and whether each model (rows) gets each item (columns) right."""
    chances = np.array(accuracies)[:, None]
    cluster = None
    if design.clusters:
        # Sizes vary by about a third, and no cluster is empty.
        shares = rng.dirichlet(np.full(design.clusters, 8))
        sizes = 1 + rng.multinomial(design.items - design.clusters, shares)
        cluster = np.repeat(np.arange(design.clusters), sizes)

        shared = np.sqrt(SHARED_CLUSTER_EFFECT) * rng.normal(size=design.clusters)
        own = np.sqrt(1 - SHARED_CLUSTER_EFFECT) * rng.normal(size=(len(accuracies), design.clusters))
        ease = ndtri(chances) + np.sqrt(design.clustering) * (shared + own)
        chances = ndtr(ease / np.sqrt(1 - design.clustering))[:, cluster]

    is_shared = rng.random(design.items) < SHARED_LUCK
    luck = np.where(is_shared, rng.random(design.items), rng.random((len(accuracies), design.items)))
    return cluster, luck < chances


def sample_of(hits, cluster):
    zeros = np.zeros(len(hits), dtype=int)
    predicted = predicted_rows(zeros + 1, Outputs(hits.astype(int)), zeros, 1, classes=2)
    return RowSample(metric=METRICS["accuracy"], predicted=predicted, group=cluster)


def measure(design, accuracy, test_sets):
    """Give the coverage and the width of the intervals for A, for A less B, and for A less C."""
    rng = np.random.default_rng([design.items, design.clusters or 0, round(100 * accuracy)])
    outcomes = {"one": [], "equal": [], "unequal": []}
    for _ in range(test_sets):
        cluster, hits = draw(rng, design, (accuracy, accuracy, accuracy - GAP))
        a, b, c = (sample_of(model_hits, cluster) for model_hits in hits)
        outcomes["one"].append([a.score, *sample_interval(a, alpha=ALPHA)])
        for name, rival in {"equal": b, "unequal": c}.items():
            estimate = difference_estimate(a, rival)
            outcomes[name].append([estimate.mean, *estimate.interval(ALPHA)])

    figures = {}
    for name, truth in {"one": accuracy, "equal": 0, "unequal": GAP}.items():
        estimates, low, high = np.transpose(outcomes[name])
        figures[f"{name} coverage"] = np.mean((low <= truth) & (truth <= high))
        figures[f"{name} width"] = np.mean(high - low) / (3.92 * estimates.std())
    return figures


def faults_of(design, figures):
    """Say which targets a scenario misses."""
    faults = []
    for name in ("one", "equal", "unequal"):
        if figures[f"{name} coverage"] < LEAST_COVERAGE:
            faults.append(f"{name}: covers {figures[f'{name} coverage']:.1%}")
        if design.must_be_narrow and figures[f"{name} width"] > MOST_WIDTH:
            faults.append(f"{name}: width {figures[f'{name} width']:.2f}")

    # The interval and the p-value agree, so an interval that leaves out zero is a verdict.
    false_verdicts = 1 - figures["equal coverage"]
    if false_verdicts > MOST_FALSE_VERDICTS:
        faults.append(f"false verdicts {false_verdicts:.1%}")
    return faults


def summary_row(design, by_accuracy):
    """Give the worst figures over the accuracies."""
    figures = pd.DataFrame(by_accuracy)
    return [
        f"{design.items:,}",
        design.clusters or "",
        design.clustering or "",
        f"{figures['one coverage'].min():.1%}",
        f"{figures['unequal coverage'].min():.1%}",
        f"{1 - figures['equal coverage'].min():.1%}",
        f"{figures['one width'].max():.2f}",
        f"{figures[['equal width', 'unequal width']].max().max():.2f}",
    ]


def main(test_sets):
    rows = []
    misses = []
    for design in DESIGNS:
        by_accuracy = [measure(design, accuracy, test_sets) for accuracy in ACCURACIES]
        rows.append(summary_row(design, by_accuracy))
        for accuracy, figures in zip(ACCURACIES, by_accuracy, strict=True):
            faults = faults_of(design, figures)
            if faults:
                misses.append([*rows[-1][:3], accuracy, "; ".join(faults)])

    design_header = ["Items", "Clusters", "Clustering"]
    print_table([*design_header, "Covers a score", "Covers a gap", "False verdicts", "Width", "Width of a gap"], rows)
    print_table([*design_header, "Accuracy", "Missed target"], misses)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else TEST_SETS))
