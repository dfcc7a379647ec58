"""Scores a model in each segment, with an interval, and says which segments are large enough to judge."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.core.data.arrays import Ints, finite
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.inference.segment_errors import estimate_segments
from foldwise.core.inference.segment_intervals import SegmentEstimates
from foldwise.core.inference.segmented_rows import SegmentedRows
from foldwise.core.results.segments.cutting import Segmentation
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise_client.schemas.analyses import SegmentScore
from foldwise_client.schemas.common import Reason

MIN_ROWS = 30
MIN_GROUPS = 5

OVERFLOW = Reason(code="overflow", message="The interval is too wide to compute.")
ONE_ROW_DECIDES = Reason(code="one_row_decides", message="This metric is one row's value, so it has no interval.")


@dataclass(frozen=True)
class ScoredSegments:
    """One model's scores on one metric in the segments of one column."""

    model: str
    metric: Metric
    scores: list[SegmentScore]
    estimates: SegmentEstimates


class SegmentedPredictions:
    """An evaluation's predictions, divided into segments."""

    def __init__(self, predictions: Predictions, segmentation: Segmentation) -> None:
        self.predictions = predictions
        self.segmentation = segmentation

    @property
    def experiment(self) -> Experiment:
        return self.predictions.experiment

    @cached_property
    def layout(self) -> SegmentedRows:
        targets = self.experiment.targets
        plan = self.experiment.plan
        rows, split = self.predictions.tested

        time = None
        if self.experiment.resampling.forward:
            time = rows if targets.time is None else targets.time[rows]
        return SegmentedRows(
            segment=self.segmentation.segment_of_row[rows],
            segments=self.segmentation.size,
            repeat=split // plan.folds,
            repeats=plan.repeats,
            row=rows,
            group=None if targets.group is None else targets.group[rows],
            time=time,
        )

    @cached_property
    def rows(self) -> Ints:
        """The number of each segment's rows that are tested."""
        return self.layout.count_distinct(self.layout.row)

    @cached_property
    def groups(self) -> Ints | None:
        """The number of groups that those rows come from."""
        group = self.layout.group
        return None if group is None else self.layout.count_distinct(group)

    @property
    def tested_segments(self) -> list[int]:
        return np.flatnonzero(self.rows).tolist()

    @property
    def are_sites(self) -> bool:
        """Whether each segment lies within one group, so that its rows are what varies in it."""
        return self.layout.group is not None and self.layout.independent_groups is None

    def by_split(self, model: str) -> PredictedRows:
        position = self.experiment.request.position(model)
        return self.predictions.by_split(self.predictions.fits(position).outputs)

    def why_too_small(self, segment: int, *, rows: int | None = None, needs_groups: bool = False) -> Reason | None:
        """Say why a segment is too small to judge. `rows` stands in for its number of rows.

        A site is judged by its rows, unless the test `needs_groups`.
        """
        if rows is None:
            rows = int(self.rows[segment])
        if rows < MIN_ROWS:
            message = f"This segment has too few test rows to judge: it has {rows}, and needs {MIN_ROWS}."
            return Reason(code="too_small", message=message)

        if self.groups is None or (self.are_sites and not needs_groups):
            return None
        groups = self.groups[segment]
        if groups < MIN_GROUPS:
            message = (
                f"This segment has too few groups to judge: its {rows:,} rows come from {groups}, "
                f"and it needs {MIN_GROUPS}."
            )
            return Reason(code="too_few_groups", message=message)
        return None

    def score(self, model: str, metric: Metric) -> ScoredSegments:
        """Score one model in every segment."""
        request = self.experiment.request
        estimates = estimate_segments(metric, self.by_split(model), self.layout, seed=request.cv.seed)
        low, high = estimates.bounds(request.compare.alpha)

        scores = []
        for segment in range(self.segmentation.size):
            score = SegmentScore(value=finite(estimates.value[segment]))
            interval = [float(low[segment]), float(high[segment])]
            if score.value is None:
                score.reasons = dict.fromkeys(("value", "interval"), undefined_on_rows(metric))
            elif metric.is_extreme:
                score.reasons["interval"] = ONE_ROW_DECIDES
            elif not estimates.has_interval[segment]:
                score.reasons["interval"] = estimates.why_no_interval(segment)
            elif not np.isfinite(interval).all():
                score.reasons["interval"] = OVERFLOW
            else:
                score.interval = interval
            scores.append(score)
        return ScoredSegments(model, metric, scores, estimates)


def undefined_on_rows(metric: Metric) -> Reason:
    return Reason(code="undefined", message=f"{metric.name} is undefined on these rows.")
