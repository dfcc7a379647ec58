"""Forecast error by how far a row lies beyond the training rows."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from foldwise.core.data.arrays import finite
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.results.analyses.analysis import Analysis, Outcome, Section
from foldwise_client.schemas.common import Reason, Reply
from foldwise_client.schemas.requests import StepsAhead

# A longer horizon is cut into this many ranges of steps.
MOST_STEPS = 48


class StepScores(Reply):
    step: int
    """Distinct timestamps after the end of the training period. With no gap, the first is 1."""
    last_step: int
    rows: int
    scores: dict[str, float | None]
    """By model, over the rows of all folds together."""
    reasons: dict[str, Reason] = Field(default_factory=dict)


class StepsAheadResult(Reply):
    metric: str
    steps: list[StepScores]


class StepsAheadAnalysis(Analysis[StepsAhead, StepsAheadResult]):
    name, options_type, answer_type = "steps_ahead", StepsAhead, StepsAheadResult

    def is_default(self, experiment: Experiment) -> bool:
        return experiment.request.cv.horizon is not None

    def check(self, experiment: Experiment, table: Table) -> None:
        if "horizon" not in experiment.resampling.scheme.options:
            raise self.refusal("not_applicable", "Only a forecast has steps ahead.", "Use the time_series scheme.")

    def answer(self, experiment: Experiment, outcome: Outcome) -> StepsAheadResult:
        predictions, metric, (rows, split) = outcome.predictions, experiment.primary, outcome.predictions.tested
        time = rows if experiment.targets.time is None else experiment.targets.time[rows]
        opening = np.minimum.reduceat(time, np.flatnonzero(np.diff(split, prepend=-1)))
        ahead, first = time - opening[split], (experiment.request.cv.gap or 0) + 1
        width = -(-(int(ahead.max()) + 1) // MOST_STEPS)
        sizes = np.bincount(part := ahead // width)
        steps = [
            StepScores(
                step=first + at * width,
                last_step=first + min((at + 1) * width - 1, int(ahead.max())),
                rows=size,
                scores={},
            )
            for at, size in enumerate(sizes.tolist())
        ]
        for name, position in outcome.positions.items():
            batch = predictions.by_split(predictions.fits(position).outputs).regrouped(part, len(sizes))
            scores = metric.score(batch)
            for step, score in zip(steps, scores, strict=True):
                step.scores[name] = finite(score)
            for at, reason in metric.explain(batch, scores).items():
                steps[at].reasons[f"scores.{name}"] = reason
        return StepsAheadResult(metric=metric.name, steps=[step for step in steps if step.rows])

    def section(self, answer: StepsAheadResult, leaders: Sequence[str]) -> Section:
        def name(one: StepScores) -> str:
            return str(one.step) if one.step == one.last_step else f"{one.step} to {one.last_step}"

        rows = [(name(one), f"{one.rows:,}", *map(one.scores.get, leaders)) for one in answer.steps]
        note = f"Each model's {answer.metric} by distance from its training rows. A step with few rows is noisy."
        return Section("By steps ahead", note, ["Steps", "Rows", *leaders], rows)


ANALYSIS = StepsAheadAnalysis()
