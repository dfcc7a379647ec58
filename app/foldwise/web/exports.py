"""Streams tables as CSV or Parquet."""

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


def documented(*formats: ExportFormat) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {MEDIA_TYPES[one]: {"schema": {"type": "string", "format": "binary"}} for one in formats}}}


async def table_format(
    format: Annotated[
        ExportFormat | None, Query(description="Left out, the Accept header decides, and then CSV.")
    ] = None,
    accept: Annotated[str, Header(include_in_schema=False)] = "",
) -> ExportFormat:
    return format or ("parquet" if "parquet" in accept else "csv")


def export(parts: Iterable[pa.Table], format: ExportFormat, *, name: str) -> StreamingResponse:
    """Streams parts that share a schema, of which there is at least one. `name` is ours, never a caller's."""
    chunks = _csv(parts) if format == "csv" else _parquet(parts)
    # The first chunk is made now, while a failure can still be answered as one.
    first = next(chunks)
    headers = {"Content-Disposition": f'attachment; filename="{name}.{format}"'}
    return StreamingResponse(chain([first], chunks), media_type=MEDIA_TYPES[format], headers=headers)


def _csv(parts: Iterable[pa.Table]) -> Iterator[bytes]:
    for number, part in enumerate(parts):
        header = [",".join(_cells(pa.array(part.column_names)).to_pylist())] if number == 0 else []
        lines = pc.binary_join_element_wise(*map(_cells, part.columns), ",").to_pylist() if len(part) else []
        yield "".join(f"{line}\n" for line in header + lines).encode()


def _cells(column: pa.Array) -> pa.Array:
    """Writes a column as CSV cells. Arrow's own writer does not keep a spreadsheet from running them."""
    text = column.cast(pa.string())
    if pa.types.is_timestamp(column.type):
        text = pc.replace_substring_regex(text, r"\.0+$", "")
    elif pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        risky = pc.and_not(pc.match_substring_regex(text, RISKY), pc.match_substring_regex(text, PLAIN_NUMBER))
        text = pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        text = pc.if_else(pc.match_substring_regex(text, '[",;\t\r\n]'), quoted, text)
    return text.fill_null("")


class _Drain(io.RawIOBase):
    def __init__(self) -> None:
        self.chunks: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.chunks.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        chunks, self.chunks = self.chunks, []
        return b"".join(chunks)


def _parquet(parts: Iterable[pa.Table]) -> Iterator[bytes]:
    drain, writer = _Drain(), None
    for part in parts:
        writer = writer or pq.ParquetWriter(drain, part.schema)
        writer.write_table(part)
        yield drain.take()
    if writer:
        writer.close()
    yield drain.take()
