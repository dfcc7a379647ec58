"""Turns a column's cells into the values that are stored."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.core.reading.cells.chunks import Reading
from foldwise.core.reading.columns.dates import LATEST_YEAR, iso_dates, parse_dates
from foldwise.core.reading.columns.declared import without_markers
from foldwise.core.reading.columns.missing import blanked
from foldwise.core.reading.columns.numbers import bare, matches, numeric_markers, parse_numbers, plain_numbers
from foldwise.core.reading.columns.plans import ColumnPlan
from foldwise.core.reading.columns.spellings import as_digits

_ODD_SPACE = r"[\x{a0}\x{2007}\x{202f}]"
_INVISIBLE = r"[\x00\x{200b}\x{feff}]"


def convert(cells: pa.Array, plan: ColumnPlan, reading: Reading) -> pa.Array:
    markers = reading.read_as.missing_values
    if plan.declared is not None:
        return without_markers(cells, reading.options.missing_markers() or [])
    if plan.booleans:
        cells = as_digits(blanked(cells, markers))
    if plan.type == "number":
        return _numbers(cells, plan, markers).cast(plan.field.type)
    coded = cells.dictionary_encode()
    texts = blanked(coded.dictionary, markers)
    if plan.type == "category":
        return _labels(texts, plan, markers).take(coded.indices)
    if (dates := iso_dates(texts)) is None:
        (dates,) = parse_dates(texts, [plan.order], stated=True, latest_year=reading.options.latest_year or LATEST_YEAR)
    return dates.take(coded.indices)


def _numbers(cells: pa.Array, plan: ColumnPlan, markers: Sequence[str]) -> pa.Array:
    values = plain_numbers(cells, plan.decimal)
    if values is None:
        cells = blanked(cells, markers)
        values = plain_numbers(cells, plan.decimal)
    if values is None:
        values = parse_numbers(bare(cells), plan.decimal)
    # Adding zero turns -0 into 0, which is the same value and must count as one.
    numbers = values.to_numpy(zero_copy_only=False) + 0.0
    missing = np.isnan(numbers)
    if stand_ins := numeric_markers(markers, plan.decimal):
        missing |= np.isin(numbers, parse_numbers(pa.array(stand_ins), plan.decimal).to_numpy(zero_copy_only=False))
    return pa.array(numbers, mask=missing if missing.any() else None)


def _labels(texts: pa.Array, plan: ColumnPlan, markers: Sequence[str]) -> pa.Array:
    if plan.numeric_labels:
        texts = pc.replace_substring_regex(texts, r"^(-?\d+)\.0*$", r"\1")
    if matches(texts, r"[^\x01-\x7f]|\r"):
        texts = pc.replace_substring_regex(texts, r"\r\n?", "\n")
        texts = pc.replace_substring_regex(pc.replace_substring_regex(texts, _INVISIBLE, ""), _ODD_SPACE, " ")
        texts = blanked(texts, markers)
        # Accents and Hangul as macOS stores them. Arrow can take characters apart, but does not join them.
        apart = pc.match_substring_regex(texts, r"[\pM\x{1100}-\x{11ff}]").fill_null(False)
        joined = [unicodedata.normalize("NFC", text) for text in texts.filter(apart).to_pylist()]
        texts = pc.replace_with_mask(texts, apart, pa.array(joined, pa.string()))
    return texts
