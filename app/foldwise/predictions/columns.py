"""Scores and stores the predictions that are columns of the table. It needs no database, so a helper can run it."""

from dataclasses import dataclass, field

from foldwise.core.data.arrays import Array, pack
from foldwise.core.data.table import Table
from foldwise.core.experiment.columns import read_columns
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.scoring import score_supplied
from foldwise.core.experiment.units import FitsFile, SuppliedUnit
from foldwise.infra.blobs import Blobs
from foldwise.predictions.fold_records import fold_records
from foldwise.work.records import FoldRecord

# Models share a file until it is this large. So hundreds of small ones take few writes, and a large one is read alone.
FULL_FILE_BYTES = 4 * 1024**2


@dataclass(frozen=True)
class StoredColumns:
    """The files and the scores of the models from columns. Both are empty if there is no such model."""

    files: list[FitsFile] = field(default_factory=list)
    folds: list[FoldRecord] = field(default_factory=list)


def store_columns(blobs: Blobs, table: Table, experiment: Experiment, folder: str) -> StoredColumns:
    stored = StoredColumns()
    last_position = len(experiment.request.models) - 1
    positions: list[int] = []
    arrays: dict[str, Array] = {}

    for position, outputs in read_columns(table, experiment):
        scored = score_supplied(experiment, position, outputs)
        stored.folds.extend(fold_records(scored.folds))
        positions.append(position)
        arrays.update(scored.arrays)

        is_full = sum(array.nbytes for array in arrays.values()) >= FULL_FILE_BYTES
        if is_full or position == last_position:
            key = f"{folder}/columns-{position}.npz"
            blobs.write(key, pack(arrays))
            stored.files.append(FitsFile(SuppliedUnit(experiment.plan.size), key, positions))
            positions = []
            arrays = {}
    return stored
