"""How a file is to be read, and what was found in it."""

import codecs
import json
import re
from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from foldwise_client.errors import quoted, suggest
from foldwise_client.schemas.common import Finding, Reply, Request

ColumnType = Literal["number", "category", "datetime"]
Format = Literal["csv", "parquet", "xlsx", "jsonl", "json", "arff"]
DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]

_TYPE_NAMES: dict[str, ColumnType] = {
    "number": "number",
    "numeric": "number",
    "category": "category",
    "string": "category",
    "text": "category",
    "datetime": "datetime",
    "date": "datetime",
}
_TYPE_PAIR = re.compile(rf"(.+?)[:=] *({'|'.join(_TYPE_NAMES)}) *(?:[,;]|\Z)", re.IGNORECASE | re.DOTALL)
_NOT_FILE_ENCODINGS = {"idna", "punycode", "unicode-escape", "raw-unicode-escape"}
_SYNONYMS = {
    "format": {"tsv": "csv", "ndjson": "jsonl", "excel": "xlsx"},
    "delimiter": {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "},
    "decimal": {"point": ".", "dot": ".", "comma": ","},
    "date_order": {"day_first": "dmy", "dayfirst": "dmy", "month_first": "mdy", "monthfirst": "mdy"},
}


class ReadOptions(Request):
    """Overrides for what the reader would otherwise decide. They travel as query parameters."""

    format: Format | None = None
    """The kind of file. Any delimited text is `csv`. Gzip is recognised without being named."""
    encoding: str | None = Field(default=None, max_length=40)
    """The text encoding. UTF-8, UTF-16 with a byte-order mark and cp1252 are recognised without it."""
    delimiter: str | None = Field(default=None, pattern=r"^[\t -/:-@\[-`{-~\x01\x1f]$")
    """One punctuation character, or `tab`, `comma`, `semicolon`, `pipe` or `space`."""
    quote: Literal['"', "'", "none"] | None = None
    """The mark around cells that hold a delimiter. With `none`, quote marks are ordinary text."""
    backslash_escapes: bool | None = None
    """Whether a quote mark inside a cell has a backslash before it, instead of being doubled."""
    decimal: DecimalMark | None = None
    """The decimal mark. The other of the two is then a thousands mark."""
    header: bool | None = None
    """Whether the first row, after `skip_rows`, holds the column names."""
    skip_rows: int | None = Field(default=None, ge=0)
    """How many lines, or rows of a sheet, lie above the table. Blank ones count."""
    units_row: bool | None = None
    """Whether the row under the header holds units or descriptions, and is to be left out."""
    skip_footer: int | None = Field(default=None, ge=0, le=10_000)
    """How many non-empty rows at the end are totals or notes. With 0, a totals row is kept."""
    skip_totals: bool | None = None
    """Whether rows labelled as a subtotal, total or average are left out, wherever they stand."""
    index_column: bool | None = None
    """Whether the first column is an exported index or row names, and is to be left out."""
    sheet: str | None = Field(default=None, max_length=200)
    """A workbook's sheet, by name or by position from 0. By default, the first visible one with data."""
    missing_values: list[str] | None = Field(default=None, max_length=200)
    """What stands for a missing value, instead of `NA`, `?` and the like: repeated, comma-separated or a JSON array.

    A blank cell is always missing, and so are the usual markers in a column of numbers or dates.
    """
    date_order: DateOrder | None = None
    """The order of day, month and year in dates such as 01/02/2024."""
    latest_year: int | None = Field(default=None, ge=100, le=9999)
    """The latest year that a year of two digits can mean. By default 2068."""
    types: list[str] | None = None
    """Column types, as `column:type` pairs (repeated or comma-separated) or a JSON object."""
    merge_labels: bool | None = None
    """Whether labels that differ only in case or spacing become one. By default they do, except in Parquet and ARFF."""

    @model_validator(mode="before")
    @classmethod
    def _accept_other_spellings(cls, given: Any) -> Any:
        """Take synonyms such as `tab`, and a single string or a mapping in place of a list."""
        if not isinstance(given, dict):
            return given
        options = dict(given)

        for name, synonyms in _SYNONYMS.items():
            if isinstance(options.get(name), str):
                spelling = options[name].lower()
                options[name] = synonyms.get(spelling, spelling)

        if isinstance(options.get("types"), dict):
            options["types"] = json.dumps(options["types"])
        for name in ("types", "missing_values"):
            if isinstance(options.get(name), str):
                options[name] = [options[name]]
        return options

    @field_validator("encoding")
    @classmethod
    def _require_text_encoding(cls, name: str | None) -> str | None:
        if name is None:
            return None
        standard_name = _text_encoding(name)
        if standard_name is None:
            raise ValueError(f"There is no encoding {quoted(name)}. Use a name such as utf-8, cp1252 or shift_jis.")
        return standard_name

    @model_validator(mode="after")
    def _require_readable_values(self) -> Self:
        # Each raises if its option cannot be parsed.
        self.column_types()
        self.missing_markers()
        if self.delimiter == (self.quote or '"'):
            raise ValueError("delimiter and quote are the same character. Change one of them.")
        return self

    def column_types(self) -> dict[str, ColumnType]:
        """Parse `types` into the type of each column that it names."""
        types = {}
        for name, type_name in _type_pairs_of_all(self.types or []):
            if type_name.lower() not in _TYPE_NAMES:
                remedy = suggest(type_name, _TYPE_NAMES.values())
                raise ValueError(f"types: there is no type {quoted(type_name)}. {remedy}")
            types[name.strip()] = _TYPE_NAMES[type_name.lower()]
        return types

    def missing_markers(self) -> list[str] | None:
        """Parse `missing_values` into a list of markers. It is None if the option was left out."""
        if self.missing_values is None:
            return None
        markers = []
        for entry in self.missing_values:
            parsed = _json_or_none(entry)
            if isinstance(parsed, list):
                markers += [str(marker) for marker in parsed]
            else:
                markers += entry.split(",")

        if not all(marker.isprintable() for marker in markers):
            raise ValueError("missing_values holds a control character. Remove it.")
        return [marker.strip() for marker in markers]


def _text_encoding(name: str) -> str | None:
    """Give Python's own name for an encoding, or None if no text file is written in it."""
    try:
        # This fails for codecs that are not for text, such as zlib.
        "".encode(name)
        standard_name = codecs.lookup(name).name
    except (LookupError, ValueError):
        return None
    return None if standard_name in _NOT_FILE_ENCODINGS else standard_name


def _json_or_none(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _type_pairs_of_all(entries: Sequence[object]) -> list[tuple[str, str]]:
    pairs = []
    for entry in entries:
        pairs += _type_pairs(str(entry).strip())
    return pairs


def _type_pairs(entry: str) -> list[tuple[str, str]]:
    """Parse one entry of `types` into pairs of a column's name and a type's name."""
    parsed = _json_or_none(entry)
    if isinstance(parsed, dict):
        return [(name, str(type_name)) for name, type_name in parsed.items()]
    if isinstance(parsed, list):
        return _type_pairs_of_all(parsed)

    # A column's name may hold commas and colons, so a pair ends only at the name of a type.
    pairs = []
    position = 0
    match = _TYPE_PAIR.match(entry)
    while match:
        pairs.append((match[1], match[2]))
        position = match.end()
        match = _TYPE_PAIR.match(entry, position)

    # What is left has an unknown type, which the caller of this function refuses by name.
    rest = entry[position:]
    if rest:
        name, _, type_name = rest.rpartition(":")
        if not name:
            raise ValueError(f"types: {quoted(rest)} is not a column:type pair, such as zip:category.")
        pairs.append((name, type_name))
    return pairs


class ReadAs(Reply):
    """Each decision the reader made. One that does not apply to the file is null."""

    format: str
    compression: str | None = None
    parts: int | None = Field(None, exclude_if=lambda parts: parts is None)
    """Only for a folder: how many Parquet parts were joined."""
    encoding: str | None = None
    delimiter: str | None = None
    quote: str | None = None
    backslash_escapes: bool | None = None
    decimal: str | None = None
    decimal_shown: bool | None = None
    """Whether the file's own numbers show which mark is the decimal one."""
    header: bool | None = None
    skip_rows: int | None = None
    """Lines above the table that were left out."""
    units_row: bool | None = None
    """Whether a row under the header was left out."""
    skip_footer: int | None = None
    """Rows at the end that were left out."""
    index_column: bool = False
    """Whether an exported index or row names were left out."""
    sheet: str | None = None
    missing_values: list[str] = Field(default_factory=list)
    """What stood for a missing value in every column."""
    date_order: str | None = None
    date_orders: dict[str, DateOrder] = Field(default_factory=dict)
    """The order of each column whose dates depend on one. `date_order` is that of the first."""
    latest_year: int | None = None
    """The latest year that two digits could mean, if the upload stated it."""
    merge_labels: bool = True
    empty_rows: int = 0
    """Rows with nothing in them, which were left out."""
    repeated_headers: int = 0
    """Rows that repeat the header, which were left out."""
    totals_rows: int = 0
    """Rows that `skip_totals` left out."""
    empty_columns: int = 0
    """Columns with neither a name nor a value, which were left out."""
    stated: list[str] = Field(default_factory=list)
    """The options that the upload gave. The reader decided the rest."""
    parsed_strings: list[str] = Field(default_factory=list)
    """The columns that the file declares as strings, and that the reader took for numbers or dates."""
    text_kept: list[str] | None = None
    """The columns whose text is stored beside their values, so that a test table can be read again as its training
    table was. Null if an earlier release read the file.
    """


class Column(Reply):
    name: str
    type: ColumnType
    missing: int
    distinct: int
    """The exact number of different values, not counting missing ones."""


class Profile(Reply):
    """All that the reader found out about a table."""

    rows: int
    columns: list[Column]
    read_as: ReadAs
    findings: list[Finding]
    content: str
    """A hash of the column names and values."""
