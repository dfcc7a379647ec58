"""Reads one sheet of an xlsx workbook."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from foldwise.core.finding_kinds import finding_kind
from foldwise.core.reading.cells import Reading, Row, Source
from foldwise.core.reading.columns.names import tidy
from foldwise.core.reading.formats.body import body_chunks
from foldwise.core.reading.formats.layout import find_layout
from foldwise.core.reading.formats.recognition import SEND_A_TABLE
from foldwise.errors import Invalid, TooLarge, quoted, unknown

OTHER_SHEETS = finding_kind("other_sheets", "info", "The workbook has data on sheets that were not read.")

_MOST_CELLS = 20_000_000
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]+)(\d{1,12})["'][^<>/]*>""")


def read_workbook(path: Path, reading: Reading) -> Source:
    try:
        _check_archive(path, reading)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            sheet = _choose_sheet(workbook, reading)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, CalamineError):
        raise Invalid(
            "damaged_file",
            "The file is not a whole xlsx workbook: it is truncated, damaged or of another format.",
            remedy="Save it again and send all of it.",
        ) from None
    reading.read_as.sheet = tidy(sheet.name)
    rows = _rows(sheet, reading)
    layout, first_rows = find_layout(rows, reading)
    return Source(layout.names, body_chunks(chain(first_rows, rows), layout, reading), place="sheet row")


def _check_archive(path: Path, reading: Reading) -> None:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if any(member.flag_bits & 1 for member in members):
            raise Invalid("unsupported_format", "The file is an encrypted archive.", remedy=SEND_A_TABLE)
        if "xl/workbook.xml" not in archive.namelist():
            raise Invalid("unsupported_format", "The file is a zip archive, but not xlsx.", remedy=SEND_A_TABLE)
        reading.limits.check_bytes(sum(member.file_size for member in members), "The workbook expands to")
        for member in members:
            with archive.open(member) as content:
                _check_extent(content)


def _check_extent(content: IO[bytes]) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell far away could take all the memory there is."""
    height, width, carried = 0, 0, b""
    while block := content.read(1 << 18):
        if cells := _FILLED_CELL.findall(carried + block):
            height = max(height, *(int(row) for _, row in cells))
            width = max(width, *map(_column_number, {letters for letters, _ in cells}))
        carried = block[-200:]
        if height * width > _MOST_CELLS:
            raise TooLarge(
                "dataset_too_large",
                f"A sheet spans {height:,} rows and {width:,} columns, and the limit is {_MOST_CELLS:,} cells.",
                remedy="Delete stray cells far from the table, or save it as CSV or Parquet.",
            )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters[:8].upper())))


def _choose_sheet(workbook: CalamineWorkbook, reading: Reading) -> CalamineSheet:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if (wanted := reading.options.sheet) is not None:
        known = {str(position): name for position, name in enumerate(names)} | {_key(name): name for name in names}
        if _key(wanted) not in known:
            raise unknown("sheet", wanted, names, field="sheet")
        return workbook.get_sheet_by_name(known[_key(wanted)])
    visible = (workbook.get_sheet_by_name(sheet.name) for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible)
    filled = (sheet for sheet in visible if sheet.start is not None)
    if (first := next(filled, None)) is None:
        raise Invalid("empty_file", "No visible sheet has any data.", remedy="To read a hidden one, set sheet.")
    if others := [tidy(sheet.name) for sheet in filled]:
        message = f"Sheet {quoted(first.name)} was read, but {quoted(others[0])} has data too."
        reading.findings.append(OTHER_SHEETS(message, remedy="To read another, set sheet.", sheets=others[:20]))
    return first


def _key(name: str) -> str:
    return tidy(name).casefold()


def _rows(sheet: CalamineSheet, reading: Reading) -> Iterator[Row]:
    if sheet.start is None:
        return
    for line, values in enumerate(sheet.iter_rows(), start=1):
        if line > (reading.options.skip_rows or 0):
            yield Row(line, [reading.spell(value) for value in values])
