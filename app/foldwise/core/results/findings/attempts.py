"""Warns when earlier evaluations tried other seeds or many other models, since the best of those owes much to luck."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from foldwise.core.data.arrays import Floats
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.history import MANY_CHALLENGERS, History, Rerun
from foldwise.core.inference.comparisons import TestOptions, compare_all, pairs_of
from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.inference.standard_errors import corrected
from foldwise.core.results.analyses.selection_bias import scores_every_model
from foldwise_client.digits import figure
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.comparisons import Comparison

COMPARISON_EVIDENCE = {"a", "b", "difference", "interval", "p_adjusted", "verdict"}

other_seeds = finding_kind("other_seeds", "warning", "The same models were already run on this data under other seeds.")
many_challengers = finding_kind(
    "many_challengers", "warning", "Five or more models were tried on these folds, over time."
)


def attempt_findings(
    experiment: Experiment, fold_scores: Mapping[str, FoldScores], history: History
) -> Iterator[Finding]:
    """Compare with earlier attempts. `fold_scores` holds the models that have a score on every fold."""
    if fold_scores:
        scores = {name: model.scores for name, model in fold_scores.items()}
        yield from _other_seeds(experiment, scores, history.reruns)
        yield from _many_challengers(experiment, scores, history.rivals)


def _other_seeds(experiment: Experiment, scores: Mapping[str, Floats], reruns: list[Rerun]) -> Iterator[Finding]:
    """Say how this run stands among those under other seeds, and what they all show together."""
    names = _models_run_before(scores, reruns)
    # One shared model is not the same contest, unless it is the only model.
    if len(names) < min(len(scores), 2):
        return
    runs = [run for run in reruns if set(names) <= run.scores.keys()]

    pooled = {}
    for name in names:
        earlier_scores = [run.scores[name] for run in runs]
        pooled[name] = FoldScores(name, np.concatenate([scores[name], *earlier_scores]))
    repeats = len(pooled[names[0]].scores) // experiment.plan.folds
    comparisons = _compare_pooled(experiment, pooled, repeats)

    metric = experiment.primary
    best_first = sorted(names, key=lambda name: -metric.sign * scores[name].mean())
    leaders = best_first[:2]
    lead = metric.sign * _lead(scores, leaders)
    better_runs = [run for run in runs if metric.sign * _lead(run.scores, leaders) > lead]
    place = len(better_runs) + 1

    means = {name: float(model.scores.mean()) for name, model in pooled.items()}
    overall = f"{metric.name} is {figure(means[leaders[0]])}."
    for comparison in comparisons:
        if {comparison.a, comparison.b} == set(leaders):
            overall = comparison.summary

    seeds = "seed" if len(runs) == 1 else "seeds"
    yield other_seeds(
        f"These models were run on this data under {len(runs)} other {seeds}. For {' against '.join(leaders)}, "
        f"this run ranks {place} of {len(runs) + 1}. Over all of them: {overall}",
        remedy="Report the result over all runs. Picking the best seed finds wins that are only luck.",
        runs=[_describe(run, names) for run in runs],
        place=place,
        repeats=repeats,
        means=means,
        comparisons=[comparison.model_dump(include=COMPARISON_EVIDENCE) for comparison in comparisons],
    )


def _models_run_before(scores: Mapping[str, Floats], reruns: list[Rerun]) -> list[str]:
    """Find the largest set of this run's models that one earlier run also had."""
    largest: list[str] = []
    for run in reruns:
        shared = [name for name in scores if name in run.scores]
        if len(shared) > len(largest):
            largest = shared
    return largest


def _compare_pooled(experiment: Experiment, pooled: Mapping[str, FoldScores], repeats: int) -> list[Comparison]:
    """Compare the models as if all the runs were the repeats of one."""
    compare = experiment.request.compare
    baseline = compare.baseline if compare.baseline in pooled else None
    paired_names = pairs_of(list(pooled), baseline)
    pairs = [(pooled[a], pooled[b]) for a, b in paired_names]

    resampling = replace(experiment.resampling, repeats=repeats)
    options = TestOptions(experiment.primary, resampling, alpha=compare.alpha, margin=compare.margin)
    return compare_all(pairs, options)


def _lead(scores: Mapping[str, ArrayLike], leaders: list[str]) -> float:
    """The first model's mean, less the second's if there is one."""
    means = [float(np.asarray(scores[name]).mean()) for name in leaders]
    return means[0] - sum(means[1:])


def _describe(run: Rerun, names: list[str]) -> dict[str, Any]:
    means = {name: float(np.mean(run.scores[name])) for name in names}
    return {"evaluation_id": run.evaluation_id, "seed": run.seed, "means": means}


def _many_challengers(
    experiment: Experiment, scores: Mapping[str, Floats], rivals: list[list[float]]
) -> Iterator[Finding]:
    tried = np.array([*scores.values(), *rivals])
    if not rivals or len(tried) < MANY_CHALLENGERS or experiment.plan.size < 2:
        return

    metric = experiment.primary
    merits = metric.sign * tried.mean(axis=1)
    best = tried[merits.argmax()]
    inflation = _expected_inflation(tried, best, experiment.resampling.test_to_train)

    remedy = "Confirm the winner on new data."
    if scores_every_model(experiment):
        remedy = "Confirm the winner on new data, or submit all these models together with analyses.selection_bias."
    yield many_challengers(
        f"{len(tried)} models have now been scored on these folds. Were they all equally good, luck alone would "
        f"flatter the best one's {metric.name} ({figure(best.mean())}) by about {figure(inflation, 2)}.",
        remedy=remedy,
        models=len(tried),
        best_score=float(best.mean()),
        expected_inflation=inflation,
    )


def _expected_inflation(tried: Floats, best: Floats, test_to_train: float) -> float:
    """How far the best of this many equal models would lead by luck, from Blom's expected maximum."""
    others = [scores for scores in tried if not np.array_equal(scores, best)]
    if not others:
        return 0.0

    errors_of_differences = [corrected(scores - best, test_to_train=test_to_train).error for scores in others]
    # Each of two models gives half of the variance of their difference.
    error_of_one_model = np.median(errors_of_differences) / np.sqrt(2)
    quantile_of_best = (len(tried) - 0.375) / (len(tried) + 0.25)
    expected_maximum = ndtri(quantile_of_best)
    return float(expected_maximum * error_of_one_model)
