"""The one CSV parser, against Python's own `csv` module."""

import csv
import io
import random

import pytest

from foldwise.core.reading.formats.csv_parser import split_block
from foldwise.core.reading.formats.quoting import Dialect

COMMAS = Dialect(",", '"', backslash_escapes=False)
CELLS = ["1", "a b", "", '"x, y"', '"say ""hi"""', '"two\nlines"', '  "padded, too"', '5" pipe', '", ""q"" "', "é"]


@pytest.mark.parametrize("seed", range(20))
def test_rows_of_any_width_get_the_cells_and_lines_that_python_gives_them(seed):
    rng = random.Random(seed)
    text = "".join(",".join(["row", *rng.choices(CELLS, k=rng.randint(0, 3))]) + "\n" for _ in range(30))
    reader = csv.reader(io.StringIO(text), skipinitialspace=True)
    expected, line = [], 1
    for cells in reader:
        expected.append((line, cells))
        line = reader.line_num + 1

    assert list(split_block(text.encode(), COMMAS, width=3).rows()) == expected


def test_a_row_that_the_block_cuts_inside_a_quote_is_left_out():
    block = split_block(b'1,a\n2,"b\nc\n', COMMAS, width=2)

    assert (list(block.rows()), block.line_count) == ([(1, ["1", "a"])], 1)


def test_many_blank_lines_do_not_get_a_cell_in_every_column():
    block = split_block(b"\n" * 1000, COMMAS, width=500)

    assert (len(block.regular.columns), block.line_count) == (1, 1000)


def test_rows_among_many_blank_lines_are_read_or_refused_like_any_other(read, refusal):
    rows = "1,2,3,4,5,6,7,x\n" * 400
    start = "a,b,c,d,e,f,g,h\n" + rows + "\n" * 30_000

    result = read(start + rows * 12)

    assert (result.profile.rows, result.read_as.empty_rows) == (400 * 13, 30_000)
    assert "Line 30402 has 1 cells" in refusal(start + "note\n" + rows * 12).message


def test_an_overlong_line_is_refused_with_its_number(refusal, monkeypatch):
    monkeypatch.setattr("foldwise.core.reading.formats.delimited.LONGEST_LINE", 1000)

    for rows in (1, 500):
        error = refusal("a,b\n" + "1,x\n" * rows + "2," + "y" * 2000 + "\n")
        assert (error.code, error.message.split()[1]) == ("line_too_long", str(rows + 2))
