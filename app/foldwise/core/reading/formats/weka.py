"""Reads ARFF, the format of Weka and OpenML."""

import re
from collections.abc import Iterator
from pathlib import Path

import arff

from foldwise.core.reading.cells import Reading, Row, Source, chunked
from foldwise.errors import Invalid, quoted

_TYPED_ATTRIBUTE = re.compile(r"""(?i)\s*@attribute\s+('[^']*'|"[^"]*"|\S+)\s+(integer|real|numeric|date)\b""")
_CAUSES = {
    arff.BadDataFormat: "does not have one value for each attribute, so the file may be truncated",
    arff.BadNominalValue: "has a label that its attribute does not declare",
    arff.BadNumericalValue: "has text in a numeric attribute",
    arff.BadAttributeType: "declares a type other than numeric, nominal, string or date",
    arff.BadAttributeName: "repeats the name of an attribute",
}


def read_arff(path: Path, reading: Reading) -> Source:
    line, text = 0, ""

    def lines() -> Iterator[str]:
        nonlocal line, text
        with path.open(encoding="utf-8") as file:
            for text in file:
                line += 1
                # The library would round 2.6 in an integer attribute down, and it knows no dates.
                if match := _TYPED_ATTRIBUTE.match(text):
                    yield f"@attribute {match[1]} {'string' if match[2].lower() == 'date' else 'numeric'}"
                else:
                    yield re.sub(r"^\s*(@\w+)\s+", r"\1 ", text) if "@" in text else text

    def malformed(error: Exception) -> Invalid:
        cause = _CAUSES.get(type(error), "is not valid ARFF, or the file is truncated")
        message = f"Line {line}, {quoted(text.strip())}, {cause}."
        return Invalid("malformed_arff", message, remedy="Correct the line. If the file is not ARFF, set format.")

    def rows() -> Iterator[Row]:
        try:
            for values in document["data"]:
                yield Row(line, [reading.spell(value) for value in values])
        except (arff.ArffException, ValueError, IndexError) as error:
            raise malformed(error) from None

    try:
        document = arff.load(lines(), return_type=arff.DENSE_GEN)
    except (arff.ArffException, ValueError, IndexError) as error:
        raise malformed(error) from None
    source = Source([name for name, _ in document["attributes"]], chunked(rows()))
    reading.limits.check_columns(len(source.names))
    for position, (_, kind) in enumerate(document["attributes"]):
        if isinstance(kind, list):
            source.declared[position] = "category"
    return source
