"""Turns a column's cells into the values that are stored."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.core.data.plain import TIMESTAMP
from foldwise.core.reading.cells.reading import Reading
from foldwise.core.reading.columns.dates import LATEST_YEAR, iso_dates, parse_dates
from foldwise.core.reading.columns.declared import without_markers
from foldwise.core.reading.columns.missing import blanked
from foldwise.core.reading.columns.numbers import (
    bare,
    blanked_with_plain_numbers,
    count_matches,
    numeric_markers,
    parse_numbers,
)
from foldwise.core.reading.columns.spellings import booleans_as_digits
from foldwise_client.schemas.reading import ColumnType, DateOrder, DecimalMark

PLAIN_TYPES = {"number": pa.float64(), "category": pa.string(), "datetime": TIMESTAMP}

_NO_BREAK_SPACE = r"[\x{a0}\x{2007}\x{202f}]"
_INVISIBLE = r"[\x00\x{200b}\x{feff}]"
_COMBINING = r"[\pM\x{1100}-\x{11ff}]"


@dataclass(frozen=True)
class Conversion:
    """How one column's cells become values."""

    type: ColumnType
    decimal: DecimalMark = "."
    order: DateOrder = "dmy"
    stores_integers: bool = False
    has_booleans: bool = False
    """Whether true and false stand among ones and zeros."""
    has_numeric_labels: bool = False
    """Whether it is a category of numbers, in which 1.0 is the label 1."""
    declared: pa.Field | None = None
    """Set when the cells are stored as they came."""
    keeps_text: bool = False
    """Whether the cells' text is stored too, since another reading could give other values."""

    @property
    def field(self) -> pa.Field:
        if self.declared is not None:
            return self.declared
        return pa.field("", pa.int64() if self.stores_integers else PLAIN_TYPES[self.type])


def convert(cells: pa.Array, conversion: Conversion, reading: Reading) -> pa.Array:
    """Convert one chunk of a column."""
    if conversion.declared is not None:
        # In a typed column, only what the caller lists is taken for a missing value.
        return without_markers(cells, reading.options.missing_markers() or [])

    markers = reading.read_as.missing_values
    if conversion.has_booleans:
        cells = booleans_as_digits(blanked(cells, markers))
    if conversion.type == "number":
        return to_numbers(cells, conversion.decimal, markers).cast(conversion.field.type)
    if conversion.type == "datetime":
        return to_dates(cells, conversion.order, markers, latest_year=reading.options.latest_year)
    return to_labels(cells, markers, are_numbers=conversion.has_numeric_labels)


def to_numbers(cells: pa.Array, mark: DecimalMark, markers: Sequence[str]) -> pa.Array:
    """Read text as floats. A marker, or any other text that is no number, gives null."""
    cells, values = blanked_with_plain_numbers(cells, mark, markers)
    if values is None:
        values = parse_numbers(bare(cells), mark)

    # Adding zero turns -0 into 0, which is the same value and must count as one.
    numbers = values.to_numpy(zero_copy_only=False) + 0.0
    is_missing = np.isnan(numbers)
    marker_texts = numeric_markers(markers, [mark])
    if marker_texts:
        marker_values = parse_numbers(pa.array(marker_texts), mark).to_numpy(zero_copy_only=False)
        is_missing |= np.isin(numbers, marker_values)
    return pa.array(numbers, mask=is_missing if is_missing.any() else None)


def to_dates(cells: pa.Array, order: DateOrder, markers: Sequence[str], *, latest_year: int | None) -> pa.Array:
    """Read text as moments in UTC. A marker, or any other text that is no date in this order, gives null."""
    coded = cells.dictionary_encode()
    texts = blanked(coded.dictionary, markers)
    dates = iso_dates(texts)
    if dates is None:
        (dates,) = parse_dates(texts, [order], stated=True, latest_year=latest_year or LATEST_YEAR)
    return dates.take(coded.indices)


def to_labels(cells: pa.Array, markers: Sequence[str], *, are_numbers: bool = False) -> pa.Array:
    """Read text as labels, without the differences that nobody can see. A marker gives null."""
    coded = cells.dictionary_encode()
    labels = blanked(coded.dictionary, markers)
    if are_numbers:
        labels = pc.replace_substring_regex(labels, r"^(-?\d+)\.0*$", r"\1")

    if count_matches(labels, r"[^\x01-\x7f]|\r"):
        labels = pc.replace_substring_regex(labels, r"\r\n?", "\n")
        labels = pc.replace_substring_regex(labels, _INVISIBLE, "")
        labels = pc.replace_substring_regex(labels, _NO_BREAK_SPACE, " ")
        labels = _composed(blanked(labels, markers))
    return labels.take(coded.indices)


def _composed(labels: pa.Array) -> pa.Array:
    """Join accents and Hangul that are stored apart, as on macOS. Arrow can only take characters apart."""
    is_apart = pc.match_substring_regex(labels, _COMBINING).fill_null(False)
    apart = labels.filter(is_apart).to_pylist()
    joined = [unicodedata.normalize("NFC", label) for label in apart]
    return pc.replace_with_mask(labels, is_apart, pa.array(joined, pa.string()))
