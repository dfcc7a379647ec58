"""One model's fits over consecutive splits, and how they are stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.recfunctions import require_fields

from foldwise.core.data.arrays import Array, Ints
from foldwise.core.scoring.batch import Outputs

RECORD = np.dtype(
    [
        ("rows", "<i8"),
        ("seconds", "<f8"),
        ("choice", "<i4"),
        ("inner_score", "<f8"),
        ("unconverged", "?"),
        ("reused", "?"),
        ("threshold", "<f8"),
    ]
)


@dataclass(frozen=True)
class Fits:
    outputs: Outputs
    """In the order of `Plan.tested`."""
    records: Array
    """One RECORD per split."""

    @classmethod
    def untuned(cls, outputs: Outputs, sizes: Ints, seconds: float) -> "Fits":
        records = np.zeros(len(sizes), dtype=RECORD)
        records["rows"], records["seconds"], records["inner_score"] = sizes, seconds / len(sizes), np.nan
        return cls(outputs, records)

    @staticmethod
    def join(parts: Sequence["Fits"]) -> "Fits":
        return Fits(Outputs.join([one.outputs for one in parts]), np.concatenate([one.records for one in parts]))

    def cut(self, start: int, stop: int) -> "Fits":
        sizes = self.records["rows"]
        return Fits(self.outputs.take(slice(sizes[:start].sum(), sizes[:stop].sum())), self.records[start:stop].copy())

    def to_arrays(self, position: int) -> dict[str, Array]:
        return {
            f"{position}.{name}": array for name, array in (self.outputs.arrays() | {"records": self.records}).items()
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], position: int) -> "Fits":
        outputs = Outputs(
            arrays[f"{position}.prediction"], arrays.get(f"{position}.probability"), arrays.get(f"{position}.score")
        )
        # Earlier releases stored fewer fields.
        return cls(outputs, require_fields(arrays[f"{position}.records"], RECORD))
