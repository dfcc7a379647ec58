"""Free text is never merged, and a JSON request is not taken for a table."""

import json

import pytest

from tests.core.reading.saving import as_parquet, one_column

SHORT_REPLIES = ["Ok", "ok", "OK.", "Sorry, I'll call later", "Sorry, I'll call later.", "sorry, i'll call later"]
FREE_TEXT = {
    "messages": [f"Meet me at gate {number} before noon" for number in range(40)] + SHORT_REPLIES,
    "repeated messages": [f"You have won {number} pounds, call now" for number in range(40)] * 5 + SHORT_REPLIES,
    "no spaces": [f"这家店的第{number}道菜非常好吃" for number in range(40)] + ["好吃!", "好吃\uff01"],
}


@pytest.mark.parametrize("options", [{}, {"merge_labels": True}])
@pytest.mark.parametrize("case", FREE_TEXT)
def test_free_text_is_stored_as_it_was_written(read, case, options):
    result = read(one_column(*FREE_TEXT[case]), **options)

    assert (result.values["x"], result.codes) == (FREE_TEXT[case], [])


def test_typed_free_text_gets_no_warning_of_similar_labels(read):
    assert read(as_parquet({"x": FREE_TEXT["messages"]})).codes == []


def test_long_labels_that_repeat_are_still_merged(read):
    answers = ["I neither agree nor disagree with this", "I strongly agree with this statement"] * 10

    assert read(one_column(*answers, answers[0].upper())).values["x"] == [*answers, answers[0]]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"url": "s3://lake/churn"}, "'url' points to a file"),
        ({"name": "churn", "where": "/data/churn.csv", "rows": 5}, "'where' points to a file"),
        ({"source": {"uri": "gs://lake/churn"}}, "'source.uri' points to a file"),
        ({"files": [{"url": "https://example.com/churn.parquet?v=2"}]}, "'url' points to a file"),
        ({"urls": ["s3://lake/a", "s3://lake/b"]}, "say where one is"),
        ({"name": "churn", "download_url": "https://example.com/17", "skip_rows": 2}, "say where one is"),
        ({"bucket": "lake", "key": "churn", "region": "eu"}, "say where one is"),
        ({"name": "churn", "content": "a,b\n1,2\n"}, "describe a table"),
        ({"query": "select * from churn"}, "describe a table"),
        ({"name": "churn"}, "describe a table"),
        ({"dataset_id": "ds_1", "target": "y", "models": [{"name": "a"}, {"name": "b"}]}, "request for an evaluation"),
    ],
)
def test_a_json_request_is_refused_with_its_cause(refusal, body, cause):
    error = refusal(json.dumps(body))

    assert (error.status, error.code) == (422, "malformed_json")
    assert cause in error.message


def test_tables_that_hold_addresses_are_read(read):
    row = {"url": "https://example.com/login", "length": 25, "label": "safe"}

    assert read(json.dumps(row)).values["length"] == [25]
    assert read('{"url": "s3://a/1"}\n{"url": "s3://a/2"}\n').profile.rows == 2
    assert read('{"url": "s3://a/1"}', format="jsonl").values == {"url": ["s3://a/1"]}
