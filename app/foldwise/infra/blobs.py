"""Stores files by key, in a folder or an S3 bucket: tables, plans and predictions.

A key is written once, and its file appears whole or not at all.
"""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import Protocol

import pyarrow as pa
from pyarrow import fs

from foldwise.infra.settings import Settings

# How often a health check writes to a bucket. A bucket charges for writes, so in between it is only read.
PROBE_WRITE_SECONDS = 600


class MissingFile(FileNotFoundError):
    """Storage answers, and does not have the file."""

    def __init__(self, key: str) -> None:
        super().__init__(key)
        self.key = key


class Blobs(Protocol):
    """A store of files. A key is a relative path, with slashes."""

    def open(self, key: str) -> pa.NativeFile:
        """Opens a file for reading, or raises `MissingFile`."""

    def write(self, key: str, data: bytes) -> None:
        """Stores bytes as a file."""

    def move_in(self, key: str, source: Path) -> None:
        """Stores a local file, which may be gone afterwards."""

    def delete(self, key: str) -> None:
        """Removes a file, or a whole folder of them. What is missing is no error."""

    def size(self, key: str) -> int:
        """Adds up the bytes in a folder."""

    def check(self) -> None:
        """Raises unless storage works."""


def open_blobs(settings: Settings) -> Blobs:
    """The store that the settings name."""
    if settings.storage_url:
        return Bucket(settings.storage_url)
    return Folder(settings.data_dir.resolve() / "blobs")


def read(blobs: Blobs, key: str) -> bytes:
    """Reads a whole file."""
    with blobs.open(key) as stream:
        return bytes(stream.read())


def scratch(settings: Settings) -> TemporaryDirectory[str]:
    """Makes a temporary folder. It is inside the data folder, so that a finished file moves without a copy."""
    parent = settings.data_dir.resolve() / "scratch"
    parent.mkdir(parents=True, exist_ok=True)
    return TemporaryDirectory(dir=parent, ignore_cleanup_errors=True)


class Folder:
    """Stores files on a disk. Each is filled under a temporary name, and then renamed to its key in one step."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def open(self, key: str) -> pa.NativeFile:
        try:
            return pa.OSFile(str(self._root / key))
        except FileNotFoundError:
            raise MissingFile(key) from None

    def write(self, key: str, data: bytes) -> None:
        with self._temporary_file() as temporary:
            temporary.write_bytes(data)
            self._publish(temporary, key)

    def move_in(self, key: str, source: Path) -> None:
        with self._temporary_file() as temporary:
            # From another disk this is a copy, which nobody may see half done.
            shutil.move(source, temporary)
            self._publish(temporary, key)

    def delete(self, key: str) -> None:
        path = self._root / key
        with suppress(FileNotFoundError):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()

    def size(self, key: str) -> int:
        return _folder_size(fs.LocalFileSystem(), str(self._root / key))

    def check(self) -> None:
        _write_and_delete_probe(self)

    @contextmanager
    def _temporary_file(self) -> Iterator[Path]:
        """Makes an empty hidden file on the store's disk, and deletes it unless it has been renamed."""
        self._root.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=self._root, prefix=".", delete=False) as file:
            path = Path(file.name)
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    def _publish(self, temporary: Path, key: str) -> None:
        """Renames a finished file to its key, and makes sure that both the file and its name are on disk.

        The database is about to say that this file exists, and that must hold even after a power cut.
        """
        destination = self._root / key
        destination.parent.mkdir(parents=True, exist_ok=True)
        _flush_to_disk(temporary)
        temporary.replace(destination)

        for folder in destination.parents:
            _flush_to_disk(folder)
            if folder == self._root.parent:
                break


class Bucket:
    """Stores files in S3, where an object appears only once its upload is complete.

    Credentials come from the usual AWS variables. The URL takes `endpoint_override`, `scheme` and `region`.
    """

    def __init__(self, url: str) -> None:
        filesystem, prefix = fs.FileSystem.from_uri(url)
        self._files = fs.SubTreeFileSystem(prefix, filesystem)
        self._next_probe_write_at = 0.0

    def open(self, key: str) -> pa.NativeFile:
        try:
            return self._files.open_input_file(key)
        except FileNotFoundError:
            raise MissingFile(key) from None

    def write(self, key: str, data: bytes) -> None:
        with self._files.open_output_stream(key, compression=None) as stream:
            stream.write(data)

    def move_in(self, key: str, source: Path) -> None:
        fs.copy_files(str(source), key, source_filesystem=fs.LocalFileSystem(), destination_filesystem=self._files)

    def delete(self, key: str) -> None:
        file_type = self._files.get_file_info(key).type
        if file_type == fs.FileType.Directory:
            self._files.delete_dir(key)
        elif file_type != fs.FileType.NotFound:
            self._files.delete_file(key)

    def size(self, key: str) -> int:
        return _folder_size(self._files, key)

    def check(self) -> None:
        # Listing an empty folder shows that the bucket answers.
        self.size("probes")

        if time.monotonic() >= self._next_probe_write_at:
            _write_and_delete_probe(self)
            self._next_probe_write_at = time.monotonic() + PROBE_WRITE_SECONDS


def _folder_size(filesystem: fs.FileSystem, folder: str) -> int:
    everything_inside = fs.FileSelector(folder, allow_not_found=True, recursive=True)
    entries = filesystem.get_file_info(everything_inside)
    # A folder's own entry has no size.
    return sum(entry.size or 0 for entry in entries)


def _write_and_delete_probe(blobs: Blobs) -> None:
    key = f"probe-{secrets.token_hex(8)}"
    blobs.write(key, b"ready")
    blobs.delete(key)


def _flush_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
