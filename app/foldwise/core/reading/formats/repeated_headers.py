"""Leaves out a header that comes again, as it does where two exports were joined."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.core.data.arrays import Bools
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.reading.cells.chunks import Chunk
from foldwise.core.reading.cells.reading import Reading
from foldwise.core.reading.columns.names import tidy
from foldwise_client.errors import Invalid, listed

HEADER_REPEATED = finding_kind("repeated_header_skipped", "warning", "Rows that repeat the header were left out.")


def without_repeated_headers(chunks: Iterator[Chunk], names: list[str], reading: Reading) -> Iterator[Chunk]:
    named_positions = [position for position, name in enumerate(names) if tidy(name)]
    # A single name could as well be a label.
    if len(named_positions) < 2:
        yield from chunks
        return

    lines: list[int] = []
    for chunk in chunks:
        is_header = _header_rows(chunk, names, named_positions)
        lines += chunk.lines[is_header].tolist()
        if not is_header.all():
            yield chunk.filter(~is_header)

    if lines:
        reading.read_as.repeated_headers = len(lines)
        message = f"The header comes again, as when exports are joined. These lines were left out: {listed(lines)}."
        remedy = "Check that the parts belong in one table, and that no row is in two of them."
        reading.report(HEADER_REPEATED(message, remedy=remedy, line=lines[0], lines=lines[:100]))


def _header_rows(chunk: Chunk, names: list[str], named_positions: list[int]) -> Bools:
    """Mark the rows that repeat the header. One that has the names in another order is refused."""
    header = [tidy(names[position]) for position in named_positions]
    # A second export may begin with a byte-order mark, so the last cell is the one to look up.
    last_cells = pc.utf8_trim_whitespace(chunk.columns[named_positions[-1]])
    spellings = pa.array([*names, *header])
    is_suspect = np.asarray(pc.is_in(last_cells, spellings))

    is_header = np.zeros(len(chunk), dtype=bool)
    if not is_suspect.any():
        return is_header

    suspects = chunk.filter(is_suspect).rows()
    for row_number, row in zip(np.flatnonzero(is_suspect), suspects, strict=True):
        cells = [tidy(row.cells[position]).strip('"') for position in named_positions]
        if cells == header:
            is_header[row_number] = True
        elif sorted(cells) == sorted(header):
            message = f"Line {row.line} repeats the header with its columns in another order."
            raise Invalid("reordered_header", message, remedy="Export both parts with one order of columns.")
    return is_header
