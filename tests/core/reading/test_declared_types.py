"""What a file declares is believed, and what is not data is left out or warned of."""

import io
import zipfile
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.datasets import dump_svmlight_file

from tests.core.reading.saving import as_csv, as_parquet, as_xlsx, one_column

CODES = ["250.1", "250.10", "401.9"]
ROWS = [[f"r{n % 4}", n * 7 % 31, n / 4] for n in range(50)]
HEADER = ["region", "units", "price"]
COLUMNS = dict(zip(HEADER, map(list, zip(*ROWS, strict=True)), strict=True))


def test_a_category_of_integers_stays_a_category(read):
    stores = [101, 205, 307, 101]

    for content in (
        pd.DataFrame({"store": pd.Categorical(stores)}).to_parquet(),
        as_parquet({"store": pa.array(stores).dictionary_encode()}),
    ):
        assert read(content).values == {"store": ["101", "205", "307", "101"]}


def test_codes_that_are_one_number_are_kept_apart_or_warned_of(read):
    typed, text = read(as_parquet({"x": CODES})), read(one_column(*CODES))

    assert typed.values["x"] == CODES
    assert (text.values["x"], text.codes) == ([250.1, 250.1, 401.9], ["spellings_merged"])
    assert read(as_parquet({"x": ["29.85", " ", "8"]})).values["x"] == [29.85, None, 8]
    assert read(one_column("8", "8.0", "-0.0", "0.0", "0.50")).codes == []


def test_declared_labels_are_neither_merged_nor_taken_for_missing(read):
    labels = ["NA", "null", "AA", "Aa", "", None]
    arff = "@relation r\n@attribute x {NA,null,AA,Aa,''}\n@data\nNA\nnull\nAA\nAa\n''\n?\n"

    for content in (as_parquet({"x": labels}), as_parquet({"x": pa.array(labels).dictionary_encode()}), arff):
        assert (read(content).values["x"], read(content).codes) == (labels, ["similar_labels"])
        asked = read(content, missing_values="NA", merge_labels=True)
        assert asked.values["x"] == [None, "null", "AA", "AA", "", None]


def test_stated_types_overrule_declared_ones(read):
    content = as_parquet({"a": [1.0, 2.5], "b": pa.array(["1", "2"]).dictionary_encode(), "c": ["01", "2"]})

    assert read(content, types="a:category,b:number,c:number").values == {"a": ["1", "2.5"], "b": [1, 2], "c": [1, 2]}


def test_sparks_timestamps_reach_the_year_9999(read):
    days = [datetime(9999, 12, 31), datetime(2020, 1, 2)]

    assert read(as_parquet({"x": days}, use_deprecated_int96_timestamps=True)).values["x"] == days


def test_true_and_one_are_one_class(read):
    cells = ["1", "1.0", "True", "0", "0.0", "False"]

    for content in (
        one_column(*cells),
        as_parquet({"x": cells}),
        as_xlsx(Data=[["x"], [1], [1.0], [True], [0], [0.0], [False]]),
    ):
        assert read(content).values["x"] == [1, 1, 1, 0, 0, 0]


def test_a_two_digit_year_in_the_future_is_reported_and_can_be_settled(read):
    text = one_column("03/15/60", "07/22/85")

    guessed, settled = read(text), read(text, latest_year=2025)

    assert ([one.year for one in guessed.values["x"]], guessed.codes) == ([2060, 1985], ["year_in_future"])
    assert ([one.year for one in settled.values["x"]], settled.codes) == ([1960, 1985], [])
    assert read(one_column("03/15/2060", "07/22/85")).codes == []


@pytest.mark.parametrize(("copies", "mark"), [(1, ""), (1, "\ufeff"), (200, "")])
def test_the_header_of_a_second_export_is_left_out(read, copies, mark):
    result = read(as_csv([HEADER, *ROWS * copies]) + mark + as_csv([HEADER, *ROWS * copies]))

    assert result.values == {name: cells * 2 * copies for name, cells in COLUMNS.items()}
    assert [(one.code, one.evidence["line"]) for one in result.profile.findings] == [
        ("repeated_header_skipped", 50 * copies + 2)
    ]


def test_a_second_export_with_its_columns_in_another_order_is_refused(refusal):
    error = refusal(as_csv([HEADER, *ROWS, ["region", "price", "units"], ["r1", 0.5, 3]]))

    assert error.code == "reordered_header" and "Line 52" in error.message


@pytest.mark.parametrize("label", ["Subtotal", "North total", "Total North", "Average"])
def test_subtotals_are_warned_of_and_can_be_left_out(read, label):
    content = as_xlsx(Data=[HEADER, *ROWS[:20], [label, 300, None], *ROWS[20:], [label, 450, None]])

    [finding] = [one for one in read(content).profile.findings if one.code == "possible_totals_row"]

    assert finding.evidence["lines"] == [22, 53]
    assert read(content, skip_totals=True).values == COLUMNS


def test_a_real_label_named_average_is_not_a_total(read):
    assert read(one_column(*["Good", "Average", "Average", "Poor", "Good", "Average"] * 9)).codes == []


def test_a_cell_that_is_merged_over_rows_fills_each(read):
    workbook = openpyxl.Workbook()
    for row in [
        [],
        [None, "Sales"],
        [None, *HEADER],
        *([None, region, 1, 2.5] for region in ("N", None, None, "S", None)),
    ]:
        workbook.active.append(row)
    for cells in ("B2:D2", "B4:B6", "B7:B8"):
        workbook.active.merge_cells(cells)
    workbook.save(out := io.BytesIO())

    assert read(out.getvalue()).values["region"] == ["N", "N", "N", "S", "S"]


@pytest.mark.parametrize("copies", [1, 200])
def test_lines_of_separators_are_left_out(read, copies):
    result = read(as_csv([HEADER, *ROWS * copies], delimiter=";") + ";;\n" * 60 + ";;,,,,\n" + ";;\n" * 53)

    assert result.values == {name: cells * copies for name, cells in COLUMNS.items()}
    assert (result.read_as.empty_rows, result.profile.findings[0].evidence) == (114, {"lines": [50 * copies + 62]})


def test_columns_aligned_with_spaces_may_have_a_tab_before_a_name(read):
    result = read("".join(f'{18.5 + n:<6} {n % 3 + 4}   {300 - n * n}.\t"car, model {n}"\n' for n in range(12)))

    assert [cells[2] for cells in result.values.values()] == [20.5, 6, 296, "car, model 2"]


@pytest.mark.parametrize("codes", [[-999], [-9999], [-999, -9999], [9999], [-999, 99999], [-32768], [999.9]])
def test_a_number_that_stands_for_a_missing_value_is_warned_of(read, codes):
    values = np.random.default_rng(0).uniform(0, 40, 200).round(1)
    values[:10] = codes * (10 // len(codes))

    for content in (one_column(*values), as_parquet({"x": values})):
        [finding] = read(content).profile.findings
        assert (finding.code, set(finding.evidence["values"])) == ("possible_missing_value", set(codes))


def test_a_long_tail_or_many_zeros_stand_for_nothing(read):
    rng = np.random.default_rng(0)

    for values in (rng.lognormal(0, 2, 500).round(), [0] * 90 + list(range(500, 510)), np.arange(1000) % 100):
        assert read(one_column(*values)).codes == []


def test_a_zip_that_holds_one_table_is_read(read):
    for content in (as_csv([HEADER, *ROWS]), as_parquet(COLUMNS), as_xlsx(Data=[HEADER, *ROWS])):
        with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("data/table", content)
            archive.writestr("__MACOSX/data/._table", b"\0\5")
        assert read(out.getvalue()).values == COLUMNS


def saved(save):
    save(out := io.BytesIO())
    return out.getvalue()


OTHER_FORMATS = {
    "old Stata": (lambda: saved(pd.DataFrame(COLUMNS).to_stata), "Stata", "read_stata"),
    "Stata": (lambda: saved(lambda out: pd.DataFrame(COLUMNS).to_stata(out, version=118)), "Stata", "read_stata"),
    "SPSS": (lambda: b"$FL2@(#) IBM SPSS STATISTICS" + bytes(200), "SPSS", "read_spss"),
    "SAS": (lambda: bytes(12) + bytes.fromhex("c2ea8160b31411cfbd92080009c7318c") + bytes(200), "SAS", "read_sas"),
    "SAS transport": (lambda: b"HEADER RECORD*******LIBRARY HEADER RECORD!!!!!!!", "SAS", "read_sas"),
    "libsvm": (lambda: saved(lambda out: dump_svmlight_file(np.eye(90) + 0.1, range(90), out)), "libsvm", "svmlight"),
    "nested Parquet": (lambda: as_parquet({"a": [{"b": 1}]}), "nested", "json_normalize"),
}


@pytest.mark.parametrize("case", OTHER_FORMATS)
def test_another_format_is_refused_by_name_with_the_way_to_convert_it(refusal, case):
    content, name, way = OTHER_FORMATS[case]

    error = refusal(content())

    assert name in error.message and way in error.remedy


def test_arff_rows_may_end_in_a_comma_or_a_weight(read):
    result = read(
        "@relation r\n@attribute a real\n@attribute b {x,y}\n@data\n1,x,\n2,y, {0.5}\n{0 3, 1 y}, {1}\n{0 4}\n"
    )

    assert (result.values, result.codes) == ({"a": [1, 2, 3, 4], "b": ["x", "y", "y", "x"]}, ["weights_skipped"])


@pytest.mark.parametrize("prices", [[9.99, 19.99, 29.99, 49.99, 99.99], [19, 29, 39, 49, 99], [16, 32, 64, 128, 1024]])
def test_the_top_of_a_price_list_is_no_missing_value(read, prices):
    assert read("n,price\n" + "".join(f"{at * 7 % 11},{prices[at % 5]}\n" for at in range(50))).codes == []


def test_rows_that_are_left_out_as_totals_are_named(read):
    found = read("shop,n\nA,1\nTotal Wine,2\nB,4\n** Subtotal **,7\nC,3\n", skip_totals=True).profile.findings
    assert [(one.code, one.evidence["lines"]) for one in found] == [("totals_rows_skipped", [3, 5])]
