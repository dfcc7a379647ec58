"""Scores a forecast by how far each row lies beyond the training rows."""

import math
from collections.abc import Sequence

import numpy as np
from pydantic import Field

from foldwise.core.data.arrays import Ints, finite
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.results.advice.folds import as_time_series
from foldwise.core.results.analyses.analysis import Analysis, Outcome, Section
from foldwise_client.schemas.common import Reason, Reply
from foldwise_client.schemas.requests import StepsAhead

# A longer horizon is cut into this many ranges of steps.
MOST_STEPS = 48


class StepScores(Reply):
    step: int
    """Periods after the end of the training rows. With no gap, the first is 1."""
    last_step: int
    rows: int
    scores: dict[str, float | None]
    """By model, over the rows of all folds together."""
    reasons: dict[str, Reason] = Field(default_factory=dict)


class StepsAheadResult(Reply):
    metric: str
    steps: list[StepScores]


class StepsAheadAnalysis(Analysis[StepsAhead, StepsAheadResult]):
    name = "steps_ahead"
    options_type = StepsAhead
    answer_type = StepsAheadResult

    def is_default(self, experiment: Experiment) -> bool:
        has_horizon = "horizon" in experiment.resampling.scheme.options
        return experiment.request.cv.horizon is not None or (experiment.forecasts and has_horizon)

    def check(self, experiment: Experiment, table: Table) -> None:
        if "horizon" in experiment.resampling.scheme.options:
            return

        change = as_time_series(experiment)
        remedy = "Leave out analyses.steps_ahead."
        if change:
            remedy = f"If the rows are in time order, {change.clause}. Otherwise, leave out analyses.steps_ahead."
        raise self.refusal("not_applicable", "Only a forecast has steps ahead.", remedy)

    def answer(self, experiment: Experiment, outcome: Outcome) -> StepsAheadResult:
        predictions = outcome.predictions
        metric = experiment.primary

        steps_ahead = _steps_ahead(predictions)
        first_step = int(steps_ahead.min())
        offsets = steps_ahead - first_step
        horizon = int(offsets.max()) + 1
        range_width = math.ceil(horizon / MOST_STEPS)
        range_of_prediction = offsets // range_width

        steps = []
        for index, rows in enumerate(np.bincount(range_of_prediction).tolist()):
            start = index * range_width
            end = min(start + range_width, horizon)
            steps.append(StepScores(step=first_step + start, last_step=first_step + end - 1, rows=rows, scores={}))

        for name, position in outcome.positions.items():
            by_split = predictions.by_split(predictions.fits(position).outputs)
            by_range = by_split.regrouped(range_of_prediction, len(steps))
            scores = metric.score(by_range)
            for step, score in zip(steps, scores, strict=True):
                step.scores[name] = finite(score)
            for index, reason in metric.explain(by_range, scores).items():
                steps[index].reasons[f"scores.{name}"] = reason

        return StepsAheadResult(metric=metric.name, steps=[step for step in steps if step.rows])

    def section(self, answer: StepsAheadResult, leaders: Sequence[str]) -> Section:
        rows = []
        for step in answer.steps:
            scores = [step.scores.get(name) for name in leaders]
            rows.append((_label(step), f"{step.rows:,}", *scores))

        return Section(
            title="By steps ahead",
            note=f"Each model's {answer.metric} by distance from its training rows. A step with few rows is noisy.",
            header=["Steps", "Rows", *leaders],
            rows=rows,
        )


ANALYSIS = StepsAheadAnalysis()


def _steps_ahead(predictions: Predictions) -> Ints:
    """For each prediction, count the periods since the last timestamp that its split could train on."""
    experiment = predictions.experiment
    targets = experiment.targets
    rows, split = predictions.tested
    periods = np.unique(targets.period)

    split_starts = np.flatnonzero(np.diff(split, prepend=-1))
    first_tested = np.minimum.reduceat(targets.period[rows], split_starts)
    gap = experiment.request.cv.gap or 0
    origins = periods[np.searchsorted(periods, first_tested) - gap - 1]
    return np.asarray(targets.period[rows] - origins[split])


def _label(step: StepScores) -> str:
    if step.step == step.last_step:
        return str(step.step)
    return f"{step.step} to {step.last_step}"
