"""Findings about censored durations: a regression that ignores their censoring, and rows that are censored unalike."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.row_data import RowData
from foldwise.core.data.survival_curves import censoring_curve
from foldwise.core.data.table import Table, Values
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.results.advice.changes import Change
from foldwise.core.results.findings.names import names_a_duration, names_an_event, names_censoring
from foldwise.core.scoring.catalog import METRICS
from foldwise_client.errors import in_words, quoted
from foldwise_client.events import was_seen
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.requests import spell_label

# A status may also tell two kinds of event apart.
MOST_STATUSES = 3
FEWEST_ROWS_AT_END = 10
# The chances of being followed must differ by this factor, and by more than luck explains.
LARGEST_RATIO = 1.25
STANDARD_ERRORS = 4
MOST_PARTS = 20

censored_target = finding_kind(
    "censored_target",
    "warning",
    "The target of a regression looks like a duration that is censored in some rows.",
    tasks=["regression"],
    voids_scores=True,
)
censoring_differs = finding_kind(
    "censoring_differs",
    "warning",
    "The rows of a fold, a segment or a test table were followed for much longer or shorter than the training rows.",
    tasks=["survival"],
)


def censoring_findings(table: Table, experiment: Experiment) -> Iterator[Finding]:
    """Give the findings about censoring. Of the folds and of the segments, only the first that differs is named."""
    task = experiment.targets.task
    if censored_target.applies_to(task):
        yield from _censored_target(table, experiment)
    if censoring_differs.applies_to(task):
        yield from islice(_unlike_folds(experiment), 1)
        yield from islice(_unlike_segments(table, experiment), 1)


# A regression on a duration


def _censored_target(table: Table, experiment: Experiment) -> Iterator[Finding]:
    """Warn if the target is named like a duration, and another column seems to say whether it ended in an event."""
    request = experiment.request
    targets = experiment.targets
    if request.exposure is not None or not names_a_duration(request.target) or targets.y.min() < 0:
        return

    for name in _nearest_first(table, request.target):
        if not 2 <= table.columns[name].distinct <= MOST_STATUSES:
            continue
        values = table.values(name).take(targets.rows)
        if names_an_event(name) or _marks_end_of_study(values, targets.y):
            yield _as_survival(experiment, name, values)
            return


def _nearest_first(table: Table, target: str) -> list[str]:
    """List the other columns by their distance from the target. An event tends to come right after its duration."""
    positions = {name: position for position, name in enumerate(table.columns)}
    just_after = positions.pop(target) + 0.1
    return sorted(positions, key=lambda name: abs(positions[name] - just_after))


def _marks_end_of_study(values: Values, durations: Floats) -> bool:
    """Say whether all rows of one value have the longest duration, as those do that a study's end censored."""
    codes, _ = values.codes()
    is_longest = durations == durations.max()
    if is_longest.sum() < FEWEST_ROWS_AT_END:
        return False
    commonest_at_end = np.bincount(codes[is_longest]).argmax()
    has_that_value = codes == commonest_at_end
    return bool(is_longest[has_that_value].all())


def _as_survival(experiment: Experiment, name: str, values: Values) -> Finding:
    """Word the warning that advises survival, with the column `name` as the event."""
    request = experiment.request
    message = (
        f"{quoted(request.target)} looks like a duration, and {quoted(name)} like whether it ended in an event. "
        "If so, some durations are censored: they were cut short, and a regression takes them as complete."
    )

    step = f"set event to {quoted(name)}, and leave out task, models and metrics"
    if not _holds_only_yes_and_no(values) or names_censoring(name):
        remedy = f"Write {quoted(name)} as 1 where the event was seen and 0 where it was not. Then {step}."
        return censored_target(message, remedy=remedy, column=name)

    change = _change_to_survival(experiment, name)
    return censored_target(message, remedy=f"To score it as survival, {step}.", change=change, column=name)


def _holds_only_yes_and_no(values: Values) -> bool:
    if values.missing.any():
        return False
    _, distinct_values = values.codes()
    meanings = [was_seen(values.spell(value)) for value in distinct_values]
    return None not in meanings


def _change_to_survival(experiment: Experiment, event: str) -> Change | None:
    """Give the change that makes this a survival request, or None if other fields rest on its models or metrics."""
    request = experiment.request
    analyses = request.analyses
    names_models_or_metrics = (
        request.gate or request.compare.baseline or analyses.segment_metrics or analyses.final_fit_model
    )
    if names_models_or_metrics or experiment.is_one_test_set:
        return None

    change = Change({"event": event, "task": None, "models": None, "metrics": None})
    if event in request.features and "features" not in experiment.inferred:
        change |= {"features": [feature for feature in request.features if feature != event]}
    return change


# Test rows that are censored otherwise than the training rows


def unlike_censoring(
    experiment: Experiment, training: RowData, test: RowData, *, place: str, metrics: Sequence[str]
) -> Iterator[Finding]:
    """Warn if the training rows' censoring curve does not describe the test rows, at the latest time that is scored."""
    names = [name for name in metrics if METRICS[name].uses_censoring]
    if not names:
        return

    last_time = experiment.targets.task.survival_times[-1]
    time = max(METRICS[name].argument_values.get("time", last_time) for name in names)
    in_training, training_variance = _followed_beyond(training, time)
    in_test, test_variance = _followed_beyond(test, time)

    is_far = max(in_training, in_test) > LARGEST_RATIO * min(in_training, in_test)
    standard_error = np.sqrt(training_variance + test_variance)
    is_sure = abs(in_training - in_test) > STANDARD_ERRORS * standard_error
    if is_far and is_sure:
        yield censoring_differs(
            f"{place} have a {in_test:.0%} chance of being followed up to {spell_label(time)}, but their scores are "
            f"corrected for censoring as if it were {in_training:.0%}. That biases their {in_words(names)}.",
            remedy="Score earlier times, in `survival_times` and in any metric's own time, or go by concordance.",
            time=time,
            followed=in_test,
            followed_as_assumed=in_training,
            metrics=names,
        )


def _unlike_folds(experiment: Experiment) -> Iterator[Finding]:
    if experiment.is_one_test_set:
        return
    row_data = experiment.targets.row_data
    metrics = experiment.request.metrics
    for fold in range(experiment.plan.folds):
        train, test = experiment.plan.split(fold)
        place = f"The test rows of fold {fold}"
        yield from unlike_censoring(experiment, row_data.take(train), row_data.take(test), place=place, metrics=metrics)


def _unlike_segments(table: Table, experiment: Experiment) -> Iterator[Finding]:
    """Check each segment, since it too is scored by the censoring curve of all the training rows."""
    row_data = experiment.targets.row_data
    for name, metrics in _metrics_by_segment_column(experiment).items():
        values = table.values(name).take(experiment.targets.rows)
        for description, rows in _parts_of(values):
            place = f"The rows whose {quoted(name)} is {description}"
            yield from unlike_censoring(experiment, row_data, row_data.take(rows), place=place, metrics=metrics)


def _metrics_by_segment_column(experiment: Experiment) -> dict[str, list[str]]:
    """List the columns by which the request divides the rows, each with the metrics that are scored on its parts."""
    request = experiment.request
    analyses = request.analyses
    by_column: dict[str, list[str]] = defaultdict(list)
    if analyses.segments:
        for name in chain.from_iterable(analyses.segments.crossings):
            by_column[name] += analyses.segment_metrics or request.metrics[:1]
    if analyses.heterogeneity:
        by_column[analyses.heterogeneity.column] += request.metrics
    if request.gate:
        for rule in request.gate.rules:
            if rule.segment_column:
                by_column[rule.segment_column].append(rule.metric)
    return {name: list(dict.fromkeys(metrics)) for name, metrics in by_column.items()}


def _parts_of(values: Values) -> Iterator[tuple[str, Ints]]:
    """Give the rows of a column's commonest values, or of its two ends if it holds many numbers or dates."""
    present = np.flatnonzero(~values.missing)
    distinct_values, counts = np.unique(values.data[present], return_counts=True)
    if values.type != "category" and len(distinct_values) > MOST_PARTS:
        low, high = np.quantile(values.data[present], [0.25, 0.75])
        yield "in its lowest quarter", np.flatnonzero(values.data <= low)
        yield "in its highest quarter", np.flatnonzero(values.data >= high)
        return
    commonest_first = distinct_values[np.argsort(-counts)]
    for value in commonest_first[:MOST_PARTS]:
        yield quoted(values.spell(value)), np.flatnonzero(values.data == value)


def _followed_beyond(rows: RowData, time: float) -> tuple[float, float]:
    """Give the chance of being followed beyond the time, and roughly its variance."""
    chance = float(censoring_curve(rows.y, rows.events, rows.weight).at(time))
    # Rows that had their event say nothing of later censoring. Two more rows keep the variance above zero.
    telling_rows = np.count_nonzero(~rows.events | (rows.y > time))
    trials = telling_rows + 2
    cautious_chance = (chance * telling_rows + 1) / trials
    variance = cautious_chance * (1 - cautious_chance) / trials
    return chance, variance
