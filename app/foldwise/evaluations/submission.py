"""Has a request planned, and stores it with its first units."""

import json
from datetime import timedelta
from functools import partial
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from foldwise.core.experiment.identity import Identity
from foldwise.core.planning import workload
from foldwise.datasets import service as datasets
from foldwise.datasets.tables import DatasetRow
from foldwise.evaluations import planning
from foldwise.evaluations.planning import Planned, StoredTable, Submitted
from foldwise.infra import usage
from foldwise.infra.database import lock, new_id, now
from foldwise.infra.garbage import abandon
from foldwise.infra.helpers import HELPERS
from foldwise.infra.services import Services
from foldwise.predictions.reuse import find_reuse_source
from foldwise.web.context import owned
from foldwise.web.idempotency import IdempotentCall
from foldwise.work import states
from foldwise.work.files import folder_key
from foldwise.work.tables import EvaluationRow, ModelRow, TagRow
from foldwise_client.errors import TooMany
from foldwise_client.schemas.evaluations import BUSY, Preview
from foldwise_client.schemas.requests import EvaluationRequest

COPYING_SECONDS_PER_ROW = 1e-6
PLANNING = "Planning the evaluation"


def preview(services: Services, project: str, request: EvaluationRequest) -> Preview:
    with services.database.read() as db:
        submitted = _with_tables(services, db, project, request)
    return HELPERS.run(services, PLANNING, partial(planning.preview, submitted))


def submit(services: Services, call: IdempotentCall, request: EvaluationRequest) -> str:
    with services.database.read() as db:
        if outcome := call.earlier(db):
            return str(outcome["id"])
        _require_room(services, db, call.project)
        submitted = _with_tables(services, db, call.project, request)

    evaluation_id, stored = new_id("ev"), None
    try:
        planned = HELPERS.run(services, PLANNING, partial(planning.plan, submitted, evaluation_id))
        row = EvaluationRow(id=evaluation_id, project=call.project)
        row.test_content = submitted.test_table.content if submitted.test_table else None
        usage.settle(services, call.project)
        with services.database.write() as db:
            outcome = call.once(db, lambda: _insert(services, db, row, planned))
        stored = str(outcome["id"])
        return stored
    finally:
        if stored != evaluation_id:
            abandon(services, folder_key(evaluation_id))


def tag_value(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True)


def _with_tables(services: Services, db: Session, project: str, request: EvaluationRequest) -> Submitted:
    def stored(dataset_id: str) -> StoredTable:
        row = datasets.ready(db, project, dataset_id)
        return StoredTable(datasets.view(row), row.table_key, row.content or "", row.table_hash or row.id)

    test_id = request.analyses.test_dataset_id
    tables = stored(request.dataset_id), stored(test_id) if test_id else None
    return Submitted(request, *tables, services.settings.limits, services.blobs)


def _require_room(services: Services, db: Session, project: str) -> None:
    busy = select(func.count()).where(EvaluationRow.project == project, EvaluationRow.status.in_(BUSY))
    if db.execute(busy).scalar_one() >= (limit := services.settings.max_queued_evaluations):
        remedy = "Wait for some to finish, cancel some, or have the operator raise FOLDWISE_MAX_QUEUED_EVALUATIONS."
        raise TooMany("queue_full", f"This project already has {limit} evaluations queued or running.", remedy=remedy)


def _insert(services: Services, db: Session, row: EvaluationRow, planned: Planned) -> dict[str, Any]:
    request, plan, moment = planned.request, planned.plan.summary, now(db)
    lock(db, f"queue {row.project}")
    _require_room(services, db, row.project)
    # The dataset may have been deleted while the plan was drawn.
    row.dataset_id = owned(db, DatasetRow, row.project, request.dataset_id, lock=True).id
    usage.reserve(services, db, row.project, folder_key(row.id), planned.stored_bytes)

    states.set_plan(row, planned.plan)
    row.request, row.versions = request.model_dump(mode="json"), planned.versions
    # The estimate places and cuts up the work until a unit has been timed. If it is low, the unit's time limit ends it.
    row.created_at, row.due_at = moment, moment + timedelta(seconds=planned.seconds)
    row.seconds_per_split = (planned.knows_cost and planned.seconds / planned.splits) or None
    reusable = workload.reusable_variant_kinds()
    for position, (model, identities) in enumerate(zip(request.models, planned.identities, strict=True)):
        identity = _identity(db, row.project, *identities)
        row.models.append(
            own := ModelRow(position=position, name=model.name, external=model.external, **vars(identity))
        )
        if request.reuse and not model.external:
            find_reuse_source(db, own, row, reusable)
    row.fits_total, splits = planned.splits * row.fitted_models, plan.folds * plan.distinct_partitions
    if all((one.reuse_source or {}).get("splits") == splits for one in row.models if not one.external):
        row.seconds_per_split = COPYING_SECONDS_PER_ROW * plan.test_size.max
    states.begin(services, db, row, planned.units)
    db.add_all(TagRow(evaluation_id=row.id, name=name, value=tag_value(one)) for name, one in request.metadata.items())
    return {"id": row.id}


def _identity(db: Session, project: str, own: Identity, earlier: Identity | None) -> Identity:
    """The model's hashes: those of the first release if it stored this model, so that its fits are still found."""
    stored = select(ModelRow.lineage).join(EvaluationRow).where(EvaluationRow.project == project).limit(1)
    return earlier if earlier and db.scalar(stored.where(ModelRow.lineage == earlier.lineage)) else own
