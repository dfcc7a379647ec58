"""Warns where lags and seasons cannot reach the past that they name: uneven timestamps, or too short a history."""

from collections.abc import Iterator

import numpy as np

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.table import Table
from foldwise.core.data.timeline import distinct_days
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.models.spec import ModelSpec
from foldwise.core.results.advice.changes import Change
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.tasks.targets import timeline_by
from foldwise_client.errors import quoted
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.requests import as_list

DAYS_IN_WEEK = 7

uneven_timestamps = finding_kind(
    "uneven_timestamps", "warning", "Lags or seasons count distinct timestamps, and those are not evenly spaced."
)
season_too_long = finding_kind(
    "season_too_long", "warning", "A seasonal forecast has no value from a season earlier, and repeats the last one."
)
past_not_used = finding_kind("past_not_used", "info", "No model of a forecast uses the target's own past.")
short_series = finding_kind("short_series", "warning", "A series is shorter than a model's lags.")


def series_findings(table: Table, experiment: Experiment) -> Iterator[Finding]:
    yield from _uneven_timestamps(table, experiment)
    yield from _past_not_used(experiment)
    for name, specs in experiment.candidates.items():
        spec = specs[0]
        if spec.lags is not None:
            yield from _short_series(table, experiment, name, spec.lags.longest)
        if spec.estimator.adapter.takes_time:
            with_longest_season = max(specs, key=_season_of)
            yield from _season_too_long(table, experiment, name, with_longest_season)


def _past_not_used(experiment: Experiment) -> Iterator[Finding]:
    timeline = experiment.targets.timeline
    if timeline is None or experiment.request.cv.horizon is None or not experiment.targets.task.predicts_numbers:
        return
    if experiment.uses_past_targets or not experiment.candidates:
        return

    remedy = 'Give a model `lags`, such as {"steps": [1, 2]}, and compare it with SeasonalNaive.'
    if timeline.repeated_pair() is not None:
        remedy = f"Name the columns that tell series apart in `series`. {remedy}"
    yield past_not_used("No model is given lags of the target, which often help a forecast most.", remedy=remedy)


def _season_of(spec: ModelSpec) -> int:
    return int(spec.params.get("season_length", 1))


def _distances_in_use(experiment: Experiment) -> set[int]:
    """List how many periods back the models and the metrics look."""
    distances = set()
    for name in experiment.request.metrics:
        season = METRICS[name].argument_values.get("season", 1)
        distances.add(int(season))

    for specs in experiment.candidates.values():
        lags = specs[0].lags
        if lags is not None:
            distances.update(lags.steps, lags.means)
        if specs[0].estimator.adapter.takes_time:
            distances.update(_season_of(spec) for spec in specs)
    return distances


def _uneven_timestamps(table: Table, experiment: Experiment) -> Iterator[Finding]:
    request = experiment.request
    distances = _distances_in_use(experiment)
    # The latest value is the same however time is counted.
    if request.frequency is not None or len(as_list(request.time)) != 1 or distances <= {1}:
        return

    from foldwise.core.data.frequencies import spacing_of

    [name] = as_list(request.time)
    consequence = "Lags and seasons count distinct timestamps, so each hole shifts them."
    days = distinct_days(table, request)
    if days is None:
        absent = _absent_numbers(table, name)
        if absent:
            message = f"{quoted(name)} skips {absent:,} values. {consequence}"
            remedy = "Add a row with a blank target for each skipped value. It holds that place."
            yield uneven_timestamps(message, remedy=remedy, column=name, absent=absent)
        return

    counts_whole_weeks = any(distance % DAYS_IN_WEEK == 0 for distance in distances)
    spacing = spacing_of(days, weekdays=not counts_whole_weeks)
    if spacing is None:
        message = f"The timestamps of {quoted(name)} follow no frequency, so a lag spans a varying length of time."
        remedy = "If that is not meant, add the rows up by day or week, and set `frequency`."
        yield uneven_timestamps(message, remedy=remedy, column=name)
    elif spacing.absent:
        frequency = spacing.frequency
        periods = spacing.absent + len(days)
        message = f"{quoted(name)} has no row in {spacing.absent:,} of {periods:,} periods of {quoted(frequency)}. "
        remedy = f"Set `frequency` to {quoted(frequency)}, and count lags and seasons in its periods."
        change = Change({"frequency": frequency})
        yield uneven_timestamps(message + consequence, remedy=remedy, change=change, column=name, absent=spacing.absent)


def _absent_numbers(table: Table, name: str) -> int:
    """Count the values that a column of numbers skips. Codes such as 202412, 202501 skip most, and count as none."""
    values = table.values(name)
    if values.type != "number":
        return 0
    distinct = np.unique(values.data[~values.missing])
    distances = np.diff(distinct)
    steps_between = np.round(distances / distances.min())
    absent = float(steps_between.sum()) - len(distances)
    return int(absent) if absent < len(distinct) else 0


def _season_too_long(table: Table, experiment: Experiment, name: str, spec: ModelSpec) -> Iterator[Finding]:
    """Warn if a seasonal model forecasts rows whose place in the season it never saw in training."""
    season = _season_of(spec)
    if season == 1:
        return
    timeline = timeline_by(table, experiment.targets, spec.features)
    place_in_season = timeline.series * season + timeline.period % season

    lacking = 0
    for index in range(experiment.plan.size):
        train, test = experiment.plan.split(index)
        is_unseen = np.isin(place_in_season[test], place_in_season[train], invert=True)
        lacking += int(is_unseen.sum())
    if not lacking:
        return

    forecasts = int(experiment.plan.test_sizes.sum())
    first_train, _ = experiment.plan.split(0)
    history = timeline.take(first_train).longest_span()
    remedy = "Remove the series that have less than a season of history."
    if history < season:
        remedy = f"Set season_length to {history} or less, or train on more of the past: use fewer or shorter folds."
    yield season_too_long(
        f"For {lacking:,} of its {forecasts:,} forecasts, {name} has no training value a whole number of seasons "
        f"({season} periods) earlier. It repeats the series' last value there, or the mean if the series is new.",
        remedy=remedy,
        model=name,
        rows=lacking,
        season_length=season,
    )


def _short_series(table: Table, experiment: Experiment, name: str, longest: int) -> Iterator[Finding]:
    """Warn if some fold tests a series that began fewer than `longest` periods earlier."""
    timeline = experiment.targets.timeline
    assert timeline is not None
    series_count = timeline.series.max() + 1

    is_short = np.zeros(series_count, dtype=bool)
    for index in range(experiment.plan.size):
        train, test = experiment.plan.split(index)
        first_period = np.full(series_count, timeline.period.max() + 1)
        np.minimum.at(first_period, timeline.series[train], timeline.period[train])

        tested = timeline.take(test)
        history = tested.period - first_period[tested.series]
        short_in_fold = tested.series[history < longest]
        is_short[short_in_fold] = True
    if not is_short.any():
        return

    rows_of_short_series = experiment.targets.rows[is_short[timeline.series]]
    example = _series_name(table, experiment, rows_of_short_series[0])
    count = int(is_short.sum())
    have = "has" if count == 1 else "have"
    yield short_series(
        f"{count:,} of {series_count:,} series, such as {quoted(example)}, "
        f"{have} fewer than the {longest} periods of history that the lags of {name} need. "
        "The series' latest value stands in for those lags, or the training mean if it has none.",
        remedy="Use shorter lags, or remove those series.",
        model=name,
        series=count,
    )


def _series_name(table: Table, experiment: Experiment, row: int) -> str:
    columns = [table.values(name) for name in as_list(experiment.request.series)]
    return ", ".join(column.spell(column.data[row]) for column in columns)
