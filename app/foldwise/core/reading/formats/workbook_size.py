"""Measures a workbook before it is loaded, since the parser takes whatever memory a sheet asks for."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from foldwise.core.reading.cells.limits import ReadLimits
from foldwise_client.errors import TooLarge

_MOST_CELLS = 10_000_000
_EXPANDS = "The workbook expands to"
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]+)(\d{1,12})["'][^<>/]*>""")
_SHARED_USE = re.compile(rb"""t=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,12})""")
_SHARED_START = re.compile(rb"<(?:\w+:)?si[ />]")


def check_archive(path: Path, limits: ReadLimits) -> None:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        limits.check_bytes(sum(member.file_size for member in members), _EXPANDS)
        shared: list[int] = []
        for member in sorted(members, key=lambda member: not _is_shared(member)):
            with archive.open(member) as content:
                if _is_shared(member):
                    shared = _shared_sizes(content)
                else:
                    _check_sheet(content, shared, limits)


def _is_shared(member: zipfile.ZipInfo) -> bool:
    return member.filename.lower().endswith("sharedstrings.xml")


def _shared_sizes(content: IO[bytes]) -> list[int]:
    """The bytes of each string that the workbook stores once for many cells."""
    sizes = [0]
    for block in _blocks(content):
        continued, *others = map(len, _SHARED_START.split(block))
        sizes[-1] += continued
        sizes += others
    return sizes[1:]


def _check_sheet(content: IO[bytes], shared: list[int], limits: ReadLimits) -> None:
    """Refuses a sheet that is too large once it is a full rectangle with each shared string copied."""
    height = width = text = 0
    for block in _blocks(content):
        if cells := _FILLED_CELL.findall(block):
            height = max(height, *(int(row) for _, row in cells))
            width = max(width, *map(_column_number, {letters for letters, _ in cells}))
        text += sum(shared[use] for use in map(int, _SHARED_USE.findall(block)) if use < len(shared))
        limits.check_bytes(text, _EXPANDS)
        if height * width > _MOST_CELLS:
            raise TooLarge(
                "dataset_too_large",
                f"A sheet spans {height:,} rows and {width:,} columns, and the limit is {_MOST_CELLS:,} cells.",
                remedy="Delete stray cells far from the table, or save it as CSV or Parquet.",
            )


def _blocks(content: IO[bytes]) -> Iterator[bytes]:
    """Reads blocks that end before a closing tag, so that no pattern is cut in two."""
    carried = b""
    while block := content.read(1 << 18):
        end = block.rfind(b"</")
        end = len(block) if end < 0 else end
        yield carried + block[:end]
        carried = block[end:]
    yield carried


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters[:8].upper())))
