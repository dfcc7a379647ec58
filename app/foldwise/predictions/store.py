"""Opens what an evaluation has in the blob store. It needs no database, so a fit process can use one."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from sqlalchemy.orm import Session

from foldwise.core.data.arrays import Array, Floats, unpack
from foldwise.core.data.conforming import open_test_table
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.experiment.variants import MAIN, SEARCH, Variant
from foldwise.core.fitting.fits import Fits
from foldwise.core.fitting.models import InnerFits
from foldwise.core.fitting.searches import inner_fits
from foldwise.core.planning.studies import variants
from foldwise.core.splitting.plan import Plan
from foldwise.core.tasks.targets import load_targets
from foldwise.infra.blobs import Blobs, read
from foldwise.work.files import key_of_test_table
from foldwise.work.queries import fits_files_of, stored_evaluation
from foldwise.work.records import FitsFile, StoredEvaluation, StoredPlan
from foldwise.work.tables import EvaluationRow
from foldwise_client.errors import Gone

# Small files and decoded fits are kept while one store is in use, since a summary reads each several times.
KEPT_BYTES = 64 * 1024**2


class EvaluationStore:
    def __init__(self, blobs: Blobs, evaluation: StoredEvaluation, files: Sequence[FitsFile] = ()) -> None:
        self.evaluation = evaluation
        self._blobs = blobs
        self._files: dict[Variant, list[FitsFile]] = {}
        for file in files:
            self._files.setdefault(file.unit.variant, []).append(file)
        self._kept: dict[str, Mapping[str, Array]] = {}
        self._fits: dict[int, Fits] = {}
        self._room = KEPT_BYTES

    @cached_property
    def table(self) -> Table:
        evaluation = self.evaluation
        return Table(self._blobs.open(evaluation.table_key), evaluation.columns, evaluation.findings)

    @cached_property
    def experiment(self) -> Experiment:
        request, plan = self.evaluation.request, Plan.from_bytes(read(self._blobs, self.evaluation.plan_key))
        return Experiment(request, load_targets(self.table, request), plan, self.evaluation.inferred)

    @cached_property
    def _splits(self) -> dict[Variant, int]:
        return variants(self.experiment)

    @cached_property
    def predictions(self) -> Predictions:
        return Predictions(
            self.experiment, self.fits, self.scores, self.measured, lambda: self.test_table, self.evaluation.dropped
        )

    @cached_property
    def test_table(self) -> Table | None:
        if not (self.evaluation.request.analyses.get("final_fit") or {}).get("test_dataset_id"):
            return None
        return open_test_table(self._blobs.open(key_of_test_table(self.evaluation.id)))

    def measured(self, position: int, which: Variant) -> dict[int, dict[str, Array]]:
        found: dict[int, dict[str, Array]] = {}
        for arrays in map(self.arrays, self.files(position, which)):
            for key in (key for key in arrays if key.startswith(f"{position}.")):
                _, split, name = key.split(".")
                found.setdefault(int(split), {})[name] = arrays[key]
        return found

    @property
    def splits_done(self) -> int:
        return max((file.unit.stop for file in self._files.get(MAIN, []) if file.unit.kind == "fit"), default=0)

    def inner_fits(self, position: int) -> dict[int, InnerFits]:
        found: dict[int, InnerFits] = {}
        for arrays in map(self.arrays, self.files(position, Variant(SEARCH))):
            for split, key, fit in inner_fits.from_arrays(arrays, position):
                found.setdefault(split, {})[key] = fit
        return found

    def files(self, position: int, which: Variant = MAIN) -> list[FitsFile]:
        if self.evaluation.predictions_deleted:
            message = f"The predictions of {self.evaluation.id} were deleted when the retention period ended."
            raise Gone(
                "predictions_deleted", message, remedy="Its scores remain. Submit its `request` to fit it again."
            )
        return [file for file in self._files.get(which, []) if position in file.positions]

    def fits(self, position: int) -> Fits:
        if position in self._fits:
            return self._fits[position]
        fits = Fits.join([Fits.from_arrays(self.arrays(file), position) for file in self.files(position)])
        if (size := sum(array.nbytes for array in fits.outputs.arrays().values())) <= self._room:
            self._fits[position], self._room = fits, self._room - size
        return fits

    def scores(self, position: int, which: Variant = MAIN) -> Floats:
        """The score of each split (rows) on each metric (columns); NaN where it is undefined or the fit failed."""
        scores = np.full((self._splits[which], len(self.experiment.request.metrics)), np.nan)
        for file in self.files(position, which):
            scores[file.unit.start : file.unit.stop] = self.arrays(file)[f"{position}.scores"]
        return scores

    def arrays(self, file: FitsFile) -> Mapping[str, Array]:
        if (key := file.key) in self._kept:
            return self._kept[key]
        data = read(self._blobs, key)
        arrays = unpack(data)
        if len(data) <= self._room:
            self._kept[key], self._room = arrays, self._room - len(data)
        return arrays


def store_of(db: Session, blobs: Blobs, row: EvaluationRow) -> EvaluationStore:
    """Opens an evaluation's store. It reads no file until asked, so the transaction can end first."""
    return EvaluationStore(blobs, stored_evaluation(db, row), fits_files_of(db, row.id))


def store_plan(blobs: Blobs, experiment: Experiment, content: str, key: str) -> StoredPlan:
    blobs.write(key, experiment.plan.to_bytes())
    return StoredPlan(
        summary=experiment.summary(content), key=key, partitions=experiment.partitions, inferred=experiment.inferred
    )
