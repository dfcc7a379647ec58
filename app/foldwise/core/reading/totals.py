"""Finds rows that hold totals of other rows, and so are not data.

`Total` can be a real label, so only the plainest case is left out unasked: a last row with no other words in it.
Other rows that are labelled as totals, and a last row that is the sum of those above, are kept with a warning.
"""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from foldwise.core.data.arrays import Bools, Floats, Ints
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.reading.cells.chunks import Chunk, TextRow
from foldwise.core.reading.cells.raw_bytes import may_hold_letters
from foldwise.core.reading.cells.reading import Reading
from foldwise_client.errors import listed, quoted

FOOTER_SKIPPED = finding_kind("footer_skipped", "warning", "A totals row at the end was left out.")
POSSIBLE_TOTALS = finding_kind("possible_totals_row", "warning", "Some rows look like totals of the rows above them.")
TOTALS_SKIPPED = finding_kind("totals_rows_skipped", "warning", "Rows were left out as totals, as was asked.")

_TOTAL_WORDS = "totals?|totale|totaal|sum|summe|gesamt|合计|合計|итого"
_SUBTOTAL_WORDS = "sub[- ]?totals?|subtotale|sous-total|zwischensumme|(gesamt|teil)?ergebnis|average|mean|小计|小計"
_ANY_WORD = f"({_TOTAL_WORDS}|{_SUBTOTAL_WORDS})"
# A label that ends or begins with such a word, as "North total" and "Total: North" do.
_TOTALS_LABEL = rf"(?i)(^|[\s(]){_ANY_WORD}[:)*\s]*$|^[\s*]*{_ANY_WORD}[-\s:(]"
_GRAND_TOTAL_LABEL = re.compile(rf"(?i)(grand |overall )?({_TOTAL_WORDS}) ?:?")
# A row's label stands among its first cells.
_LABEL_COLUMNS = 4


def ends_in_grand_total(last_rows: list[TextRow], reading: Reading) -> bool:
    """Whether the very last row is to be left out: its only label is a word for total, which no row above has."""
    if len(last_rows) < 3:
        return False
    *rows_above, last = last_rows
    labels = [cell for cell in last.filled if any(map(str.isalpha, cell))]
    if len(labels) != 1 or not _GRAND_TOTAL_LABEL.fullmatch(labels[0]):
        return False
    if any(labels[0] in row.filled for row in rows_above):
        return False

    message = f"Line {last.line}, labelled {quoted(labels[0])}, was left out as a totals row."
    reading.report(FOOTER_SKIPPED(message, remedy="To keep it, set skip_footer=0.", line=last.line))
    return True


def check_labelled_totals(chunks: Iterator[Chunk], reading: Reading) -> Iterator[Chunk]:
    """Pass the chunks on. Rows that are labelled as totals are left out with `skip_totals`, and else reported."""
    skip = reading.options.skip_totals
    if skip is False:
        yield from chunks
        return

    row_count = 0
    positions: list[int] = []
    lines: list[int] = []
    for chunk in chunks:
        is_total = _is_labelled_as_total(chunk)
        positions += (row_count + np.flatnonzero(is_total)).tolist()
        lines += chunk.lines[is_total].tolist()
        row_count += len(chunk)
        if not skip:
            yield chunk
        elif not is_total.all():
            yield chunk.filter(~is_total)
    if not positions:
        return

    lines = lines[:100]
    if skip:
        reading.read_as.totals_rows = len(positions)
        message = f"Rows that are labelled as totals or averages were left out, on lines {listed(lines)}."
        remedy = "If some are data, such as a shop named Total, remove the real totals from the file instead."
        reading.report(TOTALS_SKIPPED(message, remedy=remedy, line=lines[0], lines=lines))
    elif _stand_where_totals_do(np.array(positions), row_count):
        message = f"Rows that are labelled as totals or averages were kept as data, on lines {listed(lines)}."
        remedy = "To leave them out, set skip_totals=true. If they are data, set skip_totals=false."
        reading.report(POSSIBLE_TOTALS(message, remedy=remedy, line=lines[0], lines=lines))


def ends_in_sum(values: Floats) -> bool:
    """Whether a column's last number is the sum of those above it."""
    last = values[-1]
    above = values[:-1]
    with np.errstate(all="ignore"):
        if last == 0 or not np.isfinite(last) or not np.isclose(above.sum(), last, atol=0):
            return False
    # Small numbers of both signs can match by chance, but not as the largest of several.
    has_several = np.count_nonzero(values) > 4
    if not has_several:
        return False
    largest_above = np.abs(above).max()
    return bool(abs(last) > largest_above)


def warn_of_sums(names: list[str], reading: Reading) -> None:
    """Warn that these columns end in their sum, unless the last row has been dealt with already."""
    has_warned = any(finding.code == POSSIBLE_TOTALS.code for finding in reading.findings)
    if not names or has_warned or reading.options.skip_footer is not None:
        return
    message = f"In the last row, {quoted(names[0])} is the sum of the values above it. The row was kept."
    # Only the formats that may have a header, text and workbooks, take `skip_footer`.
    if reading.read_as.header is None:
        remedy = "If it is a totals row, remove it."
    else:
        remedy = "If it is a totals row, remove it or set skip_footer=1."
    reading.report(POSSIBLE_TOTALS(message, remedy=remedy, columns=names[:20]))


def _is_labelled_as_total(chunk: Chunk) -> Bools:
    is_total = np.zeros(len(chunk), dtype=bool)
    for cells in chunk.columns[:_LABEL_COLUMNS]:
        if may_hold_letters(cells):
            has_label = pc.match_substring_regex(cells, _TOTALS_LABEL)
            is_total |= np.asarray(has_label.fill_null(False))
    return is_total


def _stand_where_totals_do(positions: Ints, row_count: int) -> bool:
    """Totals open or close blocks of rows, the outermost block too. A real label falls anywhere."""
    # The last block's subtotal and the grand total may follow each other.
    is_at_end = positions >= row_count - 2
    frames_table = is_at_end.any() or positions[0] == 0
    distances = np.diff(positions[~is_at_end])
    have_rows_between = (distances > 1).all()
    are_minority = 2 * len(positions) < row_count
    return bool(frames_table and have_rows_between and are_minority)
