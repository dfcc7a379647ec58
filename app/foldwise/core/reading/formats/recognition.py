"""Tells a file's format from its content, and names the formats that cannot be read."""

import re
from pathlib import Path

from foldwise.core.reading.cells.reading import Reading
from foldwise_client.errors import Invalid
from foldwise_client.schemas.reading import Format

SEND_A_TABLE = "Send delimited text, Parquet, xlsx, JSON Lines, JSON records or ARFF. It may be gzipped or zipped."
NAME_THE_ENCODING = "Save it as UTF-8, or name its encoding, as in encoding=cp1252 or encoding=utf-16-le."

GZIP_START = b"\x1f\x8b"
ZIP_STARTS = (b"PK\x03\x04", b"PK\x05\x06")
_PARQUET_START = b"PAR1\x15"
_TEXT_SAMPLE_BYTES = 1024**2
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1a]")
# Fixed-width exports fill the end of a cell with NUL.
_NUL_PADDING = re.compile(r"\x00{4,}(?=[,;|\t\n\"])")

# Each key below is a regular expression for the start of a file.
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
# Formats of tables, with the Python function that reads each.
_OTHER_TABLES = {
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\x00": ("Stata", "pandas.read_stata"),
    rb"\$FL[23]": ("SPSS", "pandas.read_spss"),
    rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB": ("SAS", "pandas.read_sas"),
    rb"(#[^\n]*\n)*[-+.,\d]+( +qid:\d+)?( +\d+:[-+.\deE]+)+ *(#|\r?\n|\d*:?[-+.\deE]*\Z)": (
        "libsvm",
        "sklearn.datasets.load_svmlight_file",
    ),
}
# JSON that was copied from a chat or a script may have a code fence or comments above it.
_REMARKS = r"(\s*+(```|//|#)[^\n]*+)*+"
_TEXT_FORMATS: dict[str, Format] = {
    _REMARKS + r'\s*\{\s*("|\})': "jsonl",
    _REMARKS + r"\s*\[\s*([\[{\]]|\Z)": "json",
    r"(?i)(\s*+%[^\n]*+)*+\s*@relation\s": "arff",
}


def binary_format(path: Path) -> Format | None:
    """Recognise Parquet or xlsx, and refuse other known formats. None means that the file may be text."""
    start = first_bytes(path, 512)
    if start.startswith(_PARQUET_START):
        return "parquet"
    if start.startswith(ZIP_STARTS):
        return "xlsx"

    for signature, (name, reader) in _OTHER_TABLES.items():
        if re.match(signature, start):
            remedy = f"Read it with {reader}, and send the result as a data frame, Parquet or CSV."
            raise Invalid("unsupported_format", f"The file is in {name} format, which cannot be read.", remedy=remedy)
    for signature, description in _OTHER_FILES.items():
        if re.match(signature, start, re.DOTALL):
            message = f"The file is {description}, which cannot be read."
            raise Invalid("unsupported_format", message, remedy=SEND_A_TABLE)
    return None


def text_format(path: Path) -> Format:
    """Recognise JSON or ARFF in a file of UTF-8. Any other text is taken to be delimited."""
    start = first_bytes(path, _TEXT_SAMPLE_BYTES).decode(errors="ignore")
    if not start.strip() and path.stat().st_size <= _TEXT_SAMPLE_BYTES:
        raise Invalid("empty_file", "The file is empty.", remedy="Send the table as the body of the request.")

    for opening, name in _TEXT_FORMATS.items():
        if re.match(opening, start):
            return name
    return "csv"


def require_text(start: str, reading: Reading) -> None:
    """Refuse a file whose start has more control characters than text does."""
    # A stated delimiter may itself be a control character.
    sample = start[:8192].replace(reading.options.delimiter or ",", ",")
    controls = _CONTROL_CHARACTER.findall(_NUL_PADDING.sub("", sample))
    if len(controls) > max(2, len(sample) // 16):
        raise not_text()


def not_text() -> Invalid:
    message = "The file is binary or encrypted, or is text in an encoding that must be named."
    return Invalid("binary_file", message, remedy=f"{SEND_A_TABLE} If it is text: {NAME_THE_ENCODING}")


def first_bytes(path: Path, count: int) -> bytes:
    with path.open("rb") as file:
        return file.read(count)
