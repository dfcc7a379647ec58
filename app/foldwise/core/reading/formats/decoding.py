"""Rewrites text as UTF-8 with one kind of line end."""

import codecs
import io
import math
from pathlib import Path

from charset_normalizer import from_bytes

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.reading.cells.reading import Reading
from foldwise.core.reading.formats.recognition import NAME_THE_ENCODING, not_text, require_text
from foldwise_client.errors import Invalid

UNSURE_ENCODING = finding_kind("ambiguous_encoding", "warning", "Text read as cp1252 looks garbled.")

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# The score above which the library itself takes text to be in the wrong encoding.
_GARBLED = 0.2
_BLOCK_BYTES = 256 * 1024


def decoded(path: Path, reading: Reading) -> Path:
    """Write the file again as UTF-8, and give the path of that copy."""
    encoding = reading.options.encoding or _guess_encoding(path, reading)
    reading.read_as.encoding = encoding
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)

    copy_path = reading.scratch / "text"
    line = 1
    with path.open("rb") as file, copy_path.open("wb") as copy:
        while file.peek(1):
            block = file.read(_BLOCK_BYTES)
            try:
                text = decoder.decode(block, final=not file.peek(1))
                if copy.tell() == 0:
                    text = text.lstrip("\ufeff")
                    require_text(text, reading)
                # Fixed-width exports pad cells with NUL, which no database stores.
                copy.write(text.replace("\x00", "").encode())
            except UnicodeError as error:
                raise _wrong_encoding(error, encoding, first_line=line) from None
            line += text.count("\n")
    return copy_path


def _wrong_encoding(error: UnicodeError, encoding: str, *, first_line: int) -> Invalid:
    line = first_line
    if isinstance(error, UnicodeDecodeError):
        line += error.object[: error.start].count(b"\n")
    message = f"Line {line} is not valid {encoding}: the file has another encoding, mixes two, or is truncated."
    return Invalid("wrong_encoding", message, remedy=NAME_THE_ENCODING, field="encoding")


def _guess_encoding(path: Path, reading: Reading) -> str:
    block = _first_block_beyond_ascii(path)
    matches = from_bytes(block, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    # Tables are not prose, so the library's score for messy text cannot choose: the order of the list does.
    for name in _ENCODINGS:
        fitting = [match for match in matches if name in match.could_be_from_charset]
        if not fitting:
            continue
        if name == "cp1252" and fitting[-1].chaos > _GARBLED:
            message = "The file is not UTF-8 throughout. Read as cp1252, some of its text looks garbled."
            reading.report(UNSURE_ENCODING(message, remedy=NAME_THE_ENCODING))
        return codecs.lookup(name).name
    raise not_text()


def _first_block_beyond_ascii(path: Path) -> bytes:
    """Find the block to judge the encoding by. A file may be too large for memory, and be ASCII until near its end."""
    with path.open("rb") as file:
        block = file.read(_BLOCK_BYTES)
        while block and block.isascii():
            block = file.read(_BLOCK_BYTES)

        # The block must not end in the middle of a character.
        while not block[-2:].isascii() and len(block) < 2 * _BLOCK_BYTES and file.peek(1):
            block += file.read(2)
    return block
