"""One model's fits over consecutive splits, and how they are stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.recfunctions import require_fields
from scipy.special import expit

from foldwise.core.data.arrays import Array, Ints
from foldwise.core.tasks.outputs import Outputs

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
        """Leaves out what `from_arrays` can work out again to the last digit."""
        arrays, score = self.outputs.arrays() | {"records": self.records}, self.outputs.score
        if (labels := arrays["prediction"]).dtype == np.int32 and labels.size:
            arrays["prediction"] = labels.astype(np.min_scalar_type(labels.max()))
        if (whole := self.outputs.probability) is not None and whole.shape[1] == 2:
            shorter = [whole[:0, 1]] * (score is not None) + [whole[:, 1]]
            arrays["probability"] = next((one for one in shorter if np.array_equal(_whole(one, score), whole)), whole)
        return {f"{position}.{name}": array for name, array in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], position: int) -> "Fits":
        prediction, records = arrays[f"{position}.prediction"], arrays[f"{position}.records"]
        probability, score = arrays.get(f"{position}.probability"), arrays.get(f"{position}.score")
        outputs = Outputs(
            prediction.astype(np.int32) if prediction.dtype.kind == "u" else prediction,
            probability=None if probability is None else _whole(probability, score),
            score=score,
        )
        # Earlier releases stored fewer fields.
        return cls(outputs, records if records.dtype == RECORD else require_fields(records, RECORD))


def _whole(probability: Array, score: Array | None) -> Array:
    """Both classes' probabilities, from the later one's, or from the score where that is left out too."""
    if probability.ndim == 2:
        return probability
    later = probability if score is None or probability.size else expit(score)
    return np.column_stack([1 - later, later])
