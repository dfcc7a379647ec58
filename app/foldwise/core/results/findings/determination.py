"""Searches a sample of rows for a few columns that determine the target almost exactly, by any function.

Two cheap screens propose sets of columns: a coarse grid, and least squares. A set is reported only if it then
predicts rows that took no part in the prediction.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.tree import DecisionTreeClassifier

from foldwise.core.data.arrays import Array, Bools, Floats, Ints

# The share of a guess's errors that must go: of its wrong classes, or of the variance in the target's ranks.
CLASSES_DETERMINED, NUMBERS_DETERMINED = 0.97, 0.998
FEWEST_ROWS = 60
# A formula that a few rows break is a leak all the same.
FORGIVEN = 0.03
NEIGHBOURS = 14
MOST_SCREENED, MOST_TERMS = 40, 12
WORTH_CHECKING, PROMISING = 0.45, 0.8


@dataclass(frozen=True, eq=False)
class Predictor:
    """A column's values on the sampled rows, or whether they are missing."""

    column: str
    data: Floats
    is_category: bool
    is_missingness: bool = False

    @cached_property
    def position(self) -> Floats:
        """Where each row lies for the search for neighbours. Levels lie far apart, and those seen once together."""
        if not self.is_category:
            return np.asarray(rankdata(self.data, nan_policy="omit") / len(self.data))
        _, codes, counts = np.unique(self.data, return_inverse=True, return_counts=True)
        return np.where(counts[codes] > 1, codes, -1) * 1e3

    def cells(self, count: int) -> Ints:
        """Quantiles, or the commonest levels and the rest."""
        _, codes, counts = np.unique(self.data, return_inverse=True, return_counts=True)
        if self.is_category or len(counts) <= count:
            return np.asarray(np.minimum(np.argsort(np.argsort(-counts, kind="stable")), count - 1)[codes])
        return np.asarray(((counts.cumsum() - counts / 2) * count / len(codes)).astype(int)[codes])


def determining_set(predictors: Sequence[Predictor], target: Array, classes: int) -> tuple[list[Predictor], float]:
    """The set and its strength, or an empty list."""
    needed = CLASSES_DETERMINED if classes else NUMBERS_DETERMINED
    if len(target) >= FEWEST_ROWS and predictors:
        for proposed in (*_by_least_squares(predictors, target, classes), *_by_grid(predictors, target, classes)):
            if (strength := _strength(proposed, target, classes)) >= needed:
                for spare in proposed[::-1]:
                    fewer = [one for one in proposed if one is not spare]
                    # A column is spare only if the rest do as well, so that a small term of a sum is named too.
                    lost = 0.02 if classes else 1 - strength + 1e-9
                    if fewer and _strength(fewer, target, classes) >= strength - lost:
                        proposed = fewer
                return proposed, strength
    return [], 0.0


def _by_grid(predictors: Sequence[Predictor], target: Array, classes: int) -> Iterator[list[Predictor]]:
    """The best single columns, pairs and triples, by how much of the target the cells of their grid explain."""
    signal = Predictor("", target, bool(classes)).cells(4) if classes else rankdata(target)
    signals = (signal[:, None] == np.unique(signal)[:3]).astype(float) if classes else signal[:, None]
    signals = signals[:, : max(classes - 1, 1)] - signals[:, : max(classes - 1, 1)].mean(axis=0)

    def explained(cells: Ints) -> Floats:
        """For each row of `cells`, less what chance would give."""
        size = int(cells.max()) + 1
        flat = (cells + size * np.arange(len(cells))[:, None]).ravel()
        counts = np.bincount(flat, minlength=size * len(cells)).reshape(-1, size)
        sums = sum(np.bincount(flat, np.tile(one, len(cells)), counts.size) ** 2 for one in signals.T)
        between = (np.reshape(sums, counts.shape) / np.maximum(counts, 1)).sum(axis=1) / (signals**2).sum()
        return np.asarray(1 - (1 - between) * len(target) / np.maximum(len(target) - (counts > 0).sum(axis=1), 1))

    side = int(np.clip(np.sqrt(len(target) / 6), 3, 12))
    fine = np.array([one.cells(side) for one in predictors])
    kept = np.argsort(-(alone := explained(fine)), kind="stable")[:MOST_SCREENED]
    yield from ([predictors[one]] for one in kept[:2] if alone[one] > WORTH_CHECKING)
    pairs = [
        (score, first, second)
        for place, first in enumerate(kept[:-1])
        for score, second in zip(
            explained(fine[first] * side + fine[kept[place + 1 :]]), kept[place + 1 :], strict=True
        )
    ]
    pairs.sort(reverse=True)
    yield from ([predictors[a], predictors[b]] for score, a, b in pairs[:3] if score > WORTH_CHECKING)
    side = int(np.clip(np.cbrt(len(target) / 5), 2, 6))
    coarse = {one: predictors[one].cells(side) for one in kept}
    thirds = np.array(list(coarse.values()))
    triples: dict[frozenset[int], float] = {}
    for _, a, b in pairs[:3]:
        scores = explained((coarse[a] * side + coarse[b]) * side + thirds)
        triples |= {frozenset((a, b, c)): score for score, c in zip(scores, kept, strict=True) if c not in (a, b)}
    for triple in sorted(triples, key=lambda triple: -triples[triple])[:2]:
        if triples[triple] > WORTH_CHECKING:
            yield [predictors[one] for one in sorted(triple)]


def _by_least_squares(predictors: Sequence[Predictor], target: Array, classes: int) -> Iterator[list[Predictor]]:
    """The terms of a sum, or through logarithms of a product. A grid would need too many cells to see them."""
    numbers = [one for one in predictors if not one.is_category and np.isnan(one.data).mean() < 0.2]
    if classes > 2 or not 2 <= len(numbers) <= min(len(target) / 4, 300):
        return
    for matrix, values, usable in _scales(np.column_stack([one.data for one in numbers]), target, classes):
        matrix = np.where(np.isnan(matrix), np.nanmean(matrix, axis=0), matrix)
        weights, errors = _fit(matrix, values, trims=0 if classes else 3)
        if np.median(np.abs(errors)) < (0.6 if classes else 0.05) * values.std():
            floor = 0.2 * np.abs(weights).max() if classes else max(3 * np.median(np.abs(errors)), 1e-6 * values.std())
            terms = [numbers[usable[at]] for at in np.argsort(-np.abs(weights)) if abs(weights[at]) > floor]
            if 0 < len(terms) <= MOST_TERMS:
                yield terms


def _scales(matrix: Floats, target: Array, classes: int) -> Iterator[tuple[Floats, Floats, Ints]]:
    """The columns as they are, and then the logarithms of those that are positive."""
    yield matrix, target.astype(float), np.arange(matrix.shape[1])
    positive = np.flatnonzero(~(matrix <= 0).any(axis=0))
    if positive.size and (classes or (target > 0).all()):
        yield np.log(matrix[:, positive]), target.astype(float) if classes else np.log(target), positive


def _standardised(matrix: Floats) -> Floats:
    matrix = matrix / np.maximum(np.abs(matrix).max(axis=0), 1e-300)
    return np.asarray((matrix - matrix.mean(axis=0)) / np.maximum(matrix.std(axis=0), 1e-12))


def _fit(matrix: Floats, values: Floats, *, trims: int) -> tuple[Floats, Floats]:
    """Standardised coefficients, and each row's error when left out. Each trim fits again without the worst rows."""
    design, kept = np.column_stack([_standardised(matrix), np.ones(len(values))]), np.ones(len(values), dtype=bool)
    for _ in range(trims + 1):
        inverse = np.linalg.pinv(design[kept].T @ design[kept], hermitian=True)
        weights = inverse @ (design[kept].T @ values[kept])
        errors = (values - design @ weights) / np.maximum(1 - kept * ((design @ inverse) * design).sum(axis=1), 1e-9)
        kept = np.abs(errors) <= np.quantile(np.abs(errors), 1 - 2 * FORGIVEN)
    return weights[:-1], errors


def _strength(predictors: list[Predictor], target: Array, classes: int) -> float:
    """The share of a guess's errors that go, with the best of a few simple models, on the complete rows."""
    rows = np.asarray(np.isfinite([one.data for one in predictors]).all(axis=0))
    matrix, target = np.column_stack([one.data[rows] for one in predictors]), target[rows]
    guess_errors = len(target) - np.unique(target, return_counts=True)[1].max(initial=0)
    if rows.sum() < max(FEWEST_ROWS, len(rows) / 2) or guess_errors < 15:
        return 0.0
    ordered = np.sort(target)

    def share_removed(predicted: Array) -> float:
        if classes:
            return float(1 - (predicted != target).sum() / guess_errors)
        # In ranks, so that a few huge targets cannot decide. Between two targets, a rank is interpolated.
        ranks, guessed = (np.interp(one, ordered, rankdata(ordered)) for one in (target, predicted))
        errors = np.sort((ranks - guessed) ** 2)[: len(target) - int(FORGIVEN * guess_errors)]
        return float(1 - errors.mean() / ranks.var())

    found = [share_removed(_from_neighbours(predictors, rows, target, classes))] if len(predictors) <= 3 else []
    if max(found, default=1) > PROMISING and not any(one.is_category for one in predictors):
        for place, (columns, values, _) in enumerate(_scales(matrix, target, classes)):
            if classes:
                learners = _boundaries()[: 1 if place or len(predictors) > 3 else None]
                found += [share_removed(_held_out(one, _standardised(columns), target)) for one in learners]
            else:
                predicted = values - _fit(columns, values, trims=3)[1]
                found.append(share_removed(np.exp(predicted) if place else predicted))
    elif classes and max(found) > PROMISING:
        found.append(share_removed(_held_out(DecisionTreeClassifier(random_state=0), matrix, target)))
    return float(np.nan_to_num(max(found)))


def _from_neighbours(predictors: list[Predictor], rows: Bools, target: Array, classes: int) -> Array:
    """Each row's target from a plane through its nearest rows, which follows any smooth function or lookup table."""
    points = np.column_stack([one.position[rows] for one in predictors])
    distances, nearest = KDTree(points).query(points, NEIGHBOURS + 1)
    weights = (nearest != np.arange(len(points))[:, None]) / (distances**2 + 1e-12)
    weights /= weights.sum(axis=1, keepdims=True)
    if classes:
        votes = np.zeros((len(points), classes))
        np.add.at(votes, (np.arange(len(points))[:, None], target[nearest]), weights)
        return np.asarray(votes.argmax(axis=1))
    numbers = _standardised(
        np.column_stack([np.zeros(len(points)), *(p.data[rows] for p in predictors if not p.is_category)])
    )
    offsets = numbers[nearest] - numbers[:, None]
    offsets[..., 0] = 1
    weighted = (offsets * weights[..., None]).transpose(0, 2, 1)
    systems = weighted @ offsets + 1e-10 * np.eye(offsets.shape[-1])
    return np.asarray(np.linalg.solve(systems, weighted @ target[nearest][..., None])[:, 0, 0])


def _boundaries() -> list[Any]:
    """Neighbours blur the edge between two classes, where a line, a curve or a few thresholds may find it exactly."""
    line = LogisticRegression(C=1e6, solver="newton-cholesky", max_iter=20)
    return [line, make_pipeline(PolynomialFeatures(), line), DecisionTreeClassifier(random_state=0)]


def _held_out(learner: Any, matrix: Floats, target: Ints) -> Ints:
    fold, predicted = np.arange(len(target)) % 5, np.full(len(target), -1)
    for test in (fold == one for one in range(5)):
        if np.ptp(target[~test]):
            predicted[test] = learner.fit(matrix[~test], target[~test]).predict(matrix[test])
        # With this many wrong already, the other folds cannot make it near exact.
        if ((predicted != target) & (predicted >= 0)).sum() > 0.1 * (len(target) - np.bincount(target).max()):
            break
    return predicted
