"""Fast looks at the raw bytes of a column of text, which spare most columns a slower step.

The bytes may also hold cells that were sliced off or made null, so only the answer False is certain.
"""

import numpy as np
import pyarrow as pa

from foldwise.core.data.arrays import Array


def may_hold_letters(cells: pa.Array) -> bool:
    """Whether any character comes after the digits in ASCII, as letters and `?` do."""
    return bool(_content(cells).max(initial=0) > ord("9"))


def may_hold_white_space(cells: pa.Array) -> bool:
    content = _content(cells)
    is_ascii = content.max(initial=0) < 128
    return bool(not is_ascii or content.min(initial=255) <= ord(" "))


def _content(cells: pa.Array) -> Array:
    _, _, content = cells.buffers()
    return np.frombuffer(b"" if content is None else content, np.uint8)
