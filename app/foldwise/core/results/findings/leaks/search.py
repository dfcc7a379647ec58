"""Searches a sample of rows for a few columns that determine the target almost exactly, by any function.

Three cheap screens propose sets of columns: least squares, a coarse grid, and indicators. A set is reported only if
it then predicts rows that took no part in the prediction.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from foldwise.core.results.findings.leaks.grids import proposals_by_grid
from foldwise.core.results.findings.leaks.indicators import cells_of, choose_indicators, with_redundant
from foldwise.core.results.findings.leaks.predictors import Predictor
from foldwise.core.results.findings.leaks.target import SampledTarget

FEWEST_ROWS = 60
FEWEST_GUESS_ERRORS = 15
MOST_TERMS = 12
MOST_COLUMNS_IN_LINE = 300
MOST_MISSING_IN_LINE = 0.2

Measure = Callable[[list[Predictor], SampledTarget], float]


class Determination(NamedTuple):
    """Columns that determine the target."""

    predictors: list[Predictor]
    strength: float


def determining_set(predictors: Sequence[Predictor], target: SampledTarget) -> Determination | None:
    """Find the first proposed set that determines the target."""
    if len(target.y) < FEWEST_ROWS or not predictors:
        return None

    for proposed, measure in _proposals(predictors, target):
        strength = measure(proposed, target)
        if strength < target.determined:
            continue

        needed = _without_spare(proposed, strength, target, measure)
        if all(predictor.flags is not None for predictor in needed):
            needed = _with_other_indicators(needed, predictors, target)
        return Determination(needed, strength)
    return None


def _proposals(predictors: Sequence[Predictor], target: SampledTarget) -> Iterator[tuple[list[Predictor], Measure]]:
    """Yield sets of columns, each with the way to measure its strength."""
    for proposed in chain(_proposals_by_line(predictors, target), proposals_by_grid(predictors, target)):
        yield proposed, _strength_of_models

    indicators = choose_indicators(predictors, target)
    if indicators:
        yield indicators, _strength_of_lookup


def _proposals_by_line(predictors: Sequence[Predictor], target: SampledTarget) -> Iterator[list[Predictor]]:
    """Propose the terms of a sum or a product. A grid would need too many cells to see them."""
    numbers = [predictor for predictor in predictors if _is_mostly_numbers(predictor)]
    most_columns = min(len(target.y) / 4, MOST_COLUMNS_IN_LINE)
    if not 2 <= len(numbers) <= most_columns:
        return

    matrix = np.column_stack([predictor.data for predictor in numbers])
    for terms in target.terms_of_formula(matrix):
        if 0 < len(terms) <= MOST_TERMS:
            yield [numbers[term] for term in terms]


def _is_mostly_numbers(predictor: Predictor) -> bool:
    if predictor.is_category:
        return False
    missing_share = np.isnan(predictor.data).mean()
    return bool(missing_share < MOST_MISSING_IN_LINE)


def _without_spare(
    predictors: list[Predictor], strength: float, target: SampledTarget, measure: Measure
) -> list[Predictor]:
    """Drop each predictor without which the others do as well."""
    enough = strength - target.negligible(strength)
    needed = predictors
    for candidate in reversed(predictors):
        others = [predictor for predictor in needed if predictor is not candidate]
        if others and measure(others, target) >= enough:
            needed = others
    return needed


def _with_other_indicators(
    indicators: list[Predictor], predictors: Sequence[Predictor], target: SampledTarget
) -> list[Predictor]:
    """Add the indicators that would give the target away as well, so that excluding those named ends the leak."""
    others = [predictor for predictor in predictors if predictor not in indicators]
    stand_ins = choose_indicators(others, target)
    strength = _strength_of_lookup(stand_ins, target) if stand_ins else 0.0
    if strength >= target.determined:
        indicators = indicators + _without_spare(stand_ins, strength, target, _strength_of_lookup)
    return with_redundant(indicators, predictors)


def _strength_of_models(predictors: list[Predictor], target: SampledTarget) -> float:
    """Measure the best of a few simple models, on the rows where no predictor is missing."""
    matrix = np.column_stack([predictor.data for predictor in predictors])
    is_complete = np.asarray(np.isfinite(matrix).all(axis=1))
    complete = target.take(is_complete)

    fewest_rows = max(FEWEST_ROWS, len(matrix) / 2)
    if len(complete.y) < fewest_rows or complete.guess_errors < FEWEST_GUESS_ERRORS:
        return 0.0

    positions = np.column_stack([predictor.position for predictor in predictors])
    return complete.strength_of_models(predictors, matrix[is_complete], positions[is_complete])


def _strength_of_lookup(indicators: list[Predictor], target: SampledTarget) -> float:
    if target.guess_errors < FEWEST_GUESS_ERRORS:
        return 0.0
    return target.strength_of_lookup(cells_of(indicators))
