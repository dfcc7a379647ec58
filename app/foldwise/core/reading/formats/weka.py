"""Reads ARFF, the format of Weka and OpenML."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import arff
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.reading.cells.chunks import Chunk, RawTable, rows_in_chunk
from foldwise.core.reading.cells.reading import Reading
from foldwise.core.reading.columns.declared import with_stated_types
from foldwise_client.errors import Invalid, listed, quoted

WEIGHTS_SKIPPED = finding_kind("weights_skipped", "warning", "The row weights of an ARFF file were left out.")

_TYPED_ATTRIBUTE = re.compile(
    r"""(?i)\s*@attribute\s+(?P<name>'[^']*'|"[^"]*"|\S+)\s+(?P<type>integer|real|numeric|date)\b"""
)
# A row may end in a comma, or in its weight.
_ROW_END = re.compile(r"(?:,\s*|(?<=\})\s*(?=\{))(?:\{\s*(?P<weight>\d+\.?\d*|\.\d+)\s*\})?\s*$")
_LONGEST_ROW_END = 40
_LIBRARY_ERRORS = (arff.ArffException, ValueError, IndexError)
_CAUSES = {
    arff.BadDataFormat: "does not have one value for each attribute, so the file may be truncated",
    arff.BadNominalValue: "has a label that its attribute does not declare",
    arff.BadNumericalValue: "has text in a numeric attribute",
    arff.BadAttributeType: "declares a type other than numeric, nominal, string or date",
    arff.BadAttributeName: "repeats the name of an attribute",
}

AttributeType = str | list[str]
"""The name of a type, or the labels of a nominal attribute."""


def read_arff(path: Path, reading: Reading) -> RawTable:
    lines = _Lines(path)
    try:
        document = arff.load(iter(lines), return_type=arff.DENSE_GEN)
    except _LIBRARY_ERRORS as error:
        raise lines.malformed(error) from None

    attributes = document["attributes"]
    reading.limits.check_columns(len(attributes))
    # A sparse row is short in the file, but not once it is read.
    cell_count = _count_data_lines(path) * len(attributes)
    reading.limits.check_bytes(cell_count, "The table's cells alone take")

    declared = []
    for name, attribute_type in attributes:
        empty_column = _as_array([], attribute_type)
        declared.append(pa.field(name, empty_column.type))
    fields = with_stated_types(declared, reading)

    names = [field.name for field in fields]
    chunks = _chunks(document, fields, lines, reading)
    return RawTable(names, chunks, declared=dict(enumerate(fields)))


class _Lines:
    """Feeds a file's lines to the library in a form that it reads correctly, and remembers the latest one."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._latest = ""
        self.number = 0
        self.weighted: list[int] = []
        """The lines whose weight was taken off."""

    def __iter__(self) -> Iterator[str]:
        with self._path.open(encoding="utf-8") as file:
            for line in file:
                self._latest = line
                self.number += 1
                yield self._for_library(line)

    def malformed(self, error: Exception) -> Invalid:
        cause = _CAUSES.get(type(error), "is not valid ARFF, or the file is truncated")
        message = f"Line {self.number}, {quoted(self._latest.strip())}, {cause}."
        return Invalid("malformed_arff", message, remedy="Correct the line. If the file is not ARFF, set format.")

    def _for_library(self, line: str) -> str:
        # The library would round 2.6 in an integer attribute down, and it knows no dates.
        attribute = _TYPED_ATTRIBUTE.match(line)
        if attribute:
            attribute_type = "string" if attribute["type"].lower() == "date" else "numeric"
            return f"@attribute {attribute['name']} {attribute_type}"

        # It wants exactly one space after a keyword.
        if line.lstrip().startswith(("@", "%")):
            return re.sub(r"^\s*(@\w+)\s+", r"\1 ", line)

        search_from = max(len(line) - _LONGEST_ROW_END, 0)
        row_end = _ROW_END.search(line, search_from)
        if not row_end:
            return line
        if row_end["weight"] and float(row_end["weight"]) != 1:
            self.weighted.append(self.number)
        return line[: row_end.start()]


def _count_data_lines(path: Path) -> int:
    with path.open("rb") as file:
        first_characters = (line.lstrip()[:1] for line in file)
        return sum(character not in (b"", b"@", b"%") for character in first_characters)


def _chunks(document: dict[str, Any], fields: list[pa.Field], lines: _Lines, reading: Reading) -> Iterator[Chunk]:
    attribute_types = [attribute_type for _, attribute_type in document["attributes"]]
    numbered_rows = ((lines.number, values) for values in document["data"])
    chunk_rows = rows_in_chunk(len(fields))
    try:
        while True:
            batch = list(islice(numbered_rows, chunk_rows))
            if not batch:
                break
            line_numbers, rows = zip(*batch, strict=True)
            values_by_column = zip(*rows, strict=True)

            columns = []
            for values, attribute_type, field in zip(values_by_column, attribute_types, fields, strict=True):
                as_declared = _as_array(values, attribute_type)
                columns.append(as_declared.cast(field.type))
            yield Chunk(columns, np.array(line_numbers))
    except _LIBRARY_ERRORS as error:
        raise lines.malformed(error) from None

    if lines.weighted:
        message = f"The weights in braces after the rows were left out, on lines {listed(lines.weighted)}."
        remedy = "To use them, save them as an attribute, and give its name as the evaluation's weight."
        reading.report(WEIGHTS_SKIPPED(message, remedy=remedy, line=lines.weighted[0]))


def _as_array(values: Sequence[object], attribute_type: AttributeType) -> pa.Array:
    if isinstance(attribute_type, list):
        declared_labels = pa.array(attribute_type, pa.string())
        labels = pc.unique(declared_labels.drop_null())
        cells = pa.array(values, pa.string())
        codes = pc.index_in(cells, labels)
        return pa.DictionaryArray.from_arrays(codes, labels)
    if attribute_type == "STRING":
        return pa.array(values, pa.string())
    return pa.array(values, pa.float64())
