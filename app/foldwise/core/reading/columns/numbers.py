"""Numbers as people write them."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from foldwise.core.data.plain import may_contain
from foldwise_client.schemas.reading import DecimalMark

SYMBOLS = "$€£¥₹%"


def _grammar(decimal: str, thousands: str) -> str:
    groups = "|".join(rf"[1-9]\d{{0,2}}({mark}\d{{3}})+" for mark in (thousands, " ", "'"))
    lakhs = rf"[1-9]\d?({thousands}\d\d)+{thousands}\d{{3}}"
    return rf"(?i)^[-+]?(((\d+|{groups}|{lakhs})({decimal}\d*)?|{decimal}\d+)(e[-+]?\d+)?|inf|infinity|nan)$"


_GRAMMARS = {".": _grammar(r"\.", ","), ",": _grammar(",", r"\.")}
_PYTHON_GRAMMARS = {mark: re.compile(grammar, re.ASCII) for mark, grammar in _GRAMMARS.items()}
# Each rewrites one way of showing a sign or a unit, and runs only if its telltale occurs.
_REWRITES = (
    ("[\u2212\u2013]", "[\u2212\u2013]", "-"),
    ("\u2019", "\u2019", "'"),
    (f"[{SYMBOLS}]", rf"^([-+(]?)[{SYMBOLS}] ?| ?[{SYMBOLS}](\)?)$", r"\1\2"),
    (r"^\(", r"^\((.*)\)$", r"-\1"),
    (r"-$", r"^(.*\d)-$", r"-\1"),
)


def is_number(text: str, marks: str = ".,") -> bool:
    return any(_PYTHON_GRAMMARS[mark].match(text) for mark in marks)


def numeric_markers(markers: Sequence[str], marks: str) -> list[str]:
    """The markers of a missing value that are numbers, such as -999."""
    return [marker for marker in markers if marker[-1].isdigit() and is_number(marker, marks)]


def plain_numbers(cells: pa.Array, mark: DecimalMark) -> pa.Array | None:
    """The values, if every cell is a number as a program would write it. This is the fast case."""
    if mark == "," and may_contain(cells, "."):
        return None
    try:
        # A failing cast is slow in proportion to its failures, so text is turned away on a few cells.
        for part in (cells.slice(0, 16), cells):
            values = (pc.replace_substring(part, ",", ".") if mark == "," else part).cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return values


def bare(cells: pa.Array) -> pa.Array:
    """The cells with ASCII digits, a leading minus for any style of negative, and no currency or percent sign."""
    if pc.string_is_ascii(cells).false_count:
        cells = pc.utf8_normalize(cells, "NFKC")
    if matches(cells, "|".join(telltale for telltale, _, _ in _REWRITES)):
        for _, pattern, replacement in _REWRITES:
            cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def parse_numbers(cells: pa.Array, mark: DecimalMark) -> pa.Array:
    """The values of bare cells, and null for those that are not numbers under this decimal mark."""
    valid = pc.match_substring_regex(cells, _GRAMMARS[mark])
    cells = pc.if_else(valid, cells, pa.scalar(None, pa.string()))
    for grouping in ("," if mark == "." else ".", " ", "'"):
        cells = pc.replace_substring(cells, grouping, "")
    return (pc.replace_substring(cells, ",", ".") if mark == "," else cells).cast(pa.float64())


def matches(cells: pa.Array, pattern: str) -> int:
    return int(pc.match_substring_regex(cells, pattern).true_count)
