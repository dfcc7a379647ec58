"""Fast looks at the raw bytes of a column of text, which spare most columns a slower step.

The bytes may also hold cells that were sliced off or made null, so only the answer False is certain.
"""

import numpy as np
import pyarrow as pa

from foldwise.core.data.arrays import Array


def may_hold_letters(cells: pa.Array) -> bool:
    """Whether any character comes after the digits in ASCII, as letters and `?` do."""
    highest_byte = _content(cells).max(initial=0)
    return bool(highest_byte > ord("9"))


def may_hold_white_space(cells: pa.Array) -> bool:
    """Whether any character is a space or a control character, or is outside ASCII, which has more kinds of space."""
    content = _content(cells)
    if content.max(initial=0) >= 128:
        return True
    lowest_byte = content.min(initial=255)
    return bool(lowest_byte <= ord(" "))


def _content(cells: pa.Array) -> Array:
    _validity, _offsets, content = cells.buffers()
    return np.frombuffer(b"" if content is None else content, np.uint8)
