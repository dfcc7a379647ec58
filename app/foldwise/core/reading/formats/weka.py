"""Reads ARFF, the format of Weka and OpenML."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import arff
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.reading.cells.chunks import Chunk, Reading, Source, rows_in_chunk
from foldwise.core.reading.columns.declared import with_stated_types
from foldwise_client.errors import Invalid, listed, quoted

WEIGHTS_SKIPPED = finding_kind("weights_skipped", "warning", "The row weights of an ARFF file were left out.")

_TYPED_ATTRIBUTE = re.compile(r"""(?i)\s*@attribute\s+('[^']*'|"[^"]*"|\S+)\s+(integer|real|numeric|date)\b""")
# A row may end in a comma, or in its weight.
_ROW_END = re.compile(r"(?:,\s*|(?<=\})\s*(?=\{))(?:\{\s*(\d+\.?\d*|\.\d+)\s*\})?\s*$")
_CAUSES = {
    arff.BadDataFormat: "does not have one value for each attribute, so the file may be truncated",
    arff.BadNominalValue: "has a label that its attribute does not declare",
    arff.BadNumericalValue: "has text in a numeric attribute",
    arff.BadAttributeType: "declares a type other than numeric, nominal, string or date",
    arff.BadAttributeName: "repeats the name of an attribute",
}


def read_arff(path: Path, reading: Reading) -> Source:
    line, text = 0, ""
    weighted: list[int] = []

    def lines() -> Iterator[str]:
        nonlocal line, text
        with path.open(encoding="utf-8") as file:
            for text in file:
                line += 1
                # The library would round 2.6 in an integer attribute down, and it knows no dates.
                if match := _TYPED_ATTRIBUTE.match(text):
                    yield f"@attribute {match[1]} {'string' if match[2].lower() == 'date' else 'numeric'}"
                elif text.lstrip().startswith(("@", "%")):
                    yield re.sub(r"^\s*(@\w+)\s+", r"\1 ", text)
                elif end := _ROW_END.search(text, max(len(text) - 40, 0)):
                    if end[1] and float(end[1]) != 1:
                        weighted.append(line)
                    yield text[: end.start()]
                else:
                    yield text

    def malformed(error: Exception) -> Invalid:
        cause = _CAUSES.get(type(error), "is not valid ARFF, or the file is truncated")
        message = f"Line {line}, {quoted(text.strip())}, {cause}."
        return Invalid("malformed_arff", message, remedy="Correct the line. If the file is not ARFF, set format.")

    def chunks() -> Iterator[Chunk]:
        rows, kinds = ((line, values) for values in document["data"]), [kind for _, kind in document["attributes"]]
        try:
            while batch := list(islice(rows, rows_in_chunk(len(fields)))):
                numbers, values = zip(*batch, strict=True)
                arrays = map(_array, zip(*values, strict=True), kinds)
                yield Chunk(
                    [one.cast(field.type) for one, field in zip(arrays, fields, strict=True)], np.array(numbers)
                )
        except (arff.ArffException, ValueError, IndexError) as error:
            raise malformed(error) from None
        if weighted:
            message = f"The weights in braces after the rows were left out, on lines {listed(weighted)}."
            remedy = "To use them, save them as an attribute, and give its name as the evaluation's weight."
            reading.findings.append(WEIGHTS_SKIPPED(message, remedy=remedy, line=weighted[0]))

    try:
        document = arff.load(lines(), return_type=arff.DENSE_GEN)
    except (arff.ArffException, ValueError, IndexError) as error:
        raise malformed(error) from None
    reading.limits.check_columns(len(document["attributes"]))
    # A sparse row is short in the file, but not once it is read.
    with path.open("rb") as file:
        rows = sum(one.lstrip()[:1] not in b"@%" for one in file)
    reading.limits.check_bytes(rows * len(document["attributes"]), "The table's cells alone take")
    declared = [pa.field(name, _array((), kind).type) for name, kind in document["attributes"]]
    fields = with_stated_types(declared, reading)
    return Source([field.name for field in fields], chunks(), dict(enumerate(fields)))


def _array(values: Sequence[object], kind: str | list[str]) -> pa.Array:
    if not isinstance(kind, list):
        return pa.array(values, pa.string() if kind == "STRING" else pa.float64())
    labels = pc.unique(pa.array(kind, pa.string()).drop_null())
    return pa.DictionaryArray.from_arrays(pc.index_in(pa.array(values, pa.string()), labels), labels)
