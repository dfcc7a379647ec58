"""Unpacks a table that came gzipped, as the only file in a zip archive, or as an archive of Parquet parts."""

import gzip
import io
import re
import zipfile
import zlib
from pathlib import Path
from typing import IO

from foldwise.core.reading.cells.reading import Reading
from foldwise.core.reading.formats.parquet_parts import joined_parts
from foldwise.core.reading.formats.recognition import GZIP_START, SEND_A_TABLE, ZIP_STARTS, first_bytes
from foldwise_client.errors import Invalid, listed
from foldwise_client.parts import MARK

_BLOCK_BYTES = 1024**2
# What an operating system adds to an archive by itself.
_HIDDEN_FILE = re.compile(r"(^|/)(\.|__MACOSX/)")


def unpacked(path: Path, reading: Reading) -> Path:
    """Give the path of the unpacked table, or the same path if the file is not packed."""
    start = first_bytes(path, 4)
    try:
        if start.startswith(GZIP_START):
            with gzip.open(path) as content:
                return _copy_out(content, "gzip", reading)
        if start.startswith(ZIP_STARTS):
            return _unzipped(path, reading)
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, NotImplementedError):
        kind = "gzip" if start.startswith(GZIP_START) else "zip or xlsx"
        message = f"The {kind} file is truncated or damaged."
        raise Invalid("damaged_file", message, remedy="Save it again and send all of it.") from None
    return path


def _unzipped(path: Path, reading: Reading) -> Path:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if any(_is_encrypted(member) for member in members):
            raise Invalid("unsupported_format", "The file is an encrypted archive.", remedy=SEND_A_TABLE)
        if archive.comment == MARK:
            return joined_parts(archive, reading)
        # A workbook is a zip archive too, and is read as it is.
        if "xl/workbook.xml" in archive.namelist():
            return path

        files = [member for member in members if not member.is_dir() and not _HIDDEN_FILE.search(member.filename)]
        if len(files) != 1:
            names = listed([file.filename for file in files]) or "none"
            message = f"The zip archive holds {len(files)} files: {names}."
            raise Invalid("unsupported_format", message, remedy="Send the one that is the table.")
        with archive.open(files[0]) as content:
            return _copy_out(content, "zip", reading)


def _is_encrypted(member: zipfile.ZipInfo) -> bool:
    return bool(member.flag_bits & 1)


def _copy_out(content: IO[bytes] | io.BufferedIOBase, compression: str, reading: Reading) -> Path:
    """Copy block by block, so that a file which expands past the limit is refused before it fills the disk."""
    reading.read_as.compression = compression
    copy_path = reading.scratch / "unpacked"
    with copy_path.open("wb") as copy:
        for block in iter(lambda: content.read(_BLOCK_BYTES), b""):
            reading.limits.check_bytes(copy.tell() + len(block), f"The {compression} file expands to")
            copy.write(block)
    return copy_path
