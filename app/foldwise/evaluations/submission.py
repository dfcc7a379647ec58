"""Checks a request against its dataset, and stores it with its plan and its first units."""

import json
from datetime import timedelta
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from foldwise.core.data.finding_kinds import worst_first
from foldwise.core.data.plain import HASH_VERSION
from foldwise.core.data.request import ResolvedModel
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment, fits_per_split
from foldwise.core.experiment.held_out import checked_test_table
from foldwise.core.experiment.identity import Identity, first_release_identity, identity_of, versions
from foldwise.core.findings.inspection import inspect
from foldwise.core.planning import planner, studies
from foldwise.core.resolve.evaluation import resolve
from foldwise.datasets import service as datasets
from foldwise.datasets.tables import DatasetRow
from foldwise.infra.database import lock, new_id, now
from foldwise.infra.garbage import abandon
from foldwise.infra.services import Services
from foldwise.predictions.reuse import find_reuse_source
from foldwise.predictions.store import store_plan
from foldwise.web.context import owned
from foldwise.web.idempotency import IdempotentCall
from foldwise.work import states
from foldwise.work.files import folder_key, key_of_test_table
from foldwise.work.tables import EvaluationRow, ModelRow, TagRow
from foldwise_client.errors import TooMany
from foldwise_client.schemas.evaluations import BUSY, FoldBalance, Preview
from foldwise_client.schemas.requests import EvaluationRequest

COPYING_SECONDS_PER_ROW = 1e-6
PREVIEWED_FOLDS = 1000


def preview(services: Services, project: str, request: EvaluationRequest) -> Preview:
    content, table, experiment = _resolve(services, project, request)
    _test_table(services, project, table, experiment)
    splits = sum(studies.variants(experiment).values())
    per_split = sum(fits_per_split(model, experiment.plan.folds) for model in experiment.request.models)
    return Preview(
        request=experiment.request.model_dump(mode="json"),
        plan=experiment.summary(content),
        folds=[
            FoldBalance(**one._asdict()) for one in experiment.balance(0, min(experiment.plan.size, PREVIEWED_FOLDS))
        ],
        fits_total=splits * len(experiment.fitted_models),
        fits_with_tuning=round(studies.fits_of_each_model(experiment) * per_split),
        estimated_seconds=float(f"{studies.estimated_seconds(experiment):.2g}"),
        findings=worst_first(inspect(table, experiment)),
    )


def submit(services: Services, call: IdempotentCall, request: EvaluationRequest) -> str:
    with services.database.read() as db:
        if outcome := call.earlier(db):
            return str(outcome["id"])
        _require_room(services, db, call.project)
    content, table, experiment = _resolve(services, call.project, request)
    test = _test_table(services, call.project, table, experiment)

    evaluation_id, stored = new_id("ev"), None
    try:
        row = EvaluationRow(id=evaluation_id, project=call.project)
        if test is not None:
            row.test_content = test[0]
            services.blobs.write(key_of_test_table(evaluation_id), test[1])
        states.set_plan(row, store_plan(services.blobs, experiment, content, f"{folder_key(evaluation_id)}/plan.npz"))
        with services.database.write() as db:
            outcome = call.once(db, lambda: _insert(services, db, row, experiment))
        stored = str(outcome["id"])
        return stored
    finally:
        if stored != evaluation_id:
            abandon(services, folder_key(evaluation_id))


def tag_value(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True)


def _open(services: Services, project: str, dataset_id: str) -> tuple[str, Table]:
    with services.database.read() as db:
        dataset = datasets.ready(db, project, dataset_id)
    profile = datasets.view(dataset)
    return dataset.content or "", Table(services.blobs.open(dataset.table_key), profile.columns, profile.findings)


def _resolve(services: Services, project: str, request: EvaluationRequest) -> tuple[str, Table, Experiment]:
    content, table = _open(services, project, request.dataset_id)
    return content, table, resolve(table, request, services.settings)


def _test_table(services: Services, project: str, table: Table, experiment: Experiment) -> tuple[str, bytes] | None:
    """The hash of the final fit's test dataset, and the file that the fit will read."""
    if not (dataset_id := (experiment.request.analyses.get("final_fit") or {}).get("test_dataset_id")):
        return None
    content, test = _open(services, project, dataset_id)
    return content, checked_test_table(experiment, table, test)


def _require_room(services: Services, db: Session, project: str) -> None:
    busy = select(func.count()).where(EvaluationRow.project == project, EvaluationRow.status.in_(BUSY))
    if db.execute(busy).scalar_one() >= (limit := services.settings.max_queued_evaluations):
        remedy = "Wait for some to finish, cancel some, or have the operator raise FOLDWISE_MAX_QUEUED_EVALUATIONS."
        raise TooMany("queue_full", f"This project already has {limit} evaluations queued or running.", remedy=remedy)


def _insert(services: Services, db: Session, row: EvaluationRow, experiment: Experiment) -> dict[str, Any]:
    request, moment = experiment.request, now(db)
    lock(db, f"queue {row.project}")
    _require_room(services, db, row.project)
    # The dataset may have been deleted while the plan was drawn.
    dataset = owned(db, DatasetRow, row.project, request.dataset_id, lock=True)

    units = planner.first_units(experiment)
    row.dataset_id, row.request, row.versions = (
        request.dataset_id,
        request.model_dump(mode="json"),
        versions(experiment),
    )
    row.fits_total = sum(studies.variants(experiment).values()) * len(experiment.fitted_models)
    # The estimate places and cuts up the work until a unit has been timed. If it is low, the unit's time limit ends it.
    seconds = studies.estimated_seconds(experiment)
    row.created_at, row.due_at = moment, moment + timedelta(seconds=seconds)
    if not any(specs[0].estimator.family == "plugin" for specs in experiment.candidates.values()):
        row.seconds_per_split = seconds / sum(studies.variants(experiment).values()) or None
    reusable = {study: one.name for study, one in studies.STUDIES.items() if one.keeps_predictions}
    for position, model in enumerate(request.models):
        identity = _identity(db, dataset, experiment, model)
        row.models.append(
            own := ModelRow(position=position, name=model.name, external=model.external, **vars(identity))
        )
        if request.reuse and not model.external:
            find_reuse_source(db, own, row, reusable)
    if all((one.reuse_source or {}).get("splits") == experiment.plan.size for one in row.models if not one.external):
        row.seconds_per_split = COPYING_SECONDS_PER_ROW * experiment.plan.test_sizes.max().item()
    states.begin(services, db, row, units)
    db.add_all(TagRow(evaluation_id=row.id, name=name, value=tag_value(one)) for name, one in request.metadata.items())
    return {"id": row.id}


def _identity(db: Session, dataset: DatasetRow, experiment: Experiment, model: ResolvedModel) -> Identity:
    """The model's hashes: those of the first release if it stored this model, so that its fits are still found."""
    project, content = dataset.project, dataset.content or ""
    earlier = None if content.startswith(HASH_VERSION) else first_release_identity(content, experiment, model)
    stored = select(ModelRow.lineage).join(EvaluationRow).where(EvaluationRow.project == project).limit(1)
    if earlier and db.scalar(stored.where(ModelRow.lineage == earlier.lineage)):
        return earlier
    return identity_of(content, experiment, model, dataset.table_hash or dataset.id)
