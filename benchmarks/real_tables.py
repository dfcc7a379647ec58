"""Calibration with real tables as populations. Name `choosing` to see the tables on which `row_t` was chosen.

The truth is the mean estimate over all draws. A draw's error is divided by the root of the share of the population
that it leaves out, since the population is finite.
"""

import argparse
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.measuring import print_table
from benchmarks.populations import CHOOSING, CONFIRMING
from foldwise.core.inference.best import could_be_best
from foldwise.core.inference.comparisons import TestOptions, compare_all
from foldwise.core.inference.moments import is_carried_by_few
from foldwise.core.inference.scores import summarise_scores
from foldwise.core.results.findings.heavy_tails import can_have_heavy_tail
from foldwise.core.results.standings import loser_of
from foldwise.core.scoring.catalog import METRICS

SCORED_BY = {"regression": ["rmse", "mae", "mse", "r2"], "classification": ["roc_auc", "accuracy", "brier", "f1"]}
ENSEMBLES = [("forest", "boosting"), ("forest", "extra trees"), ("extra trees", "boosting")]
PAIRS = [
    *(("linear", other) for other in ("shrunk", "ablated", "1-NN", "small tree", "forest", "boosting")),
    ("1-NN", "15-NN"),
    ("small tree", "full tree"),
    *ENSEMBLES,
]
TESTS = ("corrected_t", "row_t")
SCENARIO = ["table", "metric", "name"]
TOO_OFTEN = 0.08
NO_INTERVAL = [np.nan, np.nan]


def intervals_of(models, options):
    """Give the name, estimate, interval and warning of each model and pair. `models` holds their scores by name."""
    metric = options.metric
    resampling = options.resampling
    # The further ridge models are there only to crowd the set that could be best.
    scored = {name: model for name, model in models.items() if model.is_complete and not name.startswith("ridge")}
    may_warn = can_have_heavy_tail(metric, resampling.task)
    warned = {name for name in scored if may_warn and is_carried_by_few(scored[name].contributions.mean(axis=0))}

    weights = np.ones(resampling.splits)
    for name, model in scored.items():
        score = summarise_scores(model, metric, resampling, fold_weights=weights, pooled=0, test=options.test)
        yield name, score.mean, *(score.interval or NO_INTERVAL), name in warned

    for a, b in PAIRS:
        if a in scored and b in scored:
            (comparison,) = compare_all([(scored[a], scored[b])], options)
            is_warned = a in warned or b in warned
            yield f"{a} - {b}", comparison.difference, *(comparison.interval or NO_INTERVAL), is_warned


def contenders_of(models, options):
    """Give each model's merit; whether it could be best; and whether Holm's method leaves it unbeaten."""
    losers = {loser_of(comparison) for comparison in compare_all(list(combinations(models, 2)), options)}
    unbeaten = np.array([model.name not in losers for model in models])
    merits = [options.metric.sign * model.scores.mean() for model in models]
    return merits, unbeaten & could_be_best(models, options), unbeaten


def one_draw(population, number):
    """Give one draw's intervals as records, and each test's contenders."""
    metrics = SCORED_BY[population.task]
    predictions = population.load(number, metrics=metrics)
    scores = {}
    for position, model in enumerate(population.models):
        scores[model["name"]] = predictions.fold_scores(position, "row_t")

    records = []
    contenders = {}
    for metric in metrics:
        models = {name: by_metric[metric] for name, by_metric in scores.items()}
        for test in TESTS:
            options = TestOptions(METRICS[metric], predictions.experiment.resampling, test)
            records += [(population.title, metric, test, *interval) for interval in intervals_of(models, options)]
            if metric == metrics[0]:
                contenders[test] = contenders_of(list(models.values()), options)
    return records, contenders


def judge(population, draws):
    """Give each interval of all draws with whether it misses, and a row on each test's sets of contenders."""
    records = [record for draw_records, _ in draws for record in draw_records]
    frame = pd.DataFrame(records, columns=["table", "metric", "test", "name", "estimate", "low", "high", "warned"])

    left_out = 1 - population.size / (population.units.max() + 1)
    error = frame.estimate - frame.groupby([*SCENARIO, "test"]).estimate.transform("mean")
    truth = frame.estimate - error / np.sqrt(left_out)
    frame["miss"] = (truth < frame.low) | (truth > frame.high)
    frame["silent miss"] = frame.miss & ~frame.warned
    frame["width"] = frame.high - frame.low

    set_rows = []
    for test in TESTS:
        merits, kept, unbeaten = np.array([contenders[test] for _, contenders in draws]).transpose(1, 0, 2)
        best = merits.mean(axis=0).argmax()
        sizes = [f"{members.sum(axis=1).mean():.1f}" for members in (kept, unbeaten)]
        set_rows.append([population.title, test, merits.shape[1], f"{kept[:, best].mean():.1%}", *sizes])
    return frame, set_rows


def rates(misses):
    return f"{misses.mean():.1%} / {(misses > TOO_OFTEN).mean():.1%}"


def print_summary(intervals):
    scenarios = intervals.pivot_table(index=SCENARIO, columns="test", values=["miss", "silent miss", "width"])
    table, metric, name = (scenarios.index.get_level_values(level) for level in SCENARIO)
    is_pair = name.str.contains(" - ")
    parts = {
        "All": np.ones(len(scenarios), dtype=bool),
        "One model": ~is_pair,
        "Pairs": is_pair,
        "Pairs of tree ensembles": name.isin([" - ".join(pair) for pair in ENSEMBLES]),
        **{title: table == title for title in intervals.table.unique()},
        **{f"`{metric_name}`": metric == metric_name for metric_name in sorted(set(metric))},
    }

    rows = []
    for title, is_in_part in parts.items():
        part = scenarios[is_in_part]
        misses = [part.miss.corrected_t, part.miss.row_t, part["silent miss"].row_t]
        width = (part.width.row_t / part.width.corrected_t).mean()
        rows.append([title, len(part), *map(rates, misses), f"{width:.2f}"])
    print_table(["Scenarios", "Count", "`corrected_t`", "`row_t`", "`row_t`, unwarned", "Width"], rows)

    misses = scenarios.miss.row_t.sort_values(ascending=False)
    rows = []
    for place, failing in misses[misses > TOO_OFTEN].groupby(["table", "metric"]):
        listed = ", ".join(f"{name} {miss:.0%}" for (_, _, name), miss in failing.items())
        rows.append([*place, len(failing), listed])
    print_table(["Table", "Metric", "Count", "Where `row_t` misses over 8%"], rows)


def print_warnings(intervals):
    """Show how often `heavy_tail` is given, and how often `row_t` misses with it and without."""
    rows = []
    for title, part in intervals[intervals.test == "row_t"].groupby("table", sort=False):
        if part.warned.any():
            shares = [part.warned.mean(), part.miss[part.warned].mean(), part.miss[~part.warned].mean()]
            rows.append([title, *(f"{share:.1%}" for share in shares)])
    print_table(["Table", "Warned", "Misses when warned", "Misses when not"], rows)


def report(populations, draws_by_population):
    frames = []
    set_rows = []
    for population, draws in zip(populations, draws_by_population, strict=True):
        frame, rows = judge(population, draws)
        frames.append(frame)
        set_rows += rows

    intervals = pd.concat(frames, ignore_index=True)
    print_summary(intervals)
    print_warnings(intervals)
    print_table(["Table", "Test", "Models", "Holds the best", "Mean size", "Unbeaten after Holm"], set_rows)


def all_draws(population):
    population.fit_missing()
    return Parallel(-1, batch_size=25)(delayed(one_draw)(population, number) for number in range(population.draws))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="?", choices=["choosing", "confirming"], default="confirming")
    parser.add_argument("--draws", type=int, help="default: 200 for choosing, and 400 for confirming")
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--repeats", type=int, default=10)
    arguments = parser.parse_args()

    populations = []
    for population in CHOOSING if arguments.tables == "choosing" else CONFIRMING:
        draws = arguments.draws or population.draws
        populations.append(replace(population, draws=draws, folds=arguments.folds, repeats=arguments.repeats))
    report(populations, map(all_draws, populations))


if __name__ == "__main__":
    main()
