"""The race among models: when to look at the scores, and which models to drop."""

from collections.abc import Collection

import numpy as np

from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.experiment.variants import MAIN
from foldwise.core.inference.racing import behind, behind_by_folds, independent_sets, influence_by_set


def next_look(folds: int, done: int) -> int:
    """After how many splits to look again: 2, 4, 8 within the first repeat, and then after 1, 3, 6, 12 repeats."""
    within = [2**power for power in range(1, folds.bit_length() - 1)]
    return next(one for one in (*within, max(folds, 2), *(3 * folds * 2**power for power in range(40))) if one > done)


def losers(predictions: Predictions, out: Collection[int], done: int) -> list[int]:
    """The models that can no longer come first. External ones take no part, since they may come at any time."""
    experiment = predictions.experiment
    plan, metric, forward = experiment.plan, experiment.primary, experiment.resampling.forward
    running = [at for at, model in enumerate(experiment.request.models) if not model.external and at not in out]
    if len(running) < 2:
        return []
    merits = metric.sign * np.array([predictions.scores(at, MAIN)[:done, 0] for at in running])
    sets = independent_sets(experiment.targets, plan.tested(0, done)[0], forward=forward)
    influences = [influence_by_set(metric, predictions.by_split(predictions.fits(at).outputs), sets) for at in running]
    # Where the metric is undefined, a model cannot be ranked, and its NaN drops nothing.
    with np.errstate(invalid="ignore"):
        lost = behind(merits, np.array(influences))
        if done >= 3 * plan.folds:
            # Further repeats test the same rows, so only the partitions are left to change the order.
            repeats = done // plan.folds
            settled = behind_by_folds(merits.reshape(-1, repeats, plan.folds).mean(axis=2), 1 - repeats / plan.repeats)
            # The runner-up stays, for a verdict between the two.
            settled[np.argsort(-merits.mean(axis=1), kind="stable")[:2]] = False
            lost |= settled
    kept = _protected(experiment)
    return [
        at
        for at, is_lost in zip(running, lost, strict=True)
        if is_lost and experiment.request.models[at].name not in kept
    ]


def _protected(experiment: Experiment) -> set[str | None]:
    request = experiment.request
    gate = (request.gate.champion, request.gate.challenger) if request.gate else ()
    return {*gate, request.compare.baseline, (request.analyses.get("final_fit") or {}).get("model")}
