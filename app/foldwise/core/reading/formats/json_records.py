"""Reads JSON Lines, and JSON arrays of records, one record at a time."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from foldwise.core.reading.cells.chunks import Reading, Source, TextRow, chunked
from foldwise_client.errors import Invalid, quoted

_WINDOW = 1 << 20
_LONGEST_RECORD = 32 << 20
_SPACE = re.compile(r"\s*")
_REMEDY = 'Send one object for each row, one on each line or in an array: in pandas, to_json(orient="records").'


def read_json(path: Path, reading: Reading) -> Source:
    names: list[str] = []
    positions: dict[tuple[str, ...], int] = {}

    def rows() -> Iterator[TextRow]:
        with path.open(encoding="utf-8") as file:
            for line, predictions in _records(_Scanner(file), reading):
                if not isinstance(predictions, dict):
                    raise Invalid("malformed_json", f"The value on line {line} is not an object.", remedy=_REMEDY)
                cells = [""] * len(names)
                for keys, value in _flattened(predictions, ()):
                    if keys not in positions:
                        positions[keys] = len(names)
                        names.append(".".join(keys))
                        cells.append("")
                        reading.limits.check_columns(len(names))
                    text = json.dumps(value, ensure_ascii=False) if isinstance(value, list) else reading.spell(value)
                    cells[positions[keys]] = text
                yield TextRow(line, cells)

    return Source(names, chunked(rows()))


def _flattened(predictions: dict[str, Any], above: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in predictions.items():
        if isinstance(value, dict):
            yield from _flattened(value, (*above, key))
        else:
            yield (*above, key), value


def _records(scanner: "_Scanner", reading: Reading) -> Iterator[tuple[int, Any]]:
    if scanner.take("["):
        reading.read_as.format = "json"
        closed = scanner.take("]")
        while not closed:
            yield scanner.value()
            if not (closed := scanner.take("]")) and not scanner.take(","):
                raise scanner.malformed("expected a comma or a closing bracket")
        if scanner.peek():
            raise scanner.malformed("more follows the array")
        return
    line, first = scanner.value()
    if not scanner.peek() and isinstance(first, dict) and any(isinstance(v, list | dict) for v in first.values()):
        reading.read_as.format = "json"
        yield from ((line, predictions) for predictions in _wrapped_records(first))
        return
    reading.read_as.format = "jsonl"
    yield line, first
    while scanner.peek():
        yield scanner.value()


def _wrapped_records(document: dict[str, Any]) -> list[Any]:
    """The rows of a reply such as {"data": [...]}."""
    lists = [value for value in document.values() if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(lists) != 1:
        raise Invalid("malformed_json", "The file is one JSON object, not a list of records.", remedy=_REMEDY)
    return lists[0]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    predictions = dict(pairs)
    if len(predictions) < len(pairs):
        repeated = next(key for (key, _), kept in zip(pairs, [*predictions, None], strict=False) if key != kept)
        raise ValueError(f"the key {quoted(repeated)} occurs twice in one object")
    return predictions


class _Scanner:
    """Hands a moving window of the file to the JSON decoder, so that a large array is never held whole."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
        self._text, self._position, self._line = "", 0, 1

    def peek(self) -> str:
        while True:
            space = _SPACE.match(self._text, self._position)
            self._advance(space.end() if space else self._position)
            if self._position < len(self._text) or not self._extend():
                return self._text[self._position : self._position + 1]

    def take(self, mark: str) -> bool:
        found = self.peek() == mark
        self._position += found
        return found

    def value(self) -> tuple[int, Any]:
        self.peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._position)
            except json.JSONDecodeError as error:
                cut_short = "\n" not in self._text[error.pos :]
                if cut_short and len(self._text) - self._position > _LONGEST_RECORD:
                    raise self.malformed(f"one value is longer than {_LONGEST_RECORD:,} characters") from None
                if not (cut_short and self._extend()):
                    self._advance(min(error.pos, len(self._text.rstrip())))
                    raise self.malformed(error.msg.lower().removesuffix(" at")) from None
            except RecursionError:
                raise self.malformed("it is nested too deeply") from None
            except ValueError as error:
                raise self.malformed(str(error).partition(";")[0]) from None
            else:
                line = self._line
                self._advance(end)
                return line, value

    def malformed(self, cause: str) -> Invalid:
        message = f"The JSON is malformed or truncated on line {self._line}: {cause}."
        return Invalid("malformed_json", message, remedy=f"{_REMEDY} If it is not JSON, set format.")

    def _advance(self, position: int) -> None:
        self._line += self._text.count("\n", self._position, position)
        self._position = position

    def _extend(self) -> bool:
        more = self._file.read(max(_WINDOW, len(self._text) - self._position))
        if more:
            self._text, self._position = self._text[self._position :] + more, 0
        return bool(more)
