"""Warns where the rows seem to have an order in time that the folds ignore."""

from collections.abc import Mapping

import numpy as np

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.periods import MONTHS, in_time_order
from foldwise.core.data.table import Table, Values
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.results.advice.folds import ordered_in_time
from foldwise.core.results.findings.association import correlation
from foldwise.core.results.findings.names import names_a_birth, names_a_time
from foldwise_client.errors import quoted
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.reading import Column

FEWEST_TIMES = 5
FEWEST_ROWS_IN_SERIES = 50
AUTOCORRELATION = 0.5
NO_FOLDS_IN_TIME = "The folds that this request needs cannot be made in time order. Expect lower scores on later rows."

possible_time_order = finding_kind(
    "possible_time_order", "warning", "The rows look ordered in time, and the folds ignore it.", voids_scores=True
)


def share_of_steps_forward(column: Column, values: Values) -> float | None:
    """For a column that looks like a time, the share of its steps from row to row that go forward.

    That is a date or a month, or a number that is named like one and is sorted. Any other column gives None.
    """
    if column.distinct < FEWEST_TIMES or (column.type == "number" and not names_a_time(column.name)):
        return None
    times = in_time_order(values, MONTHS)
    if times is None:
        return None

    steps = np.diff(times.data[~times.missing])
    moves = int(np.count_nonzero(steps))
    moves_forward = np.count_nonzero(steps > 0)
    forward = moves_forward / max(moves, 1)
    is_sorted = forward in (0, 1)
    # Unsorted, a date of birth or one that many rows lack says nothing about when a row was recorded.
    is_record_date = column.type != "number" and not names_a_birth(column.name) and not values.missing.any()
    return float(forward) if is_sorted or is_record_date else None


def time_column_finding(table: Table, experiment: Experiment, steps_forward: Mapping[str, float]) -> Finding | None:
    """Warn of the best sorted of these columns, unless the folds follow the table's order and that order is time."""
    follows_table = experiment.resampling.forward
    table_is_in_time_order = any(share == 1 for share in steps_forward.values())
    if not steps_forward or (follows_table and table_is_in_time_order):
        return None
    # In a shuffled column half of the steps go forward, so the best sorted is the furthest from a half.
    name = max(steps_forward, key=lambda name: abs(steps_forward[name] - 0.5))

    change = ordered_in_time(table, experiment, name)
    if change:
        remedy = f"If the model will predict the future, {change.clause}."
    elif table.columns[name].missing:
        remedy = f"If the model will predict the future, fill in the empty cells of {quoted(name)}, and split by it."
    else:
        remedy = NO_FOLDS_IN_TIME

    disorder = ", but the rows are not in its order" if follows_table else ""
    return possible_time_order(
        f"{quoted(name)} looks like a time{disorder}. These folds train on rows later than those they test.",
        remedy=remedy,
        change=change,
        column=name,
    )


def autocorrelation_finding(table: Table, experiment: Experiment) -> Finding | None:
    """Warn of a target of numbers that resembles the previous row's, unless it is simply sorted."""
    y = experiment.targets.y
    if not experiment.targets.task.predicts_numbers or len(y) < FEWEST_ROWS_IN_SERIES:
        return None

    steps = np.diff(y)
    is_sorted = steps.min() >= 0 or steps.max() <= 0
    autocorrelation = correlation(y[1:], y[:-1])
    if is_sorted or autocorrelation < AUTOCORRELATION:
        return None

    change = ordered_in_time(table, experiment, None)
    remedy = NO_FOLDS_IN_TIME
    if change:
        remedy = f"If the rows are in time order, {change.clause}. If they come in blocks, name those as the `group`."
    return possible_time_order(
        f"Each row's target resembles the previous row's (correlation {autocorrelation:.2f}), as in a time series.",
        remedy=remedy,
        change=change,
        autocorrelation=autocorrelation,
    )
