"""Measures a workbook before it is loaded, since the parser takes whatever memory a sheet asks for."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from foldwise.core.reading.cells.limits import ReadLimits
from foldwise_client.errors import TooLarge

_MOST_CELLS = 10_000_000
_BLOCK_BYTES = 256 * 1024
_EXPANDS = "The workbook expands to"

# A cell with content. The groups are its column's letters and its row's number.
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]+)(\d{1,12})["'][^<>/]*>""")
# A workbook stores each string once, and its cells refer to these shared strings by number.
_SHARED_STRING_START = re.compile(rb"<(?:\w+:)?si[ />]")
_SHARED_STRING_USE = re.compile(rb"""t=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,12})""")


def check_workbook_size(path: Path, limits: ReadLimits) -> None:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        limits.check_bytes(sum(member.file_size for member in members), _EXPANDS)

        string_sizes: list[int] = []
        for member in members:
            if _holds_shared_strings(member):
                with archive.open(member) as content:
                    string_sizes = _shared_string_sizes(content)

        for member in members:
            if not _holds_shared_strings(member):
                with archive.open(member) as content:
                    _check_sheet(content, string_sizes, limits)


def _holds_shared_strings(member: zipfile.ZipInfo) -> bool:
    return member.filename.lower().endswith("sharedstrings.xml")


def _shared_string_sizes(content: IO[bytes]) -> list[int]:
    # The first entry takes what comes before the first string.
    sizes = [0]
    for block in _blocks(content):
        rest_of_previous, *strings = _SHARED_STRING_START.split(block)
        sizes[-1] += len(rest_of_previous)
        sizes += [len(string) for string in strings]
    return sizes[1:]


def _check_sheet(content: IO[bytes], string_sizes: list[int], limits: ReadLimits) -> None:
    """Refuse a sheet that is too large once it is a full rectangle, with each shared string copied into its cells."""
    height = 0
    width = 0
    text_bytes = 0
    for block in _blocks(content):
        cells = _FILLED_CELL.findall(block)
        if cells:
            row_numbers = {int(row) for _, row in cells}
            column_letters = {letters for letters, _ in cells}
            height = max(height, *row_numbers)
            width = max(width, *map(_column_number, column_letters))

        used_strings = map(int, _SHARED_STRING_USE.findall(block))
        known_strings = [number for number in used_strings if number < len(string_sizes)]
        text_bytes += sum(string_sizes[number] for number in known_strings)
        limits.check_bytes(text_bytes, _EXPANDS)

        if height * width > _MOST_CELLS:
            raise TooLarge(
                "dataset_too_large",
                f"A sheet spans {height:,} rows and {width:,} columns, and the limit is {_MOST_CELLS:,} cells.",
                remedy="Delete stray cells far from the table, or save it as CSV or Parquet.",
            )


def _blocks(content: IO[bytes]) -> Iterator[bytes]:
    """Read blocks that end before a closing tag, so that no pattern is cut in two."""
    left_over = b""
    for block in iter(lambda: content.read(_BLOCK_BYTES), b""):
        end = block.rfind(b"</")
        if end < 0:
            end = len(block)
        yield left_over + block[:end]
        left_over = block[end:]
    yield left_over


def _column_number(letters: bytes) -> int:
    """Number a column by its letters: A is 1, and AA is 27."""
    number = 0
    for letter in letters[:8].upper():
        place_in_alphabet = letter - ord("A") + 1
        number = 26 * number + place_in_alphabet
    return number
