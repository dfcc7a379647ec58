"""An evaluation's splits, predictions and folds, as parts of a table."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from foldwise.core.data.arrays import Array, Ints
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.fitting.fits import Fits
from foldwise.core.splitting.inner import InnerFolds, inner_plan_of
from foldwise.core.tasks.outputs import Outputs
from foldwise.core.tasks.targets import Targets
from foldwise.predictions.store import EvaluationStore
from foldwise.work.tables import ModelRow
from foldwise_client.errors import Invalid
from foldwise_client.schemas.evaluations import Fold

ROWS_AT_ONCE = 200_000


def inner_folds_of(experiment: Experiment, model: str | None) -> InnerFolds:
    """The inner folds to list. With nothing tuned they are the default, which an external model may want."""
    named = (one for one in experiment.request.models if model in (None, one.name))
    tuned = {one.name: folds for one in named if (folds := InnerFolds.of(one))}
    if not tuned and model is None:
        return InnerFolds()
    if len(set(tuned.values())) != 1:
        message = "The tuned models use different inner folds." if tuned else "No such model is tuned."
        raise Invalid(
            "no_inner_folds", message, remedy="Name a tuned model with `model`, or leave out `inner`.", field="inner"
        )
    return next(iter(tuned.values()))


def splits(experiment: Experiment, *, train: bool, groups: bool, inner_folds: InnerFolds | None) -> Iterator[pa.Table]:
    plan, targets = experiment.plan, experiment.targets
    if not train:
        step = max(ROWS_AT_ONCE // int(plan.test_sizes.max()), 1)
        for start in range(0, plan.size, step):
            rows, split = plan.tested(start, min(start + step, plan.size))
            yield pa.table(_place(experiment, rows, split + start) | {"role": pa.repeat("test", len(rows))})
        return
    for index in range(plan.size):
        trained, tested = plan.split(index)
        rows = np.concatenate([tested, trained])
        roles = pa.concat_arrays([pa.repeat("test", len(tested)), pa.repeat("train", len(trained))])
        columns = _place(experiment, rows, np.full(len(rows), index)) | {"role": roles}
        if groups and targets.group is not None:
            columns["group"] = targets.group[rows]
        if inner_folds:
            inner = inner_plan_of(targets, experiment.request.cv, inner_folds, plan, index)
            fold = np.concatenate([np.full(len(tested), -1), inner.test_fold[0]])
            columns["inner_fold"] = pa.array(fold, mask=fold < 0)
            if inner.trains is not None:
                # In a forward split, a row trains only the inner folds in this range.
                for name, bound in zip(("inner_train_from", "inner_train_until"), inner.trains, strict=True):
                    columns[name] = pa.concat_arrays([pa.nulls(len(tested), pa.int32()), pa.array(bound)])
        yield pa.table(columns)


def predictions(store: EvaluationStore, models: Sequence[ModelRow]) -> Iterator[pa.Table]:
    experiment = store.experiment
    files = [(model, file) for model in models if model.status != "failed" for file in store.files(model.position)]
    # Before the reply starts, while missing files can still be answered as a refusal.
    for _, file in files[:1]:
        store.arrays(file)
    none = np.zeros(0, dtype=np.int64)
    yield _predictions(experiment, "", none, none, Outputs(experiment.targets.y[none]))
    for model, file in files:
        rows, split = experiment.plan.tested(file.splits.start, file.splits.stop)
        outputs = Fits.from_arrays(store.arrays(file), model.position).outputs
        for start in range(0, len(rows), ROWS_AT_ONCE):
            part = slice(start, start + ROWS_AT_ONCE)
            yield _predictions(experiment, model.name, rows[part], split[part] + file.splits.start, outputs.take(part))


def _predictions(experiment: Experiment, name: str, rows: Ints, split: Ints, outputs: Outputs) -> pa.Table:
    targets, place = experiment.targets, _place(experiment, rows, split)
    columns = {
        "model": pa.repeat(name, len(rows)),
        "repeat": place["repeat"],
        "fold": place["fold"],
        "row": place["row"],
    }
    return pa.table(columns | {"actual": _spelled(targets, targets.y[rows])} | _outputs(targets, outputs))


def _spelled(targets: Targets, values: Array) -> pa.Array:
    return pa.array(targets.labels).take(values) if targets.classes else pa.array(values)


def _outputs(targets: Targets, outputs: Outputs) -> dict[str, Any]:
    columns, missing = {"prediction": _spelled(targets, outputs.prediction)}, pa.nulls(len(outputs.prediction), "f8")
    for code, label in enumerate(targets.labels):
        columns[f"probability_{label}"] = missing if outputs.probability is None else outputs.probability[:, code]
    if targets.classes == 2:
        columns["score"] = missing if outputs.score is None else outputs.score * (1 if targets.positive else -1)
    return columns


def final_predictions(experiment: Experiment, outputs: Outputs) -> pa.Table:
    return pa.table({"row": np.arange(len(outputs.prediction))} | _outputs(experiment.targets, outputs))


def folds(found: Sequence[Fold], metrics: list[str], labels: list[str]) -> pa.Table:
    plain = {
        name: [getattr(one, name) for one in found]
        for name in ("model", "repeat", "fold", "status", "train_size", "test_size")
    }
    scores = {name: pa.array([one.scores[name] for one in found], pa.float64()) for name in metrics}
    shares = {f"share_{label}": [(one.class_shares or {}).get(label) for one in found] for label in labels}
    notes = {
        "best_params": pa.array([one.best_params and json.dumps(one.best_params) for one in found], pa.string()),
        "fit_seconds": pa.array([one.fit_seconds for one in found], pa.float64()),
        "reasons": pa.array(
            ["; ".join(f"{name}: {why.message}" for name, why in one.reasons.items()) or None for one in found],
            pa.string(),
        ),
    }
    optional = {name: [getattr(one, name) for one in found] for name in ("name", "threshold")}
    return pa.table(
        plain | scores | shares | notes | {name: own for name, own in optional.items() if set(own) - {None}}
    )


def _place(experiment: Experiment, rows: Ints, split: Ints) -> dict[str, Array]:
    return {
        "row": experiment.targets.rows[rows],
        "repeat": split // experiment.plan.folds,
        "fold": split % experiment.plan.folds,
    }
