"""Finds rows inside a table that are not data: the header of a second export, and subtotals."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.core.data.arrays import Bools
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.reading.cells.chunks import Chunk, Reading
from foldwise.core.reading.columns.names import tidy
from foldwise_client.errors import Invalid, listed

HEADER_REPEATED = finding_kind("repeated_header_skipped", "warning", "Rows that repeat the header were left out.")
POSSIBLE_TOTALS = finding_kind("possible_totals_row", "warning", "Some rows look like totals of the rows above them.")
TOTALS_SKIPPED = finding_kind("totals_rows_skipped", "warning", "Rows were left out as totals, as was asked.")

_WORDS = "(sub[- ]?)?totals?|totale|totaal|subtotale|sous-total|sum|(zwischen)?summe|"
_WORDS += "gesamt|(gesamt|teil)?ergebnis|average|mean|итого"
_TOTAL = rf"(?i)(^|[\s(])({_WORDS})[:)*\s]*$|^[\s*]*({_WORDS})[-\s:(]|^(合计|合計|小计|小計)$"
# A row's label stands among its first cells.
_LABEL_COLUMNS = 4


def without_repeated_headers(chunks: Iterator[Chunk], names: list[str], reading: Reading) -> Iterator[Chunk]:
    named = {position: tidy(name) for position, name in enumerate(names) if tidy(name)}
    if len(named) < 2:
        yield from chunks
        return
    wanted, lines = list(named.values()), []
    # A second export may begin with a byte-order mark, so the last cell is the one to look up.
    last, lookup = max(named), pa.array([*names, *wanted])
    for chunk in chunks:
        repeats = np.zeros(len(chunk.lines), dtype=bool)
        suspects = np.flatnonzero(pc.is_in(pc.utf8_trim_whitespace(chunk.columns[last]), lookup))
        columns = (chunk.columns[position].take(suspects).to_pylist() for position in named) if len(suspects) else ()
        for row, *cells in zip(suspects, *columns, strict=True):
            found = [tidy(cell or "").strip('"') for cell in cells]
            repeats[row] = found == wanted
            if not repeats[row] and sorted(found) == sorted(wanted):
                message = f"Line {chunk.lines[row]} repeats the header with its columns in another order."
                raise Invalid("reordered_header", message, remedy="Export both parts with one order of columns.")
        lines += chunk.lines[repeats].tolist()
        yield from _without(chunk, repeats)
    if lines:
        reading.read_as.repeated_headers = len(lines)
        message = f"The header comes again, as when exports are joined. These lines were left out: {listed(lines)}."
        remedy = "Check that the parts belong in one table, and that no row is in two of them."
        reading.findings.append(HEADER_REPEATED(message, remedy=remedy, line=lines[0], lines=lines[:100]))


def without_totals(chunks: Iterator[Chunk], reading: Reading) -> Iterator[Chunk]:
    """Leaves them out only when asked to, since `Total` can be a real label."""
    skip, rows = reading.options.skip_totals, 0
    positions, lines = [], []
    for chunk in chunks:
        labelled = np.zeros(len(chunk.lines), dtype=bool)
        for cells in chunk.columns[:_LABEL_COLUMNS] if skip is not False else []:
            labelled |= np.asarray(pc.match_substring_regex(cells, _TOTAL).fill_null(False))
        positions.append(rows + np.flatnonzero(labelled))
        lines.append(chunk.lines[labelled])
        rows += len(labelled)
        yield from _without(chunk, labelled) if skip else [chunk]
    if not positions or not (found := np.concatenate(positions)).size:
        return
    shown = np.concatenate(lines)[:100].tolist()
    # Totals open or close blocks of rows, the outermost block too. A real label falls anywhere.
    frames_blocks = (found[-1] >= rows - 2 or found[0] == 0) and (np.diff(found[found < rows - 2]) > 1).all()
    if skip:
        reading.read_as.totals_rows = len(found)
        message = f"Rows that are labelled as totals or averages were left out, on lines {listed(shown)}."
        remedy = "If some are data, such as a shop named Total, remove the real totals from the file instead."
        reading.findings.append(TOTALS_SKIPPED(message, remedy=remedy, line=shown[0], lines=shown))
    elif frames_blocks and 2 * len(found) < rows:
        message = f"Rows that are labelled as totals or averages were kept as data, on lines {listed(shown)}."
        remedy = "To leave them out, set skip_totals=true. If they are data, set skip_totals=false."
        reading.findings.append(POSSIBLE_TOTALS(message, remedy=remedy, line=shown[0], lines=shown))


def _without(chunk: Chunk, dropped: Bools) -> Iterator[Chunk]:
    if not dropped.any():
        yield chunk
    elif not dropped.all():
        yield Chunk([cells.filter(~dropped) for cells in chunk.columns], chunk.lines[~dropped])
