"""Checks a request against its table, and draws its folds. It runs in a helper process, without the database."""

from dataclasses import dataclass

from foldwise.core.data.finding_kinds import worst_first
from foldwise.core.data.plain import HASH_VERSION
from foldwise.core.data.request import ResolvedRequest
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment, fits_per_split
from foldwise.core.experiment.held_out import checked_test_table
from foldwise.core.experiment.identity import Identity, first_release_identity, identity_of, versions
from foldwise.core.experiment.units import FittingUnit
from foldwise.core.planning import planner, workload
from foldwise.core.planning.resolve.evaluation import resolve
from foldwise.core.results.findings.inspection import inspect
from foldwise.infra.blobs import Blobs
from foldwise.predictions.store import store_plan
from foldwise.work.files import folder_key, key_of_test_table
from foldwise.work.records import StoredPlan
from foldwise_client.schemas.datasets import Dataset
from foldwise_client.schemas.evaluations import FoldBalance, Preview
from foldwise_client.schemas.limits import Limits
from foldwise_client.schemas.requests import EvaluationRequest

PREVIEWED_FOLDS = 1000
BYTES_PER_NUMBER = 8


@dataclass(frozen=True)
class StoredTable:
    profile: Dataset
    key: str
    content: str
    file_hash: str

    def open(self, blobs: Blobs) -> Table:
        return Table(blobs.open(self.key), self.profile.columns, self.profile.findings, self.profile.read_as)


@dataclass(frozen=True)
class Submitted:
    request: EvaluationRequest
    table: StoredTable
    test_table: StoredTable | None
    limits: Limits
    blobs: Blobs


@dataclass(frozen=True)
class Planned:
    request: ResolvedRequest
    plan: StoredPlan
    units: list[FittingUnit]
    versions: dict[str, str]
    identities: list[tuple[Identity, Identity | None]]
    """Each model's hashes, and those that the first release would have given it."""
    splits: int
    """With those of analyses."""
    seconds: float
    knows_cost: bool
    """False if an operator's own estimator makes `seconds` a blind guess."""
    stored_bytes: int


def preview(submitted: Submitted) -> Preview:
    table, experiment, _ = _resolve(submitted)
    return preview_of(table, experiment, submitted.table.content)


def preview_of(table: Table, experiment: Experiment, content: str) -> Preview:
    splits = sum(workload.variants(experiment).values())
    per_split = sum(fits_per_split(model, experiment.plan.folds) for model in experiment.request.models)
    return Preview(
        request=experiment.request.model_dump(mode="json"),
        plan=experiment.summary(content),
        folds=[
            FoldBalance(**one._asdict()) for one in experiment.balance(0, min(experiment.plan.size, PREVIEWED_FOLDS))
        ],
        fits_total=splits * len(experiment.fitted_models),
        fits_with_tuning=round(workload.fits_of_each_model(experiment) * per_split),
        estimated_seconds=float(f"{workload.estimated_seconds(experiment):.2g}"),
        findings=worst_first(inspect(table, experiment)),
    )


def plan(submitted: Submitted, evaluation_id: str) -> Planned:
    """Also stores the folds, and the final fit's test table."""
    (_, experiment, test), blobs, content = _resolve(submitted), submitted.blobs, submitted.table.content
    if test is not None:
        blobs.write(key_of_test_table(evaluation_id), test)
    models, is_new = experiment.request.models, content.startswith(HASH_VERSION)
    numbers = int(experiment.plan.test_sizes.sum()) * len(models) * max(experiment.targets.classes - 1, 1)
    return Planned(
        request=experiment.request,
        plan=store_plan(blobs, experiment, content, f"{folder_key(evaluation_id)}/plan.npz"),
        units=planner.first_units(experiment),
        versions=versions(experiment),
        identities=[
            (
                identity_of(content, experiment, model, submitted.table.file_hash),
                None if is_new else first_release_identity(content, experiment, model),
            )
            for model in models
        ],
        splits=sum(workload.variants(experiment).values()),
        seconds=workload.estimated_seconds(experiment),
        knows_cost=not any(specs[0].estimator.family == "plugin" for specs in experiment.candidates.values()),
        stored_bytes=BYTES_PER_NUMBER * numbers + len(test or b""),
    )


def _resolve(submitted: Submitted) -> tuple[Table, Experiment, bytes | None]:
    table, test = submitted.table.open(submitted.blobs), submitted.test_table
    experiment = resolve(table, submitted.request, submitted.limits)
    return table, experiment, checked_test_table(experiment, table, test.open(submitted.blobs)) if test else None
