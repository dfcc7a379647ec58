"""The target, weight, group and time of the rows that an evaluation uses. Features are loaded separately."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.data.costs import cost_matrix
from foldwise.core.data.keys import hashed
from foldwise.core.data.periods import in_time_order
from foldwise.core.data.table import Table, Values, with_column
from foldwise_client.errors import Invalid, quoted
from foldwise_client.schemas.requests import EvaluationRequest, as_list

YES = {"1", "true", "t", "yes", "y", "positive", "pos", "+", "ja", "oui", "si", "sí", "sim"}
NO = {"0", "-1", "false", "f", "no", "n", "negative", "neg", "-", "nein", "nee", "non", "não"}
# In `cv.column`. -1 means what it does to scikit-learn's PredefinedSplit. Where rows are marked train, no others train.
ALWAYS_TRAINS, MARKED_TRAIN = -1, -2
UNTESTED_LABELS = {"-1": ALWAYS_TRAINS, "train": MARKED_TRAIN, "training": MARKED_TRAIN}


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
    groups, times = _group_columns(table, request, rows), _times(table, request, rows)
    given = [] if request.cv.column is None else [_complete(table, request.cv.column, rows, field="cv.column")]
    key, naming = _key(table, request, rows), given or ([] if request.group_duplicates else groups)
    targets = Targets(
        rows,
        target.data,
        weight=None if request.weight is None else _weights(table, request.weight, rows),
        group=_with_duplicates(table, request, rows, _joint_codes(groups)),
        time=_joint_codes(times),
        given_fold=_given_folds(*given) if given else None,
        end=None if request.cv.end is None else _ends(table, request, times, rows),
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


def _group_columns(table: Table, request: EvaluationRequest, rows: Ints) -> list[Values]:
    columns = [_complete(table, name, rows, field="group") for name in as_list(request.group)]
    if request.group_pattern is None:
        return columns
    if len(columns) != 1:
        message = "group_pattern picks a part of one column."
        raise Invalid("conflicting_fields", message, remedy="Set group to one column.", field="group")
    return [_matched_parts(columns[0], request.group_pattern)]


def _with_duplicates(table: Table, request: EvaluationRequest, rows: Ints, groups: Ints | None) -> Ints | None:
    if not request.group_duplicates:
        return groups
    hashes = np.zeros(len(rows), dtype=np.uint64)
    for name in request.features or []:
        hashes = with_column(hashes, table.values(name).take(rows).data)
    copies = np.unique(hashes, return_inverse=True)[1]
    if groups is None:
        return copies
    # Groups that share a row become one.
    links = coo_array((np.ones(len(rows)), (copies, len(rows) + groups)), shape=(2 * len(rows),) * 2)
    return np.unique(connected_components(links, directed=False)[1][copies], return_inverse=True)[1]


def _matched_parts(values: Values, pattern: str) -> Values:
    codes, distinct = values.codes()
    texts = [values.spell(value) for value in distinct]
    try:
        # Arrow's regular expressions run in linear time, so no pattern can stall the service.
        parts = pc.extract_regex(pa.array(texts), f"(?P<part>{pattern})").flatten()[0]
    except pa.ArrowInvalid:
        remedy = "Write it as `^[^_]+` is written: no lookahead, and (?:...) in place of plain parentheses."
        message = f"{quoted(pattern)} is not a regular expression that the service can run."
        raise Invalid("invalid_pattern", message, remedy=remedy, field="group_pattern") from None
    if parts.null_count:
        message = f"{quoted(pattern)} matches nothing in {quoted(texts[parts.to_pylist().index(None)])}."
        raise Invalid("invalid_pattern", message, remedy="Give one that matches every value.", field="group_pattern")
    levels, part = np.unique(parts.to_numpy(zero_copy_only=False), return_inverse=True)
    return Values("category", part[codes], tuple(levels))


def _given_folds(values: Values) -> Ints:
    codes, distinct = values.codes()
    marks = np.array([UNTESTED_LABELS.get(values.spell(value).strip().casefold(), 0) for value in distinct])
    return np.where(marks, marks, (marks == 0).cumsum() - 1)[codes]


def _times(table: Table, request: EvaluationRequest, rows: Ints) -> list[Values]:
    times = []
    for name in as_list(request.time):
        if (ordered := in_time_order(_complete(table, name, rows, field="time"))) is None:
            message = f"{quoted(name)} was read as a category, and holds no dates, months or times of day."
            remedy = "Choose another column, or upload the table again with `types` set for this one."
            raise Invalid("wrong_column_type", message, remedy=remedy, field="time")
        times.append(ordered)
    return times


def _ends(table: Table, request: EvaluationRequest, times: list[Values], rows: Ints) -> Ints:
    assert request.cv.end is not None
    end = in_time_order(_complete(table, request.cv.end, rows, field="cv.end"))
    if (
        len(times) != 1
        or end is None
        or table.columns[request.cv.end].type != table.columns[as_list(request.time)[0]].type
    ):
        message = "cv.end needs `time` to be one column, of the same type."
        raise Invalid("conflicting_fields", message, remedy="Give two dates, or two numbers.", field="cv.end")
    if (early := np.flatnonzero(end.data < times[0].data)).size:
        message = f"Row {rows[early[0]]} ends before its time ({early.size} in all)."
        raise Invalid("end_before_time", message, remedy="Correct those rows, or swap the columns.", field="cv.end")
    return np.searchsorted(np.unique(times[0].data), end.data, side="right") - 1


def _key(table: Table, request: EvaluationRequest, rows: Ints) -> Array | None:
    if request.key is None:
        return None
    if request.group_duplicates:
        message = "Which rows are duplicates changes from version to version, so `key` cannot fix their folds."
        raise Invalid("conflicting_fields", message, remedy="Leave out group_duplicates, or key.", field="key")
    key = hashed([_complete(table, name, rows, field="key") for name in sorted(as_list(request.key))])
    order = np.argsort(key, kind="stable")
    if (twice := np.flatnonzero(np.diff(key[order]) == 0)).size:
        message = f"Rows {rows[order[twice[0]]]} and {rows[order[twice[0] + 1]]} have the same key."
        remedy = "Add columns to `key` until it tells all rows apart. Rows that belong together share a `group`."
        raise Invalid("duplicate_key", message, remedy=remedy, field="key")
    return key


def require_finite(name: str, values: Values, rows: Ints, *, field: str) -> None:
    if (infinite := np.flatnonzero(np.isinf(values.data))).size:
        raise Invalid(
            "infinite_value",
            f"Column {quoted(name)} is infinite in row {rows[infinite[0]]} ({infinite.size} in all), "
            "which no model can use.",
            remedy="Correct the value, upload with missing_values=inf to read it as missing, or exclude the column.",
            field=field,
        )


def _complete(table: Table, name: str, rows: Ints, *, field: str) -> Values:
    values = table.values(name).take(rows)
    if (missing := np.flatnonzero(values.missing)).size:
        raise Invalid(
            "gap_in_role_column",
            f"Column {quoted(name)} is used as {field} but is empty in row {rows[missing[0]]} ({missing.size} in all).",
            remedy="Fill those cells or remove their rows.",
            field=field,
        )
    return values


def _weights(table: Table, name: str, rows: Ints) -> Floats:
    values = _complete(table, name, rows, field="weight")
    require_finite(name, values, rows, field="weight")
    weights: Floats = values.data
    if (weights < 0).any() or not weights.any():
        cause = f"is negative in row {rows[weights.argmin()]}" if weights.any() else "is zero in every row"
        raise Invalid(
            "invalid_weight",
            f"Weight column {quoted(name)} {cause}.",
            remedy="Weights are zero or more, and at least one is positive.",
            field="weight",
        )
    return weights


def _joint_codes(columns: list[Values]) -> Ints | None:
    joint = None
    for codes, distinct in (values.codes() for values in columns):
        joint = codes if joint is None else np.unique(joint * len(distinct) + codes, return_inverse=True)[1]
    return joint
