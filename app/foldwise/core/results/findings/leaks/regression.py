"""How the search for leaks judges a target of numbers.

Strength is the share of the variance in the target's ranks that is explained. With ranks, a few huge targets cannot
decide it.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.stats import rankdata

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.data.table import Values
from foldwise.core.results.findings.association import correlation, variance_explained
from foldwise.core.results.findings.leaks import learners
from foldwise.core.results.findings.leaks.predictors import Predictor
from foldwise.core.results.findings.leaks.target import (
    MOST_FOR_NEIGHBOURS,
    PROMISING,
    SampledTarget,
    Suspicion,
    largest_terms,
)

SUSPECT_CORRELATION = 0.94
SUSPECT_CORRELATION_RATIO = 0.99
TRIMS = 3
# The typical error of a line that may be a formula, as a share of the target's spread.
LOOSEST_LINE = 0.05


class SampledNumbers(SampledTarget):
    determined = 0.998

    def rows_of_each_class(self, shuffled_rows: Ints) -> list[Ints]:
        return []

    def suspect(self, values: Values) -> Suspicion | None:
        if values.type == "category":
            # Missing values have the code -1, and count as a level.
            explained = max(variance_explained(values.data + 1, self.y), 0)
            strength = float(np.sqrt(explained))
            if strength >= SUSPECT_CORRELATION_RATIO:
                return Suspicion(strength, f"alone explains {explained:.0%} of the target's variance")
            return None

        present = ~values.missing
        strength = abs(correlation(values.data[present], self.y[present]))
        if strength >= SUSPECT_CORRELATION:
            return Suspicion(strength, f"has a correlation of {strength:.3f} with the target")
        return None

    def signals(self) -> Floats:
        return np.asarray(rankdata(self.y)[:, None])

    def all_signals(self) -> Floats:
        return self.signals()

    def terms_of_formula(self, matrix: Floats) -> Iterator[Ints]:
        yield from _terms_of_line(matrix, self.y)

        columns = self._columns_of_product(matrix)
        if columns.size:
            logarithms = np.log(matrix[:, columns])
            for terms in _terms_of_line(logarithms, np.log(self.y)):
                yield columns[terms]

    def strength_of_models(self, predictors: Sequence[Predictor], matrix: Floats, positions: Floats) -> float:
        is_number = [not predictor.is_category for predictor in predictors]

        strengths = []
        if len(predictors) <= MOST_FOR_NEIGHBOURS:
            neighbours = learners.neighbours_of(positions)
            predicted = learners.plane_through_neighbours(neighbours, matrix[:, is_number], self.y)
            strengths.append(self._strength(predicted))

        may_be_formula = all(is_number) and all(strength > PROMISING for strength in strengths)
        if may_be_formula:
            strengths += [self._strength(predicted) for predicted in self._formulas(matrix)]
        return float(np.nan_to_num(max(strengths)))

    def _formulas(self, matrix: Floats) -> Iterator[Floats]:
        """Predict the target as a sum of the columns, and as a product."""
        yield _line(matrix, self.y)

        columns = self._columns_of_product(matrix)
        if columns.size:
            logarithms = np.log(matrix[:, columns])
            predicted_logarithm = _line(logarithms, np.log(self.y))
            yield np.exp(predicted_logarithm)

    def _columns_of_product(self, matrix: Floats) -> Ints:
        """The columns that may be factors. Logarithms turn a product into a sum, so all must be positive."""
        if (self.y <= 0).any():
            return np.zeros(0, dtype=int)
        return learners.positive_columns(matrix)

    def strength_of_lookup(self, cells: Ints) -> float:
        return self._strength(learners.mean_of_cell(cells, self.y))

    def negligible(self, strength: float) -> float:
        """A column is spare only if the rest do as well, so that a small term of a sum is named too."""
        return 1 - strength + 1e-9

    def _strength(self, predicted: Floats) -> float:
        # Between two targets, a rank is interpolated.
        ordered = np.sort(self.y)
        ordered_ranks = rankdata(ordered)
        true_ranks = np.interp(self.y, ordered, ordered_ranks)
        predicted_ranks = np.interp(predicted, ordered, ordered_ranks)

        squared_errors = np.sort((true_ranks - predicted_ranks) ** 2)
        forgiven_rows = int(learners.FORGIVEN * self.guess_errors)
        counted_rows = len(squared_errors) - forgiven_rows
        mean_squared_error = squared_errors[:counted_rows].mean()
        return float(1 - mean_squared_error / true_ranks.var())


def _line(matrix: Floats, y: Floats) -> Floats:
    """Predict each row by a line through the others."""
    return y - learners.least_squares(matrix, y, trims=TRIMS).errors


def _terms_of_line(matrix: Floats, y: Floats) -> Iterator[Ints]:
    """If a line fits closely, yield the columns whose terms stand out from its error."""
    fit = learners.least_squares(learners.mean_imputed(matrix), y, trims=TRIMS)
    typical_error = np.median(np.abs(fit.errors))
    if typical_error < LOOSEST_LINE * y.std():
        floor = max(3 * typical_error, 1e-6 * y.std())
        yield largest_terms(fit.coefficients, floor=float(floor))
