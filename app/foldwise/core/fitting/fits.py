"""One model's fits over consecutive splits, and how they are stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.recfunctions import require_fields
from scipy.special import expit

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.tasks.outputs import Outputs

# What is kept of each split's fit, besides its predictions. A field that an older file lacks reads as zero.
RECORD = np.dtype(
    [
        ("rows", "<i8"),
        ("seconds", "<f8"),
        ("choice", "<i4"),
        ("inner_score", "<f8"),
        ("unconverged", "?"),
        ("reused", "?"),
        ("threshold", "<f8"),
        ("failed_candidates", "<i4"),
        ("first_failed_candidate", "<i4"),
    ]
)
# A file holds these for each model, besides its outputs.
NOT_OUTPUTS = ("records", "scores", "weights")


@dataclass(frozen=True)
class Fits:
    outputs: Outputs
    """In the order of `Plan.tested`."""
    records: Array
    """One RECORD for each split."""
    weights: Floats | None = None
    """For an ensemble: by split (rows) and member (columns). NaN stands for a member that could not be fitted."""

    @classmethod
    def untuned(cls, outputs: Outputs, test_sizes: Ints, seconds: float) -> "Fits":
        """Make the fits of a model that chose nothing. `seconds` is the time of all splits together."""
        records = np.zeros(len(test_sizes), dtype=RECORD)
        records["rows"] = test_sizes
        records["seconds"] = seconds / len(test_sizes)
        records["inner_score"] = np.nan
        return cls(outputs, records)

    @staticmethod
    def join(parts: Sequence["Fits"]) -> "Fits":
        outputs = Outputs.join([part.outputs for part in parts])
        records = np.concatenate([part.records for part in parts])
        weights = [part.weights for part in parts if part.weights is not None]
        return Fits(outputs, records, np.concatenate(weights) if weights else None)

    def cut(self, start: int, stop: int) -> "Fits":
        """Select a range of the splits."""
        test_sizes = self.records["rows"]
        first_row = test_sizes[:start].sum()
        stop_row = test_sizes[:stop].sum()
        outputs = self.outputs.take(slice(first_row, stop_row))
        weights = None if self.weights is None else self.weights[start:stop]
        return Fits(outputs, self.records[start:stop].copy(), weights)

    def to_arrays(self, position: int) -> dict[str, Array]:
        """Name the arrays for a file. Whatever `from_arrays` can work out again to the last digit is left out."""
        arrays = self.outputs.arrays() | {"records": self.records}
        if self.weights is not None:
            arrays["weights"] = self.weights

        prediction = self.outputs.prediction
        if prediction.dtype == np.int32 and prediction.size:
            smallest_type = np.min_scalar_type(prediction.max())
            arrays["prediction"] = prediction.astype(smallest_type)

        probability = self.outputs.probability
        if probability is not None and probability.shape[1] == 2:
            arrays["probability"] = _shortened(probability, self.outputs.score)
        return {f"{position}.{name}": array for name, array in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], position: int) -> "Fits":
        prefix = f"{position}."
        names = [key.removeprefix(prefix) for key in arrays if key.startswith(prefix)]
        outputs = {name: arrays[prefix + name] for name in names if name not in NOT_OUTPUTS}

        if outputs["prediction"].dtype.kind == "u":
            outputs["prediction"] = outputs["prediction"].astype(np.int32)
        if "probability" in outputs:
            outputs["probability"] = _restored(outputs["probability"], outputs.get("score"))

        records = arrays[f"{position}.records"]
        if records.dtype != RECORD:
            records = require_fields(records, RECORD)
        return cls(Outputs(**outputs), records, arrays.get(f"{position}.weights"))


def _shortened(probability: Array, score: Array | None) -> Array:
    """Reduce two classes' probabilities to nothing, or to the later class's, if `_restored` gives them back exactly."""
    later_class = probability[:, 1]
    nothing = later_class[:0]
    if score is not None and np.array_equal(_restored(nothing, score), probability):
        return nothing
    if np.array_equal(_restored(later_class, score), probability):
        return later_class
    return probability


def _restored(stored: Array, score: Array | None) -> Array:
    """Give every class's probability. An empty array stands for the logistic function of the score."""
    if stored.ndim == 2:
        return stored
    later_class = stored
    if score is not None and not stored.size:
        later_class = expit(score)
    return np.column_stack([1 - later_class, later_class])
