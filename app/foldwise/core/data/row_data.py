"""What is known about each row besides its features, and is needed to score a prediction for it."""

from dataclasses import dataclass

from foldwise.core.data.arrays import Array, Floats, Ints


@dataclass(frozen=True, kw_only=True)
class RowData:
    """Arrays with one value for each row, which are always cut together.

    A new one, such as an exposure, is a field here. It then reaches every metric.
    """

    y: Array
    """The target, as the task encodes it: a number, or the position of a class label."""
    weight: Floats | None = None

    def take(self, rows: Ints) -> "RowData":
        """Select the same rows from every array."""
        return RowData(**{name: array[rows] for name, array in vars(self).items() if array is not None})
