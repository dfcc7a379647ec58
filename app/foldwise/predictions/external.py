"""Takes in an external model's predictions. They are scored and stored as any model's are."""

from functools import partial
from pathlib import Path

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from foldwise.core.data.arrays import pack
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.folds import ScoredFits, score_supplied
from foldwise.core.experiment.units import FitsFile, SuppliedUnit
from foldwise.datasets.service import in_turn, parse
from foldwise.infra.blobs import Blobs
from foldwise.infra.database import new_id
from foldwise.infra.garbage import abandon, discard
from foldwise.infra.helpers import HELPERS
from foldwise.infra.services import Services
from foldwise.predictions.fold_records import fold_records
from foldwise.predictions.store import EvaluationStore, store_of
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


def store_external(services: Services, project: str, evaluation_id: str, name: str, source: Path) -> None:
    """Scores and stores uploaded predictions. Another file replaces the first, until the summary has begun."""
    content = file_digest(source).hex()
    with services.database.read() as db:
        row = owned(db, EvaluationRow, project, evaluation_id)
        model, store = model_named(row.models, name, field="model"), store_of(db, services.blobs, row)
    if model.fit_key == content:
        return
    _require_open(row, model, summarising=False)
    key = f"{folder_key(row.id)}/{new_id('un')}.npz"
    try:
        with in_turn(source):
            call = partial(
                _score_and_store, services.settings.limits, services.blobs, store, source, model.position, key
            )
            file, folds = HELPERS.run(services, "Scoring the predictions", call)
        with services.database.write() as db:
            _record(services, db, owned(db, EvaluationRow, project, row.id, lock=True), file, folds, content)
    except BaseException:
        abandon(services, key)
        raise


def _score_and_store(
    limits: Limits, blobs: Blobs, store: EvaluationStore, source: Path, position: int, key: str
) -> tuple[FitsFile, list[FoldRecord]]:
    scored = _score(limits, source, store.experiment, position)
    blobs.write(key, pack(scored.arrays))
    return FitsFile(unit=SuppliedUnit(store.experiment.plan.size), key=key, positions=[position]), fold_records(
        scored.folds
    )


def _score(limits: Limits, source: Path, experiment: Experiment, position: int) -> ScoredFits:
    # No guessing: `row` looks like an exported index, and a label may look missing or a number.
    labels = ["prediction:category"] if experiment.targets.classes else None
    options = ReadOptions(
        header=True,
        index_column=False,
        skip_footer=0,
        skip_totals=False,
        missing_values=[],
        merge_labels=False,
        types=labels,
    )
    try:
        parsed, profile = parse(limits, source, options)
    except Invalid as error:
        if error.code != "unknown_column":
            raise
        raise Invalid("invalid_predictions", "The column 'prediction' is missing.", remedy="Add it.") from error
    outputs = checked_outputs(Table(str(parsed), profile.columns), experiment)
    return score_supplied(experiment, position, outputs)


def _record(
    services: Services, db: Session, row: EvaluationRow, file: FitsFile, folds: list[FoldRecord], content: str
) -> None:
    model = row.models[file.positions[0]]
    if model.fit_key == content:
        return discard(services, db, file.key)
    others = db.scalars(select(UnitRow).where(UnitRow.evaluation_id == row.id, UnitRow.kind != "fit")).all()
    _require_open(row, model, summarising=any(other.kind == "summary" for other in others))
    for replaced in (other for other in others if other.positions == file.positions):
        discard(services, db, replaced.key or "")
        db.delete(replaced)
    db.execute(delete(FoldRow).filter_by(evaluation_id=row.id, position=model.position))
    insert_folds(db, row.id, folds)
    return record_external(services, db, row, model, file, content)


def _require_open(row: EvaluationRow, model: ModelRow, *, summarising: bool) -> None:
    if not model.external:
        message = f"{model.name} is fitted by the service."
        raise Conflict("model_not_external", message, remedy='Submit the model with "external": true.')
    if row.status not in OPEN or summarising:
        message = f"{row.id} no longer takes predictions: its status is {row.status}."
        raise Conflict(
            "not_awaiting_predictions", message, remedy="Submit a new evaluation. Its own fits will be reused."
        )
