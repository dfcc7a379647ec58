"""How delimited text marks off its cells, and the two things about quotes that Arrow's parser cannot do.

It takes a quote that follows spaces for ordinary text, and it lets a quoted cell pass that is not properly closed.
"""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.core.data.arrays import Bools


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str | None
    backslash_escapes: bool

    def without_padding(self, text: bytes) -> bytes:
        """Remove the spaces that would mislead Arrow: those before an opening quote, or runs that align columns."""
        if self.delimiter == " ":
            cell = rf"{self._quoted_cell}\S*|\S+" if self.quote else r"\S+"
            find_cells = re.compile(cell.encode()).findall
            lines = text.split(b"\n")
            single_spaced = [b" ".join(find_cells(line)) for line in lines]
            return b"\n".join(single_spaced)

        if not self._has_padded_quote(text):
            return text
        start_of_cell = f"(?<![^{self._cell_ends}])"
        unclosed_cell = rf"{self.quote}[\s\S]*"
        padded_cell = f"{start_of_cell} *+({self._quoted_cell}|{unclosed_cell})"
        return re.sub(padded_cell.encode(), rb"\1", text)

    def is_well_quoted(self, text: bytes) -> bool:
        return bool(self.are_well_quoted([text])[0])

    def are_well_quoted(self, texts: list[bytes]) -> Bools:
        """Mark the texts in which every quoted cell is closed, with nothing after its closing quote."""
        if self.quote is None:
            return np.ones(len(texts), dtype=bool)
        padding = "" if self.delimiter == " " else " *"
        cell = f"{padding}(?:{self._quoted_cell}{padding}|{self._unquoted_text})"
        return _match(texts, f"^{cell}(?:[{self._cell_ends}]{cell})*$")

    def _has_padded_quote(self, text: bytes) -> bool:
        """Look for spaces before an opening quote. Few files have any, and looking is far quicker than removing."""
        if self.quote is None or self.quote.encode() not in text:
            return False
        quoted_cell = f"{self._quoted_cell}(?:[^{self.quote}{self._cell_ends}][^{self._cell_ends}]*)?"
        earlier_cell = f"(?:{quoted_cell}| *{self._unquoted_text})[{self._cell_ends}]"
        return bool(_match([text], f"^(?:{earlier_cell})* +{self.quote}")[0])

    # The parts of the regular expressions above.

    @property
    def _cell_ends(self) -> str:
        return rf"\x{ord(self.delimiter):02x}\n"

    @property
    def _quoted_cell(self) -> str:
        quote = self.quote
        if self.backslash_escapes:
            ordinary_text = rf"[^{quote}\\]*"
            escape = rf"{quote}{quote}|\\[\s\S]"
        else:
            ordinary_text = f"[^{quote}]*"
            escape = f"{quote}{quote}"
        return f"{quote}{ordinary_text}(?:(?:{escape}){ordinary_text})*{quote}"

    @property
    def _unquoted_text(self) -> str:
        """Nothing, or text that starts with neither a space nor a quote."""
        return f"(?:[^ {self.quote}{self._cell_ends}][^{self._cell_ends}]*)?"


def _match(texts: list[bytes], pattern: str) -> Bools:
    # Arrow's regular expressions are many times quicker than Python's on long text.
    array = pa.array(texts, pa.binary())
    return np.asarray(pc.match_substring_regex(array, pattern))
