"""Runs `core` in this process, from a frame to fits, with no service around it."""

import io

import pyarrow as pa
import pyarrow.parquet as pq
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from foldwise.core.data.table import Table
from foldwise.core.fitting.features import load_features
from foldwise.core.fitting.run import run_splits
from foldwise.core.fitting.split import FitContext
from foldwise.core.planning.resolve.evaluation import resolve
from foldwise.core.planning.workload import models_to_fit
from foldwise.core.results.findings.inspection import inspect
from foldwise_client.schemas.limits import Limits
from foldwise_client.schemas.reading import Column
from foldwise_client.schemas.requests import EvaluationRequest


def table_of(frame):
    columns, arrays = [], {}
    for position, (name, cells) in enumerate(frame.items()):
        kind = "datetime" if is_datetime64_any_dtype(cells) else "number" if is_numeric_dtype(cells) else "category"
        stored = {"datetime": pa.timestamp("us"), "number": pa.float64(), "category": pa.string()}[kind]
        arrays[f"c{position}"] = pa.array(cells, from_pandas=True).cast(stored)
        columns.append(Column(name=name, type=kind, missing=int(cells.isna().sum()), distinct=cells.nunique()))
    pq.write_table(pa.table(arrays), stream := io.BytesIO())
    return Table(pa.BufferReader(stream.getvalue()), columns)


def experiment_of(frame, **request):
    table = table_of(frame)
    return table, resolve(table, EvaluationRequest(**{"dataset_id": "", "target": "y"} | request), Limits())


def early_findings(frame, **request):
    return inspect(*experiment_of(frame, **request))


def fit_all(frame, *, shortcuts=True, **request):
    """The experiment, and each model's fits or its failure."""
    table, experiment = experiment_of(frame, **request)
    features = load_features(table, experiment.features, experiment.targets.rows)
    context = FitContext(features, experiment.targets, experiment.request.cv, shortcuts)
    return experiment, run_splits(context, experiment.plan, range(experiment.plan.size), models_to_fit(experiment))[1]


def fitted(frame, model, **request):
    experiment, fits = fit_all(frame, models=[model], **request)
    return experiment, fits[0]
