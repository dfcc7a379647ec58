"""Says which segment and which cluster each prediction is in.

A cluster is a set of predictions that count as one independent observation: those for one row in all repeats, for one
group, or for one block of time.
"""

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
        # One number stands for each pair of a segment and a code.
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
    def cluster(self) -> Ints:
        """Number the clusters: blocks of time where there are enough, or else groups, or else rows."""
        cluster = self.row if self.independent_groups is None else self.independent_groups
        if self.time is None:
            return cluster

        first_block = int(cluster.max()) + 1
        cluster = cluster.astype(np.int64)
        for segment in range(self.segments):
            members = np.flatnonzero(self.segment == segment)
            timestamps, rank = np.unique(self.time[members], return_inverse=True)
            if len(timestamps) >= TIME_BLOCKS:
                block = rank * TIME_BLOCKS // len(timestamps)
                cluster[members] = first_block + segment * TIME_BLOCKS + block
        return cluster

    @cached_property
    def clusters(self) -> "SegmentClusters":
        return SegmentClusters.of(self.segment, self.segments, self.cluster)

    @cached_property
    def single_rows(self) -> "SegmentClusters":
        """The same list with each row as a cluster of its own, for counting rows."""
        if self.cluster is self.row:
            return self.clusters
        return SegmentClusters.of(self.segment, self.segments, self.row)


@dataclass(frozen=True, kw_only=True)
class SegmentClusters:
    """Each segment's clusters, end to end. A group with rows in two segments is listed once for each."""

    of_prediction: Ints
    """Each prediction's place in the list."""
    segment: Ints
    """The segment of each entry in the list."""
    cluster: Ints
    """The number of each entry's cluster, which is the same in every segment."""
    segments: int

    @classmethod
    def of(cls, segment: Ints, segments: int, cluster: Ints) -> "SegmentClusters":
        width = int(cluster.max()) + 1
        pairs, place = np.unique(segment * width + cluster, return_inverse=True)
        return cls(of_prediction=place, segment=pairs // width, cluster=pairs % width, segments=segments)

    def add_up(self, by_prediction: Floats) -> Floats:
        """Sum the predictions' values in each cluster."""
        return np.bincount(self.of_prediction, weights=by_prediction, minlength=len(self.cluster)).astype(float)

    def by_segment(self, by_cluster: Array) -> Floats:
        """Sum the clusters' values in each segment."""
        return np.bincount(self.segment, weights=by_cluster, minlength=self.segments).astype(float)

    def effective_count(self, weight_of_cluster: Floats) -> Floats:
        """Count each segment's clusters as Kish does: as the number of equal ones that would be as precise."""
        sums = self.by_segment(weight_of_cluster)
        sums_of_squares = self.by_segment(weight_of_cluster**2)
        return sums**2 / sums_of_squares

    def covariance(self, deviation_of_cluster: Floats) -> Floats:
        """Give the covariance of the segments' scores, from how far each cluster moves each of them."""
        if not self._shares_clusters:
            return np.diag(self.by_segment(deviation_of_cluster**2))
        shape = (self.segments, int(self.cluster.max()) + 1)
        deviations = sparse.csr_array((deviation_of_cluster, (self.segment, self.cluster)), shape=shape)
        return np.asarray((deviations @ deviations.T).toarray())

    @cached_property
    def _shares_clusters(self) -> bool:
        return bool(np.bincount(self.cluster).max() > 1)
