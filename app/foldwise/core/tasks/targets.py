"""The target, weight, group and time of the rows that an evaluation uses. Features are loaded separately."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.data.arrays import Array, Floats, Ints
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
from foldwise.core.tasks.catalog import TASKS
from foldwise.core.tasks.task import Task
from foldwise_client.schemas.requests import EvaluationRequest


@dataclass(frozen=True)
class Targets:
    """The `y` of each row that has one, with its weight, group and time."""

    rows: Ints
    """Positions in the dataset. Everything else in `core` counts within these rows."""
    y: Array
    """Numbers, or codes into `labels`."""
    task: Task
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
    def labels(self) -> tuple[str, ...]:
        return self.task.labels

    @property
    def positive(self) -> int:
        return self.task.positive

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
    assert request.task is not None
    task, y = TASKS[request.task].load(target, request.positive_label)
    targets = Targets(
        rows,
        y,
        task,
        weight=None if request.weight is None else weights_of(table, request.weight, rows),
        group=with_duplicates(table, request, rows, joint_codes(groups)),
        time=joint_codes(times),
        given_fold=given_folds(*given) if given else None,
        end=None if request.cv.end is None else end_ranks(table, request, times, rows),
        key=key,
        fold_key=hashed(groups) if groups and key is not None else key,
        name_of=(lambda row: ", ".join(one.spell(one.data[row]) for one in naming)[:200]) if naming else None,
    )
    return replace(targets, costs=None if request.costs is None else task.cost_matrix(request.costs))
