"""The second pass over the cells: converts them, and writes the table as Parquet.

The file's columns are named by position: c0, c1 and so on hold the values. After them, a column such as t1 holds the
text of c1, where that is kept.
"""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from foldwise.core.data.plain import kept_text_name, plain, stored_name
from foldwise.core.reading.cells.reading import Reading
from foldwise.core.reading.cells.threads import in_parallel
from foldwise.core.reading.columns.conversion import Conversion, convert
from foldwise.core.reading.staging import StagedTable


def write(staged: StagedTable, conversions: dict[int, Conversion], destination: Path, reading: Reading) -> None:
    """Write the columns that have a conversion, which is keyed by their position in the uploaded file."""
    schema = _schema_of(conversions.values())

    def converted(chunk_file: Path) -> pa.Table:
        uploaded_columns = staged.take_columns(chunk_file)
        values = []
        texts = []
        for position, conversion in conversions.items():
            cells = uploaded_columns[position]
            values.append(convert(cells, conversion, reading))
            if conversion.keeps_text:
                texts.append(cells)
        return pa.table(values + texts, schema=schema)

    tables = in_parallel(converted, staged.chunk_files)
    _write_parquet(tables, schema, destination)


def respell(path: Path, changes: dict[int, dict[str, str]], reading: Reading, *, keep_text: bool) -> None:
    """Write the table again with some labels replaced. `changes` is keyed by the stored column's number."""
    respellings = {position: _Respelling(new_by_old) for position, new_by_old in changes.items()}

    def respelled(table: pa.Table) -> pa.Table:
        for position, respelling in respellings.items():
            labels = plain(table[position], "category")
            text_name = kept_text_name(position)
            if keep_text and text_name not in table.column_names:
                table = table.append_column(text_name, labels)

            field = table.field(position)
            new_labels = respelling.apply(labels).cast(field.type)
            table = table.set_column(position, field, new_labels)
        return table

    original = path.replace(reading.scratch / "before-respelling")
    with pq.ParquetFile(original) as file:
        schema = respelled(file.schema_arrow.empty_table()).schema
        row_groups = (file.read_row_group(group) for group in range(file.num_row_groups))
        _write_parquet(map(respelled, row_groups), schema, path)


class _Respelling:
    """Replaces some labels of one column, and leaves the others."""

    def __init__(self, new_by_old: dict[str, str]) -> None:
        self._old = pa.array(new_by_old.keys(), pa.string())
        self._new = pa.array(new_by_old.values(), pa.string())

    def apply(self, labels: pa.Array) -> pa.Array:
        position_in_old = pc.index_in(labels, self._old)
        replacements = self._new.take(position_in_old)
        return pc.coalesce(replacements, labels)


def _schema_of(conversions: Iterable[Conversion]) -> pa.Schema:
    value_fields = []
    text_fields = []
    for position, conversion in enumerate(conversions):
        value_field = conversion.field.with_name(stored_name(position))
        value_fields.append(value_field)
        if conversion.keeps_text:
            text_field = pa.field(kept_text_name(position), pa.string())
            text_fields.append(text_field)
    return pa.schema(value_fields + text_fields)


def _holds_text(field: pa.Field) -> bool:
    return bool(field.type == pa.string() or pa.types.is_dictionary(field.type))


def _write_parquet(tables: Iterable[pa.Table], schema: pa.Schema, path: Path) -> None:
    text_columns = [field.name for field in schema if _holds_text(field)]
    with pq.ParquetWriter(path, schema, use_dictionary=text_columns, write_statistics=False) as writer:
        for table in tables:
            writer.write_table(table)
