"""Reports how often a model's prediction intervals held: overall, by the size of the prediction, and by step ahead."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from foldwise.core.data.arrays import Array, Ints, finite
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.results.advice.changes import in_models
from foldwise.core.results.segments.scores import MIN_ROWS
from foldwise.core.scoring.interval_metrics import COVERAGE, WIDTH
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise_client.digits import figure
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.results import CoveragePart, ModelResult, PredictionIntervals, Score

PARTS_BY_PREDICTION = 5
# A longer horizon is cut into this many ranges of steps.
MOST_PARTS_BY_STEP = 12
# Coverage is uneven where a part misses this many times as often as was asked, and by this many standard errors.
UNEVEN_MISSES = 2
UNEVEN_ERRORS = 3

coverage_too_low = finding_kind(
    "coverage_too_low",
    "warning",
    "A model's prediction intervals are shown to cover fewer targets than was asked.",
    size=lambda evidence: evidence["asked"] - evidence["coverage"],
)
uneven_coverage = finding_kind(
    "uneven_coverage",
    "warning",
    "A model's prediction intervals miss far more often for some sizes of prediction.",
    size=lambda evidence: evidence["asked"] - evidence["coverage"],
)


def summarise_intervals(
    predictions: Predictions, position: int, by_split: PredictedRows, scores: Mapping[str, Score]
) -> PredictionIntervals:
    experiment = predictions.experiment
    model = experiment.request.models[position]
    assert model.prediction_interval is not None
    asked = model.prediction_interval.coverage

    tested_rows, _ = predictions.tested
    rows = tested_rows[: len(by_split.prediction)]
    answer = PredictionIntervals(asked=asked, summary=_sentence(model.name, asked, scores))
    if not experiment.ignores_features(model.name):
        answer.by_prediction = _parts(by_split, rows, by_split.prediction, _part_by_size(by_split.prediction))
    if experiment.interval_steps:
        steps = _steps_ahead(experiment)[: len(rows)]
        steps_per_part = math.ceil((np.ptp(steps) + 1) / MOST_PARTS_BY_STEP)
        answer.by_step = _parts(by_split, rows, steps, (steps - steps.min()) // steps_per_part)
    return answer


def intervals_note(ranked: Sequence[ModelResult]) -> str:
    """Write a sentence for the summary, about the best model that has prediction intervals."""
    summaries = [model.prediction_interval.summary for model in ranked if model.prediction_interval]
    return summaries[0] if summaries else ""


def interval_findings(experiment: Experiment, model: ModelResult) -> Iterator[Finding]:
    """Warn where a model's intervals held less often than was asked."""
    intervals = model.prediction_interval
    if intervals is None or model.dropped_after:
        return

    coverage = model.scores[COVERAGE.name]
    if coverage.mean is not None and coverage.interval is not None and coverage.interval[1] < intervals.asked:
        cause = "The test rows may be unlike the training rows"
        if experiment.resampling.forward:
            cause = "Its errors may be growing with time"
        yield coverage_too_low(
            f"The {_percent(intervals.asked)} prediction intervals of {model.name} covered only "
            f"{_measured(coverage.mean)} of the test rows. {cause}.",
            remedy="Quote the measured coverage, and not the one that was asked for.",
            model=model.name,
            asked=intervals.asked,
            coverage=coverage.mean,
        )
    else:
        yield from _uneven_coverage(experiment, model.name, intervals)


def _uneven_coverage(experiment: Experiment, name: str, intervals: PredictionIntervals) -> Iterator[Finding]:
    parts = intervals.by_prediction
    if len(parts) < 2:
        return

    worst = min(parts, key=lambda part: part.coverage)
    if worst.rows < MIN_ROWS:
        return

    allowed_misses = 1 - intervals.asked
    misses = 1 - worst.coverage
    independent_rows = min(worst.rows, experiment.targets.groups or worst.rows)
    standard_error = math.sqrt(intervals.asked * allowed_misses / independent_rows)
    if misses < UNEVEN_MISSES * allowed_misses or misses - allowed_misses < UNEVEN_ERRORS * standard_error:
        return

    remedy = "For such predictions, quote the coverage that was measured there."
    change = None
    if worst is parts[-1] and _can_take_log_target(experiment, name):
        change = in_models(experiment, [name], {"preprocessing.target": "log1p"})
        remedy = "For intervals that widen with the prediction, set preprocessing.target to log1p in the model."
    yield uneven_coverage(
        f"Where {name} predicts {figure(worst.first, 3)} to {figure(worst.last, 3)}, its {_percent(intervals.asked)} "
        f"prediction intervals covered only {_measured(worst.coverage)}. They are too narrow there.",
        remedy=remedy,
        change=change,
        model=name,
        asked=intervals.asked,
        coverage=worst.coverage,
        predictions=[worst.first, worst.last],
    )


def _can_take_log_target(experiment: Experiment, name: str) -> bool:
    specs = experiment.candidates.get(name)
    if not specs or specs[0].takes_frame or specs[0].target != "none" or specs[0].estimator.adapter.takes_time:
        return False
    return experiment.request.exposure is None and bool(experiment.targets.y.min() >= 0)


def _sentence(name: str, asked: float, scores: Mapping[str, Score]) -> str:
    subject = f"The {_percent(asked)} prediction intervals of {name}"
    coverage = scores[COVERAGE.name]
    width = scores[WIDTH.name].mean
    if coverage.mean is None or width is None:
        return f"{subject} could not be scored."

    covered = f"covered {_measured(coverage.mean)} of the test rows"
    if coverage.interval is not None:
        low, high = coverage.interval
        covered += f" ({_measured(low)} to {_measured(high)})"
    return f"{subject} {covered}, and are {figure(width, 3)} wide on average."


def _percent(share: float) -> str:
    return f"{100 * share:g}%"


def _measured(share: float) -> str:
    return f"{share:.1%}"


def _part_by_size(prediction: Array) -> Ints:
    """Cut the predictions into parts of about equal size. Equal predictions stay together."""
    shares = np.arange(1, PARTS_BY_PREDICTION) / PARTS_BY_PREDICTION
    return np.searchsorted(np.quantile(prediction, shares), prediction)


def _steps_ahead(experiment: Experiment) -> Ints:
    plan = experiment.plan
    return np.concatenate([experiment.targets.steps_ahead(*plan.split(index)) for index in range(plan.size)])


def _parts(predicted: PredictedRows, rows: Ints, values: Array, part_of_row: Ints) -> list[CoveragePart]:
    """Score each part, with the range of its `values`. One that has no score, as for want of weight, is left out."""
    by_part = predicted.regrouped(part_of_row, int(part_of_row.max()) + 1)
    coverages = COVERAGE.score(by_part)
    widths = WIDTH.score(by_part)

    parts = []
    for number in range(by_part.parts):
        if finite(coverages[number]) is None or finite(widths[number]) is None:
            continue
        is_in_part = part_of_row == number
        part = CoveragePart(
            first=values[is_in_part].min(),
            last=values[is_in_part].max(),
            rows=np.count_nonzero(np.bincount(rows[is_in_part])),
            coverage=coverages[number],
            width=widths[number],
        )
        parts.append(part)
    return parts
