"""Reads months, quarters, weeks and times of day. They are stored as text, since they are not dates."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache

import numpy as np

from foldwise.core.data.table import Values

LONGEST_PERIOD = 100
MONTHS = ("%Y-%m", "%Y/%m", "%m/%Y", "%m-%Y", "%m.%Y", "%b %Y", "%B %Y", "%b-%Y", "%Y-%b", "%b-%y")
CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%H.%M.%S", "%I:%M %p", "%I:%M:%S %p")
NUMBERED_PERIODS = (
    re.compile(r"(?P<year>\d{4})[-_ ]?[QMW](?P<number>\d\d?)"),
    re.compile(r"Q(?P<number>\d)[-/ ](?P<year>\d{4})"),
)


def in_time_order(values: Values, formats: tuple[str, ...] = MONTHS + CLOCKS) -> Values | None:
    """Turn the column into numbers that rise with time. Return None if it is a category of anything else."""
    if values.type != "category":
        return values

    forms: list[str | re.Pattern[str]] = [*NUMBERED_PERIODS, *formats]
    for form in forms:
        with suppress(ValueError):
            by_level = [_place_in_time(level.strip(), form) for level in values.levels]
            # A missing value's code is -1, which picks the NaN.
            place_of_code = np.array([*by_level, np.nan])
            return Values("number", place_of_code[values.data])
    return None


def _place_in_time(text: str, form: str | re.Pattern[str]) -> float:
    """Give a number that rises with time. Raise ValueError if the text does not have this form."""
    if isinstance(form, str):
        since_1900 = datetime.strptime(text, form) - datetime(1900, 1, 1)
        return since_1900.total_seconds()

    match = form.fullmatch(text)
    if match is None:
        raise ValueError(text)
    year = int(match["year"])
    number_in_year = int(match["number"])
    return 100 * year + number_in_year


@dataclass(frozen=True)
class PeriodFormat:
    """How to read a period as its first day, in steps that pandas can repeat in a model that is taken away."""

    strptime: str
    replacements: Mapping[str, str] = field(default_factory=dict)
    """Regular expressions that are replaced first."""

    def first_day(self, period: str) -> float:
        """Give the day since 1970 on which the period begins, or NaN if it is not written in this format."""
        if len(period) > LONGEST_PERIOD:
            return np.nan
        return _first_day(period, self.strptime, tuple(self.replacements.items()))

    def reads(self, periods: Sequence[str]) -> bool:
        """Say whether every period is written in this format."""
        return not any(np.isnan(self.first_day(period)) for period in periods)


# One evaluation reads the same periods several times.
@lru_cache(maxsize=4096)
def _first_day(period: str, strptime: str, replacements: tuple[tuple[str, str], ...]) -> float:
    for pattern, replacement in replacements:
        period = re.sub(pattern, replacement, period)
    try:
        start = datetime.strptime(period, strptime)
    except ValueError:
        return np.nan
    return (start - datetime(1970, 1, 1)).days


def _quarters_as_months() -> dict[str, str]:
    replacements = {}
    for quarter, month in enumerate(["01", "04", "07", "10"], start=1):
        replacements[rf"^(\d{{4}})[-_ ]?Q0?{quarter}$"] = rf"\1-{month}"
        replacements[rf"^Q{quarter}[-/ ](\d{{4}})$"] = rf"\1-{month}"
    return replacements


PERIOD_FORMATS = {
    **{month: PeriodFormat(month) for month in MONTHS},
    "numbered_month": PeriodFormat("%Y-%m", {r"^(\d{4})[-_ ]?M(\d\d?)$": r"\1-\2"}),
    "quarter": PeriodFormat("%Y-%m", _quarters_as_months()),
    "week": PeriodFormat("%G-W%V-%u", {r"^(\d{4})[-_ ]?W(\d\d?)$": r"\1-W\2-1"}),
}


def period_format_of(levels: Sequence[str]) -> str | None:
    """Name the entry of PERIOD_FORMATS that reads all these levels, if one does."""
    if not levels:
        return None
    for name, period_format in PERIOD_FORMATS.items():
        if period_format.reads(levels):
            return name
    return None
