"""How a file is to be read, and what was found in it."""

from typing import Literal

from foldwise.schemas.common import Finding, Reply, Request

ColumnType = Literal["number", "category", "datetime"]


class ReadOptions(Request):
    """Overrides for what the reader would otherwise decide. They travel as query parameters."""

    format: Literal["csv", "parquet"] | None = None


class ReadAs(Reply):
    """Each decision the reader made."""

    format: str


class Column(Reply):
    name: str
    type: ColumnType
    missing: int
    distinct: int


class Profile(Reply):
    rows: int
    columns: list[Column]
    read_as: ReadAs
    findings: list[Finding]
