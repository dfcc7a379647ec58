from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import pandas as pd
import pyarrow as pa

from tests.core.reading.saving import as_parquet, as_xlsx


def test_parquet_types_become_ours(read):
    noon = datetime(2024, 3, 1, 12, tzinfo=UTC)
    content = as_parquet(
        {
            "flag": [True, False],
            "single": pa.array([0.1, float("nan")], pa.float32()),
            "price": [Decimal("1.250"), None],
            "id": [2**60, 2**60 + 1],
            "coded": pa.array(["1", "2"]).dictionary_encode(),
            "day": [date(2024, 3, 1), None],
            "zoned": [noon.astimezone(timezone(timedelta(hours=9))), None],
            "wait": [timedelta(minutes=2), None],
            "nothing": [None, None],
        }
    )

    assert read(content).values == {
        "flag": ["true", "false"],
        "single": [0.1, None],
        "price": [1.25, None],
        "id": [str(2**60), str(2**60 + 1)],
        "coded": ["1", "2"],
        "day": [datetime(2024, 3, 1), None],
        "zoned": [datetime(2024, 3, 1, 12), None],
        "wait": [120, None],
        "nothing": [None, None],
    }


def test_a_stored_pandas_index_is_left_out(read):
    result = read(pd.DataFrame({"x": [1.5, 2.5]}, index=[9, 4]).to_parquet())

    assert (result.values, result.codes) == ({"x": [1.5, 2.5]}, ["index_column_dropped"])


def test_typed_numbers_are_not_changed_by_a_decimal_comma(read):
    for content in (as_parquet({"x": [1.234]}), as_xlsx(Data=[["x"], [1.234]]), '{"x": 1.234}'):
        assert read(content, decimal=",").values == {"x": [1.234]}


def test_text_with_decimal_commas_does_not_change_typed_numbers(read):
    columns = {"x": [1.234, 2.345], "a": ["1,5", "2,5"]}
    rows = [list(columns), *zip(*columns.values(), strict=True)]

    for content in (as_parquet(columns), as_xlsx(Data=rows), pd.DataFrame(columns).to_json(orient="records")):
        result = read(content)
        assert (result.values, result.codes) == (columns, ["mixed_column"])
        assert read(content, decimal=",").values == {"x": [1.234, 2.345], "a": [1.5, 2.5]}


def test_the_first_sheet_with_data_is_read_unless_another_is_named(read, refusal):
    content = as_xlsx(Blank=[], First=[[], [None, "Title"], [None, "a", "b"], [None, 1, True]], Second=[["c"], [2.5]])

    result = read(content)

    assert (result.values, result.read_as.sheet, result.read_as.skip_rows) == ({"a": [1], "b": ["true"]}, "First", 2)
    assert result.codes == ["other_sheets", "title_skipped"]
    assert read(content, sheet="Second").values == read(content, sheet="2").values == {"c": [2.5]}
    assert refusal(content, sheet="Secnd").remedy == "Did you mean 'Second'?"


def test_sheet_rows_count_from_the_top_of_the_sheet(read):
    assert read(as_xlsx(Data=[[], [], ["x", "y"], ["a", "b"], [1, 2]]), skip_rows=3).values == {"a": [1], "b": [2]}


def test_json_records_may_differ_in_their_keys(read):
    result = read('{"a": 1, "b": true}\n\n{"c": {"d": "x"}, "a": null}\n{"b": false, "e": [1, 2]}\n')

    assert result.read_as.format == "jsonl"
    assert result.values == {
        "a": [1, None, None],
        "b": ["true", None, "false"],
        "c.d": [None, "x", None],
        "e": [None, None, "[1, 2]"],
    }


def test_a_code_fence_or_comments_do_not_make_json_delimited_text(read):
    records = ['{"a": 1, "b": "x"}', '{"a": 2, "b": "y"}']
    lines = "\n".join(records)

    for text in (f"```jsonl\n{lines}\n```", f"// exported today\n{lines}\n", f"```json\n[{','.join(records)}]\n```\n"):
        result = read(text)
        assert (result.values, result.read_as.skip_rows) == ({"a": [1, 2], "b": ["x", "y"]}, 1)


def test_records_inside_a_reply_are_found(read):
    assert read('{"next": null, "data": [{"a": 1}, {"a": 2}]}').values == {"a": [1, 2]}


def test_arff_keeps_its_declared_labels(read):
    result = read(
        "% note\n@RELATION\tr\n@attribute 'the count' INTEGER\n@attribute y {0, 1}\n"
        '@attribute seen date "yyyy-MM-dd"\n@data\n2.6,1,2024-03-01\n% note\n?,0,?\n{1 1, 2 ?}\n'
    )

    assert result.values == {
        "the count": [2.6, None, 0],
        "y": ["1", "0", "1"],
        "seen": [datetime(2024, 3, 1), None, None],
    }
