"""Streams a table to the caller as CSV or Parquet, one part at a time, so that the whole is never in memory."""

import io
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Annotated, Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from fastapi import Header, Query
from fastapi.responses import StreamingResponse

from foldwise_client.schemas.csv_text import PLAIN_NUMBER, RISKY

ExportFormat = Literal["csv", "parquet"]
MEDIA_TYPES = {"csv": "text/csv", "parquet": "application/vnd.apache.parquet"}
NEEDS_QUOTES = '[",;\t\r\n]'
FILE_TYPE = "application/octet-stream"
DOCUMENTED_FILE: dict[int | str, dict[str, Any]] = {
    200: {"content": {FILE_TYPE: {"schema": {"type": "string", "format": "binary"}}}}
}
BYTES_AT_ONCE = 1024**2


def documented(*formats: ExportFormat) -> dict[int | str, dict[str, Any]]:
    """Describe, for the OpenAPI document, a reply that is a file in one of these formats."""
    content = {}
    for format in formats:
        content[MEDIA_TYPES[format]] = {"schema": {"type": "string", "format": "binary"}}
    return {200: {"content": content}}


async def table_format(
    format: Annotated[
        ExportFormat | None, Query(description="Left out, the Accept header decides, and then CSV.")
    ] = None,
    accept: Annotated[str, Header(include_in_schema=False)] = "",
) -> ExportFormat:
    """Read which format the caller wants."""
    if format is not None:
        return format
    return "parquet" if "parquet" in accept else "csv"


def export(parts: Iterable[pa.Table], format: ExportFormat, *, name: str) -> StreamingResponse:
    """Stream the parts as one file. There must be at least one, and all must have the same schema.

    `name` goes into a header as it is, so it is ours and never a caller's.
    """
    chunks = _csv_chunks(parts) if format == "csv" else _parquet_chunks(parts)
    # The first chunk is made now, while a failure can still be answered as one.
    first_chunk = next(chunks)
    headers = {"Content-Disposition": f'attachment; filename="{name}.{format}"'}
    return StreamingResponse(chain([first_chunk], chunks), media_type=MEDIA_TYPES[format], headers=headers)


def stored_file(file: pa.NativeFile, *, name: str) -> StreamingResponse:
    """Stream a file as it is, and close it. `name` is ours, as in `export`."""
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "Content-Length": str(file.size())}
    return StreamingResponse(_file_chunks(file), media_type=FILE_TYPE, headers=headers)


def _file_chunks(file: pa.NativeFile) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(BYTES_AT_ONCE), b"")


def _csv_chunks(parts: Iterable[pa.Table]) -> Iterator[bytes]:
    for number, part in enumerate(parts):
        lines = []
        if number == 0:
            names = _csv_cells(pa.array(part.column_names))
            lines.append(",".join(names.to_pylist()))
        if len(part) > 0:
            columns = [_csv_cells(column) for column in part.columns]
            rows = pc.binary_join_element_wise(*columns, ",")
            lines.extend(rows.to_pylist())

        text = "".join(f"{line}\n" for line in lines)
        yield text.encode()


def _csv_cells(column: pa.Array) -> pa.Array:
    """Write a column as CSV cells. Arrow's own writer does not keep a spreadsheet from running them."""
    cells = column.cast(pa.string())
    if pa.types.is_timestamp(column.type):
        # A whole second is written without its fraction.
        cells = pc.replace_substring_regex(cells, r"\.0+$", "")
    elif pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        cells = _escape_formulas(cells)
        cells = _quote_where_needed(cells)
    return cells.fill_null("")


def _escape_formulas(cells: pa.Array) -> pa.Array:
    """Put an apostrophe before any text that a spreadsheet would take for a formula."""
    looks_like_formula = pc.match_substring_regex(cells, RISKY)
    is_number = pc.match_substring_regex(cells, PLAIN_NUMBER)
    needs_escape = pc.and_not(looks_like_formula, is_number)
    # The last argument of this join is the separator.
    escaped = pc.binary_join_element_wise("'", cells, "")
    return pc.if_else(needs_escape, escaped, cells)


def _quote_where_needed(cells: pa.Array) -> pa.Array:
    needs_quotes = pc.match_substring_regex(cells, NEEDS_QUOTES)
    with_doubled_quotes = pc.replace_substring(cells, '"', '""')
    quoted = pc.binary_join_element_wise('"', with_doubled_quotes, '"', "")
    return pc.if_else(needs_quotes, quoted, cells)


class _ChunkBuffer(io.RawIOBase):
    """A file for the Parquet writer that keeps what is written only until it is taken."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._chunks.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        written = b"".join(self._chunks)
        self._chunks = []
        return written


def _parquet_chunks(parts: Iterable[pa.Table]) -> Iterator[bytes]:
    buffer = _ChunkBuffer()
    writer = None
    for part in parts:
        if writer is None:
            writer = pq.ParquetWriter(buffer, part.schema)
        writer.write_table(part)
        yield buffer.take()

    # Closing writes the file's footer.
    if writer is not None:
        writer.close()
    yield buffer.take()
