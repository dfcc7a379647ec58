"""The race among models: when to look at the scores, and which models to drop."""

from collections.abc import Collection

import numpy as np

from foldwise.core.data.arrays import Bools, Floats
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.inference.racing import behind, behind_by_folds, independent_sets, influence_by_set
from foldwise.core.models.sources import source_of
from foldwise.core.splitting.plan import Plan

# From this many repeats on, the race also looks at how the repeats differ.
FEWEST_REPEATS_TO_COMPARE = 3


def next_look(folds: int, splits_done: int) -> int:
    """Say after how many splits to look again: 2, 4, 8 within the first repeat, and then after 1, 3, 6, 12 repeats."""
    look = 2
    while look <= folds // 2:
        if look > splits_done:
            return look
        look *= 2

    first_repeat = max(folds, 2)
    if first_repeat > splits_done:
        return first_repeat

    look = FEWEST_REPEATS_TO_COMPARE * folds
    while look <= splits_done:
        look *= 2
    return look


def losers(predictions: Predictions, excluded: Collection[int]) -> list[int]:
    """Find the positions of the models that can no longer come first. Without a race under way, there are none."""
    experiment = predictions.experiment
    models = experiment.request.models
    if not experiment.request.cv.race or not 0 < predictions.splits_done < experiment.first_splits:
        return []

    # Models that are not fitted here take no part, since their predictions may come at any time.
    running = [
        position for position, model in enumerate(models) if source_of(model).can_fit and position not in excluded
    ]
    if len(running) < 2:
        return []

    protected = experiment.request.models_kept_in_a_race
    for position in running:
        # An ensemble needs its members' fits anyway, and test scores must not choose among them.
        protected.update(member.name for member in experiment.members_of(models[position]).values())

    has_lost = _have_lost(predictions, running)
    return [
        position
        for position, is_loser in zip(running, has_lost, strict=True)
        if is_loser and models[position].name not in protected
    ]


def _have_lost(predictions: Predictions, running: list[int]) -> Bools:
    """Say of each running model whether another is clearly ahead of it."""
    experiment = predictions.experiment
    plan = experiment.plan
    metric = experiment.primary
    splits_done = predictions.splits_done

    scores = [predictions.scores(position)[:splits_done, 0] for position in running]
    merits = metric.sign * np.array(scores)

    tested_rows, _ = plan.tested(0, splits_done)
    row_sets = independent_sets(experiment.targets, tested_rows, forward=experiment.resampling.forward)
    influences = []
    for position in running:
        by_split = predictions.by_split(predictions.fits(position).outputs)
        influences.append(influence_by_set(metric, by_split, row_sets))

    # Where the metric is undefined, a model cannot be ranked, and its NaN drops nothing.
    with np.errstate(invalid="ignore"):
        has_lost = behind(merits, np.array(influences))
        if splits_done >= FEWEST_REPEATS_TO_COMPARE * plan.folds:
            has_lost |= _cannot_catch_up(merits, plan)
    return has_lost


def _cannot_catch_up(merits: Floats, plan: Plan) -> Bools:
    """Say of each model whether it is too far behind for the remaining repeats to matter.

    Further repeats test the same rows, so only the partitions are left to change the order.
    """
    repeats_done = merits.shape[1] // plan.folds
    repeat_means = merits.reshape(-1, repeats_done, plan.folds).mean(axis=2)
    share_left = 1 - repeats_done / plan.repeats
    is_behind = behind_by_folds(repeat_means, share_left)

    # The runner-up stays, for a verdict between the two.
    best_first = np.argsort(-merits.mean(axis=1), kind="stable")
    is_behind[best_first[:2]] = False
    return is_behind
