"""Random tables, written in random dialects, read back as they were."""

import csv
import gzip
import json
import os
import random
from datetime import datetime, timedelta

import pytest

from foldwise.core.reading import profiling
from foldwise.core.reading.cells import chunks
from foldwise.core.reading.formats import delimited, json_scanner
from foldwise_client.errors import FoldwiseError
from tests.core.reading.saving import as_csv, as_parquet, as_xlsx

SEEDS = range(int(os.environ.get("FOLDWISE_TEST_SEEDS", "60")))
LABELS = ["Yes", "None", "café", "a, b", "x;y", "p|q", 'say "hi"', "two\nlines", "#1", "it's", "+A1", "c:\\", "12b"]


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    """Makes a small file take the paths of a large one."""
    monkeypatch.setattr("foldwise.core.reading.formats.first_rows._SAMPLE_ROWS", 30)
    monkeypatch.setattr(delimited, "_HEAD_LINES", 7)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES_PER_COLUMN", 0)
    monkeypatch.setattr(delimited, "_TAIL_BYTES", 100)
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 400)
    monkeypatch.setattr(chunks, "CHUNK_CELLS", 150)
    monkeypatch.setattr(json_scanner, "_WINDOW", 97)


def random_table(rng):
    rows, labels = rng.randint(8, 90), rng.sample(LABELS, 3)
    # Each column starts with a value that shows its style.
    kinds = {
        "count": (3, lambda: rng.randint(-5_000, 3_000_000)),
        "amount": (0.5, lambda: round(rng.uniform(-9_000, 9_000), rng.randint(0, 4))),
        "label": (labels[0], lambda: rng.choice(labels)),
        "zip": ("00501", lambda: f"{rng.randrange(99_999):05}"),
        "day": (datetime(2021, 3, 25), lambda: datetime(2020, 1, 1) + timedelta(minutes=rng.randrange(10**6))),
    }
    table = {}
    for position, kind in enumerate(rng.sample(["amount", *rng.choices(list(kinds), k=rng.randint(1, 5))], 2) * 2):
        first, draw = kinds[kind]
        missing = rng.choice([0, 0, 0.3]) if position else 0
        table[f"{kind} {position}é"] = [first, *(None if rng.random() < missing else draw() for _ in range(rows - 1))]
    table["rate"] = [0.25, *(rng.randint(0, 99) / 4 for _ in range(rows - 1))]
    return table


def random_text(table, rng):
    delimiter, decimal, grouped = rng.choice(",;\t|"), rng.choice(".,"), rng.choice(["", ","])
    gap, pad = rng.choice(["", "NA", "?", "#N/A", " "]), rng.choice(["", "", " "])
    dates = rng.choice(["%Y-%m-%dT%H:%M:%S", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M", "%d %b %Y %H:%M"])

    def spell(value):
        if isinstance(value, int | float):
            return format(value, grouped).translate(str.maketrans(",.", ".,") if decimal == "," else {})
        return gap if value is None else value.strftime(dates) if isinstance(value, datetime) else value

    rows = [[pad + spell(value) + pad for value in row] for row in [list(table), *zip(*table.values(), strict=True)]]
    if rng.random() < 0.3:
        rows = [[str(n - 1) if n else "", *row] for n, row in enumerate(rows)]
    if rng.random() < 0.3:
        rows = [[*row, ""] for row in rows]
    width, empty_rows = len(rows[0]), rng.randint(0, 2)
    for _ in range(empty_rows):
        rows.insert(rng.randint(1, len(rows)), rng.choice([[], [""] * width]))
    rows = rng.choice([[], [["Sales, 2024"], []], [["Sales"] + [""] * (width - 1)]]) + rows
    text = as_csv(rows, delimiter=delimiter, quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    text = text.replace("\r\n", "\n").replace("\n", rng.choice(["\n", "\r\n", "\r"]))
    content = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return gzip.compress(content) if rng.random() < 0.2 else content, empty_rows


def assert_holds(result, table):
    assert result.values == table
    for column, values in zip(result.profile.columns, table.values(), strict=True):
        assert (column.missing, column.distinct) == (values.count(None), len(set(values) - {None}))


@pytest.mark.parametrize("seed", SEEDS)
def test_delimited_text_reads_back(read, seed):
    rng = random.Random(seed)
    table = random_table(rng)
    content, empty_rows = random_text(table, rng)

    result = read(content)

    assert_holds(result, table)
    assert result.read_as.empty_rows == empty_rows


@pytest.mark.parametrize("seed", SEEDS[::10])
def test_typed_formats_read_back(read, seed):
    table = random_table(random.Random(seed))
    rows = list(zip(*table.values(), strict=True))
    records = [dict(zip(table, row, strict=True)) for row in rows]

    assert_holds(read(as_parquet(table, row_group_size=7)), table)
    assert_holds(read(as_xlsx(Data=[list(table), *rows])), table)
    assert_holds(read(json.dumps(records, default=str, indent=seed % 3 or None)), table)
    assert_holds(read("\n".join(json.dumps(record, default=str) for record in records)), table)


def test_columns_too_large_for_memory_are_counted_exactly(read, monkeypatch):
    monkeypatch.setattr(profiling, "MOST_LEVELS", 1)
    table = {"x": [1.5, None, 1.5, 2], "label": ["a", "b", None, None], "day": [datetime(2020, 1, 1)] * 4}

    assert_holds(read(as_parquet(table)), table)


@pytest.mark.parametrize("row", [45, 120, 199])
@pytest.mark.parametrize(
    ("fault", "code"),
    [("1,2", "ragged_row"), ("1,2,a,b", "ragged_row"), ('1,2,"a', "unclosed_quote"), ("oops,2,a", "wrong_type")],
)
def test_a_fault_deep_in_a_file_is_given_its_line(refusal, row, fault, code):
    lines = [f"{n * 3},{n % 7},a" for n in range(200)]
    lines[40], lines[row] = '1,2,"two\nlines"\n', fault

    error = refusal("\n".join(["x,y,z", *lines]), types="x:number")

    assert error.code == code
    assert f"line {row + 4} " in error.message.lower()


def test_quotes_after_padding_are_quotes_all_through_a_file(read):
    assert read("x, y\n" + '5, "a"\n' * 300).values["y"] == ["a"] * 300


@pytest.mark.parametrize("seed", SEEDS[::6])
def test_damaged_bytes_are_read_or_refused(read, seed):
    rng = random.Random(seed)
    table = {name: values[:8] for name, values in random_table(rng).items()}
    rows = [list(table), *zip(*table.values(), strict=True)]
    arff = b"@relation r\n@attribute a real\n@attribute b {x,y}\n@data\n1,x\n{0 2,1 y}\n"
    for whole in (as_csv(rows).encode(), as_parquet(table), as_xlsx(Data=rows), b'[{"a": 1, "b": "x"}]', arff):
        content = bytearray(whole)
        for _ in range(rng.randint(1, 4)):
            content[rng.randrange(len(content))] = rng.randrange(256)
        try:
            outcome = read(bytes(content)).profile.rows > 0
        except FoldwiseError as error:
            outcome = error.status in (413, 422)
        assert outcome
