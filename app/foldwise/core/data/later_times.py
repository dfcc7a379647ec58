"""Continues a time column into the future, in the form in which the table writes it."""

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
        distances = np.diff(np.unique(values.data[~values.missing]))
        if not np.allclose(distances, distances[0]):
            return None
        return pa.array(values.data[last_row] + distances[0] * np.arange(1, count + 1))

    days = days_of(values)
    if days is None:
        return None
    distinct_days = np.unique(days[~np.isnan(days)])
    frequency = frequency or even_frequency(distinct_days)
    if frequency is None:
        return None

    [last] = as_timestamps(days[[last_row]])
    timestamps = Calendar(frequency, as_timestamps(distinct_days)).after(last, count)
    if values.type == "datetime":
        return pa.array(timestamps.as_unit("us"))
    format_name = str(period_format_of(values.levels))
    example = values.spell(values.data[last_row])
    return pa.array([_written_like(example, format_name, timestamp) for timestamp in timestamps])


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
        return str(first_day.strftime(PERIOD_FORMATS[format_name].strptime))

    match = next(filter(None, (pattern.fullmatch(example) for pattern in NUMBERED_PERIODS)))
    new_parts = {"year": str(year), "number": str(number).zfill(len(match["number"]))}
    written = example
    # From the right, so that a part of another length does not move the other.
    for part in sorted(new_parts, key=match.start, reverse=True):
        written = written[: match.start(part)] + new_parts[part] + written[match.end(part) :]
    return written
