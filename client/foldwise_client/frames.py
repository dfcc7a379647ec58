"""Opens a caller's table for upload, and turns downloads into frames.

pandas and polars are optional, and are imported only when a frame is asked for.
"""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryFile
from types import ModuleType
from typing import IO, Any, Literal, NoReturn, Protocol

from foldwise_client.arrow import to_arrow, to_pandas
from foldwise_client.errors import Invalid, quoted
from foldwise_client.parts import COPY_BYTES, pack_parts, parts_among

URL_START = re.compile(r"[A-Za-z][A-Za-z0-9]+://")

LibraryName = Literal["pandas", "polars"]


class Frame(Protocol):
    """A pandas or polars DataFrame."""

    @property
    def columns(self) -> Any: ...


TableSource = str | os.PathLike[str] | IO[bytes] | IO[str] | Frame
"""A file, a folder of Parquet parts, an address such as s3://bucket/key, an open file, or a frame."""


def is_address(table: object) -> bool:
    """Say whether the table is named by a URL, from which the service is to copy it."""
    return isinstance(table, str) and URL_START.match(table) is not None


def file_name_of(table: TableSource) -> str | None:
    """Give the name of a table's file. A frame has none."""
    path = getattr(table, "name", None) if _is_open_file(table) else table
    if not isinstance(path, str | os.PathLike):
        return None
    name = Path(path).name
    # A file's name may hold bytes that are not UTF-8, which no URL can carry.
    return name.encode(errors="replace").decode()


@contextmanager
def open_table(table: TableSource) -> Iterator[IO[bytes]]:
    """Open the table as a file that a retry can read again. A frame becomes Parquet, without its index."""
    if isinstance(table, str | os.PathLike) and not Path(table).is_dir():
        with open_file(Path(table)) as file:
            yield file
        return

    with TemporaryFile() as file:
        if isinstance(table, str | os.PathLike):
            _pack_folder(Path(table), file)
        elif _is_open_file(table):
            _copy_rest(table, file)
        else:
            _write_parquet(table, file)
        file.flush()
        yield file


def _is_open_file(table: object) -> bool:
    # A frame may have a column that is named `read`.
    return not hasattr(table, "columns") and hasattr(table, "read")


def _copy_rest(source: Any, file: IO[bytes]) -> None:
    """Copy an open file from where it stands. Text is written as UTF-8."""
    while block := source.read(COPY_BYTES):
        file.write(block.encode() if isinstance(block, str) else block)
    if not file.tell():
        message = "There is nothing left to read in the open file."
        raise Invalid("empty_file", message, remedy="Rewind it with seek(0), or open it again.")


def _pack_folder(folder: Path, file: IO[bytes]) -> None:
    paths = []
    for parent, _, names in os.walk(folder, onerror=_refuse_unreadable, followlinks=True):
        paths += [Path(parent, name).relative_to(folder).as_posix() for name in names]
    pack_parts(parts_among(paths), lambda part: open_file(folder / part), file)


def _refuse_unreadable(error: OSError) -> NoReturn:
    message = f"Cannot read {quoted(str(error.filename))}: {error.strerror}."
    raise Invalid("unreadable_file", message, remedy="Check the path.") from None


def open_file(path: Path) -> IO[bytes]:
    """Open a file for upload. A pipe is refused, since a retry could not read it again."""
    try:
        file = path.open("rb")
    except OSError as error:
        _refuse_unreadable(error)
    if not file.seekable():
        file.close()
        raise Invalid("unreadable_file", f"{quoted(str(path))} is a pipe.", remedy="Save it to a file first.")
    return file


def _write_parquet(frame: object, file: IO[bytes]) -> None:
    # Told apart by their methods, so that neither library is imported here.
    if hasattr(frame, "write_parquet"):
        frame.write_parquet(file)
    elif hasattr(frame, "to_parquet"):
        parquet = import_parquet()
        parquet.write_table(to_arrow(frame), file)
    else:
        message = f"A {type(frame).__name__} is not a table."
        raise Invalid("not_a_table", message, remedy="Give a path, an open file, or a pandas or polars DataFrame.")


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
