"""Computes how well a model gathers the target in its top rows: the Gini index, and lift.

Both take a row's amount: its target in regression, and with two classes 1 for the positive label and 0 for the other.
"""

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.scoring import derivatives
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.scoring.sorting import Runs


def gini(rows: PredictedRows) -> Floats:
    """Divide the area between the Lorenz curve and the diagonal by that of a perfect order."""
    by_model, at_best = _concordances(rows)
    return rows.sum(by_model) / rows.sum(at_best)


def derivative_of_gini(rows: PredictedRows) -> Floats:
    by_model, at_best = _concordances(rows)
    # A row is in each of its pairs twice: once as the first, and once as the second.
    return 2 * derivatives.of_ratio(rows, by_model, at_best)


def lift_at(rows: PredictedRows, *, share: float) -> Floats:
    """Divide the mean amount in the top share of the weight by the mean of all rows."""
    # A negative amount is no share of a total.
    amount = np.where(rows.amount >= 0, rows.amount, np.nan)
    in_top = _in_top(rows, share)
    found = rows.sum(in_top * amount)
    found_by_chance = share * rows.sum(amount)
    return found / found_by_chance


def derivative_of_lift(rows: PredictedRows, *, share: float) -> Floats:
    """Differentiate lift. A row that enters the top pushes out one at its edge, and one that enters below lets one in.

    The one row that is at the edge says little about the next, so the mean of the rows near it stands in.
    """
    in_top = _in_top(rows, share)
    at_edge = _amount_near_edge(rows, share)[rows.part]
    own_amount = in_top * rows.amount
    let_in = (share - in_top) * at_edge
    return derivatives.of_ratio(rows, own_amount + let_in, share * rows.amount)


def lorenz_curve(rows: PredictedRows) -> tuple[Floats, Floats]:
    """Give the share of the weight, and that of the amount, from the top down to each run. The rows are one part."""
    runs = _falling_runs(rows)
    weight = runs.sum_of_rows(rows.weights)
    amount = runs.sum_of_rows(rows.weights * rows.amount)
    return _running_shares(weight), _running_shares(amount)


def _running_shares(values: Floats) -> Floats:
    """Give the share of the total that has been reached before the first value, and after each one."""
    running_sums = np.cumsum(np.append(0, values))
    shares: Floats = running_sums / running_sums[-1]
    return shares


def _falling_runs(rows: PredictedRows) -> Runs:
    return Runs.by(rows, -rows.ranking, key="falling")


def _concordances(rows: PredictedRows) -> tuple[Floats, Floats]:
    """Give each row's concordance under the model's order, and under a perfect one."""
    # A constant added to every amount changes nothing. Without it, a target that does not vary is exactly zero.
    smallest = rows.smallest(rows.amount)[rows.part]
    excess = np.where(rows.weights > 0, rows.amount - smallest, 0)

    by_model = Runs.by(rows, rows.ranking, key="rising")
    by_amount = Runs.by(rows, rows.amount, key="amount")
    return _concordance(rows, excess, by_model), _concordance(rows, excess, by_amount)


def _concordance(rows: PredictedRows, amount: Floats, rising: Runs) -> Floats:
    """Sum how far each row's amount is above those of the rows that it outranks, and below those that outrank it.

    Over all rows, these add up to a multiple of the area between the Lorenz curve and the diagonal.
    """
    net_weight = _below_less_above(rising, rows.weights)
    net_amount = _below_less_above(rising, rows.weights * amount)
    return amount * net_weight - net_amount


def _below_less_above(rising: Runs, values: Floats) -> Floats:
    """Give each row the sum of the values of the rows that it outranks, less that of the rows that outrank it."""
    in_run = rising.sum_of_rows(values)
    below = rising.before(in_run)
    above = rising.total(in_run) - below - in_run
    return rising.for_each_row(below - above)


def _in_top(rows: PredictedRows, share: float | Floats) -> Floats:
    """Give how much of each row is in its part's top share of the weight. Rows that tie at the edge share it."""
    runs = _falling_runs(rows)
    weight = runs.sum_of_rows(rows.weights)
    room = share * rows.total
    room_left = room[runs.part] - runs.before(weight)
    fraction = np.clip(room_left / weight, 0, 1)
    return runs.for_each_row(np.where(weight > 0, fraction, 0))


def _amount_near_edge(rows: PredictedRows, share: float) -> Floats:
    """Average the amounts on both sides of the top's edge. With more rows the window is narrower, yet holds more."""
    if share == 1:
        return np.zeros(rows.parts)

    smaller_side = min(share, 1 - share)
    rows_in_part = np.bincount(rows.part, weights=rows.weights > 0, minlength=rows.parts)
    rows_on_that_side = np.maximum(rows_in_part * smaller_side, 1)
    reach = smaller_side / np.cbrt(rows_on_that_side)

    in_wider_top = _in_top(rows, share + reach)
    in_narrower_top = _in_top(rows, share - reach)
    window = rows.reweighted(in_wider_top - in_narrower_top)
    return window.mean(rows.amount)
