"""Rewrites text as UTF-8 with one kind of line end."""

import codecs
import io
import math
import re
from pathlib import Path

from charset_normalizer import from_bytes

from foldwise.core.finding_kinds import finding_kind
from foldwise.core.reading.cells import Reading
from foldwise.core.reading.formats.recognition import SEND_A_TABLE
from foldwise.errors import Invalid, quoted

UNSURE_ENCODING = finding_kind("ambiguous_encoding", "warning", "Text read as cp1252 looks garbled.")

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# Western text has few accented letters in a row. UTF-8 and other scripts, read as cp1252, have many.
_GARBLED = re.compile(r"[^\x00-\x7f\xa0]{4,20}|[\xc2\xc3][\x80-\xbf]|\xe2\u20ac.")
_BLOCK = 1 << 18
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1a]")
_NAME_THE_ENCODING = "Save it as UTF-8, or name its encoding, as in encoding=cp1252 or encoding=utf-16-le."


def decoded(path: Path, reading: Reading) -> Path:
    encoding = reading.read_as.encoding = reading.options.encoding or _encoding(path, reading)
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    target = reading.scratch / "text"
    with path.open("rb") as file, target.open("wb") as out:
        try:
            text = decoder.decode(file.read(_BLOCK)).lstrip("\ufeff")
            _require_text(text, reading)
            while True:
                # Fixed-width exports pad cells with NUL, which no database stores.
                out.write(text.replace("\x00", "").encode())
                if not (block := file.read(_BLOCK)):
                    break
                text = decoder.decode(block)
            out.write(decoder.decode(b"", final=True).encode())
        except UnicodeError as error:
            out.flush()
            raise _undecodable(error, encoding, target) from None
    return target


def _encoding(path: Path, reading: Reading) -> str:
    # Tables are not prose, so the library's score for messy text is no guide: the order of the list decides.
    block = _telling_block(path)
    matches = from_bytes(block, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    possible = {name for match in matches for name in match.could_be_from_charset}
    if (name := next((name for name in _ENCODINGS if name in possible), None)) is None:
        raise _not_text()
    if name == "cp1252" and (garbled := _GARBLED.search(block.decode(name, errors="replace"))):
        message = f"The file is not UTF-8 throughout. Read as cp1252, it has text such as {quoted(garbled[0])}."
        reading.findings.append(UNSURE_ENCODING(message, remedy=_NAME_THE_ENCODING))
    return codecs.lookup(name).name


def _telling_block(path: Path) -> bytes:
    """The first stretch that is not plain ASCII: a large file may show its encoding only near the end."""
    with path.open("rb") as file:
        while (block := file.read(_BLOCK)) and block.isascii():
            pass
        while not block[-2:].isascii() and len(block) < 2 * _BLOCK and (rest_of_character := file.read(2)):
            block += rest_of_character
    return block


def _require_text(start: str, reading: Reading) -> None:
    sample = start[:8192].replace(reading.options.delimiter or ",", ",")
    if len(_CONTROLS.findall(re.sub(r"\x00{4,}(?=[,;|\t\n\"])", "", sample))) > max(2, len(sample) // 16):
        raise _not_text()


def _not_text() -> Invalid:
    return Invalid(
        "binary_file",
        "The file is binary or encrypted, or is text in an encoding that must be named.",
        remedy=f"{SEND_A_TABLE} If it is text: {_NAME_THE_ENCODING}",
    )


def _undecodable(error: UnicodeError, encoding: str, written: Path) -> Invalid:
    with written.open("rb") as file:
        line = 1 + sum(block.count(b"\n") for block in iter(lambda: file.read(_BLOCK), b""))
    if isinstance(error, UnicodeDecodeError):
        line += error.object[: error.start].count(b"\n")
    return Invalid(
        "wrong_encoding",
        f"Line {line} is not valid {encoding}: the file has another encoding, mixes two, or is truncated.",
        remedy=_NAME_THE_ENCODING,
        field="encoding",
    )
