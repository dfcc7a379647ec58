"""What is known of a column's cells before its type is decided."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from foldwise_client.schemas.reading import DateOrder, DecimalMark

Style = DecimalMark | DateOrder
"""A way to read text: as numbers with some decimal mark, or as dates in some order."""

_BYTES_PER_SPELLING = 50


class Example(NamedTuple):
    """A cell to show in a message."""

    line: int
    text: str


@dataclass
class ColumnStats:
    """Counts over all of a column's cells. Each example is the first of its kind, or None if there is none."""

    values: int = 0
    """The cells that are neither missing nor markers such as `-`."""
    readable: Counter[Style] = field(default_factory=Counter)
    """By style, how many values it can read."""
    unreadable: dict[Style, Example] = field(default_factory=dict)
    """By style, a value that it cannot read."""

    marker: Example | None = None
    """A cell such as `-`, which is missing among numbers or dates, and a label among text."""
    leading_zero: Example | None = None
    too_long: Example | None = None
    """A whole number with more digits than a float keeps."""
    depends_on_mark: Example | None = None
    """A number such as 1,200, which both decimal marks can read, as different values."""
    depends_on_order: Example | None = None
    """A date such as 01/02/2024, which several orders can read, as different days."""
    in_future: dict[DateOrder, Example] = field(default_factory=dict)
    """By order, a date whose two-digit year puts it in the future."""

    symbols: set[str] = field(default_factory=set)
    """The currency and percent signs that stand beside numbers."""
    has_fractions: bool = False
    all_written_as_integers: bool = True
    has_dates_other_than_iso: bool = False
    spellings: pa.Array | None = field(default_factory=lambda: pa.array([], pa.string()))
    """The different texts, or None once there are too many for the column to hold codes."""

    def reads_as(self, style: Style) -> bool:
        """Whether this style can read every value."""
        return self.readable[style] == self.values

    def add(self, later: "ColumnStats") -> None:
        """Take in the counts of a later chunk of the same column."""
        self.values += later.values
        self.readable += later.readable
        self.unreadable = later.unreadable | self.unreadable

        self.marker = self.marker or later.marker
        self.leading_zero = self.leading_zero or later.leading_zero
        self.too_long = self.too_long or later.too_long
        self.depends_on_mark = self.depends_on_mark or later.depends_on_mark
        self.depends_on_order = self.depends_on_order or later.depends_on_order
        self.in_future = later.in_future | self.in_future

        self.symbols |= later.symbols
        self.has_fractions |= later.has_fractions
        self.all_written_as_integers &= later.all_written_as_integers
        self.has_dates_other_than_iso |= later.has_dates_other_than_iso

    def add_spellings(self, cells: pa.Array, *, most: int) -> None:
        if self.spellings is None:
            return
        new_spellings = pc.unique(cells).drop_null()
        spellings = pc.unique(pa.concat_arrays([self.spellings, new_spellings]))
        is_small = len(spellings) <= most and spellings.nbytes <= _BYTES_PER_SPELLING * most
        self.spellings = spellings if is_small else None
