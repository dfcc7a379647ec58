"""Stored files: tables, plans and predictions. A key is written once, and appears whole or not at all."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import Protocol

import pyarrow as pa
from pyarrow import fs

from foldwise.infra.settings import Settings


class Blobs(Protocol):
    def open(self, key: str) -> pa.NativeFile: ...

    def write(self, key: str, data: bytes) -> None: ...

    def move_in(self, key: str, source: Path) -> None: ...

    def delete(self, key: str) -> None:
        """Removes a file, or a whole folder of them. What is missing is no error."""


def read(blobs: Blobs, key: str) -> bytes:
    with blobs.open(key) as stream:
        return bytes(stream.read())


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def open(self, key: str) -> pa.NativeFile:
        return pa.OSFile(str(self._root / key))

    def write(self, key: str, data: bytes) -> None:
        self._root.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=self._root, prefix=".", delete=False) as partial:
            try:
                partial.write(data)
                partial.flush()
                self.move_in(key, Path(partial.name))
            finally:
                Path(partial.name).unlink(missing_ok=True)

    def move_in(self, key: str, source: Path) -> None:
        (self._root / key).parent.mkdir(parents=True, exist_ok=True)
        # The database is about to say that this file exists, even after a power cut.
        with source.open("rb") as written:
            os.fsync(written.fileno())
        shutil.move(source, self._root / key)

    def delete(self, key: str) -> None:
        path = self._root / key
        with suppress(FileNotFoundError):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


class Bucket:
    """Credentials come from the usual AWS variables; the URL takes `endpoint_override`, `scheme` and `region`."""

    def __init__(self, url: str) -> None:
        self._files = fs.SubTreeFileSystem(*reversed(fs.FileSystem.from_uri(url)))

    def open(self, key: str) -> pa.NativeFile:
        return self._files.open_input_file(key)

    def write(self, key: str, data: bytes) -> None:
        with self._files.open_output_stream(key, compression=None) as stream:
            stream.write(data)

    def move_in(self, key: str, source: Path) -> None:
        fs.copy_files(str(source), key, source_filesystem=fs.LocalFileSystem(), destination_filesystem=self._files)

    def delete(self, key: str) -> None:
        kind = self._files.get_file_info(key).type
        if kind != fs.FileType.NotFound:
            (self._files.delete_dir if kind == fs.FileType.Directory else self._files.delete_file)(key)


def open_blobs(settings: Settings) -> Blobs:
    return Bucket(settings.storage_url) if settings.storage_url else Folder(settings.data_dir.resolve() / "blobs")


def scratch(settings: Settings) -> TemporaryDirectory[str]:
    """A temporary folder inside the data folder, from which a finished file moves without a copy."""
    folder = settings.data_dir.resolve() / "scratch"
    folder.mkdir(parents=True, exist_ok=True)
    return TemporaryDirectory(dir=folder, ignore_cleanup_errors=True)
