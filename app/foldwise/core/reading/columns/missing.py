"""What stands for a missing value."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

# `None` is absent on purpose: it is a real level in many tables.
USUAL_MARKERS = (
    *("NA", "N/A", "n/a", "?", "NaN", "nan", "NULL", "null", "<NA>", "NaT", "\\N"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
)
# Missing values among numbers or dates, where they can mean nothing else, but possible labels among text.
VALUE_MARKERS = ("-", "--", "\u2013", "\u2014", ".", "..", "na", "Na", "n.a.", "N.A.", "N/a", "Null", "NAN", "#NV")


def blanked(cells: pa.Array, markers: Sequence[str]) -> pa.Array:
    """The cells without padding, and null where they are blank or hold a marker."""
    cells = pc.utf8_trim_whitespace(cells)
    missing = pc.is_in(cells, pa.array(["", *markers], pa.string()))
    return pc.if_else(missing, pa.scalar(None, pa.string()), cells) if missing.true_count else cells
