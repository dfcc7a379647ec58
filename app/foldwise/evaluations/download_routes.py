"""The routes that read what an evaluation made: its folds, splits and predictions, and the model to take away."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Header, Query, Response

from foldwise.core.models.portable import portable
from foldwise.evaluations.folds import FoldList
from foldwise.infra.services import Services
from foldwise.predictions import downloads
from foldwise.predictions.opening import store_of
from foldwise.predictions.shipping import model_to_ship, open_fitted_model, stored_final
from foldwise.predictions.store import EvaluationStore
from foldwise.predictions.table_columns import read_columns, with_columns
from foldwise.web import exports
from foldwise.web.context import Project, Service, owned
from foldwise.web.examples import EvaluationId
from foldwise.web.paging import Window, window_reader
from foldwise.work.queries import model_named, require_succeeded
from foldwise.work.tables import EvaluationRow, ModelRow
from foldwise_client.errors import Conflict, Invalid
from foldwise_client.schemas.common import Page
from foldwise_client.schemas.evaluations import Fold, Shipped

router = APIRouter(prefix="/v1/evaluations/{evaluation_id}", tags=["Evaluations"])

ModelName = Annotated[str | None, Query(description="Only the model of this name.")]
TableFormat = Annotated[exports.ExportFormat, Depends(exports.table_format)]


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
        evaluation = owned(db, EvaluationRow, project, evaluation_id)
        folds = FoldList.of(evaluation, model)

    if format is None:
        format = "csv" if "text/csv" in accept else "json"
    if format == "csv":
        return exports.export(folds.table_parts(services.database), "csv", name=f"{evaluation_id}-folds")
    return folds.page(services.database, paging)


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
    intervals: Annotated[
        bool, Query(description="Add the training rows with the inner folds of prediction intervals.")
    ] = False,
    model: Annotated[str | None, Query(description="Whose inner folds, where tuned models differ.")] = None,
) -> Response:
    """`row,repeat,fold,role` of the test rows. All models share these folds."""
    with services.database.read() as db:
        evaluation = owned(db, EvaluationRow, project, evaluation_id)
        store = store_of(db, services.blobs, evaluation)

    experiment = store.experiment
    if intervals and not any(entry.prediction_interval for entry in experiment.request.models):
        message = "No model of this evaluation has a prediction interval."
        raise Invalid("no_inner_folds", message, remedy="Leave out `intervals`.", field="intervals")

    if train or groups or inner or intervals:
        inner_folds = downloads.inner_folds_of(experiment, model) if inner else None
        parts = downloads.whole_splits(experiment, groups=groups, inner_folds=inner_folds, intervals=intervals)
    else:
        parts = downloads.tested_rows(experiment)
    return exports.export(parts, format, name=f"{evaluation_id}-splits")


@router.get("/predictions", response_class=Response, responses=exports.documented("csv", "parquet"))
def get_predictions(
    evaluation_id: EvaluationId,
    services: Service,
    project: Project,
    format: TableFormat,
    model: ModelName = None,
    columns: Annotated[
        list[str] | None, Query(description="A column of the table to put beside each prediction. May be repeated.")
    ] = None,
) -> Response:
    """Out-of-fold predictions so far, by model, repeat, fold and row. `score` rises toward the positive label."""
    with services.database.read() as db:
        evaluation = owned(db, EvaluationRow, project, evaluation_id)
        models = evaluation.models
        if model is not None:
            models = [model_named(models, model, field="model")]
        store = store_of(db, services.blobs, evaluation)

    parts = downloads.predictions(store, models)
    if columns:
        parts = with_columns(parts, read_columns(store, columns, typed=format == "parquet"))
    return exports.export(parts, format, name=f"{evaluation_id}-predictions")


@router.get("/final/predictions", response_class=Response, responses=exports.documented("csv", "parquet"))
def get_final_predictions(
    evaluation_id: EvaluationId, services: Service, project: Project, format: TableFormat
) -> Response:
    """The final fit's predictions for the test dataset, by its `row` numbers. Without one, a forecast's next steps."""
    store, models = _open_succeeded(services, project, evaluation_id)
    if store.experiment.is_one_test_set:
        message = f"{evaluation_id} trained nothing, so it has no final fit."
        raise Conflict("no_final_fit", message, remedy="Its own predictions are at /predictions.")

    final = stored_final(store, models)
    if final is None and store.experiment.forecasts:
        remedy = 'Submit it again with "analyses": {"final_fit": {}}. Its fits are reused.'
        raise Conflict("no_final_fit", f"{evaluation_id} has no final fit to forecast with.", remedy=remedy)
    if final is None or final.outputs is None:
        raise Conflict(
            "no_final_fit",
            f"{evaluation_id} has no final fit with a test dataset.",
            remedy="Submit it again with analyses.final_fit.test_dataset_id. Its fits are reused.",
        )

    if store.experiment.request.analyses.test_dataset_id:
        table = downloads.final_predictions(store.experiment, final.outputs)
    else:
        table = downloads.final_forecasts(store.experiment, store.table, final.position, final.outputs)
    return exports.export([table], format, name=f"{evaluation_id}-final")


@router.get("/final/model", response_class=Response, responses=exports.DOCUMENTED_FILE)
def get_fitted_model(evaluation_id: EvaluationId, services: Service, project: Project) -> Response:
    """The final fit as a skops file. The result's `analyses.final_fit.fitted_model` says what it needs."""
    store, models = _open_succeeded(services, project, evaluation_id)
    return exports.stored_file(open_fitted_model(store, models), name=f"{evaluation_id}.skops")


@router.get("/pipeline")
def get_pipeline(evaluation_id: EvaluationId, services: Service, project: Project, model: ModelName = None) -> Shipped:
    """The model to take away, from which the Python client builds a scikit-learn object."""
    store, models = _open_succeeded(services, project, evaluation_id)
    name, tree = model_to_ship(store, models, model)
    return Shipped(model=name, tree=portable(tree))


def _open_succeeded(services: Services, project: str, evaluation_id: str) -> tuple[EvaluationStore, list[ModelRow]]:
    """Open the stored files of an evaluation that has succeeded, and list its models."""
    with services.database.read() as db:
        evaluation = owned(db, EvaluationRow, project, evaluation_id)
        require_succeeded(evaluation)
        store = store_of(db, services.blobs, evaluation)
        return store, list(evaluation.models)
