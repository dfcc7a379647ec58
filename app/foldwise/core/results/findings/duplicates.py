"""Warns of copies of rows that flatter a model, because it is tested on a row that it trained on.

Equal rows are not always copies. Where the features are coarse, as in insurance pricing, many different cases share
them, and so will new cases. Such rows show themselves by their targets, which often differ. Those of copies do not.
"""

from collections.abc import Iterator
from math import prod

import numpy as np

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.table import Table, with_column
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.results.advice.changes import Change
from foldwise.core.results.advice.folds import with_copies_together
from foldwise_client.errors import quoted
from foldwise_client.schemas.common import Finding

# Rows with equal features are copies if they agree on the target this much, from 0 for chance to 1 for always.
COPIES_AGREE = 0.75
STANDARD_ERRORS = 2
# The share of a guess's errors that the copies must give away.
NOTICEABLE = 0.01
# A table is crowded if it has this many rows for each possible combination of its features' values.
CROWDED = 4

duplicate_rows = finding_kind(
    "duplicate_rows", "warning", "Copies of rows are on both sides of a fold, which flatters models.", voids_scores=True
)


def duplicate_findings(table: Table, experiment: Experiment, features: list[str], hashes: Array) -> Iterator[Finding]:
    """Warn if the folds part copies of a row. `hashes` holds a hash of each row's `features`."""
    y = experiment.targets.y
    if _is_crowded(table, features) or not _twins_are_copies(hashes, y):
        return

    rows, previous = _repeats(with_column(hashes, y))
    fold = experiment.plan.test_fold[0]
    if np.array_equal(fold[rows], fold[previous]):
        return

    change = with_copies_together(table, experiment)
    yield duplicate_rows(
        f"{len(rows):,} rows repeat another row's features and target, more often than chance would have it. "
        "The folds part these copies, so a model is tested on rows that it trained on.",
        remedy=_remedy(experiment, change),
        change=change,
        rows=len(rows),
        share=len(rows) / len(y),
    )


def _is_crowded(table: Table, features: list[str]) -> bool:
    """Tell whether rows must repeat, because their features have so few values."""
    columns = [table.columns[name] for name in features]
    combinations = prod(column.distinct + bool(column.missing) for column in columns)
    return table.rows >= CROWDED * combinations


def _twins_are_copies(feature_hashes: Array, y: Array) -> bool:
    """Tell whether twins, which are rows with equal features, have equal targets far more often than by chance."""
    rows, twins = _repeats(feature_hashes)
    if not rows.size:
        return False

    share_with_target = _share_with_same_value(y)
    chances = share_with_target[rows]
    agreeing = np.count_nonzero(y[rows] == y[twins])
    beyond_chance = agreeing - chances.sum()

    most_beyond_chance = np.sum(1 - chances)
    standard_error = np.sqrt(np.sum(chances * (1 - chances)))
    guess_errors = np.sum(1 - share_with_target)
    needed = max(COPIES_AGREE * most_beyond_chance, STANDARD_ERRORS * standard_error, NOTICEABLE * guess_errors)
    return bool(beyond_chance >= needed)


def _repeats(hashes: Array) -> tuple[Ints, Ints]:
    """Pair each row that repeats a hash with another row that has it."""
    sorted_hashes = np.sort(hashes)
    is_repeat = sorted_hashes[1:] == sorted_hashes[:-1]
    if not is_repeat.any():
        return np.zeros(0, dtype=int), np.zeros(0, dtype=int)

    # In a table that is sorted by its target, neighbours would agree for that reason alone.
    shuffled = np.random.default_rng(0).permutation(len(hashes))
    order = shuffled[np.argsort(hashes[shuffled], kind="stable")]
    rows = order[1:]
    previous_rows = order[:-1]
    return rows[is_repeat], previous_rows[is_repeat]


def _share_with_same_value(y: Array) -> Floats:
    """For each row, the share of the rows that have its target."""
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    return np.asarray(counts[codes] / len(y))


def _remedy(experiment: Experiment, change: Change | None) -> str:
    condition = "If new rows will not repeat old ones in this way"
    if change:
        return f"{condition}, {change.clause}, which keeps copies in one fold."

    fold_column = experiment.request.cv.column
    if fold_column is not None:
        return f"{condition}, give all copies of a row the same fold in {quoted(fold_column)}."
    return f"{condition}, expect lower scores on them. These folds cannot keep the copies together."
