"""Decides when freed memory goes back to the system: soon after an upload, and late between fits."""

import ctypes
import platform

import pyarrow as pa

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def use_one_heap() -> None:
    """Makes all threads and Arrow share one heap, since separate ones give less memory back."""
    if _glibc is not None:
        _glibc.mallopt(M_ARENA_MAX, 1)
        pa.set_memory_pool(pa.system_memory_pool())


def keep_for_reuse() -> None:
    """Keeps up to 64 MB. Otherwise each fold's temporary arrays come as new pages, which slows light fits."""
    if _glibc is not None:
        _glibc.mallopt(M_MMAP_THRESHOLD, 32 << 20)
        _glibc.mallopt(M_TRIM_THRESHOLD, 64 << 20)


def release_unused() -> None:
    """Allocators keep memory otherwise, and one large upload would set the process's size for good."""
    pa.default_memory_pool().release_unused()
    if _glibc is not None:
        _glibc.malloc_trim(0)
