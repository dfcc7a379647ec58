"""Chooses the weights of an ensemble by greedy selection with replacement (Caruana and others, 2004)."""

from collections.abc import Callable

import numpy as np

from foldwise.core.data.arrays import Array, Floats

ROUNDS = 25
# Merits this close, as a share of the best one, are equal but for rounding.
TIE = 1e-12

Merits = Callable[[Array], Floats]
"""Scores several sets of predictions, one along each index of the first axis. Higher is better; NaN is undefined."""


def greedy_weights(predictions: Array, merits_of: Merits) -> Floats | None:
    """Weigh the members, whose predictions lie along the first axis. None means that no mean of them has a score.

    Each round gives one more vote to the member that makes the mean best, the first among equals. The weights are the
    shares of the votes after the best round, the earliest among equals.
    """
    votes = np.zeros(len(predictions))
    total = np.zeros(predictions.shape[1:])
    best_merit = None
    best_weights = None

    for round_number in range(1, ROUNDS + 1):
        merits = merits_of((total + predictions) / round_number)
        if np.isnan(merits).all():
            break

        merit = np.nanmax(merits)
        rounding = TIE * abs(merit)
        chosen = np.flatnonzero(merits >= merit - rounding)[0]
        votes[chosen] += 1
        total += predictions[chosen]

        if best_merit is None or merit > best_merit + rounding:
            best_merit = merit
            best_weights = votes / round_number
    return best_weights
