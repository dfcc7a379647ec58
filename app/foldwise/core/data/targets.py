"""The target, weight, group and time of the rows that an evaluation uses. Features are loaded separately."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.data.costs import cost_matrix
from foldwise.core.data.keys import hashed
from foldwise.core.data.role_columns import (
    complete,
    end_ranks,
    given_folds,
    group_columns,
    joint_codes,
    key_hashes,
    require_finite,
    time_columns,
    weights_of,
    with_duplicates,
)
from foldwise.core.data.table import Table
from foldwise_client.schemas.requests import EvaluationRequest

YES = {"1", "true", "t", "yes", "y", "positive", "pos", "+", "ja", "oui", "si", "sí", "sim"}
NO = {"0", "-1", "false", "f", "no", "n", "negative", "neg", "-", "nein", "nee", "non", "não"}


@dataclass(frozen=True)
class Targets:
    """The `y` of each row that has one, with its weight, group and time."""

    rows: Ints
    """Positions in the dataset. Everything else in `core` counts within these rows."""
    y: Array
    """Numbers, or codes into `labels`."""
    labels: tuple[str, ...] = ()
    positive: int = 1
    weight: Floats | None = None
    group: Ints | None = None
    time: Ints | None = None
    """The rank of each row's timestamp; equal timestamps share one."""
    given_fold: Ints | None = None
    """The number of the fold that `cv.column` names, or ALWAYS_TRAINS, or MARKED_TRAIN."""
    costs: Floats | None = None
    end: Ints | None = None
    """The rank of the last timestamp that is not after the row's `cv.end`."""
    key: Array | None = None
    """A hash of each row's `key`."""
    fold_key: Array | None = None
    """With a `key`: the hash that decides a row's fold, which is its group's if there are groups."""
    name_of: Callable[[int], str] | None = None
    """What a fold would be called that holds only this row's group, or this row's label in `cv.column`."""

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def classes(self) -> int:
        return len(self.labels)

    @property
    def groups(self) -> int | None:
        return None if self.group is None else int(self.group.max()) + 1

    @property
    def clusters(self) -> Ints:
        """What may be resampled independently: groups, or else rows."""
        return np.arange(self.size) if self.group is None else self.group

    def take(self, chosen: Ints) -> "Targets":
        def dense(codes: Ints | None) -> Ints | None:
            return None if codes is None else np.unique(codes[chosen], return_inverse=True)[1]

        def of(array: Array | None) -> Array | None:
            return None if array is None else array[chosen]

        end = of(self.end)
        if end is not None and self.time is not None:
            end = np.searchsorted(np.unique(self.time[chosen]), end, side="right") - 1
        return replace(
            self,
            rows=self.rows[chosen],
            y=self.y[chosen],
            weight=of(self.weight),
            group=dense(self.group),
            time=dense(self.time),
            given_fold=of(self.given_fold),
            end=end,
            key=of(self.key),
            fold_key=of(self.fold_key),
            name_of=None,
        )


def load_targets(table: Table, request: EvaluationRequest) -> Targets:
    """Reads them from the table. Rows without a target are left out, never imputed."""
    target = table.values(request.target)
    rows = np.flatnonzero(~target.missing)
    target = target.take(rows)
    require_finite(request.target, target, rows, field="target")
    groups, times = group_columns(table, request, rows), time_columns(table, request, rows)
    given = [] if request.cv.column is None else [complete(table, request.cv.column, rows, field="cv.column")]
    key, naming = key_hashes(table, request, rows), given or ([] if request.group_duplicates else groups)
    targets = Targets(
        rows,
        target.data,
        weight=None if request.weight is None else weights_of(table, request.weight, rows),
        group=with_duplicates(table, request, rows, joint_codes(groups)),
        time=joint_codes(times),
        given_fold=given_folds(*given) if given else None,
        end=None if request.cv.end is None else end_ranks(table, request, times, rows),
        key=key,
        fold_key=hashed(groups) if groups and key is not None else key,
        name_of=(lambda row: ", ".join(one.spell(one.data[row]) for one in naming)[:200]) if naming else None,
    )
    if request.task == "regression":
        return replace(targets, costs=None if request.costs is None else cost_matrix(request.costs, (), 1))
    codes, distinct = target.codes()
    labels = tuple(target.spell(value) for value in distinct)
    positive = labels.index(request.positive_label) if request.positive_label in labels else int(yes_label(labels) != 0)
    costs = None if request.costs is None else cost_matrix(request.costs, labels, positive)
    return replace(targets, y=codes, labels=labels, positive=positive, costs=costs)


def yes_label(labels: Sequence[str]) -> int | None:
    """Which of two labels means yes, if they are a known pair such as Yes and no, or 1 and 0."""
    words = [label.strip().casefold() for label in labels]
    return next((at for at in (0, 1) if len(words) == 2 and words[at] in YES and words[1 - at] in NO), None)
