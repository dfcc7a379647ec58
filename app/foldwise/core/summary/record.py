"""What a summary is made from: stored predictions, and the scores of every round."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.fitting.fits import Fits
from foldwise.core.inference.design import Evidence
from foldwise.core.inference.significance import TESTS
from foldwise.core.rounds import MAIN, Round
from foldwise.core.scoring.batch import Batch, Outputs
from foldwise.core.setup import Setup
from foldwise.core.splitting.studies import HALVINGS


@dataclass(frozen=True)
class Record:
    """Models go by their position in the request. Predictions are loaded on demand, to hold one model's at a time."""

    setup: Setup
    fits: Callable[[int], Fits]
    scores: Callable[[int, Round], Floats]
    """Splits by the request's metrics."""

    @cached_property
    def tested(self) -> tuple[Ints, Ints]:
        return self.setup.plan.tested()

    def by_split(self, outputs: Outputs) -> Batch:
        rows, split = self.tested
        return Batch.of(self.setup.sample, rows, outputs, split, self.setup.plan.size)

    def by_repeat(self, outputs: Outputs) -> Batch:
        rows, split = self.tested
        return Batch.of(self.setup.sample, rows, outputs, split // self.setup.plan.folds, self.setup.plan.repeats)

    def evidence(self, position: int, test: str | None) -> dict[str, Evidence]:
        """By metric, with whatever the test needs beyond fold scores."""
        request = self.setup.request
        scores, halves, batch = self.scores(position, MAIN), None, None
        if test and TESTS[test].uses_halves:
            means = [self.scores(position, Round("halves", number)).mean(axis=0) for number in range(2 * HALVINGS)]
            halves = np.reshape(means, (HALVINGS, 2, -1))
        if test and TESTS[test].uses_rows:
            batch = self.by_split(self.fits(position).outputs)
        name = request.models[position].name
        return {
            metric: Evidence(name, scores[:, column].copy(), None if halves is None else halves[..., column], batch)
            for column, metric in enumerate(request.metrics)
        }
