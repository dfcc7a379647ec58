"""Puts months, quarters, weeks and times of day in order. They are stored as text, since they are not dates."""

import re
from contextlib import suppress
from datetime import datetime

import numpy as np

from foldwise.core.data.table import Values

MONTHS = ("%Y-%m", "%Y/%m", "%m/%Y", "%m-%Y", "%m.%Y", "%b %Y", "%B %Y", "%b-%Y", "%Y-%b", "%b-%y")
CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%H.%M.%S", "%I:%M %p", "%I:%M:%S %p")
NUMBERED = re.compile(r"(?P<year>\d{4})[-_ ]?[QMW](?P<part>\d\d?)"), re.compile(r"Q(?P<part>\d)[-/ ](?P<year>\d{4})")


def in_time_order(values: Values, formats: tuple[str, ...] = MONTHS + CLOCKS) -> Values | None:
    """The column as numbers that rise with time, or None if it is a category of anything else."""
    if values.type != "category":
        return values
    forms: list[str | re.Pattern[str]] = [*NUMBERED, *formats]
    for form in forms:
        with suppress(ValueError):
            moments = np.array([*(_moment(level.strip(), form) for level in values.levels), np.nan])
            return Values("number", moments[values.data])
    return None


def _moment(text: str, form: str | re.Pattern[str]) -> float:
    if isinstance(form, str):
        return (datetime.strptime(text, form) - datetime(1900, 1, 1)).total_seconds()
    if not (match := form.fullmatch(text)):
        raise ValueError(text)
    return 100 * int(match["year"]) + int(match["part"])
