"""Dates and times as people write them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.core.data.arrays import Bools, Ints
from foldwise.core.data.plain import TIMESTAMP
from foldwise_client.schemas.reading import DateOrder

ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
ORDER_WORDS = {"dmy": "day-first", "mdy": "month-first", "ymd": "year-first"}
# As in POSIX, where 69 is 1969 and 68 is 2068.
LATEST_YEAR = 2068
# A cheap test that spares most text the full grammar.
DATE_LIKE = r"^(\d{1,4}[-/. ]+(\d{1,2}|[A-Za-z]{3,9})|[A-Za-z]{3,9}\.? \d{1,2})[-/., ]+\d"

_MONTHS = [
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
]
_MONTH_NAMES = _MONTHS + [month[:3] for month in _MONTHS]
_DATE = (
    r"(?P<left>\d{1,4}|[a-z]{3,9})(?P<separator>[-/. ])\ ?"
    r"(?P<middle>\d{1,2}|[a-z]{3,9})(?:[-/. ]|[,.] )"
    r"(?P<right>\d{1,4})"
)
_CLOCK = r"(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)? ?(?P<am_pm>[ap]m)?"
_ZONE = r" ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
_DATE_AND_TIME = rf"^{_DATE}(?:(?:t|,? +){_CLOCK}{_ZONE})?$"
_MICROSECONDS_PER_DAY = 86_400_000_000


def iso_dates(cells: pa.Array) -> pa.Array | None:
    """Give the values in UTC if every cell is ISO 8601, and else None. This is the fast case."""
    for timestamp_type in (TIMESTAMP, pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            # A failing cast is slow, so other text is turned away on a few cells.
            cells.slice(0, 16).cast(timestamp_type)
            return cells.cast(timestamp_type).cast(TIMESTAMP)
    return None


def parse_dates(
    cells: pa.Array, orders: Sequence[DateOrder], *, stated: bool, latest_year: int = LATEST_YEAR
) -> list[pa.Array]:
    """For each order, give the values in UTC, and null for what is not a date in that order.

    A leading four-digit year or a month's name settles a cell whatever the order. Unless the order was `stated`,
    forms that are more often codes or versions than dates, such as 1.2.10, do not count.
    """
    written = _WrittenDates(cells)
    return [written.in_order(order, stated=stated, latest_year=latest_year) for order in orders]


class _Part(NamedTuple):
    """One of the three parts of each date. A month's name has no digits, and any other word has the value 0."""

    value: Ints
    digits: Ints


class _WrittenDates:
    """Cells taken apart into the left, middle and right part of a date, and a time of day."""

    def __init__(self, cells: pa.Array) -> None:
        match = pc.extract_regex(pc.ascii_lower(cells), _DATE_AND_TIME)
        texts = [text.fill_null("") for text in match.flatten()]
        groups = dict(zip(match.type.names, texts, strict=True))
        self._left = _date_part(groups["left"])
        self._middle = _date_part(groups["middle"])
        self._right = _date_part(groups["right"])
        self._separator = groups["separator"]
        self._microseconds, is_real_time = _time_of_day(groups)

        left_is_name = self._left.digits == 0
        middle_is_name = self._middle.digits == 0
        self._names_month = left_is_name | middle_is_name
        # Numbers with only spaces between them are no date, and nor are two names.
        is_loose_numbers = ~self._names_month & _equals(self._separator, " ")
        has_two_names = left_is_name & middle_is_name
        has_matched = np.asarray(match.is_valid())
        self._is_well_formed = has_matched & is_real_time & ~is_loose_numbers & ~has_two_names

    def in_order(self, order: DateOrder, *, stated: bool, latest_year: int) -> pa.Array:
        """Read the three parts in this order, except where a cell's own form shows another."""
        year_first = self._left.digits == 4
        month_first = self._left.digits == 0
        is_valid = self._is_well_formed.copy()
        if order == "ymd":
            year_first |= ~self._names_month & (self._right.digits <= 2)
            is_valid &= year_first | self._names_month
        elif order == "mdy":
            month_first |= ~self._names_month & ~year_first

        year = np.where(year_first, self._left.value, self._right.value)
        month = np.where(month_first, self._left.value, self._middle.value)
        day = np.select([year_first, month_first], [self._right.value, self._middle.value], self._left.value)

        year_digits = np.where(year_first, self._left.digits, self._right.digits)
        is_valid &= np.isin(year_digits, (2, 4))
        if not stated:
            is_evidently_date = self._names_month | (year_digits == 4)
            is_valid &= is_evidently_date | self._is_usual_short_form(year_first)

        # A two-digit year is the last one with those digits that is not after the latest.
        years_before_latest = (latest_year - year) % 100
        year = np.where(year_digits == 2, latest_year - years_before_latest, year)

        days, is_real_day = _days_since_1970(year, month, day)
        moments = days * _MICROSECONDS_PER_DAY + self._microseconds
        return pa.array(moments, TIMESTAMP, mask=~(is_valid & is_real_day))

    def _is_usual_short_form(self, year_first: Bools) -> Bools:
        """Mark the forms in which a date with a two-digit year is usual: 24-03-25, 25.03.24 and 3/25/24."""
        is_padded = (self._left.digits == 2) & (self._middle.digits == 2)
        usual_year_first = is_padded & _equals(self._separator, "-")
        usual_year_last = is_padded | _equals(self._separator, "/")
        return np.asarray(np.where(year_first, usual_year_first, usual_year_last))


def _days_since_1970(year: Ints, month: Ints, day: Ints) -> tuple[Ints, Bools]:
    """Count the days, and mark the dates that the calendar has."""
    whole_years = year - 1970
    whole_months = 12 * whole_years + month - 1
    months = whole_months.astype("datetime64[M]")

    first_of_month = months.astype("datetime64[D]")
    days = first_of_month + (day - 1).astype("timedelta64[D]")

    is_real_month = (month >= 1) & (month <= 12)
    # The 30th of February has run over into March.
    stays_in_month = days.astype("datetime64[M]") == months
    is_real = (year >= 1) & is_real_month & stays_in_month
    return days.astype(np.int64), is_real


def _time_of_day(groups: dict[str, pa.Array]) -> tuple[Ints, Bools]:
    """Give the microseconds after midnight UTC, and mark the times that a clock can show."""
    hour = _integers(groups["hour"])
    minute = _integers(groups["minute"])
    second = _integers(groups["second"])
    has_24_hours = _equals(groups["am_pm"], "")
    last_hour = np.where(has_24_hours, 23, 12)
    is_real = (hour <= last_hour) & (minute < 60) & (second < 60)

    is_afternoon = _equals(groups["am_pm"], "pm")
    start_of_half_day = np.where(is_afternoon, 12, 0)
    hour = np.where(has_24_hours, hour, start_of_half_day + hour % 12)

    minutes = hour * 60 + minute - _minutes_ahead_of_utc(groups)
    seconds = minutes * 60 + second
    six_decimals = pc.ascii_rpad(groups["fraction"], 6, "0")
    return seconds * 1_000_000 + _integers(six_decimals), is_real


def _minutes_ahead_of_utc(groups: dict[str, pa.Array]) -> Ints:
    hours = _integers(groups["zone_hour"])
    minutes = _integers(groups["zone_minute"])
    offset = hours * 60 + minutes
    is_behind = _equals(groups["sign"], "-")
    return np.where(is_behind, -offset, offset)


def _date_part(text: pa.Array) -> _Part:
    digits = pc.if_else(pc.ascii_is_decimal(text), text, "")
    digit_count = np.asarray(pc.binary_length(digits), dtype=np.int64)

    position_or_null = pc.index_in(text, pa.array(_MONTH_NAMES))
    name_position = np.asarray(position_or_null.fill_null(-1))
    named_month = name_position % 12 + 1
    value = np.where(name_position >= 0, named_month, _integers(digits))
    return _Part(value, digit_count)


def _equals(text: pa.Array, value: str) -> Bools:
    return np.asarray(pc.equal(text, value))


def _integers(digits: pa.Array) -> Ints:
    """Read digits as integers. Empty text is 0."""
    never_empty = pc.ascii_lpad(digits, 1, "0")
    return np.asarray(never_empty.cast(pa.int64()))
