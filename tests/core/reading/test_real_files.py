import csv
import gzip
import io
import json
from collections import Counter
from datetime import datetime

import pandas as pd
import pytest

from tests.core.reading.saving import as_csv, as_xlsx


def test_each_real_file_matches_its_manifest(read, shared_data):
    entries = json.loads((shared_data / "manifest.json").read_text(encoding="utf-8"))["files"]
    assert len(entries) == 10
    for entry in entries:
        result = read((shared_data / entry["file"]).read_bytes())

        columns = result.profile.columns
        assert (result.profile.rows, len(columns)) == (entry["rows"], entry["columns"])
        assert [column.name for column in columns if column.type == "number"] == entry["numeric_columns"]
        assert {column.name: column.missing for column in columns if column.missing} == entry["missing"]
        assert all(getattr(result.read_as, key) == value for key, value in entry.get("dialect", {}).items())
        assert all(finding.severity == "info" for finding in result.profile.findings)
        if "class_counts" in entry:
            labels = Counter(str(label).removesuffix(".0") for label in result.values[entry["target"]])
            assert labels == entry["class_counts"]


def test_seoul_dates_are_day_first(read, shared_data):
    dates = read((shared_data / "seoul_bike.csv").read_bytes()).values["Date"]

    assert dates[::24] == list(pd.date_range(datetime(2017, 12, 1), datetime(2018, 11, 30)))


def european(rows):
    marks = str.maketrans(",.", ".,")
    table = frame(rows)
    for name in table.select_dtypes("number"):
        table[name] = table[name].map(lambda value: f"{value:,}".translate(marks), na_action="ignore")
    return table.to_csv(sep=";", index=False).encode("cp1252")


def frame(rows):
    return pd.read_csv(io.StringIO(as_csv(rows)))


FORMS = {
    "pipes, UTF-16": lambda rows: as_csv(rows, delimiter="|").encode("utf-16"),
    "European": european,
    "padded title": lambda rows: as_csv([["Report"] + [""] * (len(rows[0]) - 1), [], *rows]).encode("utf-8-sig"),
    "spare separators": lambda rows: as_csv([[*row, "", ""] for row in [*rows, [""] * len(rows[0])]]),
    "R row names": lambda rows: as_csv([rows[0], *([n, *row] for n, row in enumerate(rows[1:], 1))]),
    "pandas index": lambda rows: frame(rows).to_csv(na_rep="#N/A"),
    "gzipped JSON Lines": lambda rows: gzip.compress(frame(rows).to_json(orient="records", lines=True).encode()),
    "Parquet": lambda rows: frame([[cell.strip() for cell in row] for row in rows]).to_parquet(index=True),
    "xlsx": lambda rows: as_xlsx(Data=[rows[0], *frame(rows).astype(object).fillna("").to_numpy().tolist()]),
}


@pytest.mark.parametrize(("name", "step"), [("pima_diabetes.csv", 1), ("titanic.csv", 1), ("seoul_bike.csv", 25)])
def test_a_real_table_is_the_same_however_saved(read, shared_data, name, step):
    header, *body = csv.reader((shared_data / name).read_text(encoding="cp1252").splitlines())
    rows = [header, *body[::step]]
    clean = read(as_csv(rows))

    for form, save in FORMS.items():
        saved = read(save(rows))
        assert (saved.values, saved.profile.columns) == (clean.values, clean.profile.columns), form
    assert list(read(as_csv(rows[1:])).values.values()) == list(clean.values.values())
