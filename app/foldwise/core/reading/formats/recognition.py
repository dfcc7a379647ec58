"""Tells a file's format from its content, and unpacks gzip."""

import gzip
import re
import zlib
from pathlib import Path

from foldwise.core.reading.cells import Reading
from foldwise.errors import Invalid
from foldwise.schemas.reading import Format

SEND_A_TABLE = "Send delimited text, Parquet, xlsx, JSON Lines, JSON records or ARFF. Text may be gzipped."

_OTHER_FILES = {
    rb"%PDF-": "a PDF document",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "an archive other than gzip",
    rb".{257}ustar[\x00 ][0 ][0\x00]": "a tar archive",
    rb"\x1f\x8b": "gzipped twice",
    rb"SQLite format 3\x00": "an SQLite database",
    rb"ARROW1\x00": "an Arrow or Feather file",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"\xd0\xcf\x11\xe0": "an encrypted (password-protected) workbook or an old .xls one",
    rb"PARE.*\x00|Salted__|-----BEGIN PGP|age-encryption\.org": "encrypted",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml|table)": "HTML or XML",
}
_TEXT_FORMATS: dict[str, Format] = {
    r'\s*\{\s*("|\})': "jsonl",
    r"\s*\[\s*([\[{\]]|\Z)": "json",
    r"(?i)(\s*+%[^\n]*+)*+\s*@relation\s": "arff",
}


def unpacked(path: Path, reading: Reading) -> Path:
    if _start(path, 2) != b"\x1f\x8b":
        return path
    reading.read_as.compression = "gzip"
    target = reading.scratch / "unpacked"
    try:
        with gzip.open(path) as packed, target.open("wb") as out:
            while block := packed.read(1 << 20):
                reading.limits.check_bytes(out.tell() + len(block), "The gzip file expands to")
                out.write(block)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise Invalid(
            "damaged_file", "The gzip file is truncated or damaged.", remedy="Compress it again and send all of it."
        ) from None
    return target


def binary_format(path: Path) -> Format | None:
    """Parquet or xlsx, or None for what may be text."""
    start = _start(path, 512)
    if start.startswith(b"PAR1\x15"):
        return "parquet"
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "xlsx"
    for signature, kind in _OTHER_FILES.items():
        if re.match(signature, start, re.DOTALL):
            raise Invalid("unsupported_format", f"The file is {kind}, which cannot be read.", remedy=SEND_A_TABLE)
    return None


def text_format(path: Path) -> Format:
    start = _start(path, 1 << 20).decode(errors="ignore")
    if not start.strip() and path.stat().st_size <= 1 << 20:
        raise Invalid("empty_file", "The file is empty.", remedy="Send the table as the body of the request.")
    return next((name for opening, name in _TEXT_FORMATS.items() if re.match(opening, start)), "csv")


def _start(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)
