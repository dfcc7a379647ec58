"""Fits a model on lags of its training rows' target, and forecasts the test rows from its own forecasts."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.fitting.features import Features
from foldwise.core.fitting.fit import fit
from foldwise.core.fitting.split import Split
from foldwise.core.models.lags import LagSpec, LagTable
from foldwise.core.models.libraries.tree import Node, build
from foldwise.core.models.preprocessing import OPTIONS
from foldwise.core.models.spec import ModelSpec
from foldwise.core.tasks.outputs import Outputs


@dataclass(frozen=True)
class LaggedSplit:
    """A split whose lags are ordinary columns, and the spec that takes them as such.

    It trains on the rows that have a full past. Its test rows are all that must be forecast, with lags yet to come.
    """

    split: Split
    spec: ModelSpec
    lags: LagSpec
    table: LagTable
    training_lags: Floats


def forecast(split: Split, spec: ModelSpec) -> Outputs:
    """Forecast the test rows. No target is read but those of the training rows."""
    lagged = with_lags(split, spec)
    model = fit(lagged.split, lagged.spec)
    inputs = _Inputs(lagged)

    def predict(rows: Ints, lags: Floats) -> Any:
        return model.predict(inputs.of(rows, lags))

    # The test rows come first, and then the rows on the way to them.
    forecasts = lagged.table.forecast(predict)
    return Outputs(forecasts[: len(split.test)])


def with_lags(split: Split, spec: ModelSpec) -> LaggedSplit:
    """Add the spec's lags to a split. They are on the scale on which the model is fitted, such as a logarithm."""
    lags = spec.lags
    context = split.context
    assert lags is not None and context.targets.timeline is not None

    to_forecast = np.concatenate([split.test, _rows_on_the_way(split)])
    all_rows = np.concatenate([split.train, to_forecast])
    timeline = context.targets.timeline.take(all_rows)
    table = LagTable(lags.steps, lags.means, timeline.series, timeline.period, known=split.y)

    with_full_past = np.flatnonzero(table.has_full_past[: len(split.train)])
    if not with_full_past.size:
        raise ValueError(f"No series has more than {lags.longest} periods among the training rows, as its lags need.")
    train = split.train[with_full_past]
    training_lags = table.features(with_full_past)

    # The rows to forecast get stand-ins, which any step can transform.
    row_count = len(context.features.numbers)
    columns = np.tile(training_lags[0], (row_count, 1))
    columns[train] = training_lags
    features = _with_columns(context.features, spec, lags.names, columns)
    plain_spec = replace(spec, features=(*spec.features, *lags.names), recodings=(), lags=None)

    # The shortcuts of preprocessing keep no fitted steps, so they serve only where none is needed again.
    shortcuts = context.shortcuts and _only_scales_lags(spec)
    # The target is scaled already, by all the training rows, so that the forecasts are in the units of the lags.
    y = np.zeros(context.targets.size)
    y[split.train] = split.y
    lagged_context = replace(context, features=features, targets=context.targets.with_y(y), shortcuts=shortcuts)
    form = replace(split.target_form, scale="none")
    lagged_split = Split(lagged_context, train, to_forecast, split.repeat, target_form=form)
    return LaggedSplit(lagged_split, plain_spec, lags, table, training_lags)


def _rows_on_the_way(split: Split) -> Ints:
    """Find the rows between the training rows and the test rows, such as those of a gap. They are forecast too."""
    timeline = split.context.targets.timeline
    assert timeline is not None
    period = timeline.period
    is_after_training = period > period[split.train].max()
    is_before_last_test = period < period[split.test].max()
    is_on_the_way = is_after_training & is_before_last_test
    is_on_the_way[split.test] = False
    return np.flatnonzero(is_on_the_way)


def _with_columns(features: Features, spec: ModelSpec, names: tuple[str, ...], columns: Floats) -> Features:
    """Add number columns to those that a spec uses: last in a pipeline's frame, and otherwise first."""
    if not spec.takes_frame:
        used = features.only(spec.features, spec.recodings)
        numbers = np.column_stack([columns, used.numbers])
        return replace(used, number_names=(*names, *used.number_names), numbers=numbers, _subsets={})

    import pandas as pd

    frame = features.frame
    if frame is None:
        # No pipeline uses a column of the table.
        return replace(features, frame=pd.DataFrame(columns, columns=list(names)), test_frame=None, _subsets={})

    # The rows of a test table come after those of the training table.
    frame = _frame_with(frame, names, columns[: len(frame)])
    test_frame = features.test_frame
    if test_frame is not None:
        test_frame = _frame_with(test_frame, names, columns[len(frame) :])
    return replace(features, frame=frame, test_frame=test_frame, _subsets={})


def _frame_with(frame: Any, names: tuple[str, ...], columns: Floats) -> Any:
    """Copy a data frame, with these columns added."""
    by_name = dict(zip(names, columns.T, strict=True))
    return frame.assign(**by_name)


def _only_scales_lags(spec: ModelSpec) -> bool:
    """Say whether all that happens to the lags before the model is the scaling of default preprocessing."""
    return spec.default_preprocessing is not None and len(spec.transformers) == 1


class _Inputs:
    """Makes the model's input for some of the rows to forecast, once their lags are known."""

    def __init__(self, lagged: LaggedSplit) -> None:
        spec = lagged.spec
        self.names = list(lagged.lags.names)
        self.takes_frame = spec.takes_frame
        prepared = lagged.split.prepared(spec)

        if _only_scales_lags(spec):
            # The other columns are prepared already, which saves running every step again for each period.
            self.rows = prepared.test
            self.scaler = _fitted_scaler(lagged)
            self.steps: tuple[Any, ...] = ()
        else:
            without_steps = replace(spec, transformers=())
            self.rows = lagged.split.prepared(without_steps).test
            self.scaler = None
            self.steps = prepared.steps

    def of(self, rows: Ints, lags: Floats) -> Any:
        """Put the lags in place of these rows' stand-ins, and run the steps that are left."""
        if self.scaler is not None:
            lags = self.scaler.transform(lags)

        matrix = self.rows.take(rows, axis=0)
        if self.takes_frame:
            matrix[self.names] = lags
        elif isinstance(matrix, np.ndarray):
            matrix[:, : len(self.names)] = lags
        else:
            matrix.iloc[:, : len(self.names)] = lags

        for step in self.steps:
            matrix = step.transform(matrix)
        return matrix


def _fitted_scaler(lagged: LaggedSplit) -> Any:
    """Fit the scaler of default preprocessing on the training lags alone. Give None if nothing is scaled."""
    options = lagged.spec.default_preprocessing
    assert options is not None
    scaler = OPTIONS["scale"][options.scale]
    if not isinstance(scaler, Node):
        return None
    training = lagged.split.training(lagged.spec)
    return build(scaler, training).fit(lagged.training_lags)
