"""Computes the metrics of how a model orders rows."""

from itertools import permutations

import numpy as np

from foldwise.core.data.arrays import Bools, Floats
from foldwise.core.scoring.labels import average_columns
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.scoring.sorting import TiedRuns


def rising_runs(rows: PredictedRows) -> TiedRuns:
    """Sort the rows from the least to the most likely to be positive."""
    is_positive = rows.is_positive
    return TiedRuns.of(rows, rows.positive_score, key="rising", is_positive=is_positive, is_negative=~is_positive)


def falling_runs(rows: PredictedRows) -> TiedRuns:
    """Sort the rows from the most to the least likely to be positive, as a falling threshold would flag them."""
    is_positive = rows.is_positive
    return TiedRuns.of(rows, -rows.positive_score, key="falling", is_positive=is_positive, is_negative=~is_positive)


def runs_of_class(rows: PredictedRows, label: int, *, against: int | None = None) -> TiedRuns:
    """Sort the rows by the rising probability of one class. The negatives are another class, or else all others."""
    is_positive = rows.truth == label
    is_negative = ~is_positive if against is None else rows.truth == against
    return TiedRuns.of(rows, rows.probability[:, label], key=label, is_positive=is_positive, is_negative=is_negative)


def found_and_flagged(falling: TiedRuns) -> tuple[Floats, Floats]:
    """For a threshold just under each run: give the weight of the positive rows above it, and of all rows above it."""
    found = falling.up_to_end(falling.positives)
    flagged = found + falling.before(falling.negatives) + falling.negatives
    return found, flagged


def roc_auc(rows: PredictedRows) -> Floats:
    return _area_under_roc(rising_runs(rows))


def average_precision(rows: PredictedRows) -> Floats:
    runs = falling_runs(rows)
    found, flagged = found_and_flagged(runs)
    weighted_precisions = runs.positives * found / flagged
    counted = np.where(runs.positives > 0, weighted_precisions, 0)
    return _over_positive_weight(rows, runs.sum(counted))


def precision_at(rows: PredictedRows, *, k: int) -> Floats:
    """Give the precision among the top k rows. Rows that tie for the last places share them evenly."""
    runs = falling_runs(rows)
    run_sizes = runs.sum_of_rows(rows.weights > 0)

    places_left = k - runs.before(run_sizes)
    share_that_fits = np.clip(places_left / run_sizes, 0, 1)
    share_in_top = np.where(run_sizes > 0, share_that_fits, 0)
    found = runs.sum(share_in_top * runs.positives)
    flagged = runs.sum(share_in_top * (runs.positives + runs.negatives))
    has_enough_rows = runs.sum(run_sizes) >= k
    return np.where(has_enough_rows, found / flagged, np.nan)


def recall_at(rows: PredictedRows, *, precision: float) -> Floats:
    """Give the highest recall of any threshold that reaches the precision."""
    runs = falling_runs(rows)
    found, flagged = found_and_flagged(runs)
    is_precise_enough = found >= (precision - 1e-12) * flagged

    most_found = runs.largest(np.where(is_precise_enough, found, 0))
    return _over_positive_weight(rows, most_found)


def precision_at_recall(rows: PredictedRows, *, recall: float) -> Floats:
    """Give the highest precision of any threshold that reaches the recall."""
    runs = falling_runs(rows)
    found, flagged = found_and_flagged(runs)
    needed = (recall - 1e-12) * runs.total(runs.positives)
    finds_enough = (found >= needed) & (flagged > 0)

    precisions = np.where(finds_enough, found / flagged, 0)
    return np.where(_has_both_classes(rows), runs.largest(precisions), np.nan)


def positive_rates(falling: TiedRuns) -> tuple[Floats, Floats]:
    """For a threshold just under each run: give the true positive rate, and the false positive rate."""
    true_rate = falling.up_to_end(falling.positives) / falling.total(falling.positives)
    false_rate = falling.up_to_end(falling.negatives) / falling.total(falling.negatives)
    return true_rate, false_rate


def ks(rows: PredictedRows) -> Floats:
    """Give the Kolmogorov-Smirnov distance between the two classes' scores."""
    runs = falling_runs(rows)
    true_rate, false_rate = positive_rates(runs)
    widest_gap = runs.largest(np.abs(true_rate - false_rate))
    return np.where(_has_both_classes(rows), widest_gap, np.nan)


def one_against_rest(rows: PredictedRows, *, weighted: bool) -> Floats:
    """Average the ROC AUC of each class against all the others."""
    areas = np.empty((rows.parts, rows.classes))
    for label in range(rows.classes):
        runs = runs_of_class(rows, label)
        areas[:, label] = _area_under_roc(runs)
    weights = rows.actual if weighted else np.ones_like(areas)
    return average_columns(areas, weights=weights)


def one_against_one(rows: PredictedRows, *, weighted: bool) -> Floats:
    """Average the ROC AUC of each class against each other class, after Hand and Till (2001)."""
    areas = []
    weights = []
    for label, other in permutations(range(rows.classes), 2):
        areas.append(_area_under_roc(runs_of_class(rows, label, against=other)))
        size_of_pair = rows.actual[:, label] + rows.actual[:, other]
        weights.append(size_of_pair if weighted else np.ones(rows.parts))
    return average_columns(np.column_stack(areas), weights=np.column_stack(weights))


def _area_under_roc(rising: TiedRuns) -> Floats:
    """Give the share of all pairs of a positive and a negative row in which the positive wins. A tie counts half."""
    negatives_beaten = rising.up_to_middle(rising.negatives)
    pairs_won = rising.sum(rising.positives * negatives_beaten)
    pairs = rising.sum(rising.positives) * rising.sum(rising.negatives)
    return np.where(pairs > 0, pairs_won / pairs, np.nan)


def _over_positive_weight(rows: PredictedRows, sums: Floats) -> Floats:
    """Divide each part's sum by the weight of its positive rows. It is undefined unless both classes occur."""
    positive_weight = rows.actual[:, rows.positive]
    return np.where(_has_both_classes(rows), sums / positive_weight, np.nan)


def _has_both_classes(rows: PredictedRows) -> Bools:
    return np.asarray((rows.actual > 0).all(axis=1))


def noise_bias_of_ks(rows: PredictedRows) -> Floats:
    """Give the mean `ks` of a random order, from Kolmogorov's distribution. Less of it is left as `ks` nears 1."""
    variance = np.zeros(rows.parts)
    for is_of_class in (rows.is_positive, ~rows.is_positive):
        sum_of_squared_weights = rows.sum(rows.weights * is_of_class)
        weight_of_class = rows.sum(is_of_class)
        variance += sum_of_squared_weights / weight_of_class**2
    of_random_order = np.log(2) * np.sqrt(np.pi / 2 * variance)
    return np.asarray(of_random_order * (1 - ks(rows)))
