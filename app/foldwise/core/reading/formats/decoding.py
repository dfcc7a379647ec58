"""Rewrites text as UTF-8 with one kind of line end."""

import codecs
import io
import math
from pathlib import Path

from charset_normalizer import from_bytes

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.reading.cells.chunks import Reading
from foldwise.core.reading.formats.recognition import NAME_THE_ENCODING, not_text, require_text
from foldwise_client.errors import Invalid

UNSURE_ENCODING = finding_kind("ambiguous_encoding", "warning", "Text read as cp1252 looks garbled.")

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# The score above which the library itself takes text to be in the wrong encoding.
_GARBLED = 0.2
_BLOCK = 1 << 18


def decoded(path: Path, reading: Reading) -> Path:
    encoding = reading.read_as.encoding = reading.options.encoding or _encoding(path, reading)
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    target, line = reading.scratch / "text", 1
    with path.open("rb") as file, target.open("wb") as out:
        try:
            while block := file.read(_BLOCK):
                text = decoder.decode(block, final=not file.peek(1))
                if not out.tell():
                    require_text(text := text.lstrip("\ufeff"), reading)
                # Fixed-width exports pad cells with NUL, which no database stores.
                out.write(text.replace("\x00", "").encode())
                line += text.count("\n")
        except UnicodeError as error:
            line += error.object[: error.start].count(b"\n") if isinstance(error, UnicodeDecodeError) else 0
            message = f"Line {line} is not valid {encoding}: the file has another encoding, mixes two, or is truncated."
            raise Invalid("wrong_encoding", message, remedy=NAME_THE_ENCODING, field="encoding") from None
    return target


def _encoding(path: Path, reading: Reading) -> str:
    # Tables are not prose, so the library's score for messy text cannot choose: the order of the list does.
    block = _first_block_beyond_ascii(path)
    matches = from_bytes(block, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    possible = {name: match for name in _ENCODINGS for match in matches if name in match.could_be_from_charset}
    if (name := next(iter(possible), None)) is None:
        raise not_text()
    if name == "cp1252" and possible[name].chaos > _GARBLED:
        message = "The file is not UTF-8 throughout. Read as cp1252, some of its text looks garbled."
        reading.findings.append(UNSURE_ENCODING(message, remedy=NAME_THE_ENCODING))
    return codecs.lookup(name).name


def _first_block_beyond_ascii(path: Path) -> bytes:
    """The block to judge the encoding by. A file may be too large for memory, and be ASCII until near its end."""
    with path.open("rb") as file:
        while (block := file.read(_BLOCK)) and block.isascii():
            pass
        while not block[-2:].isascii() and len(block) < 2 * _BLOCK and (rest_of_character := file.read(2)):
            block += rest_of_character
    return block
