"""Dates and times as people write them."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foldwise.core.data.plain import TIMESTAMP
from foldwise_client.schemas.reading import DateOrder

# As in POSIX, where 69 is 1969 and 68 is 2068.
LATEST_YEAR = 2068
DATE_LIKE = r"^(\d{1,4}[-/. ]+(\d{1,2}|[A-Za-z]{3,9})|[A-Za-z]{3,9}\.? \d{1,2})[-/., ]+\d"

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NAMES = [*_MONTHS, *(month[:3] for month in _MONTHS)]
_PARTS = (
    r"^(?P<a>\d{1,4}|[a-z]{3,9})(?P<mark>[-/. ])\ ?(?P<b>\d{1,2}|[a-z]{3,9})(?:[-/. ]|[,.] )(?P<c>\d{1,4})"
    r"(?:(?:t|,? +)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)

Integers = NDArray[np.int64]


def iso_dates(cells: pa.Array) -> pa.Array | None:
    """The values in UTC, if every cell is ISO 8601. This is the fast case."""
    for kind in (TIMESTAMP, pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            cells.slice(0, 16).cast(kind)
            return cells.cast(kind).cast(TIMESTAMP)
    return None


def parse_dates(
    cells: pa.Array, orders: Sequence[DateOrder], *, stated: bool, latest_year: int = LATEST_YEAR
) -> list[pa.Array]:
    """For each order, the values in UTC, and null for what is not a date in that order.

    A leading four-digit year or a month's name settles a cell whatever the order. Unless the order was `stated`,
    forms that are more often codes or versions than dates, such as 1.2.10, do not count.
    """
    found = pc.extract_regex(pc.ascii_lower(cells), _PARTS)
    text = dict(zip(found.type.names, (part.fill_null("") for part in found.flatten()), strict=True))
    (a, a_digits), (b, b_digits), (c, c_digits) = (_date_part(text[name]) for name in "abc")
    dashes, slashes, spaces = (_equals(text["mark"], mark) for mark in "-/ ")
    named, padded = (a_digits == 0) | (b_digits == 0), (a_digits == 2) & (b_digits == 2)
    microseconds, real_time = _time_of_day(text)
    well_formed = np.asarray(found.is_valid()) & real_time & (named | ~spaces) & (a_digits + b_digits > 0)

    def in_order(order: DateOrder) -> pa.Array:
        year_first = (a_digits == 4) | ((order == "ymd") & ~named & (c_digits <= 2))
        month_first = ~year_first & ((a_digits == 0) | ((order == "mdy") & ~named))
        year, year_digits = np.where(year_first, a, c), np.where(year_first, a_digits, c_digits)
        month, day = np.where(month_first, a, b), np.where(year_first, c, np.where(month_first, b, a))
        valid = well_formed & np.isin(year_digits, (2, 4)) & (year_first | named | (order != "ymd"))
        if not stated:
            valid &= named | (year_digits == 4) | np.where(year_first, padded & dashes, padded | slashes)
        year = np.where(year_digits == 2, latest_year - (latest_year - year) % 100, year)
        months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
        valid &= (year >= 1) & (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
        return pa.array(days.astype(np.int64) * 86_400_000_000 + microseconds, TIMESTAMP, mask=~valid)

    return [in_order(order) for order in orders]


def _time_of_day(text: dict[str, pa.Array]) -> tuple[Integers, NDArray[np.bool_]]:
    """Microseconds after midnight UTC, and whether a clock can show that time."""
    hour, minute, second = (_integers(text[name]) for name in ("hour", "minute", "second"))
    full_day = _equals(text["half"], "")
    real = (hour < np.where(full_day, 24, 13)) & (minute < 60) & (second < 60)
    hour = np.where(full_day, hour, hour % 12 + 12 * _equals(text["half"], "pm"))
    offset = _integers(text["zone_hour"]) * 60 + _integers(text["zone_minute"])
    seconds = (hour * 60 + minute - np.where(_equals(text["sign"], "-"), -offset, offset)) * 60 + second
    return seconds * 1_000_000 + _integers(pc.ascii_rpad(text["fraction"], 6, "0")), real


def _equals(text: pa.Array, value: str) -> NDArray[np.bool_]:
    return np.asarray(pc.equal(text, value))


def _date_part(text: pa.Array) -> tuple[Integers, Integers]:
    """The part's value and its number of digits. A month's name has none, and any other word has the value 0."""
    numeric = pc.ascii_is_decimal(text)
    digits = pc.if_else(numeric, text, "")
    month = np.asarray(pc.index_in(text, pa.array(_MONTH_NAMES)).fill_null(-1))
    value = np.where(month >= 0, month % 12 + 1, _integers(digits))
    return value, np.asarray(pc.binary_length(digits), dtype=np.int64)


def _integers(digits: pa.Array) -> Integers:
    return np.asarray(pc.ascii_lpad(digits, 1, "0").cast(pa.int64()))
