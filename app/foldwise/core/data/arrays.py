"""Array types, and the one format in which arrays are stored."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

SAMPLED_BYTES = 4096


def pack(arrays: Mapping[str, Array]) -> bytes:
    """As `numpy.savez` does, but an array is compressed if its start shows that this is worth the time."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, array in arrays.items():
            np.save(entry := io.BytesIO(), array, allow_pickle=False)
            start = entry.getbuffer()[:SAMPLED_BYTES]
            shrinks = len(start) == SAMPLED_BYTES and len(zlib.compress(start, 1)) < SAMPLED_BYTES / 2
            archive.writestr(f"{name}.npy", entry.getbuffer(), zipfile.ZIP_DEFLATED * shrinks, compresslevel=1)
    return buffer.getvalue()


def unpack(data: bytes) -> Mapping[str, Array]:
    """Opens packed arrays. Each is decoded when it is looked up."""
    arrays: Mapping[str, Array] = np.load(io.BytesIO(data), allow_pickle=False)
    return arrays


def finite(value: Any) -> float | None:
    return float(value) if np.isfinite(value) else None
