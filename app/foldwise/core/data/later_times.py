"""Continues a time column into the future, in the form in which the table writes it."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from foldwise.core.data.calendar import Calendar
from foldwise.core.data.frequencies import as_timestamps, days_of, even_frequency
from foldwise.core.data.periods import NUMBERED_PERIODS, PERIOD_FORMATS, period_format_of
from foldwise.core.data.table import Values


def later_times(values: Values, last_row: int, count: int, frequency: str | None) -> pa.Array | None:
    """Give the times of the periods after one row's. None means that there is no frequency and no even spacing."""
    if values.type == "number":
        return _later_numbers(values, last_row, count)

    days = days_of(values)
    if days is None:
        return None
    distinct_days = np.unique(days[~np.isnan(days)])
    frequency = frequency or even_frequency(distinct_days)
    if frequency is None:
        return None

    [last] = as_timestamps(days[[last_row]])
    calendar = Calendar(frequency, as_timestamps(distinct_days))
    timestamps = calendar.after(last, count)
    if values.type == "datetime":
        return pa.array(timestamps.as_unit("us"))

    format_name = str(period_format_of(values.levels))
    example = values.spell(values.data[last_row])
    return pa.array([_written_like(example, format_name, timestamp) for timestamp in timestamps])


def _later_numbers(values: Values, last_row: int, count: int) -> pa.Array | None:
    """Count on from one row's number, or give None if the column's numbers are not evenly spaced."""
    distinct_numbers = np.unique(values.data[~values.missing])
    distances = np.diff(distinct_numbers)
    spacing = distances[0]
    if not np.allclose(distances, spacing):
        return None
    steps = np.arange(1, count + 1)
    return pa.array(values.data[last_row] + spacing * steps)


def _written_like(example: str, format_name: str, first_day: Any) -> str:
    """Write the month, quarter or week that begins on this day as the example is written."""
    year = first_day.year
    if format_name == "week":
        year, number, _ = first_day.isocalendar()
    elif format_name == "quarter":
        number = first_day.quarter
    elif format_name == "numbered_month":
        number = first_day.month
    else:
        date_format = PERIOD_FORMATS[format_name].strptime
        return str(first_day.strftime(date_format))

    match = _year_and_number_in(example)
    digits = len(match["number"])
    new_parts = {"year": str(year), "number": str(number).zfill(digits)}
    written = example
    # From the right, so that a part of another length does not move the other.
    for part in sorted(new_parts, key=match.start, reverse=True):
        start, end = match.span(part)
        written = written[:start] + new_parts[part] + written[end:]
    return written


def _year_and_number_in(period: str) -> re.Match[str]:
    """Find the year and the number in a period such as "2024Q3"."""
    matches = (pattern.fullmatch(period) for pattern in NUMBERED_PERIODS)
    return next(match for match in matches if match)
