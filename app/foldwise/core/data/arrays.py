"""Array types, and the one format in which arrays are stored."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any, SupportsFloat

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

SAMPLED_BYTES = 4096
FASTEST_COMPRESSION = 1


def pack(arrays: Mapping[str, Array]) -> bytes:
    """Store named arrays as `numpy.savez` does, but compress those that are worth the time."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, array in arrays.items():
            entry = io.BytesIO()
            np.save(entry, array, allow_pickle=False)
            content = entry.getbuffer()
            method = zipfile.ZIP_DEFLATED if _compresses_well(content) else zipfile.ZIP_STORED
            archive.writestr(f"{name}.npy", content, compress_type=method, compresslevel=FASTEST_COMPRESSION)
    return packed.getvalue()


def unpack(data: bytes) -> Mapping[str, Array]:
    """Open packed arrays. Each is decoded when it is looked up."""
    arrays: Mapping[str, Array] = np.load(io.BytesIO(data), allow_pickle=False)
    return arrays


def finite(value: SupportsFloat) -> float | None:
    """Give the value as a plain float, or None if it is NaN or infinite."""
    number = float(value)
    return number if np.isfinite(number) else None


def _compresses_well(content: memoryview) -> bool:
    """Say whether the start of the content shrinks to less than half. Short content is never worth compressing."""
    if len(content) < SAMPLED_BYTES:
        return False
    compressed = zlib.compress(content[:SAMPLED_BYTES], FASTEST_COMPRESSION)
    return len(compressed) < SAMPLED_BYTES / 2
