"""Early stopping watches rows that are cut from the training rows, with groups whole and time in order."""

import numpy as np

from foldwise.core.data.arrays import Ints
from foldwise.core.data.request import ResolvedCV
from foldwise.core.fitting.split import Split
from foldwise.core.models.spec import ModelSpec
from foldwise.core.splitting.inner import rows_are_dependent, validation_split
from foldwise.core.tasks.targets import Targets

VALIDATION_FRACTION = 0.1


def draws_validation_rows(spec: ModelSpec, targets: Targets, cv: ResolvedCV, rows: int) -> bool:
    """Whether the service cuts the rows to watch, so that plain scikit-learn could not repeat the fit."""
    ours = ("given", "either") if rows_are_dependent(targets, cv) else ("given",)
    return not spec.resamples and spec.estimator.adapter.validation(spec.params, rows) in ours


def validation_rows(split: Split, spec: ModelSpec) -> tuple[Ints, Ints] | None:
    """The training rows to fit on and those to watch, or None if the model needs none from us."""
    targets, cv = split.context.targets, split.context.cv
    validation = spec.estimator.adapter.validation(spec.params, len(split.train))
    if validation in ("none", "own") or spec.resamples:
        return None
    # A model's own cut ignores groups and time, and refuses a class with a single row.
    if validation == "either" and not (
        rows_are_dependent(targets, cv) or (targets.classes and np.bincount(split.y).min() < 2)
    ):
        return None
    fraction, training = spec.params.get("validation_fraction") or VALIDATION_FRACTION, targets.take(split.train)
    kept, watched = validation_split(training, cv, fraction if fraction < 1 else fraction / training.size)
    if training.classes:
        # A model cannot be watched on a class that it has never seen.
        lost = ~np.isin(training.y[watched], training.y[kept])
        moved = np.isin(training.clusters[watched], training.clusters[watched[lost]])
        kept, watched = np.sort(np.concatenate([kept, watched[moved]])), watched[~moved]
    return kept, watched
