"""Gives stored columns their plain form, from which scores and hashes are made.

A stored column keeps the type that its file declared, such as a decimal, a boolean or a duration.
"""

import hashlib
import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from foldwise_client.schemas.reading import Column, ColumnType

TIMESTAMP = pa.timestamp("us")
HASH_VERSION = "2:"
_BOOLEANS = pa.array(["True", "False", "TRUE", "FALSE"])
_MISSING_BITS = np.iinfo(np.int64).min


def stored_name(position: int) -> str:
    """Name a column in a stored file. Its real name, which may be any text, is kept elsewhere."""
    return f"c{position}"


def kept_text_name(position: int) -> str:
    """Name the stored column that keeps another column's text, as its file wrote it."""
    return f"t{position}"


def plain(cells: pa.Array | pa.ChunkedArray, kind: ColumnType) -> pa.Array:
    """Convert cells to their plain form: 64-bit floats, strings, or UTC microseconds. Missing values become null."""
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    if kind == "datetime":
        return cells.cast(TIMESTAMP, safe=False)

    if pa.types.is_duration(cells.type):
        cells = _seconds(cells)
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    return _plain_text(cells) if kind == "category" else _plain_numbers(cells)


def _seconds(durations: pa.Array) -> pa.Array:
    durations = durations.cast(pa.duration("us"), safe=False)
    microseconds = durations.cast(pa.int64())
    microseconds = microseconds.cast(pa.float64(), safe=False)
    return pc.divide(microseconds, 1e6)


def _plain_text(cells: pa.Array) -> pa.Array:
    text = cells.cast(pa.string())
    # No database stores NUL, and a label may end up in one.
    if may_contain(text, "\x00"):
        return pc.replace_substring(text, "\x00", "")
    return text


def _plain_numbers(cells: pa.Array) -> pa.Array:
    if cells.type == pa.float32() or pa.types.is_decimal(cells.type):
        # By way of its digits, so that 0.1 is the same number here as in a CSV file.
        cells = cells.cast(pa.string())
    numbers = cells.cast(pa.float64(), safe=False)
    # Adding zero turns -0 into 0, which must count as the same value.
    return pc.add(numbers, 0.0)


def may_contain(text: pa.Array, character: str) -> bool:
    """Say quickly whether any cell may hold an ASCII character.

    It looks at the array's raw bytes, which may also hold cells that were sliced off or made null.
    """
    _validity, _offsets, content = text.buffers()
    if content is None:
        return False
    raw_bytes = np.frombuffer(content, np.uint8)
    is_match = raw_bytes == ord(character)
    return bool(is_match.any())


def hash_of_values(file: pq.ParquetFile, columns: Sequence[Column]) -> str:
    """Hash a stored table. The same names and values give the same hash, whatever format and types they came in."""
    column_hashes = [_ColumnHash(column) for column in columns]
    stored_names = [stored_name(position) for position in range(len(columns))]
    for group in range(file.num_row_groups):
        stored_columns = file.read_row_group(group, stored_names).columns
        for column_hash, cells in zip(column_hashes, stored_columns, strict=True):
            column_hash.add(cells)

    description = json.dumps([column_hash.describe() for column_hash in column_hashes])
    table_hash = hashlib.sha256(description.encode())
    return HASH_VERSION + table_hash.hexdigest()


class _ColumnHash:
    """Hashes one column, part by part. A category is hashed as its labels joined together, and their lengths."""

    def __init__(self, column: Column) -> None:
        self._column = column
        self._numbers = hashlib.sha256()
        self._labels = hashlib.sha256()

    def add(self, stored: pa.ChunkedArray) -> None:
        cells = plain(stored, self._column.type)
        if self._column.type == "category":
            self._add_labels(cells)
        else:
            self._add_numbers(cells)

    def _add_labels(self, labels: pa.Array) -> None:
        if self._column.distinct <= 2:
            # A frame's booleans are `true` and `false`, and pandas or Excel saves them with capitals.
            is_boolean = pc.is_in(labels, _BOOLEANS)
            labels = pc.if_else(is_boolean, pc.ascii_lower(labels), labels)

        one_list = pa.ListArray.from_arrays([0, len(labels)], labels.fill_null(""))
        [joined_labels] = pc.binary_join(one_list, "")
        self._labels.update(joined_labels.as_buffer())

        lengths = pc.binary_length(labels)
        self._add_numbers(lengths.cast(pa.int64()))

    def _add_numbers(self, numbers: pa.Array) -> None:
        bits = numbers.view(pa.int64())
        bits = bits.fill_null(_MISSING_BITS)
        self._numbers.update(bits.to_numpy())

    def describe(self) -> list[str]:
        return [self._column.name, self._column.type, self._numbers.hexdigest(), self._labels.hexdigest()]
