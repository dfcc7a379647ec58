"""The second pass over the cells: converts them, and writes the table as Parquet.

The file's columns are named by position: c0, c1 and so on hold the values. After them, a column such as t1 holds the
text of c1, where that is kept.
"""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from foldwise.core.data.plain import plain
from foldwise.core.reading.cells.reading import Reading
from foldwise.core.reading.cells.threads import in_parallel
from foldwise.core.reading.columns.conversion import Conversion, convert
from foldwise.core.reading.staging import StagedTable


def write(staged: StagedTable, conversions: dict[int, Conversion], destination: Path, reading: Reading) -> None:
    """Write the columns that have a conversion, which is keyed by their position in the uploaded file."""
    value_fields = []
    text_fields = []
    for number, conversion in enumerate(conversions.values()):
        value_fields.append(conversion.field.with_name(f"c{number}"))
        if conversion.keeps_text:
            text_fields.append(pa.field(f"t{number}", pa.string()))
    schema = pa.schema(value_fields + text_fields)

    def converted(chunk_file: Path) -> pa.Table:
        cells = staged.take_columns(chunk_file)
        values = [convert(cells[position], conversion, reading) for position, conversion in conversions.items()]
        texts = [cells[position] for position, conversion in conversions.items() if conversion.keeps_text]
        return pa.table(values + texts, schema=schema)

    _write_parquet(in_parallel(converted, staged.chunk_files), schema, destination)


def respell(path: Path, changes: dict[int, dict[str, str]], reading: Reading, *, keep_text: bool) -> None:
    """Write the table again with some labels replaced. `changes` is keyed by the column's position."""
    old_labels = {position: pa.array(pairs.keys(), pa.string()) for position, pairs in changes.items()}
    new_labels = {position: pa.array(pairs.values(), pa.string()) for position, pairs in changes.items()}

    def respelled(table: pa.Table) -> pa.Table:
        for position in changes:
            labels = plain(table[position], "category")
            if keep_text and f"t{position}" not in table.column_names:
                table = table.append_column(f"t{position}", labels)
            replacements = new_labels[position].take(pc.index_in(labels, old_labels[position]))
            field = table.field(position)
            table = table.set_column(position, field, pc.coalesce(replacements, labels).cast(field.type))
        return table

    original = path.replace(reading.scratch / "before-respelling")
    with pq.ParquetFile(original) as file:
        schema = respelled(file.schema_arrow.empty_table()).schema
        row_groups = (file.read_row_group(group) for group in range(file.num_row_groups))
        _write_parquet(map(respelled, row_groups), schema, path)


def _write_parquet(tables: Iterable[pa.Table], schema: pa.Schema, path: Path) -> None:
    text_columns = [field.name for field in schema if field.type == pa.string() or pa.types.is_dictionary(field.type)]
    with pq.ParquetWriter(path, schema, use_dictionary=text_columns, write_statistics=False) as writer:
        for table in tables:
            writer.write_table(table)
