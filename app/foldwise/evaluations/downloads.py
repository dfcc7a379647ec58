"""An evaluation's splits, predictions and folds, as pieces of a table."""

import json
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from foldwise.core.arrays import Array, Ints
from foldwise.core.scoring.batch import Outputs
from foldwise.core.setup import Setup
from foldwise.core.splitting.inner import inner_plan
from foldwise.errors import Invalid
from foldwise.evaluations.archive import Archive
from foldwise.evaluations.tables import ModelRow
from foldwise.schemas.evaluations import Fold
from foldwise.schemas.requests import Tune

ROWS_AT_ONCE = 200_000


def inner_folds_of(setup: Setup, model: str | None) -> int:
    """With nothing tuned, the folds that tuning would use by default, which an external model may want."""
    tuned = {one.name: one.tune.folds for one in setup.request.models if one.tune and model in (None, one.name)}
    if not tuned and model is None:
        return Tune().folds
    if len(set(tuned.values())) != 1:
        message = "The tuned models use different inner folds." if tuned else "No such model is tuned."
        raise Invalid(
            "no_inner_folds", message, remedy="Name a tuned model with `model`, or leave out `inner`.", field="inner"
        )
    return next(iter(tuned.values()))


def splits(setup: Setup, *, train: bool, groups: bool, inner_folds: int | None) -> Iterator[pa.Table]:
    plan, sample = setup.plan, setup.sample
    if not train:
        step = max(ROWS_AT_ONCE // int(plan.test_sizes.max()), 1)
        for start in range(0, plan.size, step):
            rows, split = plan.tested(start, min(start + step, plan.size))
            yield pa.table(_place(setup, rows, split + start) | {"role": pa.repeat("test", len(rows))})
        return
    for index in range(plan.size):
        trained, tested = plan.split(index)
        rows = np.concatenate([tested, trained])
        roles = pa.concat_arrays([pa.repeat("test", len(tested)), pa.repeat("train", len(trained))])
        columns = _place(setup, rows, np.full(len(rows), index)) | {"role": roles}
        if groups and sample.group is not None:
            columns["group"] = sample.group[rows]
        if inner_folds:
            inner = inner_plan(sample.take(trained), setup.request.cv, inner_folds)
            fold = np.concatenate([np.full(len(tested), -1), inner.test_fold[0]])
            columns["inner_fold"] = pa.array(fold, mask=fold < 0)
            if inner.trains is not None:
                # In a forward split, a row trains only the inner folds in this range.
                for name, bound in zip(("inner_train_from", "inner_train_until"), inner.trains, strict=True):
                    columns[name] = pa.concat_arrays([pa.nulls(len(tested), pa.int32()), pa.array(bound)])
        yield pa.table(columns)


def predictions(archive: Archive, models: Sequence[ModelRow]) -> Iterator[pa.Table]:
    setup = archive.setup
    none = np.zeros(0, dtype=np.int64)
    yield _predictions(setup, "", none, none, Outputs(setup.sample.target[none]))
    for model in models:
        for piece in archive.pieces(model.position) if model.status != "failed" else []:
            rows, split = setup.plan.tested(piece.start, piece.stop)
            outputs = archive.piece_fits(piece, model.position).outputs
            for start in range(0, len(rows), ROWS_AT_ONCE):
                part = slice(start, start + ROWS_AT_ONCE)
                yield _predictions(setup, model.name, rows[part], split[part] + piece.start, outputs.take(part))


def _predictions(setup: Setup, name: str, rows: Ints, split: Ints, outputs: Outputs) -> pa.Table:
    sample, place = setup.sample, _place(setup, rows, split)
    missing = pa.nulls(len(rows), pa.float64())

    def spelled(values: Array) -> pa.Array:
        return pa.array(sample.labels).take(values) if sample.classes else pa.array(values)

    columns = {
        "model": pa.repeat(name, len(rows)),
        "repeat": place["repeat"],
        "fold": place["fold"],
        "row": place["row"],
    }
    columns |= {"actual": spelled(sample.target[rows]), "prediction": spelled(outputs.prediction)}
    for code, label in enumerate(sample.labels):
        columns[f"probability_{label}"] = missing if outputs.probability is None else outputs.probability[:, code]
    if sample.classes == 2:
        columns["score"] = missing if outputs.score is None else outputs.score * (1 if sample.positive else -1)
    return pa.table(columns)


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
    return pa.table(plain | scores | shares | notes)


def _place(setup: Setup, rows: Ints, split: Ints) -> dict[str, Array]:
    return {"row": setup.sample.rows[rows], "repeat": split // setup.plan.folds, "fold": split % setup.plan.folds}
