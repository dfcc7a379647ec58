"""Which fit is running, in memory that a slot shares with its fit process.

The slot reads it to time each fit, and to blame the right model for a crash.

There is no lock, because the fit process may be killed while it holds one. Instead, each shared value is one aligned
64-bit word, which the processor stores in a single step. A reader gets the old word or the new one, wherever the
writer is paused or killed. Never spread a value over two words, and never write with `struct.pack_into`, which zeroes
its target first.
"""

import mmap
from time import monotonic
from typing import NamedTuple

SIZE = 16

# The two words.
_ANNOUNCEMENT = 0
_THREADS = 1

# An announcement's bits, from the highest: 20 for the model, 24 for the split, and 20 for a serial number.
# The serial number tells apart the fits of a search, which have the same model and split.
_MODEL_SHIFT = 44
_SPLIT_SHIFT = 20
_SPLIT_MASK = 2**24 - 1
_SERIAL_MASK = 2**20 - 1
_NO_FIT = 0


class CurrentFit(NamedTuple):
    position: int | None
    """The model's position in the request. None while the process does anything but fit."""
    split: int
    seconds: float
    """How long the reader has seen this fit running. It is never more than the fit has really taken."""


class FitStatus:
    """One process's view of the shared memory. `descriptor` is an open file of `SIZE` bytes."""

    def __init__(self, descriptor: int) -> None:
        self._words = memoryview(mmap.mmap(descriptor, SIZE)).cast("Q")
        self._serial = 0
        self._last_seen: int | None = None
        self._first_seen_at = 0.0

    def announce(self, position: int | None, split: int = 0) -> None:
        """Says which model is about to be fitted on which split, or with None that no fit is running."""
        if position is None:
            self._words[_ANNOUNCEMENT] = _NO_FIT
            return

        self._serial = (self._serial + 1) & _SERIAL_MASK
        model_bits = (position + 1) << _MODEL_SHIFT
        split_bits = (split & _SPLIT_MASK) << _SPLIT_SHIFT
        self._words[_ANNOUNCEMENT] = model_bits | split_bits | self._serial

    def reset(self) -> None:
        """Forgets the last fit and its age. The slot calls it between units, while the fit process writes nothing."""
        self.announce(None)
        self._last_seen = None

    def current(self) -> CurrentFit:
        """Reads the latest announcement. Call it often: a fit's age counts from the first call that saw it."""
        # The clock is read first. If this thread is then paused, the pause is not added to a fit that has ended.
        now = monotonic()
        announcement = self._words[_ANNOUNCEMENT]

        if announcement == self._last_seen:
            seconds = now - self._first_seen_at
        else:
            self._last_seen = announcement
            self._first_seen_at = monotonic()
            seconds = 0.0

        if announcement == _NO_FIT:
            return CurrentFit(position=None, split=0, seconds=seconds)
        position = (announcement >> _MODEL_SHIFT) - 1
        split = (announcement >> _SPLIT_SHIFT) & _SPLIT_MASK
        return CurrentFit(position, split, seconds)

    @property
    def threads(self) -> int:
        """How many cores the next fit may use. The slot sets it, and the fit process reads it."""
        return max(self._words[_THREADS], 1)

    @threads.setter
    def threads(self, count: int) -> None:
        self._words[_THREADS] = count
