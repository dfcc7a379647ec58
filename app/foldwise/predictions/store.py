"""Opens what an evaluation has in the blob store. It needs no database, so a fit process can use it."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import pyarrow as pa

from foldwise.core.data.arrays import Array, unpack
from foldwise.core.data.column_sizes import column_sizes
from foldwise.core.data.conforming import open_test_table
from foldwise.core.data.table import SMALL_TABLE_BYTES, Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.experiment.units import FitsFile, FittedModelUnit
from foldwise.core.experiment.variants import MAIN, Variant
from foldwise.core.fitting.fits import Fits
from foldwise.core.splitting.plan import Plan
from foldwise.core.tasks.targets import load_targets
from foldwise.infra.blobs import Blobs, read
from foldwise.work.files import fitted_model_key, key_of_test_table
from foldwise.work.records import StoredEvaluation, StoredPlan
from foldwise_client.errors import Gone

# Files are kept up to this size while one store is in use, since a summary reads each several times.
KEPT_BYTES = 64 * 1024**2


class EvaluationStore:
    """The service's `Store`: one evaluation's table, plan and predictions, each read when it is first needed."""

    def __init__(self, blobs: Blobs, evaluation: StoredEvaluation, files: Sequence[FitsFile] = ()) -> None:
        self.evaluation = evaluation
        self._blobs = blobs
        self._files = files
        self._kept_arrays: dict[str, Mapping[str, Array]] = {}
        self._room = KEPT_BYTES

    @cached_property
    def table(self) -> Table:
        evaluation = self.evaluation
        file = self._blobs.open(evaluation.table_key)
        if file.size() <= SMALL_TABLE_BYTES:
            # One read serves every column, and the table can outlive its file.
            with file:
                file = pa.BufferReader(file.read())
        return Table(file, evaluation.columns, evaluation.findings, evaluation.read_as)

    @cached_property
    def test_table(self) -> Table | None:
        if not self.evaluation.request.analyses.test_dataset_id:
            return None
        return open_test_table(self._blobs.open(key_of_test_table(self.evaluation.id)))

    @cached_property
    def experiment(self) -> Experiment:
        request = self.evaluation.request
        plan = Plan.from_bytes(read(self._blobs, self.evaluation.plan_key))
        targets = load_targets(self.table, request)
        return Experiment(request, targets, plan, self.evaluation.inferred, column_sizes(self.table, request))

    @cached_property
    def predictions(self) -> Predictions:
        return Predictions(self.experiment, self, self.evaluation.dropped)

    def all_files(self) -> Sequence[FitsFile]:
        if self.evaluation.predictions_deleted:
            message = f"The predictions of {self.evaluation.id} were deleted when the retention period ended."
            remedy = "Its scores remain. Submit its `request` to fit it again."
            raise Gone("predictions_deleted", message, remedy=remedy)
        return self._files

    def files(self, position: int, variant: Variant = MAIN) -> list[FitsFile]:
        return self.predictions.files(position, variant)

    def fits(self, position: int) -> Fits:
        return self.predictions.fits(position)

    def open_fitted_model(self, position: int) -> pa.NativeFile:
        """Open the skops file of a model that was saved."""
        (file,) = [file for file in self.all_files() if file.unit == FittedModelUnit(position)]
        return self._blobs.open(fitted_model_key(file.key))

    def arrays(self, file: FitsFile) -> Mapping[str, Array]:
        if file.key in self._kept_arrays:
            return self._kept_arrays[file.key]

        data = read(self._blobs, file.key)
        arrays = unpack(data)
        if len(data) <= self._room:
            self._kept_arrays[file.key] = arrays
            self._room -= len(data)
        return arrays


def store_plan(blobs: Blobs, experiment: Experiment, content: str, key: str) -> StoredPlan:
    """Write an experiment's plan under `key`. `content` is the dataset's hash."""
    blobs.write(key, experiment.plan.to_bytes())
    return StoredPlan(
        summary=experiment.summary(content), key=key, partitions=experiment.partitions, inferred=experiment.inferred
    )
