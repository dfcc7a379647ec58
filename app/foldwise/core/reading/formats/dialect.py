"""Chooses the delimiter and quoting under which the start of a file is most like a table."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING

from foldwise.core.reading.columns.numbers import is_number
from foldwise_client.errors import Invalid
from foldwise_client.schemas.reading import ReadOptions

if TYPE_CHECKING:
    from _csv import Reader

LONGEST_LINE = 8 << 20
# The default of 128 KB is less than a long document in one cell, and the module has no setting per reader.
csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))

# On a tie the earlier wins: commas turn up inside cells far more often than the others do.
_DELIMITERS = "\t;|,"
# Numbers that are lined up with spaces, whatever other delimiter comes later in the line.
_ALIGNED = re.compile(r"\s*$| *([-+.\d?]+ +)*[-+.\d?]+ {2,}[-+.\d?]")


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str | None
    backslash_escapes: bool

    def split(self, lines: Iterable[str], *, strict: bool = False) -> "Reader":
        return csv.reader(
            (line.replace("\t", " ").strip(" \n") + "\n" for line in lines) if self.delimiter == " " else lines,
            delimiter=self.delimiter,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar="\\" if self.backslash_escapes else None,
            skipinitialspace=True,
            strict=strict,
        )

    def is_well_quoted(self, lines: Iterable[str]) -> bool:
        padding = re.compile(rf"(?<={self.quote}) +(?={re.escape(self.delimiter)}|$)")
        try:
            list(self.split((padding.sub("", line) for line in lines), strict=True))
        except csv.Error:
            return False
        return True


def choose_dialect(sample: str, options: ReadOptions) -> Dialect:
    lines = list(islice(io.StringIO(sample), 300))
    quote = None if options.quote == "none" else options.quote or '"'
    stated = re.match(r'"?sep=([\t;|,:^~])"?$', lines[0]) if lines else None
    candidates = options.delimiter or (stated[1] if stated else _DELIMITERS)
    dialects = [Dialect(mark, quote, bool(options.backslash_escapes)) for mark in candidates]
    if options.backslash_escapes is None and quote:
        dialects = [_with_escapes_if_needed(dialect, lines) for dialect in dialects]
    if len(dialects) == 1:
        return dialects[0]
    best = max(dialects, key=lambda dialect: _regular_rows(dialect, lines))
    splits = _regular_rows(best, lines)
    aligned = not splits or all(_ALIGNED.match(line) for line in lines[1:-1])
    if aligned and _is_numeric_grid(spaced := replace(best, delimiter=" "), lines):
        return spaced
    if splits:
        return best
    # A header over rows that do not match it: the ragged row is the better thing to report.
    best = max(dialects, key=lambda dialect: max(map(len, _rows(dialect, lines)[:1]), default=0))
    if any(len(row) > 1 for row in _rows(best, lines)[:1]):
        return best
    if blank := next((dialect for dialect in dialects if not _rows(dialect, lines)), None):
        return blank
    raise Invalid(
        "no_delimiter",
        "No comma, semicolon, tab or pipe splits the lines into columns.",
        remedy="Name the separator, as in delimiter=space. For a table of one column, set delimiter=comma.",
        field="delimiter",
    )


def usual_width(rows: Iterable[list[str]]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _with_escapes_if_needed(dialect: Dialect, lines: list[str]) -> Dialect:
    escaped = replace(dialect, backslash_escapes=True)
    telling = [line for line in lines if f"\\{dialect.quote}" in line]
    return escaped if not dialect.is_well_quoted(telling) and escaped.is_well_quoted(telling) else dialect


def _rows(dialect: Dialect, lines: list[str]) -> list[list[str]]:
    with suppress(csv.Error):
        return [row for row in dialect.split(lines) if "".join(row).strip()]
    return []


def _regular_rows(dialect: Dialect, lines: list[str]) -> float:
    """The share of rows that have the usual number of cells, or 0 if most are not split at all."""
    rows = _rows(dialect, lines) if any(dialect.delimiter in line for line in lines) else []
    width = usual_width(row for row in rows if len(row) > 1)
    regular = [row for row in rows if len(row) == width]
    if not regular or len(rows[len(rows) // 2]) == len(rows[-1]) == 1:
        return 0
    # A mark that only occurs inside quoted cells cuts them in two.
    return len(regular) / len(rows) * (1 if dialect.is_well_quoted(lines[:-1]) else 0.99)


def _is_numeric_grid(dialect: Dialect, lines: list[str]) -> bool:
    """Whether spaces split the lines into even rows with numbers in them. Prose splits on spaces too."""
    rows = _rows(dialect, lines)[1:-1]
    return len({len(row) for row in rows}) == 1 and all(len(row) > 1 and any(map(is_number, row)) for row in rows)
