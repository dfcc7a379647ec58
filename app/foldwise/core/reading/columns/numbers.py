"""Numbers as people write them."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from foldwise.core.data.plain import may_contain
from foldwise.core.reading.cells.raw_bytes import may_hold_letters
from foldwise.core.reading.columns.missing import blanked
from foldwise_client.schemas.reading import DecimalMark

MARKS: tuple[DecimalMark, ...] = (".", ",")
SYMBOLS = "$€£¥₹%"


def _grammar(*, decimal: str, thousands: str) -> str:
    """Build the regular expression of a number from those of its two marks."""
    in_thousands = "|".join(rf"[1-9]\d{{0,2}}({mark}\d{{3}})+" for mark in (thousands, " ", "'"))
    in_lakhs = rf"[1-9]\d?({thousands}\d\d)+{thousands}\d{{3}}"
    whole_part = rf"(\d+|{in_thousands}|{in_lakhs})"
    digits = rf"({whole_part}({decimal}\d*)?|{decimal}\d+)"
    return rf"(?i)^[-+]?({digits}(e[-+]?\d+)?|inf|infinity|nan)$"


_GRAMMARS = {".": _grammar(decimal=r"\.", thousands=","), ",": _grammar(decimal=",", thousands=r"\.")}
_PYTHON_GRAMMARS = {mark: re.compile(grammar, re.ASCII) for mark, grammar in _GRAMMARS.items()}

# Each rewrites one way of showing a sign or a unit: a pattern, and its replacement.
_REWRITES = (
    ("[\u2212\u2013]", "-"),
    ("\u2019", "'"),
    (rf"^([-+(]?)[{SYMBOLS}] ?| ?[{SYMBOLS}](\)?)$", r"\1\2"),
    (r"^\((.*)\)$", r"-\1"),
    (r"^(.*\d)-$", r"-\1"),
)
# One search for this spares most columns all the rewrites.
_NEEDS_REWRITING = f"[\u2212\u2013\u2019{SYMBOLS}]|^\\(|-$"


def other_mark(mark: DecimalMark) -> DecimalMark:
    return "," if mark == "." else "."


def is_number(text: str, marks: Sequence[DecimalMark] = MARKS) -> bool:
    """Whether the text is a number under any of these decimal marks."""
    return any(_PYTHON_GRAMMARS[mark].match(text) for mark in marks)


def numeric_markers(markers: Sequence[str], marks: Sequence[DecimalMark] = MARKS) -> list[str]:
    """Pick the markers of a missing value that are numbers, such as -999."""
    # This leaves out NaN and inf, which the grammar takes for numbers.
    ending_in_digit = [marker for marker in markers if marker[-1:].isdigit()]
    return [marker for marker in ending_in_digit if is_number(marker, marks)]


def plain_numbers(cells: pa.Array, mark: DecimalMark) -> pa.Array | None:
    """Give the values if every cell is a number as a program would write it, and else None. This is the fast case."""
    if mark == "," and may_contain(cells, "."):
        return None
    try:
        # A failing cast is slow in proportion to its failures, so text is turned away on a few cells.
        _cast(cells.slice(0, 16), mark)
        return _cast(cells, mark)
    except pa.ArrowInvalid:
        return None


def blanked_with_plain_numbers(
    cells: pa.Array, mark: DecimalMark, markers: Sequence[str]
) -> tuple[pa.Array, pa.Array | None]:
    """Give the cells without padding and markers, and their `plain_numbers`.

    Cells that are all numbers have no padding, and are given back as they are.
    """
    # Letters are likely to be markers, on which the cast would fail slowly.
    if not may_hold_letters(cells):
        values = plain_numbers(cells, mark)
        if values is not None:
            return cells, values
    cells = blanked(cells, markers)
    return cells, plain_numbers(cells, mark)


def bare(cells: pa.Array) -> pa.Array:
    """Give the cells ASCII digits, a leading minus for any style of negative, and no currency or percent sign."""
    if pc.string_is_ascii(cells).false_count:
        cells = pc.utf8_normalize(cells, "NFKC")
    if count_matches(cells, _NEEDS_REWRITING):
        for pattern, replacement in _REWRITES:
            cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def parse_numbers(cells: pa.Array, mark: DecimalMark) -> pa.Array:
    """Give the values of `bare` cells, and null for those that are not numbers under this decimal mark."""
    is_valid = pc.match_substring_regex(cells, _GRAMMARS[mark])
    cells = pc.if_else(is_valid, cells, pa.scalar(None, pa.string()))
    for thousands_mark in (other_mark(mark), " ", "'"):
        cells = pc.replace_substring(cells, thousands_mark, "")
    return _cast(cells, mark)


def count_matches(cells: pa.Array, pattern: str) -> int:
    return int(pc.match_substring_regex(cells, pattern).true_count)


def _cast(cells: pa.Array, mark: DecimalMark) -> pa.Array:
    if mark == ",":
        cells = pc.replace_substring(cells, ",", ".")
    return cells.cast(pa.float64())
