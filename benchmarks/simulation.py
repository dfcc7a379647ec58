"""One simulated table with a known truth, put through Foldwise's own splitting, scoring and inference.

Models A and B are one learner on two interchangeable blocks of features, so they are truly equal.
Model C sees a weaker block, so it is truly worse.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from benchmarks import learners
from benchmarks.learners import Splits
from foldwise.core.data.request import ResolvedCV
from foldwise.core.data.row_data import RowData
from foldwise.core.inference.comparisons import TestOptions, compare_all
from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.inference.resampling import Resampling
from foldwise.core.inference.resolution import next_repeats
from foldwise.core.inference.scores import summarise_scores
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.splitting.halves import HALVINGS, half_plan
from foldwise.core.splitting.schemes import make_plan
from foldwise.core.tasks.classification import Classification
from foldwise.core.tasks.outputs import Outputs
from foldwise.core.tasks.regression import Regression
from foldwise.core.tasks.targets import Targets

FOLDS, REPEATS, MOST_REPEATS = 5, 10, 30


@dataclass(frozen=True)
class Scenario:
    name: str
    learner: Callable
    width: int
    distance: float = 0.0
    """Between the class centres."""
    positives: float | None = 0.5
    """None for regression."""
    metric: str = "accuracy"
    regular: bool = True
    strict: bool = True
    sizes: tuple = (100, 600)
    weaker: dict | None = None
    """Model C's distance, by table size."""


SCENARIOS = [
    Scenario("LDA", learners.discriminant, 5, 1.5, weaker={100: 0.5, 600: 1.1}),
    Scenario("LDA, no signal", learners.discriminant, 5),
    Scenario("LDA, 97% accurate", learners.discriminant, 5, 4.0, strict=False),
    Scenario("LDA, AUC, 30% positive", learners.discriminant, 5, 1.2, 0.3, "roc_auc", strict=False),
    Scenario("Nearest centroid, 50 features", learners.centroid, 50, 1.5),
    Scenario("Ridge, MSE", learners.ridge, 5, positives=None, metric="mse"),
    Scenario("Unpruned tree", learners.unpruned_tree, 2, 1.8, regular=False, sizes=(100,)),
    Scenario("1-nearest neighbour", learners.nearest_neighbour, 2, 1.8, regular=False),
]
RIDGE = SCENARIOS[5]


def draw(rng, scenario, rows, labels=None, group=None):
    """The blocks of features, and the target."""
    if scenario.positives is None:
        values = rng.normal(size=(rows, 2 * scenario.width + 1))
        if group is not None:
            values = (values + rng.normal(size=values.shape)[group]) / np.sqrt(2)
        return np.split(values[:, 1:], 2, axis=1), 0.6 * values[:, 1:].sum(axis=1) / np.sqrt(scenario.width) + values[
            :, 0
        ]
    labels = (rng.random(rows) < scenario.positives).astype(int) if labels is None else labels
    distances = [scenario.distance] * 2 + ([scenario.weaker[rows]] if rows in (scenario.weaker or {}) else [])
    shift = (labels[:, None] - 0.5) / np.sqrt(scenario.width)
    return [rng.normal(size=(rows, scenario.width)) + distance * shift for distance in distances], labels


def fold_scores(scenario, features, target, splits):
    output, classes = scenario.learner(features, target, splits), 0 if scenario.positives is None else 2
    outputs = Outputs((output > 0).astype(int), score=output) if classes else Outputs(output)
    task = Classification(("0", "1")) if classes else Regression()
    row_data = RowData(y=target[splits.rows])
    predicted = PredictedRows(
        task=task, row_data=row_data, outputs=outputs, part=splits.split, parts=len(splits.trains)
    )
    return METRICS[scenario.metric].score(predicted)


def fresh_score(rng, scenario, rows):
    """One draw of what an interval is for: the score on new rows, after training on as many as a fold has."""
    trained = rows * (FOLDS - 1) // FOLDS
    blocks, target = draw(rng, scenario, trained + 300)
    splits = Splits(
        (np.arange(len(target)) < trained)[None] * 1.0, np.arange(trained, len(target)), np.zeros(300, dtype=int)
    )
    return np.mean([fold_scores(scenario, block, target, splits) for block in blocks[:2]])


class Folds:
    """The product's plan for a target, with its halves. Scenarios with the same kind of target share one."""

    def __init__(self, rng, rows, positives, *, group=None, halves=False, repeats=REPEATS):
        self.labels = None if positives is None else (rng.random(rows) < positives).astype(int)
        classes = () if positives is None else ("0", "1")
        task = Classification(classes) if classes else Regression()
        targets = Targets(
            rows=np.arange(rows), task=task, row_data=RowData(y=self.labels if classes else np.zeros(rows)), group=group
        )
        scheme, seed = "stratified_kfold" if classes else "kfold", int(rng.integers(2**32))
        cv = ResolvedCV(scheme=scheme, folds=FOLDS, repeats=repeats, shuffle=True, seed=seed)
        self.long_plan = make_plan(targets, cv)
        plan = replace(self.long_plan, test_fold=self.long_plan.test_fold[:REPEATS])
        self.resampling = Resampling.of(cv, targets, plan)
        self.splits = Splits.of([plan, *(half_plan(targets, cv, number) for number in range(2 * HALVINGS * halves))])

    def evidence(self, scenario, features, target):
        scores, halves = np.split(fold_scores(scenario, features, target, self.splits), [FOLDS * REPEATS])
        return FoldScores("", scores, halves.reshape(HALVINGS, 2, FOLDS).mean(axis=2) if halves.size else None)


def differ(a, b, scenario, design, test="corrected_t"):
    return compare_all([(a, b)], TestOptions(METRICS[scenario.metric], design, test))[0].verdict in (
        "a_better",
        "b_better",
    )


def summary(evidence, scenario, design, test="corrected_t"):
    weights = np.ones(len(evidence.scores))
    return summarise_scores(evidence, METRICS[scenario.metric], design, fold_weights=weights, pooled=0.0, test=test)


def simulate(number, rows):
    """For each scenario, what happened on table `number`."""
    rng = np.random.default_rng([number, rows])
    folds = {0.5: Folds(rng, rows, 0.5, halves=True, repeats=MOST_REPEATS), 0.3: Folds(rng, rows, 0.3)}
    folds[None] = Folds(rng, rows, None, halves=True)
    outcomes = {}
    for scenario in (scenario for scenario in SCENARIOS if rows in scenario.sizes):
        own = folds[scenario.positives]
        blocks, target = draw(rng, scenario, rows, own.labels)
        a, b, *weaker = (own.evidence(scenario, block, target) for block in blocks)
        found = {"truth": fresh_score(rng, scenario, rows), "mean": a.scores.mean()}
        found["naive"] = stats.ttest_rel(a.scores, b.scores).pvalue < 0.05
        for name, test in {
            "default": "corrected_t",
            **({"strict": "half_sample_t"} if scenario.strict else {}),
        }.items():
            found[name] = differ(a, b, scenario, own.resampling, test)
            found[f"{name} low"], found[f"{name} high"] = (
                summary(a, scenario, own.resampling, test).interval or (np.nan,) * 2
            )
        if weaker:
            found["power"] = differ(a, weaker[0], scenario, own.resampling)
            found |= more_repeats(scenario, own, blocks[:2], target, summary(a, scenario, own.resampling))
        outcomes[scenario.name] = found
    if rows == 600:
        outcomes["groups"] = grouped(rng, rows, folds[None])
    return outcomes


def more_repeats(scenario, own, blocks, target, first):
    """Further repeats of the same table test the resolution, and adaptive stopping."""
    splits = Splits.of([own.long_plan])
    a, b = (fold_scores(scenario, block, target, splits) for block in blocks)
    later = a.reshape(MOST_REPEATS, FOLDS).mean(axis=1)[REPEATS:].reshape(2, REPEATS)
    # A margin that about fifteen repeats reach.
    margin, repeats, wanted = 0.1 / np.sqrt(len(target)), 0, REPEATS
    while wanted > repeats:
        repeats, used = wanted, slice(wanted * FOLDS)
        wanted = next_repeats([a[used], b[used], a[used] - b[used]], FOLDS, margin=margin, most=MOST_REPEATS)
    return {
        "single run": np.mean(np.abs(later[0] - later[1]) <= first.resolution_single_run),
        "this run": abs(later[0].mean() - later[1].mean()) <= first.resolution_this_run,
        "adaptive": differ(
            FoldScores("", a[used]), FoldScores("", b[used]), scenario, replace(own.resampling, repeats=repeats)
        ),
        "repeats": repeats,
    }


def grouped(rng, rows, ignoring):
    group = np.arange(rows) // 20
    blocks, target = draw(rng, RIDGE, rows, group=group)
    return {
        name: differ(*(own.evidence(RIDGE, block, target) for block in blocks), RIDGE, own.resampling)
        for name, own in {"ignored": ignoring, "declared": Folds(rng, rows, None, group=group)}.items()
    }
