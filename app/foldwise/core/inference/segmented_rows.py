"""Says which segment each prediction is in, and which predictions count as one observation there."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.scoring.predicted_rows import PredictedRows

# A segment with this many timestamps is cut into this many blocks of time, which are taken to be independent.
TIME_BLOCKS = 10


@dataclass(frozen=True, kw_only=True)
class SegmentedRows:
    """Where each prediction belongs. Every array has one entry for each prediction."""

    segment: Ints
    segments: int
    repeat: Ints
    repeats: int
    row: Ints
    group: Ints | None = None
    time: Ints | None = None
    """The rank of the row's timestamp, if the folds are in time."""

    @cached_property
    def part(self) -> Ints:
        """Number the parts that are scored: each segment in each repeat."""
        return self.segment * self.repeats + self.repeat

    def divide(self, predicted: PredictedRows) -> PredictedRows:
        """Divide a model's predictions into those parts."""
        return predicted.regrouped(self.part, self.segments * self.repeats)

    def of_first_repeats(self, repeats: int) -> tuple["SegmentedRows", Ints]:
        """Keep the first repeats only. Also give the positions of the predictions that are kept."""
        kept = np.flatnonzero(self.repeat < repeats)
        if repeats == self.repeats:
            return self, kept

        shorter = SegmentedRows(
            segment=self.segment[kept],
            segments=self.segments,
            repeat=self.repeat[kept],
            repeats=repeats,
            row=self.row[kept],
            group=None if self.group is None else self.group[kept],
            time=None if self.time is None else self.time[kept],
        )
        return shorter, kept

    def count_distinct(self, codes: Ints) -> Ints:
        """Count the distinct rows, groups or timestamps in each segment."""
        width = int(codes.max(initial=0)) + 1
        pairs = np.unique(self.segment * width + codes)
        return np.bincount(pairs // width, minlength=self.segments)

    @cached_property
    def independent_groups(self) -> Ints | None:
        """The groups, unless no segment spans two of them.

        Such a segment is one site, and what is asked about it is how its further rows would score.
        """
        if self.group is None or self.count_distinct(self.group).max() == 1:
            return None
        return self.group

    @cached_property
    def unit(self) -> Ints:
        """Number the independent observations: blocks of time where there are enough, or else groups, or else rows."""
        unit = self.row if self.independent_groups is None else self.independent_groups
        if self.time is None:
            return unit

        first_block = int(unit.max()) + 1
        unit = unit.astype(np.int64)
        for segment in range(self.segments):
            members = np.flatnonzero(self.segment == segment)
            timestamps, rank = np.unique(self.time[members], return_inverse=True)
            if len(timestamps) >= TIME_BLOCKS:
                block = rank * TIME_BLOCKS // len(timestamps)
                unit[members] = first_block + segment * TIME_BLOCKS + block
        return unit

    @cached_property
    def cells(self) -> "Cells":
        return Cells.of(self.segment, self.segments, self.unit)

    @cached_property
    def row_cells(self) -> "Cells":
        """The cells that there would be if each row were a unit."""
        if self.unit is self.row:
            return self.cells
        return Cells.of(self.segment, self.segments, self.row)


@dataclass(frozen=True, kw_only=True)
class Cells:
    """The pairs of a segment and a unit that hold any prediction."""

    of_prediction: Ints
    segment: Ints
    """Each cell's segment."""
    unit: Ints
    """Each cell's unit."""
    segments: int

    @classmethod
    def of(cls, segment: Ints, segments: int, unit: Ints) -> "Cells":
        width = int(unit.max()) + 1
        pairs, cell_of_prediction = np.unique(segment * width + unit, return_inverse=True)
        return cls(of_prediction=cell_of_prediction, segment=pairs // width, unit=pairs % width, segments=segments)

    def add_up(self, by_prediction: Floats) -> Floats:
        """Sum the predictions' values in each cell."""
        return np.bincount(self.of_prediction, weights=by_prediction, minlength=len(self.unit)).astype(float)

    def by_segment(self, by_cell: Array) -> Floats:
        """Sum the cells' values in each segment."""
        return np.bincount(self.segment, weights=by_cell, minlength=self.segments).astype(float)

    def effective_count(self, weight_of_cell: Floats) -> Floats:
        """Count each segment's units as Kish does: as the number of equal ones that would be as precise."""
        return self.by_segment(weight_of_cell) ** 2 / self.by_segment(weight_of_cell**2)

    def covariance(self, deviation_of_cell: Floats) -> Floats:
        """Give the covariance of the segments' scores, from how far each unit moves each of them."""
        if not self._shares_units:
            return np.diag(self.by_segment(deviation_of_cell**2))
        shape = (self.segments, int(self.unit.max()) + 1)
        deviations = sparse.csr_array((deviation_of_cell, (self.segment, self.unit)), shape=shape)
        return np.asarray((deviations @ deviations.T).toarray())

    @cached_property
    def _shares_units(self) -> bool:
        return bool(np.bincount(self.unit).max() > 1)
