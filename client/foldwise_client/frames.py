"""Tables on their way in and out. pandas and polars are optional, and imported only when a frame is asked for."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, Literal, Protocol

from foldwise_client.arrow import to_arrow, to_pandas
from foldwise_client.errors import Invalid, quoted

Library = Literal["pandas", "polars"]


class Frame(Protocol):
    """A pandas or polars DataFrame."""

    @property
    def columns(self) -> Any: ...


TableSource = str | os.PathLike[str] | Frame


def name_of(table: TableSource) -> str | None:
    return Path(table).name.encode(errors="replace").decode() if isinstance(table, str | os.PathLike) else None


@contextmanager
def opened(table: TableSource) -> Iterator[IO[bytes]]:
    """Opens the table as a file that a retry can read again. A frame goes as Parquet, without its index."""
    if isinstance(table, str | os.PathLike):
        with open_file(Path(table)) as file:
            yield file
        return
    frame: Any = table
    with TemporaryFile() as file:
        if hasattr(frame, "write_parquet"):
            frame.write_parquet(file)
        elif hasattr(frame, "to_parquet"):
            _parquet().write_table(to_arrow(frame), file)
        else:
            message = f"A {type(table).__name__} is not a table."
            raise Invalid("not_a_table", message, remedy="Give a path, or a pandas or polars DataFrame.")
        file.flush()
        yield file


def _parquet() -> Any:
    try:
        return import_module("pyarrow.parquet")
    except ModuleNotFoundError:
        message = "A pandas frame travels as Parquet, for which pandas needs pyarrow."
        raise Invalid("no_frame_library", message, remedy="Run `pip install pyarrow`.") from None


def open_file(path: Path) -> IO[bytes]:
    try:
        file = path.open("rb")
    except OSError as error:
        message = f"Cannot read {quoted(str(path))}: {error.strerror}."
        raise Invalid("unreadable_file", message, remedy="Check the path.") from None
    if not file.seekable():
        file.close()
        raise Invalid("unreadable_file", f"{quoted(str(path))} is a pipe.", remedy="Save it to a file first.")
    return file


@dataclass(frozen=True)
class Frames:
    library: Library

    def from_parquet(self, content: bytes) -> Any:
        module = self._module()
        if self.library == "polars":
            return module.read_parquet(io.BytesIO(content))
        return to_pandas(_parquet().read_table(io.BytesIO(content)))

    def from_records(self, records: list[dict[str, Any]]) -> Any:
        options = {"infer_schema_length": None} if self.library == "polars" else {}
        return self._module().DataFrame(records, **options)

    def take(self, frame: Any, rows: list[int]) -> Any:
        return frame[rows] if self.library == "polars" else frame.iloc[rows]

    def joined(self, parts: list[Any]) -> Any:
        return self._module().concat(parts)

    def from_columns(self, columns: dict[str, list[Any]]) -> Any:
        return self._module().DataFrame(columns)

    def _module(self) -> Any:
        try:
            return import_module(self.library)
        except ModuleNotFoundError:
            remedy = "Install it, or choose the other library with Client(frames=...)."
            raise Invalid("no_frame_library", f"Frames need {self.library}.", remedy=remedy) from None
