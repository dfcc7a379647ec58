"""Which fit is running, in memory that a slot shares with its fit process. It outlives a crash."""

import mmap
import struct
import time

_FIT = struct.Struct("qqd")
_THREADS = struct.Struct("q")
SIZE = _FIT.size + _THREADS.size


class FitStatus:
    def __init__(self, descriptor: int) -> None:
        self._memory = mmap.mmap(descriptor, SIZE)

    def announce(self, position: int | None, split: int = 0) -> None:
        _FIT.pack_into(self._memory, 0, -1 if position is None else position, split, time.monotonic())

    def current(self) -> tuple[int | None, int, float]:
        """The model being fitted, its split, and for how many seconds."""
        position, split, since = _FIT.unpack_from(self._memory)
        return None if position < 0 else position, split, time.monotonic() - since

    @property
    def threads(self) -> int:
        """How many cores the next fit may use."""
        return max(int(_THREADS.unpack_from(self._memory, _FIT.size)[0]), 1)

    @threads.setter
    def threads(self, count: int) -> None:
        _THREADS.pack_into(self._memory, _FIT.size, count)
