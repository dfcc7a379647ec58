"""The target, weight, group and time of the rows that an evaluation uses. Features are loaded separately."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from foldwise.core.data import role_columns
from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.data.keys import hashed
from foldwise.core.data.long_table import LongTable
from foldwise.core.data.row_data import RowData, read_row_data, scored_rows
from foldwise.core.data.table import Table, Values
from foldwise.core.data.timeline import Timeline, read_timeline
from foldwise.core.tasks.catalog import TASKS
from foldwise.core.tasks.costs import CostMatrix
from foldwise.core.tasks.rates import task_of_rates
from foldwise.core.tasks.task import Task
from foldwise_client.schemas.requests import EvaluationRequest, as_list

LONGEST_FOLD_NAME = 200


@dataclass(frozen=True, kw_only=True)
class Targets:
    """The rows that have a target: what each is scored against, and what decides its fold."""

    rows: Ints
    """The rows' positions in the dataset. Everything else in `core` counts within these rows."""
    task: Task
    row_data: RowData
    uploaded_type: str = "float64"
    """The numpy type of the target as the caller has it, in which the caller's own objects get it."""
    group: Ints | None = None
    time: Ints | None = None
    """The rank of each row's timestamp. Equal timestamps share a rank."""
    timeline: Timeline | None = None
    """With `time`: each row's series and period. In the final fit, it goes on to the rows that are predicted."""
    end: Ints | None = None
    """The rank of the last timestamp that is not after the row's `cv.end`."""
    given_fold: Ints | None = None
    """The number of the fold that `cv.column` names, or ALWAYS_TRAINS, or MARKED_TRAIN."""
    key: Array | None = None
    """A hash of each row's `key`."""
    fold_key: Array | None = None
    """With a `key`: the hash that decides a row's fold, which is its group's if there are groups."""
    name_of: Callable[[int], str] | None = None
    """Names a fold after one of its rows: by that row's label in `cv.column`, or else by its group."""
    time_of: Callable[[int], str] | None = None
    """Spells a row's time as the table has it."""

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def y(self) -> Array:
        return self.row_data.y

    @property
    def weight(self) -> Floats | None:
        return self.row_data.weight

    @property
    def labels(self) -> tuple[str, ...]:
        return self.task.labels

    @property
    def positive(self) -> int:
        return self.task.positive

    @property
    def costs(self) -> CostMatrix | None:
        return self.task.costs

    @property
    def classes(self) -> int:
        """The number of classes. To learn which task this is, ask `task`."""
        return len(self.labels)

    @property
    def groups(self) -> int | None:
        """The number of groups."""
        if self.group is None:
            return None
        return int(self.group.max()) + 1

    @property
    def clusters(self) -> Ints:
        """Numbers what may be resampled independently: each row's group, or else the row itself."""
        return np.arange(self.size) if self.group is None else self.group

    @property
    def period(self) -> Ints:
        """Each row's place in time. Without `time`, that is its place in the table."""
        return self.rows if self.timeline is None else self.timeline.period

    def steps_ahead(self, train: Ints, test: Ints) -> Ints:
        """Count the periods from the last training row to each test row. The very next period is step 1."""
        period = self.period
        if test.max() >= len(period):
            # Unless the request is a forecast, the final fit's test rows have no time. They count in their order.
            return np.asarray(test - train.max())
        return np.asarray(period[test] - period[train].max())

    def with_y(self, y: Array) -> "Targets":
        """Copy the targets with another `y`, such as a shuffled one."""
        return replace(self, row_data=replace(self.row_data, y=y))

    def cost_values_of(self, rows: Ints) -> Floats | None:
        """Give some rows' values in the columns that `costs` names."""
        return _take(self.row_data.cost_values, rows)

    def take(self, chosen: Ints) -> "Targets":
        """Select some rows. Their groups and timestamps are numbered again, from 0 and without gaps."""
        end = _take(self.end, chosen)
        if end is not None and self.time is not None:
            remaining_times = np.unique(self.time[chosen])
            end = np.searchsorted(remaining_times, end, side="right") - 1

        return Targets(
            rows=self.rows[chosen],
            task=self.task,
            uploaded_type=self.uploaded_type,
            row_data=self.row_data.take(chosen),
            group=_take_and_renumber(self.group, chosen),
            time=_take_and_renumber(self.time, chosen),
            timeline=None if self.timeline is None else self.timeline.take(chosen),
            end=end,
            given_fold=_take(self.given_fold, chosen),
            key=_take(self.key, chosen),
            fold_key=_take(self.fold_key, chosen),
        )


def _take(array: Array | None, chosen: Ints) -> Array | None:
    return None if array is None else array[chosen]


def _take_and_renumber(codes: Ints | None, chosen: Ints) -> Ints | None:
    if codes is None:
        return None
    return np.unique(codes[chosen], return_inverse=True)[1]


def load_targets(table: Table, request: EvaluationRequest) -> Targets:
    """Read the targets from the table. Rows without a target are left out, never imputed."""
    assert request.task is not None
    if TASKS[request.task].has_long_table:
        return _load_items(table, request, TASKS[request.task])

    rows = scored_rows(table, request)
    target = table.values(request.target).take(rows)
    role_columns.require_finite(request.target, target, rows, field="target")

    group_columns = role_columns.group_columns(table, request, rows)
    time_columns = role_columns.time_columns(table, request, rows)
    fold_column = None
    if request.cv.column is not None:
        fold_column = role_columns.complete(table, request.cv.column, rows, field="cv.column")

    key = role_columns.key_hashes(table, request, rows)
    fold_key = key
    if key is not None and group_columns:
        fold_key = hashed(group_columns)

    weight = None if request.weight is None else role_columns.weights_of(table, request.weight, rows)
    group = role_columns.with_duplicates(table, request, rows, role_columns.joint_codes(group_columns))
    end = None if request.cv.end is None else role_columns.end_ranks(table, request, time_columns, rows)

    task, y = TASKS[request.task].load(target, request.positive_label)
    row_data = read_row_data(table, request, rows, y=y, weight=weight)
    timeline = read_timeline(table, request, rows) if time_columns else None
    if timeline is not None and request.series is not None:
        row_data = replace(row_data, series=timeline.series)
    uploaded_type = table.numpy_type(request.target)
    if task.predicts_classes and request.target in table.read_as.parsed_strings:
        # The reader took labels such as "1" for numbers, but the caller's own are text.
        uploaded_type = "object"
    if request.exposure is not None:
        task = task_of_rates(totals=y)
        uploaded_type = "float64"
    if request.costs is not None:
        task = task.with_costs(request.costs, row_data.cost_values)

    return Targets(
        rows=rows,
        task=task.with_times(request),
        uploaded_type=uploaded_type,
        row_data=row_data,
        group=group,
        time=role_columns.joint_codes(time_columns),
        timeline=timeline,
        end=end,
        given_fold=None if fold_column is None else role_columns.given_folds(fold_column),
        key=key,
        fold_key=fold_key,
        name_of=_fold_namer(request, fold_column, group_columns),
        time_of=_time_speller(table, request, rows),
    )


def timeline_by(table: Table, targets: Targets, columns: Sequence[str]) -> Timeline:
    """Place the rows in the series that these columns tell apart, which may be others than the request's."""
    series = role_columns.joint_codes([table.values(column).take(targets.rows) for column in columns])
    return Timeline(np.zeros(targets.size, dtype=int) if series is None else series, targets.period)


def _load_items(table: Table, request: EvaluationRequest, task_type: type[Task]) -> Targets:
    """Read the items of a long table. Each item's first row stands for it."""
    long_table = LongTable.read(table, request)
    task, y_of_tries = task_type.load(Values("number", long_table.score), request.positive_label)

    rows = long_table.item_rows
    weight = None if request.weight is None else role_columns.weights_of(table, request.weight, rows)
    return Targets(
        rows=rows,
        task=task,
        row_data=RowData(y=y_of_tries[long_table.first_tries], weight=weight),
        group=role_columns.joint_codes(role_columns.group_columns(table, request, rows)),
        key=role_columns.key_hashes(table, request, rows),
    )


def _fold_namer(
    request: EvaluationRequest, fold_column: Values | None, group_columns: list[Values]
) -> Callable[[int], str] | None:
    if fold_column is not None:
        return partial(_spell_row, [fold_column])
    # Groups that duplicate rows have joined have no one name.
    if group_columns and not request.group_duplicates:
        return partial(_spell_row, group_columns)
    return None


def _time_speller(table: Table, request: EvaluationRequest, rows: Ints) -> Callable[[int], str] | None:
    columns = {name: table.values(name).take(rows) for name in as_list(request.time)}
    return partial(_spell_time, columns) if columns else None


def _spell_time(columns: dict[str, Values], row: int) -> str:
    """Among several columns, a bare number needs its name, as in "2024-03-01, hour 5"."""
    parts = []
    for name, column in columns.items():
        cell = column.spell(column.data[row])
        needs_name = len(columns) > 1 and column.type == "number"
        parts.append(f"{name} {cell}" if needs_name else cell)
    return ", ".join(parts)[:LONGEST_FOLD_NAME]


def _spell_row(columns: list[Values], row: int) -> str:
    cells = [column.spell(column.data[row]) for column in columns]
    return ", ".join(cells)[:LONGEST_FOLD_NAME]
