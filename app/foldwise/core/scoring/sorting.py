"""Sorts predicted rows within their parts, for the metrics that depend on their order."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.scoring.predicted_rows import PredictedRows


def sort_within_parts(rows: PredictedRows, values: Floats, *, key: object) -> tuple[Ints, Ints]:
    """Sort the rows by part and then by value. Return their order, and where in it each run of equal values starts.

    The result is kept under `key`, so that metrics of the same values share one sort.
    """
    if key in rows.sorts:
        return rows.sorts[key]

    order = np.argsort(values)
    part_changes: Array | bool = False
    if rows.parts > 1:
        # numpy sorts small integers by radix, which is quicker.
        small_parts = rows.part[order].astype(np.min_scalar_type(rows.parts))
        order = order[np.argsort(small_parts, kind="stable")]
        sorted_parts = rows.part[order]
        part_changes = sorted_parts[1:] != sorted_parts[:-1]

    sorted_values = values[order]
    value_changes = sorted_values[1:] != sorted_values[:-1]
    starts_run = np.concatenate([[True], value_changes | part_changes])
    rows.sorts[key] = (order, np.flatnonzero(starts_run))
    return rows.sorts[key]


def weight_before(weights: Floats, part: Ints, parts: int) -> Floats:
    """Give each entry the total weight of the earlier entries in its part. The entries must be sorted by part."""
    if parts == 1:
        return np.concatenate([[0.0], np.cumsum(weights)])[:-1]

    # One running sum goes through all parts, where a heavy part would swamp the digits of a light one. So each part
    # is first brought to the same size. Dividing by a power of two does that without rounding.
    totals = np.bincount(part, weights=weights, minlength=parts)
    _, exponents = np.frexp(totals)
    scale = np.ldexp(1.0, exponents)[part]

    running_sum = np.concatenate([[0], np.cumsum(weights / scale)])
    first_entries = np.searchsorted(part, np.arange(parts))
    before_part = running_sum[first_entries][part]
    before_entry = running_sum[:-1]
    before: Floats = (before_entry - before_part) * scale
    return before


@dataclass(frozen=True, kw_only=True)
class Runs:
    """Sorted rows, merged into runs that have the same part and the same value. No threshold can divide a run."""

    order: Ints
    """The rows, sorted by part and then by rising value."""
    starts: Ints
    """Where in `order` each run starts."""
    part: Ints
    """The part of each run."""
    parts: int

    @staticmethod
    def by(rows: PredictedRows, values: Floats, *, key: object) -> "Runs":
        """Sort the rows by `values`, and merge their ties. `key` names the values, as in `sort_within_parts`."""
        order, starts = sort_within_parts(rows, values, key=key)
        part = np.zeros_like(starts) if rows.parts == 1 else rows.part[order[starts]]
        return Runs(order=order, starts=starts, part=part, parts=rows.parts)

    def sum_of_rows(self, values: Array) -> Floats:
        """Sum the rows' values in each run."""
        sorted_values = values[self.order]
        if len(self.starts) == len(self.order):
            # Without ties, each row is a run.
            return sorted_values.astype(float)
        return np.add.reduceat(sorted_values, self.starts, dtype=float)

    def sum(self, values: Floats) -> Floats:
        """Sum the runs' values in each part."""
        return np.asarray(np.bincount(self.part, weights=values, minlength=self.parts), dtype=float)

    def total(self, values: Floats) -> Floats:
        """Give each run the sum of the values of all runs in its part."""
        return self.sum(values)[self.part]

    def before(self, values: Floats) -> Floats:
        """Give each run the sum of the values of the earlier runs in its part."""
        return weight_before(values, self.part, self.parts)

    def up_to_middle(self, values: Floats) -> Floats:
        """Do as `before` does, and add half of the run's own value. That is how a tie counts half."""
        return self.before(values) + values / 2

    def up_to_end(self, values: Floats) -> Floats:
        """Do as `before` does, and add the run's own value."""
        return self.before(values) + values

    def for_each_row(self, values: Floats) -> Floats:
        """Give each row the value of its run."""
        run_lengths = np.diff(self.starts, append=len(self.order))
        row_values = np.empty(len(self.order))
        row_values[self.order] = np.repeat(values, run_lengths)
        return row_values

    def largest(self, values: Floats) -> Floats:
        """Find the largest of the runs' values in each part. It is never under zero."""
        largest = np.zeros(self.parts)
        np.maximum.at(largest, self.part, values)
        return largest


@dataclass(frozen=True, kw_only=True)
class TiedRuns(Runs):
    """Runs, with the weight of two classes in each."""

    positives: Floats
    """The weight of each run's positive rows."""
    negatives: Floats
    """The weight of each run's negative rows."""

    @classmethod
    def of(
        cls, rows: PredictedRows, values: Floats, *, key: object, is_positive: Array, is_negative: Array
    ) -> "TiedRuns":
        runs = Runs.by(rows, values, key=key)
        # Booleans are much quicker to reorder than weights.
        positives = runs.sum_of_rows(is_positive if rows.weight is None else is_positive * rows.weight)
        negatives = runs.sum_of_rows(is_negative if rows.weight is None else is_negative * rows.weight)
        return cls(**vars(runs), positives=positives, negatives=negatives)
