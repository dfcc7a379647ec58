"""Opens a caller's table for upload, and turns downloads into frames.

pandas and polars are optional, and are imported only when a frame is asked for.
"""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryFile
from types import ModuleType
from typing import IO, Any, Literal, Protocol

from foldwise_client.arrow import to_arrow, to_pandas
from foldwise_client.errors import Invalid, quoted

LibraryName = Literal["pandas", "polars"]


class Frame(Protocol):
    """A pandas or polars DataFrame."""

    @property
    def columns(self) -> Any: ...


TableSource = str | os.PathLike[str] | Frame


def file_name_of(table: TableSource) -> str | None:
    """Give the name of a table's file. A frame has none."""
    if not isinstance(table, str | os.PathLike):
        return None
    name = Path(table).name
    # A file's name may hold bytes that are not UTF-8, which no URL can carry.
    return name.encode(errors="replace").decode()


@contextmanager
def open_table(table: TableSource) -> Iterator[IO[bytes]]:
    """Open the table as a file that a retry can read again. A frame becomes Parquet, without its index."""
    if isinstance(table, str | os.PathLike):
        with open_file(Path(table)) as file:
            yield file
    else:
        with TemporaryFile() as file:
            _write_parquet(table, file)
            file.flush()
            yield file


def open_file(path: Path) -> IO[bytes]:
    """Open a file for upload. A pipe is refused, since a retry could not read it again."""
    try:
        file = path.open("rb")
    except OSError as error:
        message = f"Cannot read {quoted(str(path))}: {error.strerror}."
        raise Invalid("unreadable_file", message, remedy="Check the path.") from None
    if not file.seekable():
        file.close()
        raise Invalid("unreadable_file", f"{quoted(str(path))} is a pipe.", remedy="Save it to a file first.")
    return file


def _write_parquet(frame: Frame, file: IO[bytes]) -> None:
    # Told apart by their methods, so that neither library is imported here.
    if hasattr(frame, "write_parquet"):
        frame.write_parquet(file)
    elif hasattr(frame, "to_parquet"):
        parquet = import_parquet()
        parquet.write_table(to_arrow(frame), file)
    else:
        message = f"A {type(frame).__name__} is not a table."
        raise Invalid("not_a_table", message, remedy="Give a path, or a pandas or polars DataFrame.")


def import_parquet() -> ModuleType:
    try:
        return import_module("pyarrow.parquet")
    except ModuleNotFoundError:
        message = "A pandas frame travels as Parquet, for which pandas needs pyarrow."
        raise Invalid("no_frame_library", message, remedy="Run `pip install pyarrow`.") from None


@dataclass(frozen=True)
class FrameLibrary:
    """Makes and slices frames with pandas or polars, whichever the caller chose."""

    name: LibraryName

    def module(self) -> ModuleType:
        try:
            return import_module(self.name)
        except ModuleNotFoundError:
            remedy = "Install it, or choose the other library with Client(frames=...)."
            raise Invalid("no_frame_library", f"Frames need {self.name}.", remedy=remedy) from None

    def from_parquet(self, content: bytes) -> Any:
        library = self.module()
        file = io.BytesIO(content)
        if self.name == "polars":
            return library.read_parquet(file)
        arrow_table = import_parquet().read_table(file)
        return to_pandas(arrow_table)

    def from_records(self, records: list[dict[str, Any]]) -> Any:
        if self.name == "polars":
            # By default it takes columns and types from the first hundred records only.
            return self.module().DataFrame(records, infer_schema_length=None)
        return self.module().DataFrame(records)

    def from_columns(self, columns: dict[str, list[Any]]) -> Any:
        return self.module().DataFrame(columns)

    def take(self, frame: Any, rows: list[int]) -> Any:
        """Select rows of a frame or a column by position."""
        return frame[rows] if self.name == "polars" else frame.iloc[rows]

    def concat(self, frames: list[Any]) -> Any:
        return self.module().concat(frames)
