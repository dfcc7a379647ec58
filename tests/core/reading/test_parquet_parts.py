"""A folder of Parquet parts is read as the one table that was written."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from foldwise_client.errors import FoldwiseError
from foldwise_client.frames import open_table
from foldwise_client.schemas.limits import Limits
from tests.support import offline

TABLE = pd.DataFrame(
    {
        "x": [number / 4 for number in range(24)],
        "size": pd.Categorical(["small", "large", "small"] * 8, ["small", "large"], ordered=True),
        "note": ["a", None, "c"] * 8,
        "day": pd.date_range("2025-01-01", periods=24),
        "year": [2024] * 12 + [2025] * 12,
        "place": ["a/b c"] * 18 + [None] * 6,
    }
)


def uploaded(folder):
    with open_table(folder) as file:
        file.seek(0)
        return offline.upload(file.read())


def write(folder, parts):
    for name, content in parts.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
        else:
            pq.write_table(pa.table(content), path)


def assert_same_table(dataset, frame):
    whole = offline.upload(frame, typed=True)
    assert (dataset["columns"], dataset.content) == (whole["columns"], whole.content)


def test_parts_are_joined_in_the_order_of_their_numbers_without_the_writers_notes(tmp_path):
    for number in range(12):
        TABLE[2 * number : 2 * number + 2].to_parquet(tmp_path / f"part.{number}.parquet", index=False)
    write(tmp_path, {"_SUCCESS": b"", ".part.0.parquet.crc": b"1", "_temporary/0/part.parquet": {"x": [1]}})

    dataset = uploaded(tmp_path)

    assert_same_table(dataset, TABLE)
    assert dataset["read_as"]["parts"] == 12
    assert dataset.table.frame(["size"])["size"].dtype == TABLE["size"].dtype


def test_the_names_of_partition_folders_become_columns(tmp_path):
    TABLE.to_parquet(tmp_path, partition_cols=["year", "place"], index=False)

    frame = uploaded(tmp_path).table.frame(["x", "year", "place"]).sort_values("x")

    assert list(frame.year) == list(TABLE.year)
    assert list(frame.place.fillna("none")) == list(TABLE.place.fillna("none"))


def test_types_are_widened_and_columns_are_matched_by_name(tmp_path):
    pd.DataFrame({"x": [1, 2], "z": [None, None]}).to_parquet(tmp_path / "0")
    write(tmp_path, {"1": {"z": ["p", "q"], "x": [2.5, None]}})

    frame = uploaded(tmp_path).table.frame(["x", "z"])

    assert (list(frame.x.fillna(0)), list(frame.z.fillna(""))) == ([1, 2, 2.5, 0], ["", "", "p", "q"])


ONE = {"x": [1]}


@pytest.mark.parametrize(
    ("parts", "code", "words"),
    [
        ({"_SUCCESS": b""}, "empty_file", "no Parquet parts"),
        ({"a": ONE, "b.csv": b"x\n1\n"}, "unsupported_format", "'b.csv'"),
        ({"a": ONE, "b": b"PAR1 and no more"}, "damaged_file", "'b'"),
        ({"a": ONE, "b": ONE | {"y": [1]}}, "parts_differ", "differ in 'y'"),
        ({"a": ONE, "k=1/b": ONE}, "parts_differ", "differ in 'k'"),
        ({"a": ONE, "b": {"x": ["one"]}}, "parts_differ", "in 'x'"),
        ({"a": {"x": [2**60 + 1]}, "b": {"x": [0.5]}}, "parts_differ", "'a'"),
        ({"a": {"x": [[1]]}, "b": {"x": [[2]]}}, "unsupported_column", "nested"),
        ({"a": ONE, "_delta_log/0.json": b"{}"}, "unsupported_format", "Delta Lake"),
        ({"data/a": ONE, "metadata/v1.metadata.json": b"{}"}, "unsupported_format", "Iceberg"),
    ],
)
def test_a_folder_that_is_not_one_table_is_refused_by_name(tmp_path, parts, code, words):
    write(tmp_path, parts)

    with pytest.raises(FoldwiseError) as refusal:
        uploaded(tmp_path)

    assert (refusal.value.code, words in refusal.value.message) == (code, True), refusal.value.message


def test_parts_that_together_expand_past_the_limit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(offline, "Limits", lambda: Limits(max_upload_bytes=50_000))
    write(tmp_path, {str(number): {"x": [0] * 20_000} for number in range(3)})

    with pytest.raises(FoldwiseError, match="parts expand to"):
        uploaded(tmp_path)
