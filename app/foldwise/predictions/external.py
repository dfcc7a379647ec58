"""Takes in the predictions that a caller uploads for an external model, and scores and stores them like any others."""

from functools import partial
from pathlib import Path

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from foldwise.core.data.arrays import pack
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.scoring import score_supplied
from foldwise.core.experiment.units import FitsFile, SuppliedUnit
from foldwise.core.models.sources import source_of
from foldwise.core.tasks.outputs import Outputs
from foldwise.datasets.reading import in_turn, parse
from foldwise.infra.blobs import Blobs
from foldwise.infra.database import new_id
from foldwise.infra.garbage import abandon, discard
from foldwise.infra.helpers import HELPERS
from foldwise.infra.services import Services
from foldwise.predictions.fold_records import fold_records
from foldwise.predictions.opening import store_of
from foldwise.predictions.store import EvaluationStore
from foldwise.predictions.validation import checked_outputs
from foldwise.web.context import owned
from foldwise.web.uploads import file_digest
from foldwise.work.files import folder_key
from foldwise.work.fold_rows import insert_folds
from foldwise.work.queries import model_named
from foldwise.work.records import FoldRecord
from foldwise.work.states import record_external
from foldwise.work.tables import EvaluationRow, FoldRow, ModelRow, UnitRow
from foldwise_client.errors import Conflict, Invalid
from foldwise_client.schemas.evaluations import OPEN
from foldwise_client.schemas.limits import Limits
from foldwise_client.schemas.reading import ReadOptions


def store_external(services: Services, project: str, evaluation_id: str, name: str, upload: Path) -> None:
    """Score and store the uploaded predictions of the model called `name`.

    The same file again changes nothing. Another file replaces the first, until the summary has begun.
    """
    # An external model is known by what it predicted, so the hash of its file is its `fit_key`.
    upload_hash = file_digest(upload).hex()
    with services.database.read() as db:
        evaluation = owned(db, EvaluationRow, project, evaluation_id)
        model = model_named(evaluation.models, name, field="model")
        store = store_of(db, services.blobs, evaluation)
    if model.fit_key == upload_hash:
        return
    _require_open(evaluation, model, summary_has_begun=False)

    key = f"{folder_key(evaluation_id)}/{new_id('un')}.npz"
    score_and_store = partial(
        _score_and_store, upload, store, services.blobs, services.settings.limits, position=model.position, key=key
    )
    try:
        with in_turn(upload):
            file, folds = HELPERS.run(services, "Scoring the predictions", score_and_store)
        with services.database.write() as db:
            evaluation = owned(db, EvaluationRow, project, evaluation_id, lock=True)
            _record(services, db, evaluation, file, folds, upload_hash)
    except BaseException:
        abandon(services, key)
        raise


def _score_and_store(
    upload: Path, store: EvaluationStore, blobs: Blobs, limits: Limits, *, position: int, key: str
) -> tuple[FitsFile, list[FoldRecord]]:
    """Read, check and score the upload, and write it as a file of fits. It runs in a helper process."""
    experiment = store.experiment
    outputs = _read_outputs(upload, experiment, limits)
    scored = score_supplied(experiment, position, outputs)

    blobs.write(key, pack(scored.arrays))
    file = FitsFile(unit=SuppliedUnit(experiment.plan.size), key=key, positions=[position])
    return file, fold_records(scored.folds)


def _read_outputs(upload: Path, experiment: Experiment, limits: Limits) -> Outputs:
    # The reader must guess nothing: `row` looks like an exported index, and a label may look missing or a number.
    column_types = ["prediction:category"] if experiment.targets.task.predicts_classes else None
    options = ReadOptions(
        header=True,
        index_column=False,
        skip_footer=0,
        skip_totals=False,
        missing_values=[],
        merge_labels=False,
        types=column_types,
    )
    try:
        parquet_path, profile = parse(limits, upload, options)
    except Invalid as error:
        if error.code != "unknown_column":
            raise
        raise Invalid("invalid_predictions", "The column 'prediction' is missing.", remedy="Add it.") from error

    table = Table(str(parquet_path), profile.columns)
    return checked_outputs(table, experiment)


def _record(
    services: Services,
    db: Session,
    evaluation: EvaluationRow,
    file: FitsFile,
    folds: list[FoldRecord],
    upload_hash: str,
) -> None:
    """Make the new file the model's predictions. The evaluation may have moved on meanwhile, so it is checked again."""
    [position] = file.positions
    model = evaluation.models[position]
    if model.fit_key == upload_hash:
        # Another request has just stored the same predictions.
        discard(services, db, file.key)
        return

    of_evaluation = select(UnitRow).filter_by(evaluation_id=evaluation.id)
    units = db.scalars(of_evaluation.where(UnitRow.kind != "fit")).all()
    summary_has_begun = any(unit.kind == "summary" for unit in units)
    _require_open(evaluation, model, summary_has_begun=summary_has_begun)

    # Drop an earlier upload for this model.
    for unit in units:
        if unit.positions == file.positions:
            discard(services, db, unit.key or "")
            db.delete(unit)
    db.execute(delete(FoldRow).filter_by(evaluation_id=evaluation.id, position=position))

    insert_folds(db, evaluation.id, folds)
    record_external(services, db, evaluation, model, file, upload_hash)


def _require_open(evaluation: EvaluationRow, model: ModelRow, *, summary_has_begun: bool) -> None:
    """Refuse predictions for a model that takes none, or for an evaluation that no longer takes any."""
    if source_of(model).is_in_table:
        message = f"The predictions of {model.name} are columns of the table."
        raise Conflict("model_not_external", message, remedy="Upload a table with the new ones, and submit again.")

    if not source_of(model).is_supplied:
        raise Conflict(
            "model_not_external",
            f"{model.name} is fitted by the service.",
            remedy='Submit the model with "external": true.',
        )
    if evaluation.status not in OPEN or summary_has_begun:
        raise Conflict(
            "not_awaiting_predictions",
            f"{evaluation.id} no longer takes predictions: its status is {evaluation.status}.",
            remedy="Submit a new evaluation. Its own fits will be reused.",
        )
