"""Checks a request against its dataset, and stores it with its plan and its first units."""

import json
from datetime import timedelta
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from foldwise.core import identity
from foldwise.core.filling.fill import set_up
from foldwise.core.findings.inspection import inspect
from foldwise.core.setup import Setup
from foldwise.core.table import Table
from foldwise.datasets import service as datasets
from foldwise.datasets.tables import DatasetRow
from foldwise.errors import TooMany
from foldwise.evaluations.archive import open_table, plan_fields
from foldwise.evaluations.job import folder_key
from foldwise.evaluations.lifecycle import advance
from foldwise.evaluations.reuse import find_donor
from foldwise.evaluations.tables import EvaluationRow, ModelRow, TagRow, UnitRow
from foldwise.infra.database import after_commit, lock, new_id, now
from foldwise.infra.garbage import abandon
from foldwise.infra.services import Services
from foldwise.schemas.evaluations import BUSY, FoldBalance, Preview
from foldwise.schemas.requests import EvaluationRequest
from foldwise.web.context import owned
from foldwise.web.idempotency import Attempt

# Places a job in the queue until its first unit has been timed.
GUESSED_SECONDS_PER_FIT = 0.01
COPYING_SECONDS_PER_ROW = 1e-6
PREVIEWED_FOLDS = 1000


def preview(services: Services, project: str, request: EvaluationRequest) -> Preview:
    content, table, setup = _set_up(services, project, request)
    return Preview(
        request=setup.request.model_dump(mode="json"),
        plan=setup.summary(content),
        folds=[FoldBalance(**one) for one in setup.balance(0, min(setup.plan.size, PREVIEWED_FOLDS))],
        fits_total=setup.fits_total,
        fits_with_tuning=setup.fits_with_tuning,
        findings=inspect(table, setup),
    )


def submit(services: Services, attempt: Attempt, request: EvaluationRequest) -> str:
    with services.database.read() as db:
        if outcome := attempt.earlier(db):
            return str(outcome["id"])
        _require_room(services, db, attempt.project)
    content, _, setup = _set_up(services, attempt.project, request)

    evaluation_id, stored = new_id("ev"), None
    try:
        plan = plan_fields(setup, content, f"{folder_key(evaluation_id)}/plan.npz")
        services.blobs.write(plan["plan_key"], setup.plan.to_bytes())
        with services.database.write() as db:
            row = EvaluationRow(id=evaluation_id, project=attempt.project, **plan)
            outcome = attempt.once(db, lambda: _insert(services, db, row, setup, content))
        stored = str(outcome["id"])
        return stored
    finally:
        if stored != evaluation_id:
            abandon(services, folder_key(evaluation_id))


def tag_value(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True)


def _set_up(services: Services, project: str, request: EvaluationRequest) -> tuple[str, Table, Setup]:
    with services.database.read() as db:
        dataset = datasets.ready(db, project, request.dataset_id)
    table = open_table(services.blobs, dataset.id, dataset.columns, dataset.findings)
    return dataset.content or "", table, set_up(table, request, services.settings)


def _require_room(services: Services, db: Session, project: str) -> None:
    busy = select(func.count()).where(EvaluationRow.project == project, EvaluationRow.status.in_(BUSY))
    if db.execute(busy).scalar_one() >= (limit := services.settings.max_queued_evaluations):
        remedy = "Wait for some to finish, cancel some, or have the operator raise FOLDWISE_MAX_QUEUED_EVALUATIONS."
        raise TooMany("queue_full", f"This project already has {limit} evaluations queued or running.", remedy=remedy)


def _insert(services: Services, db: Session, row: EvaluationRow, setup: Setup, content: str) -> dict[str, Any]:
    request, moment = setup.request, now(db)
    lock(db, f"queue {row.project}")
    _require_room(services, db, row.project)
    # The dataset may have been deleted while the plan was drawn.
    owned(db, DatasetRow, row.project, request.dataset_id, lock=True)

    row.dataset_id, row.status, row.request = request.dataset_id, "queued", request.model_dump(mode="json")
    row.versions, row.fits_total = identity.versions(request), setup.fits_total
    row.created_at, row.due_at = moment, moment + timedelta(seconds=setup.fits_total * GUESSED_SECONDS_PER_FIT)
    for position, model in enumerate(request.models):
        key = identity.fit_key(content, request, model)
        row.models.append(
            ModelRow(
                position=position,
                name=model.name,
                external=model.external,
                status="awaiting" if model.external else "pending",
                lineage=identity.lineage(content, request, model),
                fit_key=key,
                donor=find_donor(db, key, row) if request.reuse and not model.external else None,
            )
        )
    if all(model.donor and model.donor["splits"] == setup.plan.size for model in row.models if not model.external):
        # All is copied, so there is no need to start small. Should that prove wrong, a unit's own time limit ends it.
        row.seconds_per_split = COPYING_SECONDS_PER_ROW * setup.plan.test_sizes.max().item()
    db.add(row)
    db.flush()
    db.add_all(
        TagRow(evaluation_id=row.id, name=name, value=tag_value(value)) for name, value in request.metadata.items()
    )
    if setup.fitted_models:
        db.add_all(
            UnitRow(
                id=new_id("un"),
                evaluation_id=row.id,
                kind="fit",
                study=which.study,
                round=which.number,
                stop=size,
                queued_at=moment,
            )
            for which, size in setup.rounds.items()
        )
        after_commit(db, services.dispatch.wake)
    else:
        advance(services, db, row)
    return {"id": row.id}
