"""Calibration with real tables as populations. Name `choosing` to see the tables on which `row_t` was chosen.

The truth is the mean estimate over all draws. A draw's error is divided by the root of the share of the population
that it leaves out, since the population is finite.
"""

import sys
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.measuring import print_table
from benchmarks.populations import CHOOSING, CONFIRMING
from foldwise.core.inference.best import could_be_best
from foldwise.core.inference.comparisons import TestOptions, compare_all
from foldwise.core.inference.scores import summarise_scores
from foldwise.core.scoring.catalog import METRICS

SCORED_BY = {"regression": ["rmse", "mae", "mse", "r2"], "classification": ["roc_auc", "accuracy", "brier", "f1"]}
ENSEMBLES = [("forest", "boosting"), ("forest", "extra trees"), ("extra trees", "boosting")]
PAIRS = [
    *(("linear", other) for other in ("shrunk", "ablated", "1-NN", "small tree", "forest", "boosting")),
    *(("1-NN", "15-NN"), ("small tree", "full tree"), *ENSEMBLES),
]
METHODS = {"corrected_t": ("corrected_t", 10), "row_t": ("row_t", 10), "row_t, 3 repeats": ("row_t", 3)}


def one_draw(population, number):
    """Each scenario's estimate and interval by method, and each test's sets of models that could be best."""
    predictions = population.load(number, metrics=SCORED_BY[population.task])
    scores = {one["name"]: predictions.fold_scores(at, "row_t") for at, one in enumerate(population.models)}
    intervals, sets = {}, {}
    for method, (test, repeats) in METHODS.items():
        design = replace(predictions.experiment.resampling, repeats=repeats)
        for metric in map(METRICS.get, SCORED_BY[population.task]):
            own = {name: _first(one[metric.name], repeats) for name, one in scores.items()}
            options = TestOptions(metric, design, test)
            for name, one in own.items():
                if not name.startswith("ridge") and one.contributions is not None:
                    weights = np.ones(design.splits)
                    found = summarise_scores(one, metric, design, fold_weights=weights, pooled=0, test=test)
                    intervals[method, metric.name, name] = [found.mean, *(found.interval or [np.nan] * 2)]
            for a, b in (pair for pair in PAIRS if own.keys() >= set(pair)):
                if (found := compare_all([(own[a], own[b])], options)[0]).difference is not None:
                    intervals[method, metric.name, f"{a} - {b}"] = [found.difference, *(found.interval or [np.nan] * 2)]
            if repeats == 10 and metric.name == SCORED_BY[population.task][0]:
                sets[test] = _sets(list(own.values()), options)
    return intervals, sets


def _first(own, repeats):
    moves = None if own.contributions is None else own.contributions[:repeats]
    return replace(own, scores=own.scores[: 5 * repeats], contributions=moves)


def _sets(models, options):
    """Each model's merit; whether it could be best; and whether Holm's method over all pairs leaves it unbeaten."""
    verdicts = compare_all([(a, b) for at, a in enumerate(models) for b in models[at + 1 :]], options)
    lost = {one.b if one.verdict == "a_better" else one.a for one in verdicts if one.verdict != "inconclusive"}
    unbeaten = np.array([one.name not in lost for one in models])
    merits = [options.metric.sign * one.scores.mean() for one in models]
    return merits, unbeaten & could_be_best(models, options), unbeaten


def calibrate(population):
    population.fit_missing()
    draws = Parallel(-1, batch_size=25)(delayed(one_draw)(population, one) for one in range(population.draws))
    by_scenario, left_out = defaultdict(list), 1 - population.size / (population.units.max() + 1)
    for intervals, _ in draws:
        for scenario, found in intervals.items():
            by_scenario[scenario].append(found)
    scenarios, sets = [], []
    for (method, metric, name), found in by_scenario.items():
        estimate, low, high = np.array(found, dtype=float).T
        truth = estimate + (estimate.mean() - estimate) / np.sqrt(left_out)
        ideal = 3.92 * estimate.std() / np.sqrt(left_out)
        miss, width = np.mean((truth < low) | (truth > high)), np.nanmean(high - low) / ideal
        scenarios.append((population.title, metric, name, method, miss, width, len(found)))
    for test in ("corrected_t", "row_t"):
        merits, kept, unbeaten = np.array([one[test] for _, one in draws]).transpose(1, 0, 2)
        held = kept[:, merits.mean(axis=0).argmax()].mean()
        sets.append((population.title, test, merits.shape[1], held, kept.sum(1).mean(), unbeaten.sum(1).mean()))
    return scenarios, sets


def _cells(frame):
    """For each method: the mean miss rate, the share of scenarios that miss over 8%, and the relative width."""
    return [
        f"{frame.miss[one].mean():.1%} / {(frame.miss[one] > 0.08).mean():.0%} / "
        f"{(frame.width[one] / frame.width.corrected_t).mean():.2f}"
        for one in METHODS
    ]


def main(populations):
    scenarios, sets = (sum(parts, []) for parts in zip(*map(calibrate, populations), strict=True))  # noqa: RUF017
    frame = pd.DataFrame(scenarios, columns=["table", "metric", "name", "method", "miss", "width", "draws"])
    frame = frame.pivot(index=["table", "metric", "name"], columns="method")
    table, metric, name = map(frame.index.get_level_values, range(3))
    parts = {
        "All": name == name,
        "One model": ~name.str.contains(" - "),
        "Pairs": name.str.contains(" - "),
        "Pairs of tree ensembles": name.isin([" - ".join(pair) for pair in ENSEMBLES]),
        **{one.title: table == one.title for one in populations},
        **{f"`{one}`": metric == one for one in sorted(set(metric))},
    }
    print_table(["Scenarios", "Count", *METHODS], ([one, own.sum(), *_cells(frame[own])] for one, own in parts.items()))
    failing = frame.miss[frame.miss.row_t > 0.08].sort_values("row_t", ascending=False).reset_index()
    rows = (
        [*place, len(own), ", ".join(f"{one.name} {one.row_t:.0%}" for one in own.itertuples())]
        for place, own in failing.groupby(["table", "metric"])
    )
    print_table(["Table", "Metric", "Count", "Where `row_t` misses over 8%"], rows)
    header = ["Table", "Test", "Models", "Holds the best", "Mean size", "Unbeaten after Holm"]
    print_table(header, ([*row[:3], f"{row[3]:.1%}", f"{row[4]:.1f}", f"{row[5]:.1f}"] for row in sets))
    print("Fewest draws in a scenario:", int(frame.draws.min().min()))


if __name__ == "__main__":
    main(CHOOSING if sys.argv[1:] == ["choosing"] else CONFIRMING)
