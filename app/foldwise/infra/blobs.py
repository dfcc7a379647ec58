"""Stored files: tables, plans and predictions. A key is written once, and appears whole or not at all."""

import os
import secrets
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import Protocol

import pyarrow as pa
from pyarrow import fs

from foldwise.infra.settings import Settings

# A bucket charges for writes, so in between it is only read.
PROBE_WRITE_SECONDS = 600


class MissingFile(FileNotFoundError):
    """Storage answers, and does not have the file."""


class Blobs(Protocol):
    def open(self, key: str) -> pa.NativeFile: ...

    def write(self, key: str, data: bytes) -> None: ...

    def move_in(self, key: str, source: Path) -> None: ...

    def delete(self, key: str) -> None:
        """Removes a file, or a whole folder of them. What is missing is no error."""

    def size(self, key: str) -> int:
        """The bytes in a folder."""

    def check(self) -> None:
        """Raises unless storage works."""


def read(blobs: Blobs, key: str) -> bytes:
    with blobs.open(key) as stream:
        return bytes(stream.read())


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def open(self, key: str) -> pa.NativeFile:
        return _open(pa.OSFile, str(self._root / key))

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
        _sync(source)
        shutil.move(source, self._root / key)
        for folder in (self._root / key).parents:
            _sync(folder)
            if folder == self._root.parent:
                break

    def delete(self, key: str) -> None:
        path = self._root / key
        with suppress(FileNotFoundError):
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def size(self, key: str) -> int:
        return _size(fs.LocalFileSystem(), str(self._root / key))

    def check(self) -> None:
        _probe(self)


class Bucket:
    """Credentials come from the usual AWS variables; the URL takes `endpoint_override`, `scheme` and `region`."""

    def __init__(self, url: str) -> None:
        self._files = fs.SubTreeFileSystem(*reversed(fs.FileSystem.from_uri(url)))
        self._write_again_at = 0.0

    def open(self, key: str) -> pa.NativeFile:
        return _open(self._files.open_input_file, key)

    def write(self, key: str, data: bytes) -> None:
        with self._files.open_output_stream(key, compression=None) as stream:
            stream.write(data)

    def move_in(self, key: str, source: Path) -> None:
        fs.copy_files(str(source), key, source_filesystem=fs.LocalFileSystem(), destination_filesystem=self._files)

    def delete(self, key: str) -> None:
        kind = self._files.get_file_info(key).type
        if kind != fs.FileType.NotFound:
            (self._files.delete_dir if kind == fs.FileType.Directory else self._files.delete_file)(key)

    def size(self, key: str) -> int:
        return _size(self._files, key)

    def check(self) -> None:
        self.size("probes")
        if time.monotonic() >= self._write_again_at:
            _probe(self)
            self._write_again_at = time.monotonic() + PROBE_WRITE_SECONDS


def _open(opener: Callable[[str], pa.NativeFile], path: str) -> pa.NativeFile:
    try:
        return opener(path)
    except FileNotFoundError:
        raise MissingFile from None


def _size(files: fs.FileSystem, folder: str) -> int:
    return sum(
        one.size or 0 for one in files.get_file_info(fs.FileSelector(folder, allow_not_found=True, recursive=True))
    )


def _probe(blobs: Blobs) -> None:
    blobs.write(key := f"probe-{secrets.token_hex(8)}", b"ready")
    blobs.delete(key)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def open_blobs(settings: Settings) -> Blobs:
    return Bucket(settings.storage_url) if settings.storage_url else Folder(settings.data_dir.resolve() / "blobs")


def scratch(settings: Settings) -> TemporaryDirectory[str]:
    """A temporary folder inside the data folder, from which a finished file moves without a copy."""
    folder = settings.data_dir.resolve() / "scratch"
    folder.mkdir(parents=True, exist_ok=True)
    return TemporaryDirectory(dir=folder, ignore_cleanup_errors=True)
