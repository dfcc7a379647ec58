import math
from datetime import datetime

import pytest

from tests.core.reading.saving import one_column


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "12", "-.5", "1e3", "+2"], [1234.5, 12, -0.5, 1000, 2]),
        (["1.234,5", "0,25"], [1234.5, 0.25]),
        (["1\xa0234,5", "2 000"], [1234.5, 2000]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["(1.5)", "2.5-", "\u22123", "\uff14"], [-1.5, -2.5, -3, 4]),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (["12%", "7.5 %"], [12, 7.5]),
        (["1", "NA", "?", "#DIV/0!", " ", "NaN", "-", "."], [1, *[None] * 7]),
        (["inf", "-Infinity", "1e300"], [math.inf, -math.inf, 1e300]),
        (["01.5", "02"], [1.5, 2]),
        (["9007199254740991", "1"], [2**53 - 1, 1]),
        (["100000000000000000000", "1"], [1e20, 1]),
        (["", ""], [None, None]),
    ],
)
def test_numbers_are_read_as_people_write_them(read, cells, values):
    result = read(one_column(*cells, delimiter=";"))

    assert (result.types["x"], result.values["x"]) == ("number", values)


@pytest.mark.parametrize(
    ("cells", "codes"),
    [
        (["Yes", "No", "None"], []),
        (["TRUE", "FALSE"], []),
        (["+", "-"], []),
        (["1.2.10", "1.3.11"], []),
        (["10-20", "20-30"], []),
        (["12:30", "08:15"], []),
        (["007", "120"], ["digits_read_as_category"]),
        (["9007199254740992", "9007199254740993"], ["digits_read_as_category"]),
        (["$5", "€5"], ["mixed_column"]),
        (["1.5", "2,5"], ["mixed_column"]),
        (["13/01/2024", "01/13/2024"], ["mixed_column"]),
        (["2024-01-30"] * 9 + ["2024-02-30"], ["mixed_column"]),
        ([f"{n} kg" for n in range(20)], ["mixed_column"]),
        ([*map(str, range(20)), *["unknown"] * 20], ["mixed_column"]),
    ],
)
def test_labels_keep_their_spelling(read, cells, codes):
    result = read(one_column(*cells))

    assert (result.types["x"], result.values["x"], result.codes) == ("category", cells, codes)


def test_a_late_change_of_type_is_noticed(read):
    whole = [str(n % 50) for n in range(30_000)]

    assert read(one_column(*whole, "2.6", *whole[:5000])).values["x"][30_000] == 2.6
    [finding] = read(one_column(*whole, "about 3", *whole[:5000])).profile.findings
    assert (finding.code, finding.evidence) == ("mixed_column", {"column": "x", "line": 30_002})


def test_negative_zero_is_zero(read):
    assert read(one_column("0", "-0.0", "1")).profile.columns[0].distinct == 2


@pytest.mark.parametrize(
    ("cell", "delimiter", "guess", "decimal", "stated"),
    [("1.197", ";", 1.197, ",", 1197), ("1,197", ";", 1.197, ".", 1197), ("1,197", ",", 1197, ",", 1.197)],
)
def test_an_unclear_mark_is_reported_and_can_be_settled(read, cell, delimiter, guess, decimal, stated):
    text = one_column("12", cell, delimiter=delimiter)

    guessed, settled = read(text), read(text, decimal=decimal)

    assert (guessed.values["x"], guessed.codes) == ([12, guess], ["ambiguous_decimal"])
    assert (settled.values["x"], settled.codes) == ([12, stated], [])


def test_a_clear_column_settles_an_unclear_one(read):
    result = read("n;x;from;to\n1.197;0,5;01/02/2024;01/25/2024\n")

    assert (result.values["n"], result.values["from"], result.codes) == ([1197], [datetime(2024, 1, 2)], [])


def test_lists_of_codes_beside_decimals_are_not_numbers(read):
    result = read('picks,x\n"1,2",0.5\n3,1.5\n')

    assert (result.values["picks"], result.codes) == (["1,2", "3"], ["mixed_column"])
    assert read(one_column("1,2", "3")).codes == ["ambiguous_decimal"]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-03-25T14:30", "2024-03-25T14:30:00Z", "2024-03-25 16:30:00+02:00", "2024/3/25 14:30"),
        *("25.03.2024 14:30:00", "3/25/24 2:30 PM", "25-Mar-24 14:30", "March 25, 2024 9:30 -0500"),
        *("2024-03-25 14:30:00.000000000", "2024-03-25 14:30:00 UTC"),
    ],
)
def test_dates_are_read_as_people_write_them(read, cell):
    result = read(one_column(cell, "NA"))

    assert (result.values["x"], result.codes) == ([datetime(2024, 3, 25, 14, 30), None], [])


def test_an_unclear_date_order_is_reported_and_can_be_settled(read):
    text = one_column("01/02/24", "03/04/24")

    guessed = read(text)

    assert (guessed.values["x"][0], guessed.codes) == (datetime(2024, 2, 1), ["ambiguous_date_order"])
    assert read(text, date_order="mdy").values["x"][0] == datetime(2024, 1, 2)
    assert read(text, date_order="ymd").values["x"][0] == datetime(2001, 2, 24)


def test_variant_spellings_become_the_commonest(read):
    cells = ["NEW YORK", "New York", "NewYork", "New\xa0York ", "Cafe\u0301", "Café"]

    merged, kept = read(one_column(*cells)), read(one_column(*cells), merge_labels=False)

    assert (merged.values["x"], merged.codes) == (["New York"] * 4 + ["Café"] * 2, ["labels_merged"])
    assert (merged.profile.columns[0].distinct, kept.profile.columns[0].distinct) == (2, 4)


def test_stated_markers_replace_the_usual_ones_among_labels(read):
    result = read("region,x\nNA,NA\nEU,-999.0\nunknown,4\n", missing_values=["-999,unknown"])

    assert result.values == {"region": ["NA", "EU", None], "x": [None, None, 4]}


@pytest.mark.parametrize(
    "types",
    [
        ["a:b, c:category", "zip:number"],
        "a:b, c:category,zip=Number",
        '{"a:b, c": "category", "zip": "number"}',
        {"a:b, c": "text", "zip": "numeric"},
    ],
)
def test_types_can_be_stated(read, types):
    assert read('"a:b, c",zip\n1.0,007\n2.5,120\n', types=types).values == {"a:b, c": ["1", "2.5"], "zip": [7, 120]}


def test_a_stated_type_that_does_not_fit_is_refused(refusal):
    assert "'soon' on line 3" in refusal(one_column("2024-01-01", "soon"), types="x:datetime").message
    assert refusal("age,y\n1,2\n", types="agee:number").remedy == "Did you mean 'age'?"
