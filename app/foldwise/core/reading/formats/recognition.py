"""Tells a file's format from its content, and unpacks gzip and zip."""

import gzip
import re
import zipfile
import zlib
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from foldwise.core.reading.cells.chunks import Reading
from foldwise_client.errors import Invalid, listed
from foldwise_client.schemas.reading import Format

SEND_A_TABLE = "Send delimited text, Parquet, xlsx, JSON Lines, JSON records or ARFF. It may be gzipped or zipped."
NAME_THE_ENCODING = "Save it as UTF-8, or name its encoding, as in encoding=cp1252 or encoding=utf-16-le."

_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1a]")
_GZIP, _ZIP = b"\x1f\x8b", (b"PK\x03\x04", b"PK\x05\x06")
_OTHER_FILES = {
    rb"%PDF-": "a PDF document",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "an archive other than gzip or zip",
    rb".{257}ustar[\x00 ][0 ][0\x00]": "a tar archive",
    rb"\x1f\x8b": "compressed twice",
    rb"SQLite format 3\x00": "an SQLite database",
    rb"ARROW1\x00": "an Arrow or Feather file",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"\xd0\xcf\x11\xe0": "an encrypted (password-protected) workbook or an old .xls one",
    rb"PARE.*\x00|Salted__|-----BEGIN PGP|age-encryption\.org": "encrypted",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml|table)": "HTML or XML",
}
# With the Python function that reads each.
_OTHER_TABLES = {
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\x00": ("Stata", "pandas.read_stata"),
    rb"\$FL[23]": ("SPSS", "pandas.read_spss"),
    rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB": ("SAS", "pandas.read_sas"),
    rb"(#[^\n]*\n)*[-+.,\d]+( +qid:\d+)?( +\d+:[-+.\deE]+)+ *(#|\r?\n|\d*:?[-+.\deE]*\Z)": (
        "libsvm",
        "sklearn.datasets.load_svmlight_file",
    ),
}
_TEXT_FORMATS: dict[str, Format] = {
    r'\s*\{\s*("|\})': "jsonl",
    r"\s*\[\s*([\[{\]]|\Z)": "json",
    r"(?i)(\s*+%[^\n]*+)*+\s*@relation\s": "arff",
}


def unpacked(path: Path, reading: Reading) -> Path:
    start = _start(path, 4)
    if not start.startswith((_GZIP, *_ZIP)):
        return path
    kind = "gzip" if start.startswith(_GZIP) else "zip"
    try:
        with ExitStack() as stack:
            packed: IO[bytes] | gzip.GzipFile
            if kind == "gzip":
                packed = stack.enter_context(gzip.open(path))
            elif member := _only_file(archive := stack.enter_context(zipfile.ZipFile(path))):
                packed = stack.enter_context(archive.open(member))
            else:
                return path
            reading.read_as.compression = kind
            with (target := reading.scratch / "unpacked").open("wb") as out:
                while block := packed.read(1 << 20):
                    reading.limits.check_bytes(out.tell() + len(block), f"The {kind} file expands to")
                    out.write(block)
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, NotImplementedError):
        message = f"The {'zip or xlsx' if kind == 'zip' else kind} file is truncated or damaged."
        raise Invalid("damaged_file", message, remedy="Save it again and send all of it.") from None
    return target


def _only_file(archive: zipfile.ZipFile) -> zipfile.ZipInfo | None:
    """The one file in the archive, or None for a workbook, which is a zip archive too."""
    members = archive.infolist()
    if any(member.flag_bits & 1 for member in members):
        raise Invalid("unsupported_format", "The file is an encrypted archive.", remedy=SEND_A_TABLE)
    if "xl/workbook.xml" in archive.namelist():
        return None
    files = [one for one in members if not one.is_dir() and not re.search(r"(^|/)(\.|__MACOSX/)", one.filename)]
    if len(files) != 1:
        message = f"The zip archive holds {len(files)} files: {listed([one.filename for one in files]) or 'none'}."
        raise Invalid("unsupported_format", message, remedy="Send the one that is the table.")
    return files[0]


def binary_format(path: Path) -> Format | None:
    """Parquet or xlsx, or None for what may be text."""
    start = _start(path, 512)
    if start.startswith(b"PAR1\x15"):
        return "parquet"
    if start.startswith(_ZIP):
        return "xlsx"
    for signature, (name, reader) in _OTHER_TABLES.items():
        if re.match(signature, start):
            remedy = f"Read it with {reader}, and send the result as a data frame, Parquet or CSV."
            raise Invalid("unsupported_format", f"The file is in {name} format, which cannot be read.", remedy=remedy)
    for signature, kind in _OTHER_FILES.items():
        if re.match(signature, start, re.DOTALL):
            raise Invalid("unsupported_format", f"The file is {kind}, which cannot be read.", remedy=SEND_A_TABLE)
    return None


def require_text(start: str, reading: Reading) -> None:
    sample = start[:8192].replace(reading.options.delimiter or ",", ",")
    if len(_CONTROLS.findall(re.sub(r"\x00{4,}(?=[,;|\t\n\"])", "", sample))) > max(2, len(sample) // 16):
        raise not_text()


def not_text() -> Invalid:
    message = "The file is binary or encrypted, or is text in an encoding that must be named."
    return Invalid("binary_file", message, remedy=f"{SEND_A_TABLE} If it is text: {NAME_THE_ENCODING}")


def text_format(path: Path) -> Format:
    start = _start(path, 1 << 20).decode(errors="ignore")
    if not start.strip() and path.stat().st_size <= 1 << 20:
        raise Invalid("empty_file", "The file is empty.", remedy="Send the table as the body of the request.")
    return next((name for opening, name in _TEXT_FORMATS.items() if re.match(opening, start)), "csv")


def _start(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)
