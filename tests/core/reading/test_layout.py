import pytest

BODY = "31,Oslo,1.5\n45,Rome,2.5\n27,Oslo,0.5\n"
TABLE = "age,city,score\n" + BODY
VALUES = {"age": [31, 45, 27], "city": ["Oslo", "Rome", "Oslo"], "score": [1.5, 2.5, 0.5]}


@pytest.mark.parametrize(
    ("text", "counted"),
    [
        ("Report\n\n" + TABLE, {"skip_rows": 2, "empty_rows": 0}),
        ("Report,,\n,,\n" + TABLE, {"skip_rows": 2, "empty_rows": 0}),
        ("Exported,2024-01-01\nBy,Ann\n" + TABLE, {"skip_rows": 2}),
        ("# a, b, c, d\n" + TABLE, {"skip_rows": 1}),
        ("person,person,result\n" + TABLE, {"skip_rows": 1}),
        ("sep=;\n" + TABLE.replace(",", ";"), {"skip_rows": 1, "delimiter": ";"}),
        ("```csv\n" + TABLE + "```\n", {"skip_rows": 1, "skip_footer": 1}),
        ("age,city,score\nyears,,points\n" + BODY, {"units_row": True}),
        ("age,city,score\n-,-,-\n" + BODY, {"units_row": True}),
        ("age,city,score\n-,,$\n" + BODY, {"units_row": True}),
        (TABLE + "103,Total,4.5\n", {"skip_footer": 1}),
        (TABLE.replace("\n45", "\n  \n,,\n\n45"), {"empty_rows": 3}),
        (TABLE.replace("\n", ",,\n"), {"empty_columns": 2}),
        ("age,city,score\n" + BODY.replace("\n", ",\n"), {"empty_columns": 1}),
        ("age,city,score,\n" + BODY, {"header": True}),
        ('age  city score\n 31 "Oslo" 1.5\n 45 Rome   2.5 \n 27 Oslo 0.5\n', {"delimiter": " "}),
        (TABLE.replace("Rome", ' "Rome" ').replace("Oslo", "Oslo\x00"), {"quote": '"'}),
        (",age,city,score\n7,31,Oslo,1.5\n2,45,Rome,2.5\n5,27,Oslo,0.5\n", {"index_column": True}),
        ("age,city,score\nann,31,Oslo,1.5\nbo,45,Rome,2.5\ncy,27,Oslo,0.5\n", {"index_column": True}),
        (",Unnamed: 0,age,city,score\n0,0,31,Oslo,1.5\n1,1,45,Rome,2.5\n2,2,27,Oslo,0.5\n", {"index_column": True}),
    ],
)
def test_what_surrounds_a_table_is_left_out_and_counted(read, text, counted):
    result = read(text)

    assert result.values == VALUES
    assert {key: getattr(result.read_as, key) for key in counted} == counted


def test_each_layout_decision_has_an_override(read):
    assert read("a,b,c\n" + TABLE, skip_rows=1).values == VALUES
    assert read(TABLE + "Source: a survey\n\nMay 2024\n", skip_footer=2).values == VALUES
    assert read(TABLE + "103,Total,4.5\n", skip_footer=0).profile.rows == 4
    assert read("age,city,score\nyears,,points\n" + BODY, units_row=False).profile.rows == 4
    assert read(TABLE, header=False).values["column_2"] == ["city", "Oslo", "Rome", "Oslo"]
    assert list(read("5,9\n1,2\n", header=True).values) == ["5", "9"]
    assert read(",x\n0,5\n1,6\n", index_column=False).values == {"column_1": [0, 1], "x": [5, 6]}
    assert list(read(TABLE, index_column=True).values) == ["city", "score"]
    assert read("a:b\n1:2\n", delimiter=":").values == {"a": [1], "b": [2]}
    assert read("a\n1\n", delimiter="comma").values == {"a": [1]}
    assert read('a\tb\n1\t"5 inch\n', quote="none").values["b"] == ['"5 inch']
    assert read("a,b\n1,Привет\n".encode("cp1251"), encoding="cp1251").values["b"] == ["Привет"]


@pytest.mark.parametrize(
    ("text", "first_row"),
    [
        (BODY, [31, "Oslo", 1.5]),
        ("?,Oslo,3\n" + BODY, [None, "Oslo", 3]),
        (",Oslo,\n" + BODY, [None, "Oslo", None]),
        ("8,,\n" + BODY, [8, None, None]),
        ("1,5;2,5\n3,5;4,5\n", [1.5, 2.5]),
        ("red,big\nblue,big\nred,small\n", ["red", "big"]),
    ],
)
def test_a_table_with_no_header_keeps_its_first_row(read, text, first_row):
    result = read(text)

    assert [values[0] for values in result.values.values()] == first_row
    assert result.codes in (["no_header"], ["ambiguous_header"])


@pytest.mark.parametrize("header", ["0,1,2", "2019,2020,2021", "a,2,b"])
def test_a_header_may_have_numbers_in_it(read, header):
    assert list(read(f"{header}\n5,3,8\n4,4,1\n").values) == header.split(",")


def test_an_unnamed_first_column_of_dates_is_data(read):
    assert read(",x\n2024-01-01,5\n2024-01-02,6\n").types == {"column_1": "datetime", "x": "number"}


def test_row_numbers_and_totals_that_are_kept_are_reported(read):
    assert "possible_index_column" in read("".join(f"{n},{n % 3}\n" for n in range(12))).codes
    assert read("a,b\n3,1\n4,2\n5,1\n6,2\n19,7\n").codes == []
    assert read("a,b\n3,1\n4,2\n5,1\n6,2\n18,6\n").codes == ["possible_totals_row"]


def test_names_are_unique_and_near_twins_are_reported(read):
    result = read('a,a,a_2,A, b \x00,,"c\nd"\n1,2,3,4,5,6,7\n')

    assert list(result.values) == ["a", "a_3", "a_2", "A", "b", "column_6", "c d"]
    assert result.codes == ["column_renamed", "similar_column_names", "column_renamed"]


def test_backslash_escapes_are_recognised(read):
    assert read('a,b\n1,"say \\"hi\\", twice"\n').values["b"] == ['say "hi", twice']


@pytest.mark.parametrize("label", ["25 °C", "\x1b[31mré\x1b[0m", "µ", "№ ㎡ ✅", "辫栗苛菇"])
def test_valid_utf8_is_never_taken_for_another_encoding(read, label):
    assert read(TABLE.replace("Rome", label)).values["city"][1] == label


def test_an_encoding_that_shows_only_late_is_recognised(read):
    result = read(("x,y\n" + f"5,{'a' * 99}\n" * 3000 + "5,café\n").encode("cp1252"))

    assert (result.read_as.encoding, result.values["y"][-1]) == ("cp1252", "café")


def test_garbled_text_is_reported(read):
    assert read("a,b\n1,Привет\n".encode("cp1251")).codes == ["ambiguous_encoding"]


def test_repeated_findings_are_cut_short(read):
    findings = read(",".join(["a"] * 31) + "\n" + ",".join(["5"] * 31)).profile.findings

    assert len(findings) == 20
    assert "10 more columns" in findings[-1].message
