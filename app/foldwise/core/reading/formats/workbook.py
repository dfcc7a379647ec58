"""Reads one sheet of an xlsx workbook."""

import zipfile
import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.reading.cells.chunks import Reading, Source, TextRow
from foldwise.core.reading.columns.names import tidy
from foldwise.core.reading.formats.body import body_chunks
from foldwise.core.reading.formats.layout import find_layout
from foldwise.core.reading.formats.workbook_size import check_archive
from foldwise_client.errors import Invalid, quoted, unknown

OTHER_SHEETS = finding_kind("other_sheets", "info", "The workbook has data on sheets that were not read.")


def read_workbook(path: Path, reading: Reading) -> Source:
    try:
        check_archive(path, reading.limits)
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


def _rows(sheet: CalamineSheet, reading: Reading) -> Iterator[TextRow]:
    if sheet.start is None:
        return
    # Only downward: a title that is merged across the columns must not become a row of names.
    merged_down: dict[int, list[tuple[int, int]]] = {}
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        merged_down.setdefault(top + 1, []).append((left - sheet.start[1], bottom + 1))
    carried: dict[int, tuple[Any, int]] = {}
    for line, values in enumerate(sheet.iter_rows(), start=1):
        carried = {column: (value, last) for column, (value, last) in carried.items() if last >= line}
        for column, (value, _) in carried.items():
            values[column] = value
        carried |= {at: (values[at], last) for at, last in merged_down.get(line, []) if 0 <= at < len(values)}
        if line > (reading.options.skip_rows or 0):
            yield TextRow(line, [reading.spell(value) for value in values])
