"""What stands for a missing value."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from foldwise.core.reading.cells.raw_bytes import may_hold_white_space

# `None` is absent on purpose: it is a real level in many tables.
USUAL_MARKERS = (
    *("NA", "N/A", "n/a", "?", "NaN", "nan", "NULL", "null", "<NA>", "NaT", "\\N"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
)
# Missing values among numbers or dates, where they can mean nothing else, but possible labels among text.
VALUE_MARKERS = ("-", "--", "\u2013", "\u2014", ".", "..", "na", "Na", "n.a.", "N.A.", "N/a", "Null", "NAN", "#NV")


def blanked(cells: pa.Array, markers: Sequence[str]) -> pa.Array:
    """Trim text cells, and make them null where they are blank or hold a marker."""
    if may_hold_white_space(cells):
        cells = pc.utf8_trim_whitespace(cells)
    missing_texts = pa.array(["", *markers], pa.string())
    return with_nulls(cells, pc.is_in(cells, missing_texts))


def with_nulls(cells: pa.Array, is_missing: pa.Array) -> pa.Array:
    if not is_missing.true_count:
        return cells
    return pc.if_else(is_missing, pa.scalar(None, cells.type), cells)


def holds_marker(cells: pa.Array, markers: Sequence[str]) -> bool:
    trimmed = pc.utf8_trim_whitespace(cells)
    is_marker = pc.is_in(trimmed, pa.array(markers, pa.string()))
    return bool(is_marker.true_count)
