"""Cuts the rows that early stopping watches from the training rows, with groups whole and time in order."""

import numpy as np

from foldwise.core.data.arrays import Ints
from foldwise.core.data.request import ResolvedCV
from foldwise.core.fitting.split import Split
from foldwise.core.models.spec import ModelSpec
from foldwise.core.splitting.inner import rows_are_dependent, validation_split
from foldwise.core.tasks.targets import Targets

VALIDATION_FRACTION = 0.1


def draws_validation_rows(spec: ModelSpec, targets: Targets, cv: ResolvedCV, rows: int) -> bool:
    """Say whether the service cuts the rows to watch, so that plain scikit-learn could not repeat the fit."""
    if spec.resamples:
        return False
    validation = spec.estimator.adapter.validation(spec.params, rows)
    if validation == "either":
        # A model's own cut ignores groups and time.
        return rows_are_dependent(targets, cv)
    return validation == "given"


def validation_rows(split: Split, spec: ModelSpec) -> tuple[Ints, Ints] | None:
    """Give the training rows to fit on and those to watch, or None if the model needs none from us."""
    targets = split.context.targets
    cv = split.context.cv
    if not draws_validation_rows(spec, targets, cv, len(split.train)) and not _own_cut_would_fail(split, spec):
        return None

    training = targets.take(split.train)
    size = spec.params.get("validation_fraction") or VALIDATION_FRACTION
    # scikit-learn takes a share of the rows, or a number of them.
    fraction = size if size < 1 else size / training.size
    kept, watched = validation_split(training, cv, fraction)
    if training.task.predicts_classes:
        return _with_every_class_kept(training, kept, watched)
    return kept, watched


def _own_cut_would_fail(split: Split, spec: ModelSpec) -> bool:
    """A model's own cut is stratified, and refuses a class with a single row."""
    if spec.resamples or not split.context.targets.task.predicts_classes:
        return False
    if spec.estimator.adapter.validation(spec.params, len(split.train)) != "either":
        return False
    smallest_class = np.bincount(split.y).min()
    return bool(smallest_class < 2)


def _with_every_class_kept(training: Targets, kept: Ints, watched: Ints) -> tuple[Ints, Ints]:
    """Move back the rows, with their groups, of any class that is only watched. A model cannot be watched on it."""
    is_unseen = ~np.isin(training.y[watched], training.y[kept])
    clusters_to_move = training.clusters[watched[is_unseen]]
    is_moved = np.isin(training.clusters[watched], clusters_to_move)

    now_kept = np.concatenate([kept, watched[is_moved]])
    still_watched = watched[~is_moved]
    return np.sort(now_kept), still_watched
