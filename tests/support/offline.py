"""Runs `core` in this process, with no service around it.

`upload`, `preview`, `evaluate`, `folds`, `scores`, `splits` and `frame` take and give what those of `Api` do, so
`offline.evaluate(table, "y", ...)` can stand in for `api.evaluate(table, "y", ...)`.
A refusal is raised: see `refusal`.
"""

import io
from functools import lru_cache
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from foldwise.core import evaluate as core
from foldwise.core.data.plain import plain
from foldwise.core.data.table import Table
from foldwise.core.experiment.final_fit import read_final_fit
from foldwise.core.experiment.inputs import features_of, prepare_test_table
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.experiment.scoring import score_fits
from foldwise.core.experiment.store import MemoryStore
from foldwise.core.experiment.units import FitUnit
from foldwise.core.fitting.run import run_splits
from foldwise.core.fitting.split import FitContext
from foldwise.core.planning.resolve.evaluation import resolve
from foldwise.core.planning.workload import models_to_fit
from foldwise.core.reading.reader import ReadLimits, read_table
from foldwise.core.results.findings.inspection import inspect
from foldwise.evaluations.resolving import preview_of
from foldwise.predictions.downloads import final_forecasts
from foldwise_client.errors import FoldwiseError
from foldwise_client.schemas.limits import Limits
from foldwise_client.schemas.reading import Column, ReadOptions
from foldwise_client.schemas.requests import EvaluationRequest
from tests.support.tables import parquet_of

_NUMBERS = count()
_DATASETS = {}


class Dataset(dict):
    """A table's profile, as an upload's reply gives it. `table` is the table itself, and `content` its hash."""


class Evaluation(dict):
    """The `status`, `request`, `plan` and `result`, as the API's reply gives them.

    Its attributes are core's own objects: `table`, `experiment`, `predictions`, `result`, `fold_results`, and `final`
    (the final fit, or the reason why it failed, or None).
    """


def upload(table, *, typed=False, **options):
    """Reads a path, bytes, a frame or a dict of columns with the real reader.

    A frame goes as CSV, as in `Api.upload`. With `typed` it goes as Parquet and keeps its dtypes, as in the client.
    """
    if isinstance(table, dict | pd.DataFrame) and typed:
        table = parquet_of(pd.DataFrame(table))
    elif isinstance(table, dict | pd.DataFrame):
        table = pd.DataFrame(table).to_csv(index=False).encode()

    file = table.read_bytes() if isinstance(table, Path) else table
    profile, stored_table = _read(file, ReadOptions(**options).model_dump_json(exclude_unset=True))
    dataset = Dataset(profile.model_dump(mode="json"), id=f"ds_{next(_NUMBERS)}")
    dataset.table = stored_table
    dataset.content = profile.content
    _DATASETS[dataset["id"]] = dataset
    return dataset


@lru_cache(maxsize=32)
def _read(file, options):
    """Many tests upload the same table, and nothing changes a table once it is read."""
    limits = ReadLimits(max_bytes=Limits().max_upload_bytes, max_columns=Limits().max_columns)
    with TemporaryDirectory() as folder:
        source = Path(folder) / "upload"
        stored = Path(folder) / "table.parquet"
        source.write_bytes(file)
        profile = read_table(source, stored, options=ReadOptions.model_validate_json(options), limits=limits)
        return profile, Table(pa.BufferReader(stored.read_bytes()), profile.columns, profile.findings, profile.read_as)


def forget(dataset):
    del _DATASETS[dataset["id"]]


def _submitted(table, target, typed, fields):
    """The dataset, the request, and the final fit's test table."""
    dataset = table
    if not isinstance(table, Dataset):
        dataset = upload(table, typed=typed)
        forget(dataset)
    request = EvaluationRequest.model_validate({"dataset_id": dataset["id"], "target": target} | fields)
    test_id = request.analyses.test_dataset_id
    return dataset, request, _DATASETS[test_id].table if test_id else None


def preview(table, target="y", *, typed=False, limits=None, **request):
    dataset, request, test_table = _submitted(table, target, typed, request)
    experiment = resolve(dataset.table, request, limits or Limits())
    prepare_test_table(experiment, dataset.table, test_table)
    return preview_of(dataset.table, experiment, dataset.content).model_dump(mode="json")


def refusal(table, target="y", **request):
    """The `FoldwiseError` with which the request is refused."""
    with pytest.raises(FoldwiseError) as caught:
        preview(table, target, **request)
    assert caught.value.code and caught.value.message and caught.value.remedy
    return caught.value


def evaluate(
    table,
    target="y",
    *,
    status="succeeded",
    typed=False,
    suppliers=None,
    history=None,
    limits=None,
    shortcuts=True,
    **request,
):
    """`table` is a dataset, or anything that `upload` takes. With `status=None`, every model may fail or not."""
    dataset, request, test_table = _submitted(table, target, typed, request)
    options = {"suppliers": suppliers, "history": history, "limits": limits, "shortcuts": shortcuts}
    evaluated = core.evaluate(dataset.table, request, test_table=test_table, **options)

    experiment = evaluated.predictions.experiment
    models = evaluated.result.models
    failed = [position for position, model in enumerate(models) if model.error]
    evaluation = Evaluation(
        status="failed" if len(failed) == len(models) else "succeeded",
        request=experiment.request.model_dump(mode="json"),
        plan=experiment.summary(dataset.content).model_dump(mode="json"),
        result=evaluated.result.model_dump(mode="json"),
    )
    assert status in (None, evaluation["status"]), [model.error for model in models]
    vars(evaluation).update(
        table=dataset.table,
        experiment=experiment,
        predictions=evaluated.predictions,
        result=evaluated.result,
        fold_results=evaluated.folds,
        final=read_final_fit(evaluated.predictions, failed),
    )
    return evaluation


def folds(evaluation, model=None):
    names = [one["name"] for one in evaluation["request"]["models"]]
    listed = []
    for fold in sorted(evaluation.fold_results, key=lambda one: (one.position, one.balance.repeat, one.balance.fold)):
        fields = fold._asdict()
        fields["model"] = names[fields.pop("position")]
        fields["reasons"] = {metric: reason.model_dump() for metric, reason in fold.reasons.items()}
        listed.append(fields.pop("balance")._asdict() | fields)
    return [fold for fold in listed if model in (None, fold["model"])]


def scores(evaluation, metric=None, model=None):
    """Fold scores in order; by default the first model's, on the primary metric."""
    request = evaluation["request"]
    listed = folds(evaluation, model or request["models"][0]["name"])
    return [fold["scores"][metric or request["metrics"][0]] for fold in listed]


def splits(evaluation):
    """(train, test) row numbers, as scikit-learn's `cv` takes them."""
    plan, rows = evaluation.experiment.plan, evaluation.experiment.targets.rows
    return [tuple(rows[side] for side in plan.split(index)) for index in range(plan.size)]


def frame(evaluation, what, model=None):
    """The download `predictions` or `final/predictions`."""
    targets, plan = evaluation.experiment.targets, evaluation.experiment.plan
    if what == "final/predictions":
        outputs = evaluation.final.outputs
        if not evaluation["request"]["analyses"]["final_fit"]["test_dataset_id"]:
            position = evaluation.final.position
            return final_forecasts(evaluation.experiment, evaluation.table, position, outputs).to_pandas()
        return pa.table({"row": np.arange(len(outputs.prediction))} | targets.task.output_columns(outputs)).to_pandas()

    assert what == "predictions"
    parts = []
    for position, one in enumerate(evaluation.result.models):
        if model in (None, one.name) and not one.error:
            outputs = evaluation.predictions.fits(position).outputs
            rows, split = (array[: len(outputs.prediction)] for array in plan.tested())
            place = {"repeat": split // plan.folds, "fold": split % plan.folds, "row": targets.rows[rows]}
            values = targets.task.actual_columns(targets.row_data.take(rows)) | targets.task.output_columns(outputs)
            parts.append(pa.table({"model": pa.repeat(one.name, len(rows))} | place | values))
    return pa.concat_tables(parts).to_pandas()


def table_of(frame):
    columns, arrays = [], {}
    for position, (name, cells) in enumerate(frame.items()):
        kind = "datetime" if is_datetime64_any_dtype(cells) else "number" if is_numeric_dtype(cells) else "category"
        stored = {"datetime": pa.timestamp("us"), "number": pa.float64(), "category": pa.string()}[kind]
        array = pa.array(cells, from_pandas=True).cast(stored)
        arrays[f"c{position}"] = array
        distinct = pc.count_distinct(plain(array, kind)).as_py()
        columns.append(Column(name=name, type=kind, missing=array.null_count, distinct=distinct))
    pq.write_table(pa.table(arrays), stream := io.BytesIO())
    return Table(pa.BufferReader(stream.getvalue()), columns)


def experiment_of(frame, **request):
    """`frame` may also be what `table_of` has made of one."""
    table = frame if isinstance(frame, Table) else table_of(frame)
    return table, resolve(table, EvaluationRequest(**{"dataset_id": "", "target": "y"} | request), Limits())


def early_findings(frame, **request):
    return inspect(*experiment_of(frame, **request))


def fit_all(frame, *, shortcuts=True, **request):
    """The experiment, and each model's fits or its failure."""
    table, experiment = experiment_of(frame, **request)
    features = features_of(experiment, table)
    context = FitContext(features, experiment.targets, experiment.request.cv, shortcuts)
    return experiment, run_splits(context, experiment.plan, range(experiment.plan.size), models_to_fit(experiment))[1]


def predictions_of(experiment, fits, splits=None):
    """Scores fits by position, as `fit_all` gives them, as if the first `splits` were done. By default all are."""
    unit = FitUnit(0, splits or experiment.plan.size)
    first_fits = {position: own.cut(0, unit.stop) for position, own in fits.items()}
    store = MemoryStore(table=None)
    store.add(unit, list(fits), score_fits(experiment, unit.splits, first_fits, list_folds=False).arrays)
    return Predictions(experiment, store)


def fitted(frame, model, **request):
    experiment, fits = fit_all(frame, models=[model], **request)
    return experiment, fits[0]
