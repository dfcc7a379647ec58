"""Gives freed memory back to the system. Allocators keep it otherwise, and one large upload sets the size for good."""

import ctypes
import platform

import pyarrow as pa

M_ARENA_MAX = -8
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def use_one_heap() -> None:
    """Makes all threads and Arrow share one heap, since separate ones give less memory back."""
    if _glibc is not None:
        _glibc.mallopt(M_ARENA_MAX, 1)
        pa.set_memory_pool(pa.system_memory_pool())


def release_unused() -> None:
    pa.default_memory_pool().release_unused()
    if _glibc is not None:
        _glibc.malloc_trim(0)
