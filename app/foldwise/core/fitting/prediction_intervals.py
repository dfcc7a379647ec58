"""Puts an interval round each prediction, from the model's errors on inner folds of the training rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.fitting.conformal import errors_needed, forecast_origins, half_width_by_step, series_scales
from foldwise.core.fitting.grids import predict
from foldwise.core.fitting.models import IntervalRule, ModelToFit
from foldwise.core.fitting.out_of_fold import out_of_fold
from foldwise.core.fitting.split import Split
from foldwise.core.models.spec import ModelSpec
from foldwise.core.splitting.inner import InnerFolds
from foldwise.core.tasks.outputs import Outputs
from foldwise.core.tasks.targets import Targets

Transform = Callable[[Floats], Floats]
Members = Sequence[tuple[ModelSpec, float]]
"""The specs whose predictions are averaged, each with its weight. Unless it is an ensemble, a model has one."""

# Each with its inverse. A model that is fitted on the target after one of these gets its intervals there too.
TRANSFORMS: dict[str, tuple[Transform, Transform]] = {
    "none": (np.asarray, np.asarray),
    "log1p": (np.log1p, np.expm1),
    "arcsinh": (np.arcsinh, np.sinh),
}


class NoInterval(ValueError):
    """The training rows do not give the errors that an interval needs."""


@dataclass(frozen=True)
class Calibration:
    """How far the intervals reach on either side of a prediction."""

    half_widths: list[float]
    """One for each of `steps`. With many series, it counts in each series' own scale."""
    steps: list[int]
    """The steps ahead, in order. Where steps do not matter, there is only step 0."""
    transform: str
    """One of TRANSFORMS. A half width applies to the target after it."""


class _InnerFold(NamedTuple):
    """What the model predicted for one inner fold's test rows."""

    train: Ints
    test: Ints
    prediction: Floats


def with_intervals(split: Split, model: ModelToFit, members: Members, outputs: Outputs) -> Outputs:
    """Add intervals to the predictions for the split's test rows, if the model asks for them."""
    if model.interval is None:
        return outputs
    return with_calibration(split, model.interval, calibrate(split, model, members), outputs)


def calibrate(split: Split, model: ModelToFit, members: Members) -> Calibration:
    """Measure the model's errors within the training rows. Of the test rows, it reads only how far ahead they are."""
    rule = model.interval
    assert rule is not None and model.out_of_fold is not None
    targets = split.context.targets
    transform = _shared_transform(members)

    try:
        if rule.steps:
            folds = _forecasts_from_origins(split, members, rule)
        else:
            folds = _on_inner_folds(split, members, model.out_of_fold)
    except ValueError as error:
        raise NoInterval(f"A fit on part of the training rows, for the prediction interval, failed: {error}") from error
    if not folds:
        raise NoInterval(too_few_errors(0, rule.coverage))

    rows = np.concatenate([fold.test for fold in folds])
    errors = np.concatenate([_errors(targets, rule, fold, transform) for fold in folds])
    steps = np.concatenate([_steps(targets, rule, fold.train, fold.test) for fold in folds])
    weights = np.ones(len(rows)) if targets.weight is None else targets.weight[rows]
    clusters = clusters_of(targets)[rows]

    has_weight = weights > 0
    if has_weight.sum() < errors_needed(rule.coverage):
        raise NoInterval(too_few_errors(int(has_weight.sum()), rule.coverage))

    wanted_steps = np.array(steps_to_cover(targets, split.train, split.test, rule))
    half_widths = half_width_by_step(
        errors[has_weight], weights[has_weight], clusters[has_weight], rule.coverage, steps[has_weight], wanted_steps
    )
    return Calibration(half_widths.tolist(), wanted_steps.tolist(), transform)


def with_calibration(split: Split, rule: IntervalRule, calibration: Calibration, outputs: Outputs) -> Outputs:
    """Add the ends of each test row's interval, and the coverage that it is meant to have."""
    targets = split.context.targets
    places = np.searchsorted(calibration.steps, _steps(targets, rule, split.train, split.test))
    scales = _scales(targets, rule, split.train, split.test, calibration.transform)
    half_widths = np.array(calibration.half_widths)[places] * scales

    forward, inverse = TRANSFORMS[calibration.transform]
    centre = forward(outputs.prediction)
    ends = inverse(np.array([centre - half_widths, centre + half_widths]))
    if not np.isfinite(ends).all():
        raise NoInterval("The model's errors on the inner folds are too large for a prediction interval.")

    low, high = ends
    return Outputs(outputs.prediction, low=low, high=high, level=np.full(len(low), rule.coverage))


def steps_to_cover(targets: Targets, train: Ints, test: Ints, rule: IntervalRule) -> range:
    """List the steps ahead that need an interval. Closed days or a test table can take them beyond the horizon."""
    if rule.steps is None:
        return range(1)
    steps = targets.steps_ahead(train, test)
    return range(min(rule.steps.start, steps.min()), max(rule.steps.stop, steps.max() + 1))


def forecast_folds(targets: Targets, train: Ints, test: Ints, rule: IntervalRule) -> Iterator[tuple[Ints, Ints]]:
    """List the training and test rows of each inner forecast. They are as far apart as those of the real one."""
    steps = steps_to_cover(targets, train, test, rule)
    first_step = max(steps[0], 1)
    periods = targets.period[train]
    for origin in forecast_origins(periods, steps[-1], rule.coverage):
        ahead = periods - origin
        is_ahead = (ahead >= first_step) & (ahead <= steps[-1])
        if is_ahead.any():
            yield train[periods <= origin], train[is_ahead]


def clusters_of(targets: Targets) -> Ints:
    """Number the sets of rows that may miss their intervals together: a group's, or else those of one time."""
    if targets.group is None and targets.time is not None:
        return targets.time
    return targets.clusters


def too_few_errors(errors: int, coverage: float) -> str:
    return (
        f"A {100 * coverage:g}% prediction interval needs {errors_needed(coverage):,} errors from inside the "
        f"training rows, and a fold has only {errors:,}."
    )


def scales_of_series(targets: Targets, train: Ints, transform: str) -> Floats:
    """Give each series the unit in which its errors are counted: its naive error in the training rows."""
    assert targets.timeline is not None
    series = targets.timeline.series
    forward, _ = TRANSFORMS[transform]
    y = forward(targets.y[train])
    return series_scales(y, series[train], targets.period[train], int(series.max()) + 1)


def _on_inner_folds(split: Split, members: Members, inner_folds: InnerFolds) -> list[_InnerFold]:
    outputs = [out_of_fold(split, spec, inner_folds).outputs for spec, _ in members]
    plan = split.inner_plan(inner_folds)
    fold_ends = np.cumsum(plan.test_sizes)

    folds = []
    for index, prediction in enumerate(np.split(_mean(members, outputs), fold_ends[:-1])):
        train, test = plan.split(index)
        folds.append(_InnerFold(split.train[train], split.train[test], prediction))
    return folds


def _forecasts_from_origins(split: Split, members: Members, rule: IntervalRule) -> list[_InnerFold]:
    folds = []
    for train, test in forecast_folds(split.context.targets, split.train, split.test, rule):
        inner = Split(split.context, train, test, split.repeat)
        outputs = []
        for spec, _ in members:
            split.before_inner_fit()
            outputs.append(predict(inner, spec, None))
        folds.append(_InnerFold(train, test, _mean(members, outputs)))
    return folds


def _mean(members: Members, outputs: Sequence[Outputs]) -> Floats:
    predictions = [member_outputs.prediction for member_outputs in outputs]
    return np.asarray(np.average(predictions, axis=0, weights=[weight for _, weight in members]))


def _errors(targets: Targets, rule: IntervalRule, fold: _InnerFold, transform: str) -> Floats:
    forward, _ = TRANSFORMS[transform]
    differences = forward(targets.y[fold.test]) - forward(fold.prediction)
    return np.asarray(np.abs(differences) / _scales(targets, rule, fold.train, fold.test, transform))


def _steps(targets: Targets, rule: IntervalRule, train: Ints, test: Ints) -> Ints:
    if rule.steps is None:
        return np.zeros(len(test), dtype=int)
    return targets.steps_ahead(train, test)


def _scales(targets: Targets, rule: IntervalRule, train: Ints, test: Ints, transform: str) -> Floats:
    """Give each test row the unit in which its error is counted."""
    if not rule.by_series:
        return np.ones(len(test))
    assert targets.timeline is not None
    scales = scales_of_series(targets, train, transform)
    return np.asarray(scales[targets.timeline.series[test]])


def _shared_transform(members: Members) -> str:
    """Name the transform of the target that all members were fitted with, if they have the same one."""
    first, *others = {spec.target for spec, _ in members}
    return first if first in TRANSFORMS and not others else "none"
