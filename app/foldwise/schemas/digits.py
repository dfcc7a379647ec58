"""Spells numbers for people, with only the digits that the resolution supports."""

import math
from dataclasses import dataclass
from typing import Self

from foldwise.schemas.comparisons import Comparison
from foldwise.schemas.results import Score

MISSING = "n/a"
USUAL_DIGITS, MOST_DIGITS = 3, 6


@dataclass(frozen=True)
class Digits:
    places: int
    """Decimal places; negative rounds to tens, hundreds and so on."""

    @classmethod
    def at(cls, value: float | None, step: float | None = None) -> Self:
        """The last digit shown is the first that `step` moves. With no step, or one of mere rounding, three digits."""
        lead = math.floor(math.log10(abs(value))) if value else -1
        if not step or step < 1e-12 * abs(value or 0):
            return cls(USUAL_DIGITS - 1 - lead)
        return cls(min(-math.floor(math.log10(step)), MOST_DIGITS - 1 - lead))

    @classmethod
    def of(cls, found: Score | Comparison) -> Self:
        """No finer than a tenth of the standard error, which also serves a single partition, with no resolution."""
        value = found.mean if isinstance(found, Score) else found.difference
        return cls.at(value, max(found.resolution_this_run or 0, (found.standard_error or 0) / 10))

    def __call__(self, value: float | None, *, signed: bool = False) -> str:
        if value is None:
            return MISSING
        rounded, sign = round(value, self.places) + 0.0, "+" if signed else ""
        if rounded and (abs(rounded) >= 1e12 or self.places > 9):
            digits = self.places + math.floor(math.log10(abs(rounded)))
            return f"{rounded:{sign}.{min(max(digits, 0), MOST_DIGITS)}e}"
        return f"{rounded:{sign},.{self.places if 0 < self.places <= 9 else 0}f}"

    def span(self, interval: list[float] | None) -> str:
        return MISSING if interval is None else f"{self(interval[0])} to {self(interval[1])}"
