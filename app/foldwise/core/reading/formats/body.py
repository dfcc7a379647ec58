"""Checks the rows under the header, and leaves out those that are not data."""

from collections import deque
from collections.abc import Iterator

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.reading.cells.chunks import Chunk, ChunkBuilder, TextRow
from foldwise.core.reading.cells.reading import Reading
from foldwise.core.reading.formats.layout import Layout
from foldwise.core.reading.formats.repeated_headers import without_repeated_headers
from foldwise.core.reading.totals import check_labelled_totals, ends_in_grand_total
from foldwise_client.errors import Invalid, listed, quoted

SEPARATORS_SKIPPED = finding_kind("separators_skipped", "info", "Rows that hold only separators were left out.")

# How many of the last rows are looked at to tell whether the very last is a total.
_ROWS_COMPARED = 50
# A closing code fence, and the end-of-file mark of DOS.
_END_MARKS = (["```"], ["\x1a"])


def body_chunks(parts: Iterator[TextRow | Chunk], layout: Layout, reading: Reading) -> Iterator[Chunk]:
    """Turn the rows under the header into chunks of data. A part that is a chunk has only whole, filled rows."""
    chunks = _without_empty_rows_and_footer(parts, layout, reading)
    chunks = without_repeated_headers(chunks, layout.names, reading)
    return check_labelled_totals(chunks, reading)


def _without_empty_rows_and_footer(
    parts: Iterator[TextRow | Chunk], layout: Layout, reading: Reading
) -> Iterator[Chunk]:
    builder = ChunkBuilder()
    # The latest rows wait here, since only the end of the file shows which of them are the footer.
    latest_rows: deque[TextRow] = deque()
    stated_footer = reading.options.skip_footer

    def pass_on_rows(*, keep: int) -> Iterator[Chunk]:
        while len(latest_rows) > keep:
            row = _at_full_width(latest_rows.popleft(), layout)
            yield from builder.add(row)

    for part in parts:
        if isinstance(part, Chunk):
            yield from pass_on_rows(keep=0)
            yield from builder.flush()
            yield part
        elif part.is_empty:
            reading.count_empty_row(part)
        else:
            latest_rows.append(part)
            yield from pass_on_rows(keep=stated_footer or _ROWS_COMPARED)
    _report_separator_lines(reading)

    footer = stated_footer
    if footer is None:
        footer = _footer_length(list(latest_rows), reading)
    reading.read_as.skip_footer = footer
    for _ in range(min(footer, len(latest_rows))):
        latest_rows.pop()
    yield from pass_on_rows(keep=0)
    yield from builder.flush()


def _at_full_width(row: TextRow, layout: Layout) -> TextRow:
    """Fill out a row that lacks only spare cells, and refuse any other row of the wrong width."""
    width = len(layout.names)
    count = len(row.cells)
    if layout.needed_cells <= count <= width:
        return row.widened(width)

    if count > width:
        fault = f"the first extra one is {quoted(row.cell(width))}"
        remedy = "Put quotes around cells that hold the delimiter, or set delimiter or skip_rows."
    else:
        next_column = layout.names[count] or count + 1
        fault = f"it ends before column {quoted(next_column)}, so the file may be truncated"
        remedy = "Complete the line. For a title set skip_rows, and for notes under the table set skip_footer."
    message = f"Line {row.line} has {count} cells where {width} are expected: {fault}."
    raise Invalid("ragged_row", message, remedy=remedy)


def _report_separator_lines(reading: Reading) -> None:
    lines = reading.separator_lines
    if lines:
        message = f"These lines hold only separators, and were left out: {listed(lines)}."
        reading.report(SEPARATORS_SKIPPED(message, remedy="None is needed.", lines=lines[:100]))


def _footer_length(last_rows: list[TextRow], reading: Reading) -> int:
    length = 0
    if last_rows and last_rows[-1].filled in _END_MARKS:
        last_rows = last_rows[:-1]
        length += 1
    if ends_in_grand_total(last_rows, reading):
        length += 1
    return length
