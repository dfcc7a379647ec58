"""Chooses the delimiter and quoting under which the start of a file is most like a table."""

import re
import string
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from foldwise.core.reading.columns.numbers import is_number
from foldwise.core.reading.formats.csv_parser import RaggedRow, split_block
from foldwise.core.reading.formats.quoting import Dialect
from foldwise_client.errors import Invalid
from foldwise_client.schemas.reading import ReadOptions

# On a tie the earlier wins: commas turn up inside cells far more often than the others do.
_DELIMITERS = "\t;|,"
# The first line by which Excel is told the delimiter.
_SEP_LINE = re.compile(r'"?sep=(?P<delimiter>[\t;|,:^~])"?$')
# Numbers that are lined up with spaces, whatever other delimiter comes later in the line.
_ALIGNED = re.compile(r"\s*$| *([-+.\d?]+ +)*[-+.\d?]+ {2,}[-+.\d?]")


def choose_dialect(lines: list[str], options: ReadOptions) -> Dialect:
    """Choose by the file's first lines, each of which ends in a line break."""
    candidates = _candidates(lines, options)
    if len(candidates) == 1:
        return candidates[0]

    evenness = {dialect: _evenness(dialect, lines) for dialect in candidates}
    best = max(candidates, key=evenness.__getitem__)
    splits_lines = evenness[best] > 0

    if not splits_lines or all(_ALIGNED.match(line) for line in lines[1:-1]):
        spaced = replace(best, delimiter=" ")
        if _is_numeric_grid(spaced, lines):
            return spaced
    return best if splits_lines else _by_first_row(candidates, lines)


def usual_width(widths: Iterable[int]) -> int:
    """The commonest width, or the largest of those that are equally common. With no widths it is 0."""
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _candidates(lines: list[str], options: ReadOptions) -> list[Dialect]:
    sep_line = _SEP_LINE.match(lines[0]) if lines else None
    if options.delimiter:
        delimiters = options.delimiter
    elif sep_line:
        delimiters = sep_line["delimiter"]
    else:
        delimiters = _DELIMITERS

    quote: str | None = options.quote or '"'
    if quote == "none":
        quote = None

    dialects = [Dialect(delimiter, quote, bool(options.backslash_escapes)) for delimiter in delimiters]
    if options.backslash_escapes is None and quote:
        return [_with_escapes_if_needed(dialect, lines) for dialect in dialects]
    return dialects


def _with_escapes_if_needed(dialect: Dialect, lines: list[str]) -> Dialect:
    """Take backslashes for escapes only if the lines that have one before a quote parse no other way."""
    escaped_quote = f"\\{dialect.quote}"
    telling_lines = [line for line in lines if escaped_quote in line]
    telling_text = "".join(telling_lines).encode()
    if not telling_text:
        return dialect
    with_escapes = replace(dialect, backslash_escapes=True)
    if not dialect.is_well_quoted(telling_text) and with_escapes.is_well_quoted(telling_text):
        return with_escapes
    return dialect


def _filled_rows(dialect: Dialect, lines: list[str]) -> list[RaggedRow]:
    """Find the rows that hold anything, with their widths. They need not be split into cells for that."""
    text = "".join(lines).encode()
    block = split_block(text, dialect, width=1)
    rows = [RaggedRow(row.line, 1, row.cells[0]) for row in block.regular.rows()]
    rows += block.ragged

    marks = string.whitespace + dialect.delimiter + (dialect.quote or "")
    return sorted(row for row in rows if row.text.strip(marks))


def _evenness(dialect: Dialect, lines: list[str]) -> float:
    """The share of rows that have the usual number of cells, or 0 if most are not split at all."""
    if not any(dialect.delimiter in line for line in lines):
        return 0
    widths = [row.width for row in _filled_rows(dialect, lines)]
    width = usual_width(width for width in widths if width > 1)
    if not width:
        return 0
    middle_width = widths[len(widths) // 2]
    if middle_width == 1 and widths[-1] == 1:
        return 0

    share = widths.count(width) / len(widths)
    # A mark that only occurs inside quoted cells cuts them in two.
    whole_lines = "".join(lines[:-1]).encode()
    return share if dialect.is_well_quoted(whole_lines) else 0.99 * share


def _is_numeric_grid(spaced: Dialect, lines: list[str]) -> bool:
    """Whether spaces split the lines into even rows with numbers in them. Prose splits on spaces too."""
    # The first row may be a header, and the last may be cut short.
    rows = _filled_rows(spaced, lines)[1:-1]
    widths = {row.width for row in rows}
    if len(widths) != 1 or widths == {1}:
        return False
    return all(_has_number(row.text, spaced) for row in rows)


def _has_number(text: str, spaced: Dialect) -> bool:
    words = (word.strip(spaced.quote) for word in text.split())
    return any(map(is_number, words))


def _by_first_row(candidates: list[Dialect], lines: list[str]) -> Dialect:
    """Choose when no delimiter gives even rows, so that a later step can report the better cause.

    That is the ragged row under a header that splits, or the lack of rows in a file of nothing but separators.
    """
    first_widths = {}
    for dialect in candidates:
        rows = _filled_rows(dialect, lines)
        first_widths[dialect] = rows[0].width if rows else 0

    widest = max(candidates, key=first_widths.__getitem__)
    if first_widths[widest] > 1:
        return widest
    for dialect in candidates:
        if first_widths[dialect] == 0:
            return dialect
    raise Invalid(
        "no_delimiter",
        "No comma, semicolon, tab or pipe splits the lines into columns.",
        remedy="Name the separator, as in delimiter=space. For a table of one column, set delimiter=comma.",
        field="delimiter",
    )
