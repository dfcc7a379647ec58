"""Takes in a request: has a helper process resolve it, and then stores the evaluation with its first units."""

import json
from datetime import timedelta
from functools import partial
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from foldwise.core.experiment.identity import Identity
from foldwise.core.models.sources import source_of
from foldwise.core.planning import workload
from foldwise.datasets import service as datasets
from foldwise.datasets.tables import DatasetRow
from foldwise.evaluations import resolving
from foldwise.evaluations.resolving import ModelIdentities, Planned, StoredTable, Submitted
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
from foldwise.work.fold_rows import insert_folds
from foldwise.work.tables import EvaluationRow, ModelRow, TagRow
from foldwise_client.errors import TooMany
from foldwise_client.schemas.evaluations import BUSY, Preview
from foldwise_client.schemas.requests import EvaluationRequest

COPYING_SECONDS_PER_ROW = 1e-6
PLANNING = "Planning the evaluation"


def preview(services: Services, project: str, request: EvaluationRequest) -> Preview:
    """Say what a request would do, without storing anything."""
    with services.database.read() as db:
        submitted = _with_tables(services, db, project, request)
    return HELPERS.run(services, PLANNING, partial(resolving.preview, submitted))


def submit(services: Services, call: IdempotentCall, request: EvaluationRequest) -> str:
    """Create an evaluation, and return its id. A call that is sent again gets the id of the first."""
    with services.database.read() as db:
        earlier_outcome = call.earlier(db)
        if earlier_outcome:
            return str(earlier_outcome["id"])
        _require_room(services, db, call.project)
        submitted = _with_tables(services, db, call.project, request)

    evaluation_id = new_id("ev")
    evaluation = EvaluationRow(id=evaluation_id, project=call.project)
    evaluation.test_content = submitted.test_table.content if submitted.test_table else None
    is_stored = False
    try:
        planned = HELPERS.run(services, PLANNING, partial(resolving.resolve_and_store, submitted, evaluation_id))
        usage.settle(services, call.project)
        with services.database.write() as db:
            outcome = call.once(db, lambda: _insert(services, db, evaluation, planned))
        # The same call may have been sent twice at once, and the other one been stored.
        is_stored = outcome["id"] == evaluation_id
        return str(outcome["id"])
    finally:
        if not is_stored:
            abandon(services, folder_key(evaluation_id))


def tag_value(value: object) -> str:
    """Spell a value of `metadata` as the text by which lists filter on it."""
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True)


def _with_tables(services: Services, db: Session, project: str, request: EvaluationRequest) -> Submitted:
    table = _stored_table(db, project, request.dataset_id)
    test_dataset_id = request.analyses.test_dataset_id
    test_table = _stored_table(db, project, test_dataset_id) if test_dataset_id else None
    return Submitted(request, table, test_table, services.settings.limits, services.blobs)


def _stored_table(db: Session, project: str, dataset_id: str) -> StoredTable:
    dataset = datasets.ready(db, project, dataset_id)
    return StoredTable(
        profile=datasets.view(dataset),
        key=dataset.table_key,
        content=dataset.content or "",
        file_hash=dataset.table_hash or dataset.id,
    )


def _require_room(services: Services, db: Session, project: str) -> None:
    limit = services.settings.max_queued_evaluations
    busy = select(func.count()).where(EvaluationRow.project == project, EvaluationRow.status.in_(BUSY))
    if db.execute(busy).scalar_one() >= limit:
        remedy = "Wait for some to finish, cancel some, or have the operator raise FOLDWISE_MAX_QUEUED_EVALUATIONS."
        raise TooMany("queue_full", f"This project already has {limit} evaluations queued or running.", remedy=remedy)


def _insert(services: Services, db: Session, evaluation: EvaluationRow, planned: Planned) -> dict[str, Any]:
    """Store the evaluation, its models, its tags and its first units."""
    request = planned.request
    evaluation.created_at = now(db)

    # The queue may have filled, or the dataset been deleted, while the plan was drawn.
    lock(db, f"queue {evaluation.project}")
    _require_room(services, db, evaluation.project)
    dataset = owned(db, DatasetRow, evaluation.project, request.dataset_id, lock=True)
    size = planned.size
    usage.reserve(services, db, evaluation.project, folder_key(evaluation.id), size.total, written=size.other_files)

    evaluation.dataset_id = dataset.id
    evaluation.request = request.model_dump(mode="json")
    evaluation.versions = planned.versions
    states.set_plan(evaluation, planned.plan)
    _add_models(db, evaluation, planned)
    evaluation.fits_total = planned.splits * evaluation.fitted_models

    # The estimate places and cuts up the work until a unit has been timed. If it is low, the unit's time limit ends it.
    evaluation.due_at = evaluation.created_at + timedelta(seconds=planned.seconds)
    evaluation.seconds_per_split = _estimated_seconds_per_split(evaluation, planned)

    states.begin(services, db, evaluation, planned.units, planned.columns.files)
    insert_folds(db, evaluation.id, planned.columns.folds)
    for name, value in request.metadata.items():
        db.add(TagRow(evaluation_id=evaluation.id, name=name, value=tag_value(value)))
    return {"id": evaluation.id}


def _add_models(db: Session, evaluation: EvaluationRow, planned: Planned) -> None:
    """Add a row for each model, and point it at earlier fits that it can copy."""
    reusable_kinds = workload.reusable_variant_kinds()
    for position, model in enumerate(planned.request.models):
        source = source_of(model)
        identity = _identity(db, evaluation.project, planned.identities[position])
        row = ModelRow(
            position=position,
            name=model.name,
            external=source.external,
            lineage=identity.lineage,
            fit_key=identity.fit_key,
        )
        if model.columns is not None:
            row.details = {"columns": model.columns.model_dump()}
        evaluation.models.append(row)
        if planned.request.reuse and source.can_fit:
            find_reuse_source(db, row, evaluation, reusable_kinds)


def _identity(db: Session, project: str, identities: ModelIdentities) -> Identity:
    """Choose the first release's hashes if it stored this model, so that its fits are still found."""
    if identities.first_release is None:
        return identities.current

    stored_then = (
        select(ModelRow.lineage)
        .join(EvaluationRow)
        .where(EvaluationRow.project == project, ModelRow.lineage == identities.first_release.lineage)
    )
    return identities.first_release if db.scalar(stored_then.limit(1)) else identities.current


def _estimated_seconds_per_split(evaluation: EvaluationRow, planned: Planned) -> float | None:
    """Guess how long one split of all models takes. None means that there is no good guess."""
    plan = planned.plan.summary
    main_splits = plan.folds * plan.distinct_partitions
    reuse_sources = [model.reuse_source for model in evaluation.models if source_of(model).can_fit]
    only_copies = all(source is not None and source["splits"] == main_splits for source in reuse_sources)
    if only_copies:
        return COPYING_SECONDS_PER_ROW * plan.test_size.max

    if planned.knows_cost and planned.seconds > 0:
        return planned.seconds / planned.splits
    return None
