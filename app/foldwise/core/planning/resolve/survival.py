"""Settles, before any fit, the times at which survival is scored. It refuses folds and times that cannot be scored."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.scoring.metric import Metric
from foldwise.core.splitting.options import resolve_cv
from foldwise.core.splitting.plan import Plan
from foldwise.core.splitting.schemes import make_plan
from foldwise.core.tasks.targets import Targets
from foldwise_client.errors import Invalid, quoted
from foldwise_client.schemas.requests import CV, EvaluationRequest, spell_label

# The default times end where this share of the durations has ended. Later, few rows would carry the score.
LAST_QUANTILE = 0.8
MOST_DEFAULT_TIMES = 12
ROUND_STEPS = (1, 2, 2.5, 5, 10)
FEWER_FOLDS = (10, 5, 4, 3, 2)


@dataclass(frozen=True)
class FollowUp:
    """What the rows of every split have seen."""

    first_event: float
    """By this time, the test rows of every split have had an event."""
    end: float
    """Up to just before this time, every split still follows a test row and a training row."""
    lack_of_events: str | None = None
    """Names some rows that have no event at all, if any split has such."""

    @classmethod
    def of(cls, targets: Targets, plan: Plan) -> "FollowUp":
        """Go through the splits. If one has a side with no event, stop there and name it."""
        first_event = 0.0
        end = math.inf
        for index in range(plan.size):
            train, test = plan.split(index)
            # One test set has no training rows.
            sides = {"training": train, "test": test} if train.size else {"test": test}
            for side, rows in sides.items():
                durations, event_times = _durations_and_events(targets, rows)
                if not event_times.size:
                    fold = index % plan.folds
                    return cls(first_event=math.inf, end=0, lack_of_events=f"The {side} rows of fold {fold}")
                end = min(end, durations.max())
                if side == "test":
                    first_event = max(first_event, event_times.min())
        return cls(float(first_event), float(end))


def _durations_and_events(targets: Targets, rows: Ints) -> tuple[Floats, Floats]:
    """Give the durations of the rows that have any weight, and of those among them that ended in the event."""
    if targets.weight is not None:
        rows = rows[targets.weight[rows] > 0]
    durations = targets.y[rows]
    return durations, durations[targets.row_data.events[rows]]


def with_survival_times(experiment: Experiment, asked: EvaluationRequest) -> tuple[Experiment, FollowUp | None]:
    """Fill in or check `survival_times`, and give the task its times. Another task's experiment stays as it is."""
    request = experiment.request
    targets = experiment.targets
    if not targets.task.predicts_survival:
        return experiment, None

    follow_up = FollowUp.of(targets, _longest_plan(experiment))
    _require_events(experiment, follow_up)
    times = request.survival_times or _times_of_columns(experiment) or _default_times(experiment, follow_up)
    request.survival_times = sorted(set(times))
    _require_follow_up(max(times), follow_up, field="survival_times")

    # The resolved request has no metrics yet, and they may name further times.
    task = targets.task.with_times(asked.model_copy(update={"survival_times": request.survival_times}))
    timed_targets = replace(targets, task=task)
    return replace(experiment, targets=timed_targets), follow_up


def _longest_plan(experiment: Experiment) -> Plan:
    """Give the plan with all the repeats that `cv.until` may add."""
    cv = experiment.request.cv
    if cv.until is None:
        return experiment.plan
    with_most_repeats = cv.model_copy(update={"repeats": cv.until.max_repeats})
    return make_plan(experiment.targets, with_most_repeats)


def check_times(metric: Metric, experiment: Experiment, follow_up: FollowUp, *, field: str) -> None:
    """Refuse a metric whose time some split cannot score."""
    if not metric.uses_censoring:
        return
    survival_times = experiment.targets.task.survival_times
    metric_time = metric.argument_values.get("time")
    if metric_time is not None:
        _require_follow_up(metric_time, follow_up, field=field)
    elif metric.needs == "survival" and len(survival_times) < 2:
        message = f"{metric.name} needs two or more `survival_times`."
        remedy = f"Give more of them, or use brier_at(time={spell_label(survival_times[0])})."
        raise Invalid("metric_not_suited", message, remedy=remedy, field=field)

    # An event at a metric's own time counts, and one at the last survival time does not.
    latest_event = np.nextafter(survival_times[-1], 0) if metric_time is None else metric_time
    if metric.needs_early_event and follow_up.first_event > latest_event:
        raise _no_early_event(metric, follow_up, field=field)

    if metric.needs == "survival":
        scored_times = survival_times if metric_time is None else (metric_time,)
        _require_columns(experiment, metric, scored_times, field=field)


# The default times


def _times_of_columns(experiment: Experiment) -> list[float]:
    """Find the times at which all the models from columns that give survival do so."""
    models = experiment.request.models
    by_model = [set(model.columns.survival_by_time) for model in models if model.columns and model.columns.survival]
    if not by_model:
        return []
    shared_times = set.intersection(*by_model) - {0}
    if not shared_times:
        message = "The models' `columns.survival` have no time above 0 in common."
        raise Invalid("conflicting_fields", message, remedy="Give every model the same times.", field="models")
    return sorted(shared_times)


def _default_times(experiment: Experiment, follow_up: FollowUp) -> list[float]:
    """Space round times evenly, for as long as a fifth of the rows are followed and every split can be scored."""
    if follow_up.end == 0:
        message = f"In some fold, {quoted(experiment.request.target)} is 0 in every test row or training row."
        raise Invalid("invalid_duration", message, remedy="Give the durations in a finer unit.", field="target")

    durations = experiment.targets.y
    late_duration = float(np.quantile(durations[durations > 0], LAST_QUANTILE))
    last = min(late_duration, follow_up.end)
    step = _rounded_up(last / MOST_DEFAULT_TIMES)

    # Rounding takes off what multiplying adds, as in 3 * 0.1.
    times = [float(f"{step * number:.12g}") for number in range(1, MOST_DEFAULT_TIMES + 1)]
    return [time for time in times if time <= last and time < follow_up.end]


def _rounded_up(step: float) -> float:
    """Round up to 1, 2, 2.5 or 5 times a power of ten."""
    exponent = math.floor(math.log10(step))
    round_steps = [size * 10.0**exponent for size in ROUND_STEPS]
    return min(round_step for round_step in round_steps if round_step >= step)


# Refusals


def _require_events(experiment: Experiment, follow_up: FollowUp) -> None:
    """Refuse a plan in which some fold lacks events. The remedy names fewer folds only if they would work."""
    if follow_up.lack_of_events is None:
        return

    targets = experiment.targets
    _, event_times = _durations_and_events(targets, np.arange(targets.size))
    if not event_times.size:
        message = f"No row has an event in {quoted(experiment.request.event)}, so nothing can be learned or scored."
        remedy = "Name the column that is 1 or true where the event was seen."
        raise Invalid("no_events", message, remedy=remedy, field="event")

    message = (
        f"{follow_up.lack_of_events} would have no event, and every fold needs one on each side. "
        f"The table has {len(event_times):,} in {targets.size:,} rows."
    )
    remedy = "Add rows with events."
    for options in _fewer_folds(experiment):
        try:
            cv = resolve_cv(CV.model_validate(options), targets)
            plan = make_plan(targets, cv)
        except Invalid:
            continue
        if FollowUp.of(targets, plan).lack_of_events is None:
            remedy = f"Set cv to {json.dumps(options)}."
            break
    raise Invalid("no_events", message, remedy=remedy, field="cv")


def _fewer_folds(experiment: Experiment) -> Iterator[dict[str, int]]:
    """Offer the default scheme, which stratifies if it can, with as many folds as may work."""
    for folds in FEWER_FOLDS:
        if folds <= max(experiment.plan.folds, 2):
            yield {"folds": folds}


def _require_follow_up(time: float, follow_up: FollowUp, *, field: str) -> None:
    if time >= follow_up.end:
        end = spell_label(follow_up.end)
        raise Invalid(
            "time_not_scorable",
            f"Time {spell_label(time)} cannot be scored: in some fold, no test row or no training row was followed "
            f"beyond {end}.",
            remedy=f"Choose a time before {end}, in the unit of the target.",
            field=field,
        )


def _no_early_event(metric: Metric, follow_up: FollowUp, *, field: str) -> Invalid:
    first_event = spell_label(follow_up.first_event)
    message = f"{metric.name} cannot be scored: in some fold, no test row has an event before {first_event}."
    remedy = "Use fewer folds, or another metric."
    if follow_up.first_event < follow_up.end:
        subject = "Choose a time" if metric.arguments else "Let `survival_times` end"
        remedy = f"{subject} after {first_event} and before {spell_label(follow_up.end)}."
    return Invalid("time_not_scorable", message, remedy=remedy, field=field)


def _require_columns(experiment: Experiment, metric: Metric, times: tuple[float, ...], *, field: str) -> None:
    for model in experiment.request.models:
        if not model.columns:
            continue
        lacking = [time for time in times if time not in model.columns.survival_by_time]
        if lacking:
            message = (
                f"{metric.name} needs survival at time {spell_label(lacking[0])}, which {model.name} does not give."
            )
            remedy = "Drop the metric, or add a column for that time to the model's `columns.survival`."
            raise Invalid("metric_not_available", message, remedy=remedy, field=field)
