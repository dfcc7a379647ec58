"""What a summary is made from: stored predictions, and the scores of every variant."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.variants import MAIN, Variant
from foldwise.core.fitting.fits import Fits
from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.inference.row_errors import contributions
from foldwise.core.inference.significance import TESTS
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.splitting.halves import HALVINGS
from foldwise.core.tasks.outputs import Outputs
from foldwise_client.schemas.results import ModelResult


@dataclass(frozen=True)
class Predictions:
    """Each model's predictions and scores, by its position in the request. They are loaded on demand."""

    experiment: Experiment
    fits: Callable[[int], Fits]
    scores: Callable[[int, Variant], Floats]
    """Splits by the request's metrics."""
    measured: Callable[[int, Variant], dict[int, dict[str, Array]]] = lambda position, variant: {}
    """What an analysis's own work gave, by split."""
    test_table: Callable[[], Table | None] = lambda: None
    dropped: Mapping[int, int] = field(default_factory=dict)
    """After how many splits a race dropped each of its losers."""

    @cached_property
    def tested(self) -> tuple[Ints, Ints]:
        return self.experiment.plan.tested()

    def by_split(self, outputs: Outputs) -> PredictedRows:
        """The outputs may be those of the first splits only."""
        rows, split = (one[: len(outputs.prediction)] for one in self.tested)
        return PredictedRows.of(
            self.experiment.targets,
            rows,
            outputs,
            part=split,
            parts=self.experiment.plan.size,
            training=self.experiment.training_rows(split),
        )

    def by_repeat(self, outputs: Outputs) -> PredictedRows:
        plan = self.experiment.plan
        return (batch := self.by_split(outputs)).regrouped(batch.part // plan.folds, plan.repeats)

    def fold_scores(self, position: int, test: str | None) -> dict[str, FoldScores]:
        """One model's fold scores by metric, with whatever else the test needs."""
        request = self.experiment.request
        scores, halves, batch = self.scores(position, MAIN), None, None
        if test and TESTS[test].uses_halves:
            means = [self.scores(position, Variant("halves", number)).mean(axis=0) for number in range(2 * HALVINGS)]
            halves = np.reshape(means, (HALVINGS, 2, -1))
        if test and (TESTS[test].uses_rows or TESTS[test].uses_contributions):
            batch = self.by_split(self.fits(position).outputs)
        name, dropped, found = request.models[position].name, self.dropped.get(position), {}
        for column, metric in enumerate(request.metrics):
            own = FoldScores(
                name, scores[:, column].copy(), None if halves is None else halves[..., column], batch, dropped
            )
            found[metric] = (
                self.with_contributions(own, METRICS[metric]) if test and TESTS[test].uses_contributions else own
            )
        return found

    def with_contributions(self, own: FoldScores, metric: Metric, places: Ints | None = None) -> FoldScores:
        """Trades the predictions for what `row_t` needs of them. The batch may hold only some `places` of them."""
        design, targets, moves = self.experiment.resampling, self.experiment.targets, None
        if own.predicted and TESTS["row_t"].is_valid(design, metric) and not np.isnan(own.scores).any():
            rows = self.tested[0] if places is None else self.tested[0][places]
            moves = contributions(metric, own.predicted, rows, targets, design)
        return replace(own, predicted=None, contributions=moves)


@dataclass(frozen=True)
class ModelSummary:
    result: ModelResult
    fold_scores: dict[str, FoldScores]
    """By metric."""
    unconverged: int
    variation_left: float | None
    seconds: float
    """The median time of a fit."""
