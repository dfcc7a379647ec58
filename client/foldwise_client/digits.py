"""Decides how many digits a number is shown with, in a terminal, a notebook, a page or a sentence.

Numbers that are read together share one precision. It gives the largest three significant digits and the smallest two,
and then as many as it takes for numbers that really differ to look different.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import median_low
from typing import Self

from foldwise_client.schemas.results import Score

MISSING = "n/a"
USUAL_DIGITS = 3
MOST_DIGITS = 6
DIGITS_OF_SMALLEST = 2
# Beyond either of these, numbers are shown in scientific notation.
MOST_PLACES = 8
LARGEST_PLAIN = 1e12

OUTLIER_RATIO = 1e6
"""A number this many times the median is an outlier, such as the score of a model that diverged."""
ROUNDING_ERROR = 1e-12
"""A number or a gap below this share of the largest number is only floating-point error."""


@dataclass(frozen=True)
class Digits:
    """A precision for some numbers. Make it with `Digits.of(numbers)`, and call it to format each of them."""

    places: int
    """Decimal places: of the number, or in scientific notation of its mantissa."""
    scientific: bool = False
    outliers_from: float = field(default=math.inf, compare=False)
    """The size from which a number is an outlier, and is shown in scientific notation by itself."""
    tiny_is_zero: bool = False
    """Whether a number too small for the places is shown as zero, and not in scientific notation."""

    @classmethod
    def of(cls, values: Iterable[float | None], *, noise: float = 0, digits: int = USUAL_DIGITS) -> Self:
        """Choose the precision for these numbers. Those within `noise` of each other need not look different."""
        numbers = {value for value in values if value is not None}
        sizes = [abs(number) for number in numbers if number != 0]
        if not sizes:
            sizes = [0.1]

        # A model that diverged must not cost the others their digits.
        outliers_from = OUTLIER_RATIO * max(median_low(sizes), 1)
        sizes = [size for size in sizes if size < outliers_from]
        largest = max(sizes)
        # What is left of zero after rounding errors has no digits worth showing.
        negligible = ROUNDING_ERROR * largest
        smallest = min(size for size in sizes if size >= negligible)

        most_places = _places_for(largest, MOST_DIGITS)
        places_for_smallest = min(_places_for(smallest, DIGITS_OF_SMALLEST), most_places)
        places = max(_places_for(largest, digits), places_for_smallest, 0)
        scientific = places > MOST_PLACES or largest >= LARGEST_PLAIN

        # A score just short of 1 must not look perfect.
        if _exponent(largest) == -1:
            numbers.add(1.0)
        pairs = _pairs_to_tell_apart(numbers, noise=noise, negligible=negligible)
        while places < most_places and _any_look_equal(pairs, places):
            places += 1

        if scientific:
            mantissa_places = min(places + _exponent(largest), MOST_DIGITS - 1)
            places = max(mantissa_places, digits - 1)
        return cls(places, scientific, outliers_from)

    @classmethod
    def of_largest(cls, values: Iterable[float | None]) -> Self:
        """Choose the precision for numbers of which only the large ones matter, such as importances."""
        sizes = [abs(value) for value in values if value is not None]
        precision = cls.of([max(sizes, default=None)])
        return replace(precision, tiny_is_zero=True)

    @classmethod
    def of_scores(cls, scores: Iterable[Score]) -> Self:
        """Choose the precision for the means and intervals of one metric."""
        values = []
        standard_errors = []
        for score in scores:
            values.append(score.mean)
            values.extend(score.interval or [])
            standard_errors.append(score.standard_error or 0)
        return cls.of(values, noise=min(standard_errors, default=0))

    def __call__(self, value: float | None, *, signed: bool = False) -> str:
        """Format one number. With `signed`, a positive one gets a plus sign."""
        if value is None:
            return MISSING
        sign = "+" if signed else ""
        if abs(value) >= self.outliers_from:
            return f"{value:{sign}.2e}"
        if self.scientific:
            return f"{value:{sign}.{self.places}e}"

        # Adding zero turns -0 into 0.
        rounded = round(value, self.places) + 0.0
        # A small number must not look like zero, unless it is a million times below the last place.
        counts_as_zero = 10.0 ** (-self.places - 6)
        if rounded == 0 and abs(value) > counts_as_zero and not self.tiny_is_zero:
            return f"{value:{sign}.1e}"
        return f"{rounded:{sign},.{self.places}f}"

    def span(self, interval: list[float] | None) -> str:
        """Format an interval as "low to high"."""
        if interval is None:
            return MISSING
        low, high = interval
        return f"{self(low)} to {self(high)}"

    def on_new_data(self, score: Score) -> str:
        """Format the brackets that follow a mean in a sentence. A score without an interval gets none."""
        return f" (on new data, {self.span(score.interval)})" if score.interval else ""


def figure(value: float, digits: int = USUAL_DIGITS, *, beside: Iterable[float] = ()) -> str:
    """Format one number for a sentence, in which the reader will compare it with those `beside` it."""
    precision = Digits.of([value, *beside], digits=digits)
    return precision(value)


def p_text(p_value: float, alpha: float = 0.05) -> str:
    """Format a p-value. One near `alpha` gets the digits that show which side it is on."""
    smallest_shown = min(alpha, 0.001)
    if p_value < smallest_shown:
        return f"p < {smallest_shown:g}"
    is_near_alpha = abs(p_value / alpha - 1) < 0.1
    beside = [alpha] if is_near_alpha else []
    return f"p = {figure(p_value, digits=2, beside=beside)}"


def _exponent(size: float) -> int:
    """Give the power of ten of the first digit: 2 for 345, and -1 for 0.5."""
    return math.floor(math.log10(size))


def _places_for(size: float, significant_digits: int) -> int:
    return significant_digits - 1 - _exponent(size)


def _pairs_to_tell_apart(numbers: set[float], *, noise: float, negligible: float) -> list[tuple[float, float]]:
    """List the neighbours that really differ. Noise does not excuse looking like 1."""
    pairs = []
    for lower, higher in pairwise(sorted(numbers)):
        ignored_gap = negligible if higher == 1 else noise + negligible
        if higher - lower > ignored_gap:
            pairs.append((lower, higher))
    return pairs


def _any_look_equal(pairs: list[tuple[float, float]], places: int) -> bool:
    return any(round(lower, places) == round(higher, places) for lower, higher in pairs)
