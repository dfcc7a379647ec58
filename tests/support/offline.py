"""Runs `core` in this process, from a frame to fits, with no service around it."""

import io

import pyarrow as pa
import pyarrow.parquet as pq
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from foldwise.core.filling.fill import set_up
from foldwise.core.findings.inspection import inspect
from foldwise.core.fitting.candidates import candidates_of
from foldwise.core.fitting.engine import Learner, run_splits
from foldwise.core.fitting.features import load_features
from foldwise.core.fitting.fold import Problem
from foldwise.core.table import Table
from foldwise.schemas.limits import Limits
from foldwise.schemas.reading import Column
from foldwise.schemas.requests import EvaluationRequest


def table_of(frame):
    columns, arrays = [], {}
    for position, (name, cells) in enumerate(frame.items()):
        kind = "datetime" if is_datetime64_any_dtype(cells) else "number" if is_numeric_dtype(cells) else "category"
        stored = {"datetime": pa.timestamp("us"), "number": pa.float64(), "category": pa.string()}[kind]
        arrays[f"c{position}"] = pa.array(cells, from_pandas=True).cast(stored)
        columns.append(Column(name=name, type=kind, missing=int(cells.isna().sum()), distinct=cells.nunique()))
    pq.write_table(pa.table(arrays), stream := io.BytesIO())
    return Table(pa.BufferReader(stream.getvalue()), columns)


def setup_of(frame, **request):
    table = table_of(frame)
    return table, set_up(table, EvaluationRequest(**{"dataset_id": "", "target": "y"} | request), Limits())


def early_findings(frame, **request):
    return inspect(*setup_of(frame, **request))


def fitted(frame, model, *, shortcuts=True, **request):
    """The setup, and one model's fits or its failure."""
    table, setup = setup_of(frame, models=[model], **request)
    (filled,) = setup.request.models
    problem = Problem(
        load_features(table, setup.features, setup.sample.rows), setup.sample, setup.request.cv, shortcuts
    )
    learner = Learner(candidates_of(filled, setup.request), filled.tune and filled.tune.folds)
    return setup, run_splits(problem, setup.plan, range(setup.plan.size), {0: learner}, setup.primary)[1][0]
