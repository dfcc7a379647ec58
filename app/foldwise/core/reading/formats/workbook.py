"""Reads one sheet of an xlsx workbook."""

import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.reading.cells.chunks import RawTable, TextRow
from foldwise.core.reading.cells.reading import Reading
from foldwise.core.reading.columns.names import tidy
from foldwise.core.reading.formats.body import body_chunks
from foldwise.core.reading.formats.layout import find_layout
from foldwise.core.reading.formats.workbook_size import check_workbook_size
from foldwise_client.errors import Invalid, quoted, unknown

OTHER_SHEETS = finding_kind("other_sheets", "info", "The workbook has data on sheets that were not read.")


class _MergedCell(NamedTuple):
    column: int
    last_line: int


def read_workbook(path: Path, reading: Reading) -> RawTable:
    try:
        check_workbook_size(path, reading.limits)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            if reading.options.sheet is None:
                sheet = _first_sheet_with_data(workbook, reading)
            else:
                sheet = _named_sheet(workbook, reading.options.sheet)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, CalamineError):
        raise Invalid(
            "damaged_file",
            "The file is not a whole xlsx workbook: it is truncated, damaged or of another format.",
            remedy="Save it again and send all of it.",
        ) from None
    reading.read_as.sheet = tidy(sheet.name)

    rows = _text_rows(sheet, reading)
    layout, first_rows = find_layout(rows, reading)
    chunks = body_chunks(chain(first_rows, rows), layout, reading)
    return RawTable(layout.names, chunks)


def _named_sheet(workbook: CalamineWorkbook, wanted: str) -> CalamineSheet:
    """Find a sheet by its name in any case, or else by its position from 0."""
    names = [sheet.name for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    by_position = {str(position): name for position, name in enumerate(names)}
    by_name = {tidy(name).casefold(): name for name in names}

    key = tidy(wanted).casefold()
    name = by_name.get(key, by_position.get(key))
    if name is None:
        raise unknown("sheet", wanted, names, field="sheet")
    return workbook.get_sheet_by_name(name)


def _first_sheet_with_data(workbook: CalamineWorkbook, reading: Reading) -> CalamineSheet:
    visible_names = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    # Sheets are loaded one at a time, and only the first is kept.
    sheets = (workbook.get_sheet_by_name(name) for name in visible_names)
    sheets_with_data = (sheet for sheet in sheets if sheet.start is not None)
    first = next(sheets_with_data, None)
    if first is None:
        raise Invalid("empty_file", "No visible sheet has any data.", remedy="To read a hidden one, set sheet.")

    other_names = [tidy(sheet.name) for sheet in sheets_with_data]
    if other_names:
        message = f"Sheet {quoted(first.name)} was read, but {quoted(other_names[0])} has data too."
        reading.report(OTHER_SHEETS(message, remedy="To read another, set sheet.", sheets=other_names[:20]))
    return first


def _text_rows(sheet: CalamineSheet, reading: Reading) -> Iterator[TextRow]:
    skipped_rows = reading.options.skip_rows or 0
    for line, values in enumerate(_values_by_row(sheet), start=1):
        if line > skipped_rows:
            yield TextRow(line, [reading.spell(value) for value in values])


def _values_by_row(sheet: CalamineSheet) -> Iterator[list[Any]]:
    """Go through the sheet's rows. A merged cell fills each row that it covers.

    It fills only its first column: a title that is merged across the columns must not become a row of names.
    """
    if sheet.start is None:
        return
    _, first_column = sheet.start
    merged_from_line = defaultdict(list)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        # The library counts rows from 0.
        merged_cell = _MergedCell(column=left - first_column, last_line=bottom + 1)
        merged_from_line[top + 1].append(merged_cell)

    merged_values: dict[_MergedCell, Any] = {}
    for line, values in enumerate(sheet.iter_rows(), start=1):
        merged_values = {cell: value for cell, value in merged_values.items() if cell.last_line >= line}
        for cell, value in merged_values.items():
            values[cell.column] = value
        for cell in merged_from_line.get(line, []):
            if 0 <= cell.column < len(values):
                merged_values[cell] = values[cell.column]
        yield values
