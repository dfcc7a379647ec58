"""Where an evaluation's tables and finished units are kept: the interface, and a store in memory.

The service's store, over the database and stored files, is in `foldwise.predictions.store`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from foldwise.core.data.arrays import Array
from foldwise.core.data.table import Table
from foldwise.core.experiment.units import FitsFile, Unit


class Store(Protocol):
    """All that `core` reads of an evaluation."""

    @property
    def table(self) -> Table: ...

    @property
    def test_table(self) -> Table | None:
        """The table that the final fit predicts, if there is one."""

    def all_files(self) -> Sequence[FitsFile]:
        """List the file of every finished unit. The files of one variant come in the order of their splits."""

    def arrays(self, file: FitsFile) -> Mapping[str, Array]:
        """Open a file."""


@dataclass
class MemoryStore:
    """A store that lasts as long as this process."""

    table: Table
    test_table: Table | None = None
    fitted_model: bytes | None = None
    """The final fit's skops file."""
    _files: list[FitsFile] = field(default_factory=list)
    _arrays: dict[str, Mapping[str, Array]] = field(default_factory=dict)

    def add(self, unit: Unit, positions: list[int], arrays: Mapping[str, Array]) -> None:
        key = str(len(self._files))
        self._files.append(FitsFile(unit, key, positions))
        self._arrays[key] = arrays

    def all_files(self) -> Sequence[FitsFile]:
        return self._files

    def arrays(self, file: FitsFile) -> Mapping[str, Array]:
        return self._arrays[file.key]
