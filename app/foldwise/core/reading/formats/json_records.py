"""Reads JSON Lines, and JSON arrays of records, one record at a time."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from foldwise.core.reading.cells.chunks import RawTable, TextRow, chunked
from foldwise.core.reading.cells.reading import Reading
from foldwise.core.reading.formats.json_requests import refuse_evaluation_request, refuse_pointer
from foldwise.core.reading.formats.json_scanner import SEND_RECORDS, JsonScanner
from foldwise_client.errors import Invalid

JsonObject = dict[str, Any]
KeyPath = tuple[str, ...]
"""The keys that lead to a nested value, outermost first."""


def read_json(path: Path, reading: Reading) -> RawTable:
    names: list[str] = []
    positions: dict[KeyPath, int] = {}

    def as_cells(record: JsonObject) -> list[str]:
        """Spell a record's values. A key that no earlier record had adds a column."""
        cells = [""] * len(names)
        for keys, value in _flattened(record):
            if keys not in positions:
                positions[keys] = len(names)
                names.append(".".join(keys))
                cells.append("")
                reading.limits.check_columns(len(names))
            position = positions[keys]
            if isinstance(value, list):
                cells[position] = json.dumps(value, ensure_ascii=False)
            else:
                cells[position] = reading.spell(value)
        return cells

    rows = (TextRow(line, as_cells(record)) for line, record in _records(path, reading))
    return RawTable(names, chunked(rows))


def _records(path: Path, reading: Reading) -> Iterator[tuple[int, JsonObject]]:
    """Go through the file's records, each with the line on which it starts."""
    count = 0
    with path.open(encoding="utf-8") as file:
        scanner = JsonScanner(file)
        reading.read_as.skip_rows = scanner.skip_remarks() or None
        is_array = scanner.take("[")
        values = _array_items(scanner, reading) if is_array else _top_level_values(scanner, reading)
        for line, record in values:
            if not isinstance(record, dict):
                raise Invalid("malformed_json", f"The value on line {line} is not an object.", remedy=SEND_RECORDS)
            count += 1
            yield line, record
    if count == 1:
        _require_table(record, reading)


def _array_items(scanner: JsonScanner, reading: Reading) -> Iterator[tuple[int, Any]]:
    """Go through an array whose opening bracket has been taken."""
    reading.read_as.format = "json"
    is_closed = scanner.take("]")
    while not is_closed:
        yield scanner.take_value()
        is_closed = scanner.take("]")
        if not is_closed and not scanner.take(","):
            raise scanner.malformed("expected a comma or a closing bracket")
    if not scanner.is_at_end():
        raise scanner.malformed("more follows the array")


def _top_level_values(scanner: JsonScanner, reading: Reading) -> Iterator[tuple[int, Any]]:
    """Go through JSON Lines, or through the records inside a file of one object."""
    line, first = scanner.take_value()
    is_lone_object = isinstance(first, dict) and scanner.is_at_end()
    if is_lone_object and reading.options.format is None:
        refuse_evaluation_request(first)

    if is_lone_object and any(isinstance(value, list | dict) for value in first.values()):
        reading.read_as.format = "json"
        for record in _wrapped_records(first, reading):
            yield line, record
        return

    reading.read_as.format = "jsonl"
    yield line, first
    while not scanner.is_at_end():
        yield scanner.take_value()


def _wrapped_records(document: JsonObject, reading: Reading) -> list[Any]:
    """Find the rows of a reply such as {"data": [...]}."""
    lists = [value for value in document.values() if isinstance(value, list)]
    record_lists = [items for items in lists if items and isinstance(items[0], dict)]
    if len(record_lists) != 1:
        _require_table(document, reading)
        raise Invalid("malformed_json", "The file is one JSON object, not a list of records.", remedy=SEND_RECORDS)
    return record_lists[0]


def _require_table(only_record: JsonObject, reading: Reading) -> None:
    # A caller who states the format has said that it is a table.
    if reading.options.format is None:
        fields = {".".join(keys): value for keys, value in _flattened(only_record)}
        refuse_pointer(fields)


def _flattened(record: JsonObject, outer_keys: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """Go through a record's values, and through those of the objects nested in it."""
    for key, value in record.items():
        keys = (*outer_keys, key)
        if isinstance(value, dict):
            yield from _flattened(value, keys)
        else:
            yield keys, value
