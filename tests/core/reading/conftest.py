from dataclasses import dataclass

import pyarrow.parquet as pq
import pytest

from foldwise.core.data.plain import plain
from foldwise.core.reading.reader import ReadLimits, read_table
from foldwise_client.errors import FoldwiseError
from foldwise_client.schemas.reading import Profile, ReadOptions


@dataclass
class Result:
    profile: Profile
    values: dict[str, list]

    @property
    def types(self):
        return {column.name: column.type for column in self.profile.columns}

    @property
    def codes(self):
        return [finding.code for finding in self.profile.findings]

    @property
    def read_as(self):
        return self.profile.read_as


@pytest.fixture
def read(tmp_path):
    def read(content, *, max_bytes=50_000_000, max_columns=500, **options):
        source, destination = tmp_path / "upload", tmp_path / "table"
        source.write_bytes(content.encode() if isinstance(content, str) else content)
        destination.unlink(missing_ok=True)
        limits = ReadLimits(max_bytes=max_bytes, max_columns=max_columns)
        profile = read_table(source, destination, options=ReadOptions(**options), limits=limits)
        table = pq.ParquetFile(destination).read()
        names = [column.name for column in profile.columns]
        assert table.column_names[: len(names)] == [f"c{position}" for position in range(len(names))]
        assert set(table.column_names[len(names) :]) == {f"t{names.index(name)}" for name in profile.read_as.text_kept}
        assert table.num_rows == profile.rows
        assert sorted(tmp_path.iterdir()) == [destination, source]
        return Result(
            profile, {column.name: plain(table[n], column.type).to_pylist() for n, column in enumerate(profile.columns)}
        )

    return read


@pytest.fixture
def refusal(read, tmp_path):
    def refusal(content, **options):
        with pytest.raises(FoldwiseError) as caught:
            read(content, **options)
        assert [path.name for path in tmp_path.iterdir()] == ["upload"]
        assert str(tmp_path) not in caught.value.message + caught.value.remedy
        return caught.value

    return refusal
