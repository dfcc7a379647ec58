"""Array types, and the one format in which arrays are stored."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def pack(arrays: Mapping[str, Array]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack(data: bytes) -> Mapping[str, Array]:
    """Opens packed arrays. Each is decoded when it is looked up."""
    arrays: Mapping[str, Array] = np.load(io.BytesIO(data), allow_pickle=False)
    return arrays


def finite(value: Any) -> float | None:
    return float(value) if np.isfinite(value) else None
