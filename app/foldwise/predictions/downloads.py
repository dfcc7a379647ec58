"""Builds the tables that a caller downloads: an evaluation's splits, its predictions and its fold scores.

A large table is yielded in parts, which `web/exports.py` streams as one file.
"""

import json
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pyarrow as pa

from foldwise.core.data.arrays import Array, Ints
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.future import GIVE_THE_FUTURE, Future, no_forecast_message, unknown_features
from foldwise.core.experiment.units import FitsFile
from foldwise.core.fitting.fits import Fits
from foldwise.core.fitting.prediction_intervals import clusters_of
from foldwise.core.splitting.inner import InnerFolds, inner_plan_of
from foldwise.core.splitting.plan import Plan
from foldwise.core.tasks.outputs import Outputs
from foldwise.predictions.store import EvaluationStore
from foldwise.work.tables import ModelRow
from foldwise_client.errors import Conflict, Invalid
from foldwise_client.schemas.evaluations import Fold

Columns = dict[str, Array | pa.Array]

ROWS_AT_ONCE = 200_000
FIRST_FOLD_COLUMNS = ("model", "repeat", "fold", "status", "train_size", "test_size")


def inner_folds_of(experiment: Experiment, model_name: str | None) -> InnerFolds:
    """Choose the inner folds to list: the named model's, or else those that all the tuned models share.

    With nothing tuned they are the default ones, which an external model may want.
    """
    if experiment.is_one_test_set:
        message = "This evaluation has no training rows, and so no inner folds."
        raise Invalid("no_inner_folds", message, remedy="Leave out `inner`.", field="inner")

    choices = set()
    for model in experiment.request.models:
        if model.ensemble and model.name == model_name:
            return experiment.out_of_fold_plan
        inner_folds = InnerFolds.of(model)
        if inner_folds is None or model_name not in (None, model.name):
            continue
        if inner_folds.splitter is None:
            choices.add(inner_folds)
        elif model_name is not None:
            message = "This model's own splitter draws its inner folds, so they are not listed."
            remedy = "Leave out `inner`, and run that splitter on each fold's training rows."
            raise Invalid("no_inner_folds", message, remedy=remedy, field="inner")

    if len(choices) == 1:
        return choices.pop()
    if not choices and model_name is None:
        return InnerFolds()

    message = "The tuned models use different inner folds." if choices else "No such model is tuned."
    remedy = "Name a tuned model with `model`, or leave out `inner`."
    raise Invalid("no_inner_folds", message, remedy=remedy, field="inner")


def tested_rows(experiment: Experiment) -> Iterator[pa.Table]:
    """List the test rows of every split."""
    plan = experiment.plan
    largest_fold = int(plan.test_sizes.max())
    splits_at_once = max(ROWS_AT_ONCE // largest_fold, 1)

    for start in range(0, plan.size, splits_at_once):
        stop = min(start + splits_at_once, plan.size)
        rows, split_offsets = plan.tested(start, stop)
        columns = _place_columns(experiment, rows, start + split_offsets)
        columns["role"] = pa.repeat("test", len(rows))
        yield pa.table(columns)


def whole_splits(
    experiment: Experiment, *, groups: bool, inner_folds: InnerFolds | None, intervals: bool = False
) -> Iterator[pa.Table]:
    """List the test rows and then the training rows of every split, with their groups and inner folds if asked."""
    plan = experiment.plan
    targets = experiment.targets
    for split in range(plan.size):
        train_rows, test_rows = plan.split(split)
        rows = np.concatenate([test_rows, train_rows])
        test_roles = pa.repeat("test", len(test_rows))
        train_roles = pa.repeat("train", len(train_rows))

        columns = _place_columns(experiment, rows, np.full(len(rows), split))
        columns["role"] = pa.concat_arrays([test_roles, train_roles])
        if groups and targets.group is not None:
            columns["group"] = targets.group[rows]
        if inner_folds is not None:
            inner_plan = inner_plan_of(targets, experiment.request.cv, inner_folds, plan, split)
            columns |= _inner_fold_columns(inner_plan, test_size=len(test_rows))
        if intervals:
            columns |= _interval_columns(experiment, split, rows, test_size=len(test_rows))
        yield pa.table(columns)


def _interval_columns(experiment: Experiment, split: int, rows: Ints, *, test_size: int) -> Columns:
    """Give what prediction intervals are made from: the inner folds or else the periods, and the clusters."""
    targets = experiment.targets
    columns: Columns = {"cluster": clusters_of(targets)[rows], "period": targets.period[rows]}
    if targets.timeline is not None and experiment.has_intervals_by_series:
        columns["series"] = targets.timeline.series[rows]

    if experiment.interval_steps is None:
        plan = inner_plan_of(targets, experiment.request.cv, experiment.out_of_fold_plan, experiment.plan, split)
        for name, column in _inner_fold_columns(plan, test_size=test_size).items():
            columns[name.replace("inner_", "interval_")] = column
    return columns


def _inner_fold_columns(inner_plan: Plan, *, test_size: int) -> Columns:
    """Give each training row its inner fold. The split's test rows come first, and get nulls."""
    no_fold = np.full(test_size, -1)
    inner_fold = np.concatenate([no_fold, inner_plan.test_fold[0]])
    columns: Columns = {"inner_fold": pa.array(inner_fold, mask=inner_fold < 0)}

    if inner_plan.trains is not None:
        # In a forward split, a row trains only the inner folds in this range.
        train_from, train_until = inner_plan.trains
        nulls = pa.nulls(test_size, pa.int32())
        columns["inner_train_from"] = pa.concat_arrays([nulls, pa.array(train_from)])
        columns["inner_train_until"] = pa.concat_arrays([nulls, pa.array(train_until)])
    return columns


def predictions(store: EvaluationStore, models: Sequence[ModelRow]) -> Iterator[pa.Table]:
    """List the out-of-fold predictions that are stored so far, model by model."""
    files: list[tuple[ModelRow, FitsFile]] = []
    for model in models:
        if model.status != "failed":
            files.extend((model, file) for file in store.files(model.position))

    if files:
        # One file is read before the reply starts, while missing files can still be answered as a refusal.
        _, first_file = files[0]
        store.arrays(first_file)

    yield _no_predictions(store.experiment)
    for model, file in files:
        yield from _predictions_in_file(store, model, file)


def _no_predictions(experiment: Experiment) -> pa.Table:
    """Make a table with the columns and no rows, so that a download has a header even if nothing is fitted yet."""
    no_rows = np.zeros(0, dtype=np.int64)
    no_outputs = Outputs(experiment.targets.y[no_rows])
    return _prediction_table(experiment, "", rows=no_rows, splits=no_rows, outputs=no_outputs)


def _predictions_in_file(store: EvaluationStore, model: ModelRow, file: FitsFile) -> Iterator[pa.Table]:
    experiment = store.experiment
    rows, split_offsets = experiment.plan.tested(file.splits.start, file.splits.stop)
    splits = file.splits.start + split_offsets
    outputs = Fits.from_arrays(store.arrays(file), model.position).outputs

    for start in range(0, len(rows), ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        yield _prediction_table(
            experiment, model.name, rows=rows[part], splits=splits[part], outputs=outputs.take(part)
        )


def _prediction_table(
    experiment: Experiment, model_name: str, *, rows: Ints, splits: Ints, outputs: Outputs
) -> pa.Table:
    targets = experiment.targets
    place = _place_columns(experiment, rows, splits)
    columns = {
        "model": pa.repeat(model_name, len(rows)),
        "repeat": place["repeat"],
        "fold": place["fold"],
        "row": place["row"],
    }
    columns |= targets.task.actual_columns(targets.row_data.take(rows))
    columns |= targets.task.output_columns(outputs)
    if outputs.low is None and any(model.prediction_interval for model in experiment.request.models):
        # All models share one file, and so its columns.
        columns |= dict.fromkeys(("low", "high"), pa.nulls(len(rows), pa.float64()))
    return pa.table(columns)


def final_predictions(experiment: Experiment, outputs: Outputs) -> pa.Table:
    """List the final fit's predictions, one for each row of the test table."""
    columns: Columns = {"row": np.arange(len(outputs.prediction))}
    return pa.table(columns | experiment.targets.task.output_columns(outputs))


def final_forecasts(experiment: Experiment, table: Table, position: int, outputs: Outputs) -> pa.Table:
    """List the final fit's forecasts, one for each series and step ahead."""
    future = Future(table, experiment)
    unknown = unknown_features(future, experiment, position)
    if unknown:
        message = no_forecast_message(experiment.request.models[position].name, unknown)
        raise Conflict("future_unknown", message, remedy=f"Exclude those columns. {GIVE_THE_FUTURE}")

    forecasts = {"step": future.step} | experiment.targets.task.output_columns(outputs)
    columns: Columns = {}
    for name, cells in future.labels().items():
        # A time column may well be called "step".
        while name in forecasts or name in columns:
            name = f"{name}_"
        columns[name] = cells
    return pa.table(columns | forecasts)


def _place_columns(experiment: Experiment, rows: Ints, splits: Ints) -> Columns:
    """Say where each line belongs: its row in the uploaded table, and its split's repeat and fold."""
    repeats, folds = np.divmod(splits, experiment.plan.folds)
    return {"row": experiment.targets.rows[rows], "repeat": repeats, "fold": folds}


def fold_table(
    folds: Sequence[Fold], *, metrics: Sequence[str], labels: Sequence[str], optional_columns: Collection[str]
) -> pa.Table:
    """List some folds, with a column for each metric and for each label's share.

    `optional_columns` are further fields of a fold to add. They must be the same for every part of one download.
    """
    columns: Columns = {}
    for name in FIRST_FOLD_COLUMNS:
        columns[name] = pa.array([getattr(fold, name) for fold in folds])
    for metric in metrics:
        scores = [fold.scores[metric] for fold in folds]
        columns[metric] = pa.array(scores, pa.float64())
    for label in labels:
        shares = [_class_share(fold, label) for fold in folds]
        columns[f"share_{label}"] = pa.array(shares)

    best_params = [_best_params_text(fold) for fold in folds]
    fit_seconds = [fold.fit_seconds for fold in folds]
    reasons = [_reasons_text(fold) for fold in folds]
    columns["best_params"] = pa.array(best_params, pa.string())
    columns["fit_seconds"] = pa.array(fit_seconds, pa.float64())
    columns["reasons"] = pa.array(reasons, pa.string())

    for name in optional_columns:
        columns[name] = pa.array([getattr(fold, name) for fold in folds])
    return pa.table(columns)


def _class_share(fold: Fold, label: str) -> float | None:
    if fold.class_shares is None:
        return None
    return fold.class_shares.get(label)


def _best_params_text(fold: Fold) -> str | None:
    if fold.best_params is None:
        return None
    return json.dumps(fold.best_params)


def _reasons_text(fold: Fold) -> str | None:
    if not fold.reasons:
        return None
    return "; ".join(f"{name}: {reason.message}" for name, reason in fold.reasons.items())
