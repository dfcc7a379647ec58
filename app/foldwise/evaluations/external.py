"""Takes in an external model's predictions. They are scored and stored as any model's are."""

from pathlib import Path

from sqlalchemy import delete, select

from foldwise.core.arrays import pack
from foldwise.core.fitting.fits import Fits
from foldwise.core.setup import Setup
from foldwise.core.supplied import supplied_outputs
from foldwise.core.table import Table
from foldwise.datasets.service import parse
from foldwise.errors import Conflict, Invalid
from foldwise.evaluations.archive import archive_of
from foldwise.evaluations.fold_rows import insert_folds
from foldwise.evaluations.job import folder_key
from foldwise.evaluations.lifecycle import advance
from foldwise.evaluations.scoring import Scored, score_fits
from foldwise.evaluations.stored import model_named
from foldwise.evaluations.tables import EvaluationRow, FoldRow, ModelRow, UnitRow
from foldwise.infra.database import after_commit, new_id, now
from foldwise.infra.garbage import abandon, discard
from foldwise.infra.services import Services
from foldwise.schemas.evaluations import OPEN
from foldwise.schemas.reading import ReadOptions
from foldwise.web.context import owned
from foldwise.web.uploads import file_digest


def supply(services: Services, project: str, evaluation_id: str, name: str, source: Path) -> None:
    """The same file again changes nothing. Another file replaces the first, until the summary has begun."""
    content = file_digest(source).hex()
    with services.database.read() as db:
        row = owned(db, EvaluationRow, project, evaluation_id)
        model, archive = model_named(row.models, name, field="model"), archive_of(db, services.blobs, row)
    if model.fit_key == content:
        return
    _require_open(row, model, summarising=False)
    scored = _score(services, source, archive.setup, model.position)

    unit = UnitRow(id=new_id("un"), evaluation_id=row.id, kind="supplied", stop=archive.setup.plan.size, state="done")
    unit.key, unit.positions = (key := f"{folder_key(row.id)}/{unit.id}.npz"), [model.position]
    try:
        services.blobs.write(key, pack(scored.arrays))
        _record(services, project, unit, scored, content)
    except BaseException:
        abandon(services, key)
        raise


def _score(services: Services, source: Path, setup: Setup, position: int) -> Scored:
    # No guessing: `row` looks like an exported index, and a label may look like a gap or a number.
    labels = ["prediction:category"] if setup.sample.classes else None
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
        parsed, profile = parse(services, source, options)
    except Invalid as error:
        if error.code != "unknown_column":
            raise
        raise Invalid("invalid_predictions", "The column 'prediction' is missing.", remedy="Add it.") from error
    outputs = supplied_outputs(Table(str(parsed), profile.columns), setup)
    return score_fits(setup, range(setup.plan.size), {position: Fits.untuned(outputs, setup.plan.test_sizes, 0)})


def _record(services: Services, project: str, unit: UnitRow, scored: Scored, content: str) -> None:
    assert unit.positions
    with services.database.write() as db:
        row = owned(db, EvaluationRow, project, unit.evaluation_id, lock=True)
        model = row.models[unit.positions[0]]
        others = db.scalars(select(UnitRow).where(UnitRow.evaluation_id == row.id, UnitRow.kind != "fit")).all()
        if model.fit_key == content:
            return discard(services, db, unit.key or "")
        _require_open(row, model, summarising=any(other.kind == "summary" for other in others))
        for replaced in (other for other in others if other.positions == unit.positions):
            discard(services, db, replaced.key or "")
            db.delete(replaced)
        db.execute(delete(FoldRow).filter_by(evaluation_id=row.id, position=model.position))
        insert_folds(db, row.id, scored.folds)
        unit.queued_at, model.status, model.fit_key = now(db), "pending", content
        db.add(unit)
        if advance(services, db, row):
            after_commit(db, services.dispatch.wake)
    return None


def _require_open(row: EvaluationRow, model: ModelRow, *, summarising: bool) -> None:
    if not model.external:
        message = f"{model.name} is fitted by the service."
        raise Conflict("model_not_external", message, remedy='Submit the model with "external": true.')
    if row.status not in OPEN or summarising:
        message = f"{row.id} no longer takes predictions: its status is {row.status}."
        raise Conflict(
            "not_awaiting_predictions", message, remedy="Submit a new evaluation. Its own fits will be reused."
        )
