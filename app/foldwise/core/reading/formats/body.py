"""Checks the rows under the header, and leaves out empty rows and a footer."""

import re
from collections import deque
from collections.abc import Iterator

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.reading.cells.chunks import Chunk, ChunkBuilder, Reading, TextRow
from foldwise.core.reading.formats.layout import Layout
from foldwise.core.reading.formats.stray_rows import without_repeated_headers, without_totals
from foldwise_client.errors import Invalid, listed, quoted

SEPARATORS_SKIPPED = finding_kind("separators_skipped", "info", "Rows that hold only separators were left out.")
FOOTER_SKIPPED = finding_kind("footer_skipped", "warning", "A totals row at the end was left out.")

_TOTAL = re.compile(r"(grand |overall )?(totals?|totale|totaal|sum|summe|gesamt|合计|合計|итого) ?:?", re.IGNORECASE)
_ROWS_COMPARED = 50


def body_chunks(parts: Iterator[TextRow | Chunk], layout: Layout, reading: Reading) -> Iterator[Chunk]:
    chunks = _whole_rows(parts, layout, reading)
    return without_totals(without_repeated_headers(chunks, layout.names, reading), reading)


def _whole_rows(parts: Iterator[TextRow | Chunk], layout: Layout, reading: Reading) -> Iterator[Chunk]:
    builder = ChunkBuilder()
    held: deque[TextRow] = deque()

    def release(keep: int) -> Iterator[Chunk]:
        while len(held) > keep:
            yield from builder.add(_fitted(held.popleft(), layout))

    footer = reading.options.skip_footer
    for part in parts:
        if isinstance(part, Chunk):
            yield from release(0)
            yield from builder.flush()
            yield part
        elif not part.is_empty:
            held.append(part)
            yield from release(footer or _ROWS_COMPARED)
        else:
            reading.skip_empty(part)
    if stray := reading.separator_lines:
        message = f"These lines hold only separators, and were left out: {listed(stray)}."
        reading.findings.append(SEPARATORS_SKIPPED(message, remedy="None is needed.", lines=stray[:100]))
    reading.read_as.skip_footer = _footer_length(list(held), reading) if footer is None else footer
    for _ in range(min(reading.read_as.skip_footer, len(held))):
        held.pop()
    yield from release(0)
    yield from builder.flush()


def _fitted(row: TextRow, layout: Layout) -> TextRow:
    width, count = len(layout.names), len(row.cells)
    if count == width:
        return row
    if layout.needed <= count < width:
        return TextRow(row.line, row.cells + [""] * (width - count))
    if count > width:
        fault = f"the first extra one is {quoted(row.cells[width])}"
        remedy = "Put quotes around cells that hold the delimiter, or set delimiter or skip_rows."
    else:
        fault = f"it ends before column {quoted(layout.names[count] or count + 1)}, so the file may be truncated"
        remedy = "Complete the line. For a title set skip_rows, and for notes under the table set skip_footer."
    raise Invalid(
        "ragged_row", f"Line {row.line} has {count} cells where {width} are expected: {fault}.", remedy=remedy
    )


def _footer_length(rows: list[TextRow], reading: Reading) -> int:
    # A closing code fence, or the end-of-file mark of DOS.
    marks = int(bool(rows) and rows[-1].filled in (["```"], ["\x1a"]))
    if len(rows) - marks < 3:
        return marks
    *above, last = rows[: len(rows) - marks]
    labels = [cell for cell in last.filled if any(map(str.isalpha, cell))]
    if len(labels) != 1 or not _TOTAL.fullmatch(labels[0]) or any(labels[0] in row.filled for row in above):
        return marks
    message = f"Line {last.line}, labelled {quoted(labels[0])}, was left out as a totals row."
    reading.findings.append(FOOTER_SKIPPED(message, remedy="To keep it, set skip_footer=0.", line=last.line))
    return marks + 1
