"""Checks a request against its table, and draws its folds. It runs in a helper process, without the database."""

from dataclasses import dataclass
from typing import NamedTuple

from foldwise.core.data.plain import HASH_VERSION
from foldwise.core.data.request import ResolvedModel, ResolvedRequest
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment, fits_per_split
from foldwise.core.experiment.held_out import checked_test_table
from foldwise.core.experiment.identity import Identity, first_release_identity, identity_of, versions
from foldwise.core.experiment.units import FittingUnit
from foldwise.core.planning import planner, workload
from foldwise.core.planning.resolve.evaluation import resolve
from foldwise.core.results.advice.patches import finish_findings
from foldwise.core.results.findings.inspection import inspect
from foldwise.infra.blobs import Blobs
from foldwise.predictions.columns import StoredColumns, store_columns
from foldwise.predictions.expected_size import ExpectedSize, expected_size
from foldwise.predictions.store import store_plan
from foldwise.work.files import folder_key, key_of_test_table
from foldwise.work.records import StoredPlan
from foldwise_client.schemas.datasets import Dataset
from foldwise_client.schemas.evaluations import FoldBalance, Preview
from foldwise_client.schemas.limits import Limits
from foldwise_client.schemas.requests import EvaluationRequest

PREVIEWED_FOLDS = 1000


@dataclass(frozen=True)
class StoredTable:
    """All that is needed to open a dataset without the database."""

    profile: Dataset
    key: str
    content: str
    """The hash of its values."""
    file_hash: str
    """The hash of its file, which also covers the columns' storage types."""

    def open(self, blobs: Blobs) -> Table:
        return Table(blobs.open(self.key), self.profile.columns, self.profile.findings, self.profile.read_as)


@dataclass(frozen=True)
class Submitted:
    """What the helper process gets."""

    request: EvaluationRequest
    table: StoredTable
    test_table: StoredTable | None
    limits: Limits
    blobs: Blobs


class ModelIdentities(NamedTuple):
    current: Identity
    first_release: Identity | None
    """The hashes that the first release would have given the model, if it could have stored its fits."""


@dataclass(frozen=True)
class Planned:
    """What the helper process gives back, for the database."""

    request: ResolvedRequest
    plan: StoredPlan
    units: list[FittingUnit]
    columns: StoredColumns
    versions: dict[str, str]
    identities: list[ModelIdentities]
    splits: int
    """The splits of the plan and of all its variants."""
    seconds: float
    """A guess of the time of all fits."""
    knows_cost: bool
    """False if an operator's own estimator makes `seconds` a blind guess."""
    size: ExpectedSize


def preview(submitted: Submitted) -> Preview:
    """Resolve a request, and store nothing."""
    table, experiment, _ = _resolve(submitted)
    return preview_of(table, experiment, submitted.table.content)


def preview_of(table: Table, experiment: Experiment, content: str) -> Preview:
    """Describe what an experiment would do. `content` is the dataset's hash."""
    splits = sum(workload.variants(experiment).values())
    fits_on_one_split = sum(fits_per_split(model, experiment.plan.folds) for model in experiment.request.models)
    fits_on_one_split += sum(experiment.out_of_fold_fits(model) for model in experiment.request.models)
    balances = experiment.balance(0, min(experiment.plan.size, PREVIEWED_FOLDS))
    seconds_to_two_digits = float(f"{workload.estimated_seconds(experiment):.2g}")

    return Preview(
        request=experiment.request.model_dump(mode="json"),
        plan=experiment.summary(content),
        folds=[FoldBalance(**balance._asdict()) for balance in balances],
        fits_total=splits * (len(experiment.fitted_models) + len(experiment.ensembles)),
        fits_with_tuning=round(workload.fits_of_each_model(experiment) * fits_on_one_split),
        estimated_seconds=seconds_to_two_digits,
        findings=finish_findings(inspect(table, experiment), experiment),
    )


def resolve_and_store(submitted: Submitted, evaluation_id: str) -> Planned:
    """Resolve a request, and store its folds, the final fit's test table, and predictions that the table holds."""
    table, experiment, test_file = _resolve(submitted)

    if test_file is not None:
        submitted.blobs.write(key_of_test_table(evaluation_id), test_file)

    plan_key = f"{folder_key(evaluation_id)}/plan.npz"
    stored_plan = store_plan(submitted.blobs, experiment, submitted.table.content, plan_key)
    columns = store_columns(submitted.blobs, table, experiment, folder_key(evaluation_id))

    has_plugin = any(specs[0].estimator.family == "plugin" for specs in experiment.candidates.values())
    return Planned(
        request=experiment.request,
        plan=stored_plan,
        units=planner.first_units(experiment),
        columns=columns,
        versions=versions(experiment),
        identities=[_identities(submitted.table, experiment, model) for model in experiment.request.models],
        splits=sum(workload.variants(experiment).values()),
        seconds=workload.estimated_seconds(experiment),
        knows_cost=not has_plugin,
        size=expected_size(experiment, stored_so_far=submitted.blobs.size(folder_key(evaluation_id))),
    )


def _resolve(submitted: Submitted) -> tuple[Table, Experiment, bytes | None]:
    """Give the table, the experiment, and the file of the checked test table if there is one."""
    table = submitted.table.open(submitted.blobs)
    experiment = resolve(table, submitted.request, submitted.limits)
    if submitted.test_table is None:
        return table, experiment, None

    test_table = submitted.test_table.open(submitted.blobs)
    return table, experiment, checked_test_table(experiment, table, test_table)


def _identities(table: StoredTable, experiment: Experiment, model: ResolvedModel) -> ModelIdentities:
    current = identity_of(table.content, experiment, model, table.file_hash)
    if table.content.startswith(HASH_VERSION):
        # The first release never saw a table that has a hash of today's form.
        return ModelIdentities(current, None)
    return ModelIdentities(current, first_release_identity(table.content, experiment, model))
