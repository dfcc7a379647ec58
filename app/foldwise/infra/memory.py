"""Decides when freed memory goes back to the system: soon after an upload, and late between fits.

Most of this tunes glibc's allocator, and does nothing with another C library.
"""

import ctypes
import platform

import pyarrow as pa

# Options of mallopt, from malloc.h.
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3
M_ARENA_MAX = -8

MEBIBYTE = 1024**2

_LIBC_NAME, _ = platform.libc_ver()
_glibc = ctypes.CDLL(None) if _LIBC_NAME == "glibc" else None


def use_one_heap() -> None:
    """Makes all threads and Arrow share one heap, since separate ones give less memory back."""
    if _glibc is not None:
        _glibc.mallopt(M_ARENA_MAX, 1)
        pa.set_memory_pool(pa.system_memory_pool())


def keep_for_reuse() -> None:
    """Keeps up to 64 MB of freed memory in the process.

    Otherwise each fold's temporary arrays come as new pages, which slows light fits.
    """
    if _glibc is not None:
        _glibc.mallopt(M_MMAP_THRESHOLD, 32 * MEBIBYTE)
        _glibc.mallopt(M_TRIM_THRESHOLD, 64 * MEBIBYTE)


def release_unused() -> None:
    """Gives freed memory back to the system. Otherwise one large upload would set the process's size for good."""
    pa.default_memory_pool().release_unused()
    if _glibc is not None:
        _glibc.malloc_trim(0)
