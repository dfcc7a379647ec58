"""Warns when earlier evaluations tried other seeds or many other models, since the best of those owes much to luck."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.history import MANY_CHALLENGERS, History, Rerun
from foldwise.core.inference.comparisons import TestOptions, compare_all, pairs_of
from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.inference.standard_errors import corrected
from foldwise_client.digits import figure
from foldwise_client.schemas.common import Finding

other_seeds = finding_kind("other_seeds", "warning", "The same models were already run on this data under other seeds.")
many_challengers = finding_kind(
    "many_challengers", "warning", "Five or more models were tried on these folds, over time."
)


def attempt_findings(
    experiment: Experiment, fold_scores: Mapping[str, FoldScores], history: History
) -> Iterator[Finding]:
    """Compares with earlier attempts. `fold_scores` holds the models that have a score on every fold."""
    if fold_scores:
        yield from _reruns(experiment, fold_scores, history.reruns)
        yield from _rivals(experiment, fold_scores, history.rivals)


def _reruns(experiment: Experiment, fold_scores: Mapping[str, FoldScores], reruns: list[Rerun]) -> Iterator[Finding]:
    overlap = max((run.scores.keys() & fold_scores.keys() for run in reruns), key=len, default=set())
    if len(overlap) < min(len(fold_scores), 2):
        return
    metric, names = experiment.primary, [name for name in fold_scores if name in overlap]
    runs = [run for run in reruns if overlap <= run.scores.keys()]
    pooled = {
        name: FoldScores(name, np.concatenate([fold_scores[name].scores, *(run.scores[name] for run in runs)]))
        for name in names
    }
    design = replace(experiment.resampling, repeats=len(pooled[names[0]].scores) // experiment.plan.folds)
    compare = experiment.request.compare
    pairs = [
        (pooled[a], pooled[b]) for a, b in pairs_of(names, compare.baseline if compare.baseline in names else None)
    ]
    overall = compare_all(pairs, TestOptions(metric, design, alpha=compare.alpha, margin=compare.margin))

    leader, *others = sorted(names, key=lambda name: -metric.sign * fold_scores[name].scores.mean())
    rival = others[0] if others else None

    def lead(scores: Mapping[str, object]) -> float:
        return metric.sign * float(np.mean(scores[leader]) - (np.mean(scores[rival]) if rival else 0))  # type: ignore[call-overload]

    place = 1 + sum(lead(run.scores) > lead({name: fold_scores[name].scores for name in names}) for run in runs)
    top = next((one.summary for one in overall if {one.a, one.b} == {leader, rival}), None)
    yield other_seeds(
        f"These models were run on this data under {len(runs)} other seed{'s' * (len(runs) > 1)}. For {leader}"
        f"{f' against {rival}' if rival else ''}, this run ranks {place} of {len(runs) + 1}. Over all of them: "
        + (top or f"{metric.name} is {figure(pooled[leader].scores.mean())}."),
        remedy="Report the result over all runs. Picking the best seed finds wins that are only luck.",
        runs=[
            {
                "evaluation_id": run.evaluation_id,
                "seed": run.seed,
                "means": {n: np.mean(run.scores[n]).item() for n in names},
            }
            for run in runs
        ],
        place=place,
        repeats=design.repeats,
        means={name: float(one.scores.mean()) for name, one in pooled.items()},
        comparisons=[
            one.model_dump(include={"a", "b", "difference", "interval", "p_adjusted", "verdict"}) for one in overall
        ],
    )


def _rivals(
    experiment: Experiment, fold_scores: Mapping[str, FoldScores], rivals: list[list[float]]
) -> Iterator[Finding]:
    tried = np.array([*(one.scores for one in fold_scores.values()), *rivals])
    if not rivals or len(tried) < MANY_CHALLENGERS or experiment.plan.size < 2:
        return
    metric = experiment.primary
    best = tried[np.argmax(metric.sign * tried.mean(axis=1))]
    errors = [
        corrected(one - best, test_to_train=experiment.resampling.test_to_train).error
        for one in tried
        if (one != best).any()
    ]
    # Blom's expected maximum of that many equal models, each with its share of a paired difference's error.
    inflation = float(ndtri((len(tried) - 0.375) / (len(tried) + 0.25)) * np.median(errors or [0]) / np.sqrt(2))
    yield many_challengers(
        f"{len(tried)} models have now been scored on these folds. Were they all equally good, luck alone would "
        f"flatter the best one's {metric.name} ({figure(best.mean())}) by about {figure(inflation, 2)}.",
        remedy="Confirm the winner on new data, or submit them together with analyses.selection_bias.",
        models=len(tried),
        best_score=float(best.mean()),
        expected_inflation=inflation,
    )
