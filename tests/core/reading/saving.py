"""Writes tables with other people's libraries."""

import csv
import io

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq


def as_csv(rows, **dialect):
    out = io.StringIO(newline="")
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


def as_xlsx(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    out = io.BytesIO()
    workbook.save(out)
    return out.getvalue()


def as_parquet(columns, **settings):
    out = io.BytesIO()
    pq.write_table(pa.table(columns), out, **settings)
    return out.getvalue()


def one_column(*cells, delimiter=","):
    """The cells as column `x`, beside a column that shows nothing about the file's style."""
    return as_csv([("x", "n"), *((cell, 7 * row % 5) for row, cell in enumerate(cells))], delimiter=delimiter)
