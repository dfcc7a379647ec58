"""What a model predicts for some rows."""

from collections.abc import Sequence

import numpy as np

from foldwise.core.data.arrays import Array, Floats, Ints

# The `prediction` of a model that only ranks the rows.
NO_LABEL = -1


class Outputs:
    """Named arrays, each with one entry for each row.

    Every task has a `prediction`, in the encoding of `y`. A task lists any others in its `output_names`. Those are
    optional, since not every model gives them, and one that is passed as None is left out. A prediction interval adds
    `low`, `high`, and the coverage that it aims at as `level`.
    """

    def __init__(self, prediction: Array, **others: Array | None) -> None:
        self.prediction = prediction
        self._others = {name: array for name, array in others.items() if array is not None}

    def get(self, name: str) -> Array | None:
        """Look up one of the task's `output_names`. Return None if the model does not give it."""
        return self._others.get(name)

    @property
    def probability(self) -> Floats | None:
        """The probability of each class: a row for each row, and a column for each class of the target."""
        return self.get("probability")

    @property
    def score(self) -> Floats | None:
        """The decision function of a model of two classes. It rises toward the later label."""
        return self.get("score")

    @property
    def low(self) -> Floats | None:
        """The lower end of each row's prediction interval."""
        return self.get("low")

    @property
    def high(self) -> Floats | None:
        """The upper end of each row's prediction interval."""
        return self.get("high")

    @property
    def survival(self) -> Floats | None:
        """The probability of lasting without the event: a column for each of the task's `predicted_times`."""
        return self.get("survival")

    @property
    def only_ranks(self) -> bool:
        """Whether the model gives a `score` and no labels."""
        return self.score is not None and bool((self.prediction[:1] == NO_LABEL).any())

    def arrays(self) -> dict[str, Array]:
        return {"prediction": self.prediction, **self._others}

    def with_prediction(self, prediction: Array) -> "Outputs":
        """Copy the outputs with another `prediction`."""
        return Outputs(prediction, **self._others)

    def take(self, rows: Ints | slice) -> "Outputs":
        """Select the same rows from every array."""
        return Outputs(**{name: array[rows] for name, array in self.arrays().items()})

    @staticmethod
    def join(parts: Sequence["Outputs"]) -> "Outputs":
        """Lay several outputs end to end. Only the arrays that all of them have are kept."""
        arrays_by_part = [part.arrays() for part in parts]
        joined = {}
        for name in arrays_by_part[0]:
            if all(name in arrays for arrays in arrays_by_part):
                joined[name] = np.concatenate([arrays[name] for arrays in arrays_by_part])
        return Outputs(**joined)
