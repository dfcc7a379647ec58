"""Takes JSON values from a file one at a time, so that a large array is never held whole."""

import json
import re
from typing import Any, TextIO

from foldwise_client.errors import Invalid, quoted

SEND_RECORDS = 'Send one object for each row, one on each line or in an array: in pandas, to_json(orient="records").'

_WINDOW = 1024**2
_LONGEST_VALUE = 32 * 1024**2
_NOT_SPACE = re.compile(r"\S")


class JsonScanner:
    """Hands a moving window of the file to the JSON decoder, and counts lines as it goes."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._decoder = json.JSONDecoder(object_pairs_hook=_object_without_repeats)
        self._window = ""
        self._position = 0
        self._line = 1

    def peek(self) -> str:
        """Skip white space, and give the next character. At the end of the file it is empty."""
        while True:
            character = _NOT_SPACE.search(self._window, self._position)
            if character:
                self._move_to(character.start())
                return character[0]
            self._move_to(len(self._window))
            if not self._read_more():
                return ""

    def take(self, mark: str) -> bool:
        """Move past the next character if it is this mark, and say whether it was."""
        if self.peek() != mark:
            return False
        self._position += 1
        return True

    def skip_remarks(self) -> int:
        """Move past comments and an opening code fence, and give the number of lines above what follows."""
        while self.peek() in ("`", "/", "#"):
            self._skip_line()
        return self._line - 1

    def is_at_end(self) -> bool:
        """Whether nothing is left but a closing code fence."""
        if self.peek() != "`":
            return not self.peek()
        self._skip_line()
        if self.peek():
            raise self.malformed("more follows the code fence")
        return True

    def take_value(self) -> tuple[int, Any]:
        """Decode the next value. Give the line on which it starts, and the value."""
        self.peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._window, self._position)
            except json.JSONDecodeError as error:
                self._read_more_or_refuse(error)
            except RecursionError:
                raise self.malformed("it is nested too deeply") from None
            except ValueError as error:
                # What follows a semicolon is advice for Python programmers.
                raise self.malformed(str(error).partition(";")[0]) from None
            else:
                line = self._line
                self._move_to(end)
                return line, value

    def malformed(self, cause: str) -> Invalid:
        message = f"The JSON is malformed or truncated on line {self._line}: {cause}."
        return Invalid("malformed_json", message, remedy=f"{SEND_RECORDS} If it is not JSON, set format.")

    def _read_more_or_refuse(self, error: json.JSONDecodeError) -> None:
        """An error on the window's last line may only mean that the window cuts the value short."""
        if "\n" not in self._window[error.pos :]:
            if len(self._window) - self._position > _LONGEST_VALUE:
                raise self.malformed(f"one value is longer than {_LONGEST_VALUE:,} characters") from None
            if self._read_more():
                return
        self._move_to(min(error.pos, len(self._window.rstrip())))
        raise self.malformed(error.msg.lower().removesuffix(" at")) from None

    def _skip_line(self) -> None:
        while "\n" not in self._window[self._position :]:
            self._move_to(len(self._window))
            if not self._read_more():
                return
        self._move_to(self._window.index("\n", self._position))

    def _move_to(self, position: int) -> None:
        self._line += self._window.count("\n", self._position, position)
        self._position = position

    def _read_more(self) -> bool:
        """Move the window on, and say whether the file had more. For a long value, the window doubles."""
        unread = self._window[self._position :]
        more = self._file.read(max(_WINDOW, len(unread)))
        if not more:
            return False
        self._window = unread + more
        self._position = 0
        return True


def _object_without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build an object. The decoder alone would silently keep the last of two values for one key."""
    built = dict(pairs)
    if len(built) < len(pairs):
        seen_keys = set()
        for key, _ in pairs:
            if key in seen_keys:
                raise ValueError(f"the key {quoted(key)} occurs twice in one object")
            seen_keys.add(key)
    return built
