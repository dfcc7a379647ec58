import errno
import gzip
import io
import pickle
import random
import re
import zipfile

import pytest
from pydantic import ValidationError

from foldwise_client.schemas.reading import ReadOptions
from tests.core.reading.saving import as_parquet, as_xlsx

TABLE = "a,b,c\n" + "".join(f"{n * 7},{n % 3},x\n" for n in range(30))
ARFF = "@relation r\n@attribute a real\n@attribute b {x,y}\n@data\n1,x\n"


def as_zip():
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("table.csv", TABLE)
        archive.writestr("notes.txt", "About the table")
    return out.getvalue()


CASES = {
    "nothing": (b"", "empty_file", "empty"),
    "blank lines": ("\ufeff \n\n", "empty_file", "empty"),
    "only a header": ("a,b\n", "no_rows", "no data rows"),
    "only separators": (",,\n,,\n", "no_rows", "no data rows"),
    "prose": ("Dear Ann\nHere is the file you wanted\nBo\n", "no_delimiter", "splits"),
    "cut last line": (
        TABLE + "5,1",
        "ragged_row",
        "Line 32 has 2 cells where 3 are expected: it ends before column 'c'",
    ),
    "extra cell": (TABLE + "5,1,x,y\n", "ragged_row", "Line 32 has 4 cells"),
    "short first row": ("a,b,c\n1,2\n3,4,5\n6,7,8\n", "ragged_row", "Line 2"),
    "long first row": ("a,b\n1,2,3\n4,5\n", "ragged_row", "Line 2"),
    "long only row": ("a,b\n1,2,3\n", "ragged_row", "Line 2"),
    "short header": ("a,b\n1,2,3,4\n5,6,7,8\n", "ragged_row", "Line 2"),
    "cut in a quote": (TABLE + '5,1,"x', "unclosed_quote", "line 32"),
    "stray quote": ('a,b\n1,"x\n2,y\n3,"z"\n', "unclosed_quote", "line 2"),
    "random bytes": (random.Random(0).randbytes(5000), "binary_file", "binary"),
    "zeros": (bytes(5000), "binary_file", "binary"),
    "UTF-16 with no mark": (TABLE.encode("utf-16-le"), "binary_file", "encoding"),
    "pickle": (pickle.dumps([1]), "unsupported_format", "pickle"),
    "web page": ("<!DOCTYPE html><p>a,b", "unsupported_format", "HTML"),
    "locked workbook": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), "unsupported_format", "encrypted"),
    "two files in a zip": (as_zip(), "unsupported_format", "'table.csv', 'notes.txt'"),
    "cut gzip": (gzip.compress(TABLE.encode())[:-9], "damaged_file", "truncated"),
    "cut Parquet": (as_parquet({"a": [1]})[:-9], "damaged_file", "truncated"),
    "cut xlsx": (as_xlsx(Data=[["a"], [1]])[:-99], "damaged_file", "truncated"),
    "empty xlsx": (as_xlsx(Data=[]), "empty_file", "sheet"),
    "lists in Parquet": (as_parquet({"tags": [[1]]}), "unsupported_column", "'tags'"),
    "cut JSON Lines": ('{"a": 1}\n{"a": 2}\n{"a"', "malformed_json", "line 3"),
    "cut JSON": ('[{"a": 1},\n{"a": 2}', "malformed_json", "line 2"),
    "repeated key": ('{"a": 1, "a": 2}', "malformed_json", "'a' occurs twice"),
    "JSON columns": ('{"a": {"0": 1}, "b": {"0": 2}}', "malformed_json", "not a list of records"),
    "JSON arrays": ("[[1, 2]]", "malformed_json", "not an object"),
    "deep JSON": ("[" * 100_000, "malformed_json", "nested"),
    "no records": ("[]", "no_rows", "no data rows"),
    "cut ARFF": (ARFF + "2", "malformed_arff", "Line 6"),
    "undeclared label": (ARFF + "2,z\n", "malformed_arff", "does not declare"),
}


@pytest.mark.parametrize("case", CASES)
def test_a_bad_file_is_refused_with_its_cause(refusal, case):
    content, code, cause = CASES[case]

    error = refusal(content)

    assert (error.status, error.code) == (422, code)
    assert cause in error.message


def test_bytes_outside_the_stated_encoding_are_given_their_line(refusal):
    assert refusal(b"a,b\n1,x\n2,caf\xe9\n", encoding="utf-8").message.startswith("Line 3 is not valid utf-8")


def test_a_file_may_not_expand_past_the_limit(refusal):
    long = ["x" * 1000] * 1000
    for content in (
        TABLE * 1000,
        gzip.compress(TABLE.encode() * 1000),
        as_parquet({"a": long}),
        as_parquet({"a": [0] * 200_000}),
        as_xlsx(Data=[[cell] for cell in long]),
    ):
        error = refusal(content, max_bytes=100_000)
        assert (error.status, error.code) == (413, "dataset_too_large")


def test_shared_strings_are_measured_before_the_sheet_is_loaded(refusal):
    content = as_xlsx(Data=[["x" * 1000]] * 1000)
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as book, zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as shared:
        for name in set(book.namelist()) - {"xl/sharedStrings.xml"}:
            shared.writestr(name, re.sub(rb't="inlineStr"><is>.*?</is>', b't="s"><v>0</v>', book.read(name)))
        shared.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'x' * 1000}</t></si></sst>")

    assert refusal(out.getvalue(), max_bytes=200_000).message.startswith("The workbook expands")


def test_a_stray_cell_far_away_is_refused_before_the_sheet_is_loaded(refusal):
    assert "spans 5,002 rows" in refusal(as_xlsx(Data=[["a"], *[[]] * 5000, {"XFD": 1}])).message


def test_too_many_columns_are_refused(read, refusal):
    for content in (TABLE, as_parquet({"a": [1], "b": [1], "c": [1]}), '{"a": 1, "b": 2, "c": 3}'):
        assert refusal(content, max_columns=2).code == "too_many_columns"
        assert len(read(content, max_columns=3).values) == 3


def test_a_full_disk_is_not_blamed_on_the_file(read, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("foldwise.core.reading.reader.write", full)

    with pytest.raises(OSError, match="No space"):
        read(TABLE)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"encoding": "zlib"}, "no encoding"),
        ({"delimiter": "ab"}, "delimiter"),
        ({"delimiter": '"'}, "same character"),
        ({"types": "age"}, "not a column:type pair"),
        ({"types": "age:numbr"}, "Did you mean 'number'"),
    ],
)
def test_a_bad_option_is_refused(options, cause):
    with pytest.raises(ValidationError, match=cause):
        ReadOptions(**options)
