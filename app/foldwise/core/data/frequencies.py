"""Reads a time column as dates, checks a `frequency` against them, and guesses one."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.data.calendar import Calendar
from foldwise.core.data.periods import PERIOD_FORMATS, period_format_of
from foldwise.core.data.table import Values
from foldwise_client.errors import Invalid, quoted

MOST_PERIODS = 5_000_000
MILLISECONDS_PER_DAY = 86_400_000
EXAMPLES = '"h", "D", "B" (weekdays), "W", "MS" (months) or "QS" (quarters)'

# The fewest days between two timestamps that suggest each frequency, from the coarsest.
SHORTEST_PERIODS = {"YS": 364, "6MS": 180, "QS": 88, "2MS": 58, "MS": 27.5}
SEASONS = {"6MS": 2, "QS": 4, "2MS": 6, "MS": 12, "W": 52, "2W": 26, "D": 7, "B": 5}


def days_of(values: Values) -> Floats | None:
    """Give each row's day since 1970, or None if the column holds neither dates nor periods such as months."""
    if values.type == "datetime":
        return values.data
    format_name = period_format_of(values.levels)
    if format_name is None:
        return None
    first_days = [PERIOD_FORMATS[format_name].first_day(level) for level in values.levels]
    # A missing value's code is -1, which picks the NaN.
    day_of_code = np.array([*first_days, np.nan])
    return day_of_code[values.data]


def as_timestamps(days: Floats) -> Any:
    """Turn days since 1970 into pandas timestamps."""
    milliseconds = np.round(days * MILLISECONDS_PER_DAY).astype("int64")
    return pd.DatetimeIndex(milliseconds.astype("datetime64[ms]"))


def calendar_periods(days: Floats, frequency: str) -> Ints:
    """Number the periods of these distinct days, which are in order. Refuse a frequency that does not suit them."""
    timestamps = as_timestamps(days)
    calendar = _calendar(frequency, timestamps)

    span = timestamps[-1] - timestamps[0]
    if span / calendar.length > MOST_PERIODS:
        raise _unsuited(f"The table spans over {MOST_PERIODS:,} periods of {quoted(frequency)}.", days)
    periods: Ints = calendar.periods()
    distances = np.diff(periods)
    if (distances == 0).any():
        place = int(distances.argmin())
        dates = Values("datetime", days)
        earlier = dates.spell(days[place])
        later = dates.spell(days[place + 1])
        raise _unsuited(f"{earlier} and {later} fall in one period of {quoted(frequency)}.", days)
    if distances.size and distances.min() > 1:
        raise _unsuited(f"No two timestamps are in neighbouring periods of {quoted(frequency)}.", days)
    return periods


def _calendar(frequency: str, timestamps: Any) -> Calendar:
    """Make the calendar of a caller's frequency, or refuse the frequency."""
    try:
        with warnings.catch_warnings(action="ignore"):
            calendar = Calendar(frequency, timestamps)
        if calendar.length > pd.Timedelta(0):
            return calendar
    except (ValueError, OverflowError, TypeError, NotImplementedError):
        pass
    message = f"{quoted(frequency)} is not a pandas frequency that moves forward in time."
    raise Invalid("invalid_frequency", message, remedy=f"Give one such as {EXAMPLES}.", field="frequency")


def _unsuited(message: str, days: Floats) -> Invalid:
    """Make the refusal of a frequency. Its remedy names the one that the days seem to have."""
    spacing = spacing_of(days)
    remedy = "Leave out `frequency`, and distinct timestamps are counted."
    if spacing is not None:
        remedy = f"Set `frequency` to {quoted(spacing.frequency)}."
    return Invalid("invalid_frequency", message, remedy=remedy, field="frequency")


@dataclass(frozen=True)
class Spacing:
    """The frequency that some timestamps seem to have."""

    frequency: str
    periods: Ints
    """The period of each timestamp."""

    @property
    def absent(self) -> int:
        """The number of periods between the first and the last that have no timestamp."""
        return int(self.periods[-1]) + 1 - len(self.periods)


def spacing_of(days: Floats, *, weekdays: bool = True) -> Spacing | None:
    """Guess the frequency of these distinct days, which are in order, from the two that are closest.

    Daily timestamps with none on a weekend get "B", unless `weekdays` is off.
    """
    if len(days) < 2:
        return None
    shortest = float(np.diff(days).min())
    frequency = _frequency_of_distance(shortest)
    if frequency is None or (days[-1] - days[0]) / shortest > MOST_PERIODS:
        return None

    timestamps = as_timestamps(days)
    if frequency == "D" and weekdays and timestamps.day_of_week.max() < 5:
        frequency = "B"
    periods = Calendar(frequency, timestamps).periods()
    if np.diff(periods).min() != 1:
        return None
    return Spacing(frequency, periods)


def even_frequency(days: Floats) -> str | None:
    """Give the frequency of these distinct days, if they have one and skip none of its periods."""
    spacing = spacing_of(days)
    return None if spacing is None or spacing.absent else spacing.frequency


def _frequency_of_distance(days: float) -> str | None:
    """Name the frequency whose periods are about this many days long."""
    whole_days = round(days)
    if whole_days in (7, 14):
        return "W" if whole_days == 7 else "2W"
    for frequency, shortest in SHORTEST_PERIODS.items():
        if days >= shortest:
            return frequency
    # Summer time makes one day of the year an hour shorter.
    if days > 0.95:
        return "D" if whole_days == 1 else f"{whole_days}D"

    seconds = round(days * 86_400)
    for unit, length in {"h": 3600, "min": 60, "s": 1}.items():
        count, remainder = divmod(seconds, length)
        if count and not remainder:
            return unit if count == 1 else f"{count}{unit}"
    return None


def usual_season(frequency: str, days: Floats) -> int | None:
    """Count the periods in the cycle that such data usually has: a day, a week or a year."""
    calendar = _calendar(frequency, as_timestamps(days))
    period_days = calendar.length / pd.Timedelta(days=1)
    if isinstance(calendar.offset, pd.offsets.BusinessDay):
        return SEASONS["B"] if calendar.offset.n == 1 else None
    if period_days < 1:
        per_day = 1 / period_days
        return round(per_day) if np.isclose(per_day, round(per_day)) else None
    usual_name = _frequency_of_distance(period_days)
    return None if usual_name is None else SEASONS.get(usual_name)
