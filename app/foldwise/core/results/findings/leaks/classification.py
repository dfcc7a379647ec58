"""How the search for leaks judges a target of classes. Strength is the share of a guess's errors that are avoided."""

from collections.abc import Iterator, Sequence

import numpy as np

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.data.table import Values
from foldwise.core.results.findings.association import errors_removed
from foldwise.core.results.findings.leaks import learners
from foldwise.core.results.findings.leaks.predictors import Predictor, binned
from foldwise.core.results.findings.leaks.target import (
    MOST_FOR_NEIGHBOURS,
    PROMISING,
    SampledTarget,
    Suspicion,
    largest_terms,
)

ROWS_PER_CLASS = 50
MOST_CLASSES_ADDED = 10
# A grid is scored on this many of the commonest classes.
MOST_SIGNALS = 3
# A line through 0s and 1s fits loosely even where it separates them. This is a share of their spread.
LOOSEST_LINE = 0.6
SMALLEST_TERM = 0.2


class SampledLabels(SampledTarget):
    determined = 0.97

    def rows_of_each_class(self, shuffled_rows: Ints) -> list[Ints]:
        if self.classes > MOST_CLASSES_ADDED:
            return []
        labels = self.y[shuffled_rows]
        by_class = []
        for label in range(self.classes):
            rows = shuffled_rows[labels == label]
            by_class.append(rows[:ROWS_PER_CLASS])
        return by_class

    def suspect(self, values: Values) -> Suspicion | None:
        strength = errors_removed(values.data, self.y, is_category=values.type == "category")
        if strength >= self.determined:
            return Suspicion(strength, f"alone removes {strength:.0%} of a guess's errors")
        return None

    def signals(self) -> Floats:
        bins = binned(self.y, MOST_SIGNALS + 1, is_category=True)
        # The last class follows from the others.
        signal_count = min(MOST_SIGNALS, self.classes - 1)
        commonest = np.unique(bins)[:signal_count]
        return np.asarray(np.equal.outer(bins, commonest), dtype=float)

    def all_signals(self) -> Floats:
        is_of_class = np.equal.outer(self.y, np.unique(self.y))
        return np.asarray(is_of_class, dtype=float)

    def terms_of_formula(self, matrix: Floats) -> Iterator[Ints]:
        # One line can only separate two classes.
        if self.classes > 2:
            return

        yield from self._terms_of_line(matrix)
        positive = learners.positive_columns(matrix)
        if positive.size:
            logarithms = np.log(matrix[:, positive])
            for terms in self._terms_of_line(logarithms):
                yield positive[terms]

    def _terms_of_line(self, matrix: Floats) -> Iterator[Ints]:
        """If a line fits well enough, yield the columns that have its largest terms."""
        complete = learners.mean_imputed(matrix)
        fit = learners.least_squares(complete, self.y.astype(float), trims=0)
        typical_error = np.median(np.abs(fit.errors))
        if typical_error < LOOSEST_LINE * self.y.std():
            largest = np.abs(fit.coefficients).max()
            yield largest_terms(fit.coefficients, floor=SMALLEST_TERM * largest)

    def strength_of_models(self, predictors: Sequence[Predictor], matrix: Floats, positions: Floats) -> float:
        strengths = []
        if len(predictors) <= MOST_FOR_NEIGHBOURS:
            neighbours = learners.neighbours_of(positions)
            by_neighbours = self._strength(learners.vote_of_neighbours(neighbours, self.y))
            if by_neighbours <= PROMISING:
                return by_neighbours
            strengths.append(by_neighbours)

        has_category = any(predictor.is_category for predictor in predictors)
        for predicted in self._boundaries(matrix, has_category=has_category):
            strengths.append(self._strength(predicted))
        return max(strengths)

    def _boundaries(self, matrix: Floats, *, has_category: bool) -> Iterator[Ints]:
        """Predict by a line, a curve and a few thresholds. They may find exactly an edge that neighbours blur."""
        if has_category:
            yield learners.cross_validated(learners.tree(), matrix, self.y)
            return

        classifiers = [learners.line()]
        if matrix.shape[1] <= MOST_FOR_NEIGHBOURS:
            classifiers += [learners.curve(), learners.tree()]
        for classifier in classifiers:
            yield learners.cross_validated(classifier, learners.standardised(matrix), self.y)

        positive = learners.positive_columns(matrix)
        if positive.size:
            logarithms = np.log(matrix[:, positive])
            yield learners.cross_validated(learners.line(), learners.standardised(logarithms), self.y)

    def strength_of_lookup(self, cells: Ints) -> float:
        return self._strength(learners.vote_of_cell(cells, self.y))

    def negligible(self, strength: float) -> float:
        return 0.02

    def _strength(self, predicted: Ints) -> float:
        errors = np.count_nonzero(predicted != self.y)
        return float(1 - errors / self.guess_errors)
