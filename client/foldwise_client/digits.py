"""The one rule for showing numbers, in a terminal, a notebook, a page or a sentence.

Numbers that are read together share one precision. It gives the largest three significant digits and the smallest two,
and then as many as it takes for numbers that really differ to look different.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Self

from foldwise_client.schemas.results import Score

MISSING = "n/a"
USUAL_DIGITS, MOST_DIGITS = 3, 6
MOST_PLACES, LARGEST_PLAIN, DIVERGED = 8, 1e12, 1e6


@dataclass(frozen=True)
class Digits:
    places: int
    """Decimal places: of the number, or in scientific notation of its mantissa."""
    scientific: bool = False
    apart_from: float = field(default=math.inf, compare=False)
    """The size from which a number is shown by itself."""

    @classmethod
    def of(cls, values: Iterable[float | None], *, noise: float = 0, digits: int = USUAL_DIGITS) -> Self:
        """Numbers that are within `noise` of each other need not look different."""
        known = sorted({value for value in values if value is not None})
        sizes = [abs(value) for value in known if value] or [0.1]
        # A model that diverged must not cost the others their digits.
        apart_from = max(DIVERGED * sorted(sizes)[(len(sizes) - 1) // 2], DIVERGED)
        sizes = [size for size in sizes if size < apart_from]
        # What is left of zero after rounding errors has no digits worth showing.
        smallest = min(size for size in sizes if size >= 1e-12 * max(sizes))
        first, last = (math.floor(math.log10(size)) for size in (max(sizes), smallest))
        most = MOST_DIGITS - 1 - first
        places = max(digits - 1 - first, min(1 - last, most), 0)
        scientific = places > MOST_PLACES or max(sizes) >= LARGEST_PLAIN
        # A score just short of 1 must not look perfect.
        marks = sorted({*known, 1.0}) if first == -1 else known
        apart = [(a, b) for a, b in pairwise(marks) if b - a > (0 if b == 1 else noise) + 1e-12 * max(sizes)]
        while places < most and any(round(a, places) == round(b, places) for a, b in apart):
            places += 1
        places = max(min(places + first, MOST_DIGITS - 1), digits - 1) if scientific else places
        return cls(places, scientific, apart_from)

    @classmethod
    def of_scores(cls, scores: Iterable[Score]) -> Self:
        """For the means and intervals of one metric."""
        known = list(scores)
        noise = min((score.standard_error or 0 for score in known), default=0)
        return cls.of((value for score in known for value in (score.mean, *(score.interval or ()))), noise=noise)

    def __call__(self, value: float | None, *, signed: bool = False) -> str:
        if value is None:
            return MISSING
        sign = "+" if signed else ""
        if abs(value) >= self.apart_from:
            return f"{value:{sign}.2e}"
        if self.scientific:
            return f"{value:{sign}.{self.places}e}"
        if round(value, self.places) == 0 and abs(value) > 10.0 ** (-self.places - 6):
            return f"{value:{sign}.1e}"
        return f"{round(value, self.places) + 0.0:{sign},.{self.places}f}"

    def span(self, interval: list[float] | None) -> str:
        return MISSING if interval is None else f"{self(interval[0])} to {self(interval[1])}"


def figure(value: float, digits: int = USUAL_DIGITS, *, beside: Iterable[float] = ()) -> str:
    """One number in a sentence, which a reader will hold against those `beside` it."""
    return Digits.of([value, *beside], digits=digits)(value)


def p_text(p_value: float, alpha: float = 0.05) -> str:
    if p_value < min(alpha, 0.001):
        return f"p < {min(alpha, 0.001):g}"
    return f"p = {figure(p_value, 2, beside=[alpha] if abs(p_value / alpha - 1) < 0.1 else [])}"
