import re
from collections.abc import Iterator
from typing import Annotated, Literal

import pyarrow as pa
from fastapi import APIRouter, Depends, Header, Query, Response
from sqlalchemy import select, tuple_

from foldwise.core.models.shipping import portable
from foldwise.evaluations.views import fold_view
from foldwise.infra.services import Services
from foldwise.predictions import downloads
from foldwise.predictions.shipping import model_to_ship, stored_final
from foldwise.predictions.store import EvaluationStore, store_of
from foldwise.web import exports
from foldwise.web.context import Project, Service, owned
from foldwise.web.examples import EvaluationId
from foldwise.web.paging import Window, invalid_cursor, window_reader
from foldwise.work.queries import model_named, require_succeeded
from foldwise.work.tables import EvaluationRow, FoldRow, ModelRow
from foldwise_client.errors import Conflict
from foldwise_client.schemas.common import Page
from foldwise_client.schemas.evaluations import Fold, Shipped

router = APIRouter(prefix="/v1/evaluations/{evaluation_id}", tags=["Evaluations"])

ModelName = Annotated[str | None, Query(description="Only the model of this name.")]
TableFormat = Annotated[exports.ExportFormat, Depends(exports.table_format)]
FOLD_ORDER = (FoldRow.position, FoldRow.repeat, FoldRow.fold)


@router.get("/folds", response_model=Page[Fold], responses=exports.documented("csv"))
def list_folds(
    evaluation_id: EvaluationId,
    services: Service,
    project: Project,
    paging: Annotated[Window, Depends(window_reader(default_limit=1000))],
    model: ModelName = None,
    format: Literal["json", "csv"] | None = None,
    accept: Annotated[str, Header(include_in_schema=False)] = "",
) -> Page[Fold] | Response:
    """The folds that are done so far, by model, repeat and fold. The CSV holds them all, whatever the limit."""
    with services.database.read() as db:
        row = owned(db, EvaluationRow, project, evaluation_id)
        names = [one.name for one in row.models]
        folds = select(FoldRow).filter_by(evaluation_id=row.id).order_by(*FOLD_ORDER)
        if model is not None:
            folds = folds.filter_by(position=model_named(row.models, model, field="model").position)

    def page(at: Window) -> Page[Fold]:
        query = folds.where(tuple_(*FOLD_ORDER) > _cursor(at.after)) if at.after else folds
        with services.database.read() as db:
            rows = db.scalars(query.limit(at.limit + 1)).all()
        return at.page(
            rows,
            view=lambda one: fold_view(one, names[one.position]),
            cursor=lambda one: f"{one.position}.{one.repeat}.{one.fold}",
        )

    def parts() -> Iterator[pa.Table]:
        after: str | None = ""
        while after is not None:
            found = page(Window(5000, after))
            yield downloads.folds(found.data, row.request["metrics"], row.plan["labels"] or [])
            after = found.next

    as_csv = format == "csv" or (format is None and "text/csv" in accept)
    return exports.export(parts(), "csv", name=f"{row.id}-folds") if as_csv else page(paging)


def _cursor(after: str) -> tuple[int, ...]:
    if not re.fullmatch(r"([0-9]{1,9}\.){2}[0-9]{1,9}", after):
        raise invalid_cursor()
    return tuple(map(int, after.split(".")))


@router.get("/splits", response_class=Response, responses=exports.documented("csv", "parquet"))
def get_splits(
    evaluation_id: EvaluationId,
    services: Service,
    project: Project,
    format: TableFormat,
    train: Annotated[bool, Query(description="Add the training rows.")] = False,
    groups: Annotated[bool, Query(description="Add the training rows, and a number for each row's `group`.")] = False,
    inner: Annotated[
        bool, Query(description="Add the training rows with the `inner_fold` that tuning tests them in.")
    ] = False,
    model: Annotated[str | None, Query(description="Whose inner folds, where tuned models differ.")] = None,
) -> Response:
    """`row,repeat,fold,role` of the test rows. All models share these folds."""
    with services.database.read() as db:
        store = store_of(db, services.blobs, owned(db, EvaluationRow, project, evaluation_id))
    inner_folds = downloads.inner_folds_of(store.experiment, model) if inner else None
    parts = downloads.splits(store.experiment, train=train or inner or groups, groups=groups, inner_folds=inner_folds)
    return exports.export(parts, format, name=f"{evaluation_id}-splits")


@router.get("/predictions", response_class=Response, responses=exports.documented("csv", "parquet"))
def get_predictions(
    evaluation_id: EvaluationId, services: Service, project: Project, format: TableFormat, model: ModelName = None
) -> Response:
    """Out-of-fold predictions so far, by model, repeat, fold and row. `score` rises toward the positive label."""
    with services.database.read() as db:
        row = owned(db, EvaluationRow, project, evaluation_id)
        models = row.models if model is None else [model_named(row.models, model, field="model")]
        store = store_of(db, services.blobs, row)
    return exports.export(downloads.predictions(store, models), format, name=f"{evaluation_id}-predictions")


@router.get("/final/predictions", response_class=Response, responses=exports.documented("csv", "parquet"))
def get_final_predictions(
    evaluation_id: EvaluationId, services: Service, project: Project, format: TableFormat
) -> Response:
    """The final fit's predictions for the test dataset, by its `row` numbers."""
    store, models = _finished(services, project, evaluation_id)
    if (final := stored_final(store, models)) is None or final.outputs is None:
        remedy = "Submit it again with analyses.final_fit.test_dataset_id. Its fits are reused."
        raise Conflict("no_final_fit", f"{evaluation_id} has no final fit with a test dataset.", remedy=remedy)
    table = downloads.final_predictions(store.experiment, final.outputs)
    return exports.export(iter([table]), format, name=f"{evaluation_id}-final")


@router.get("/pipeline")
def get_pipeline(evaluation_id: EvaluationId, services: Service, project: Project, model: ModelName = None) -> Shipped:
    """The model to take away, from which the Python client builds a scikit-learn object."""
    name, node = model_to_ship(*_finished(services, project, evaluation_id), model)
    return Shipped(model=name, tree=portable(node))


def _finished(services: Services, project: str, evaluation_id: str) -> tuple[EvaluationStore, list[ModelRow]]:
    with services.database.read() as db:
        require_succeeded(row := owned(db, EvaluationRow, project, evaluation_id))
        return store_of(db, services.blobs, row), list(row.models)
