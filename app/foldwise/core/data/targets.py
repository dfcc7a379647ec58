"""The target, weight, group and time of the rows that an evaluation uses. Features are loaded separately."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.data.table import Table, Values, with_column
from foldwise_client.errors import Invalid, quoted
from foldwise_client.schemas.requests import EvaluationRequest, as_list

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

        return replace(
            self,
            rows=self.rows[chosen],
            y=self.y[chosen],
            weight=None if self.weight is None else self.weight[chosen],
            group=dense(self.group),
            time=dense(self.time),
            given_fold=None if self.given_fold is None else self.given_fold[chosen],
        )


def load_targets(table: Table, request: EvaluationRequest) -> Targets:
    """Reads them from the table. Rows without a target are left out, never imputed."""
    target = table.values(request.target)
    rows = np.flatnonzero(~target.missing)
    target = target.take(rows)
    require_finite(request.target, target, rows, field="target")
    targets = Targets(
        rows,
        target.data,
        weight=None if request.weight is None else _weights(table, request.weight, rows),
        group=_groups(table, request, rows),
        time=_joint_codes(table, as_list(request.time), rows, field="time"),
        given_fold=None if request.cv.column is None else _given_folds(table, request.cv.column, rows),
    )
    if request.task == "regression":
        return targets
    codes, distinct = target.codes()
    labels = tuple(target.spell(value) for value in distinct)
    positive = labels.index(request.positive_label) if request.positive_label in labels else int(yes_label(labels) != 0)
    return replace(targets, y=codes, labels=labels, positive=positive)


def yes_label(labels: Sequence[str]) -> int | None:
    """Which of two labels means yes, if they are a known pair such as Yes and no, or 1 and 0."""
    words = [label.strip().casefold() for label in labels]
    return next((at for at in (0, 1) if len(words) == 2 and words[at] in YES and words[1 - at] in NO), None)


def _groups(table: Table, request: EvaluationRequest, rows: Ints) -> Ints | None:
    names = as_list(request.group)
    if request.group_pattern is None:
        groups = _joint_codes(table, names, rows, field="group")
    elif len(names) == 1:
        groups = _matched_parts(_complete(table, names[0], rows, field="group"), request.group_pattern)
    else:
        message = "group_pattern picks a part of one column."
        raise Invalid("conflicting_fields", message, remedy="Set group to one column.", field="group")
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


def _matched_parts(values: Values, pattern: str) -> Ints:
    codes, distinct = values.codes()
    texts = [values.spell(value) for value in distinct]
    try:
        # Arrow's regular expressions run in linear time, so no pattern can stall the service.
        parts = pc.extract_regex(pa.array(texts), f"(?P<part>{pattern})").flatten()[0]
    except pa.ArrowInvalid:
        remedy = "Write it as `^[^_]+` is written, with (?:...) in place of any plain parentheses."
        message = f"{quoted(pattern)} is not a regular expression without groups."
        raise Invalid("invalid_pattern", message, remedy=remedy, field="group_pattern") from None
    if parts.null_count:
        message = f"{quoted(pattern)} matches nothing in {quoted(texts[parts.to_pylist().index(None)])}."
        raise Invalid("invalid_pattern", message, remedy="Give one that matches every value.", field="group_pattern")
    return np.unique(parts.to_numpy(zero_copy_only=False), return_inverse=True)[1][codes]


def _given_folds(table: Table, name: str, rows: Ints) -> Ints:
    """As in scikit-learn's PredefinedSplit, rows marked -1 are in no test fold."""
    values = _complete(table, name, rows, field="cv.column")
    codes, distinct = values.codes()
    tested = np.array([values.spell(value) != "-1" for value in distinct])
    return np.where(tested, tested.cumsum() - 1, -1)[codes]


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


def _joint_codes(table: Table, names: list[str], rows: Ints, *, field: str) -> Ints | None:
    joint = None
    for name in names:
        codes, distinct = _complete(table, name, rows, field=field).codes()
        joint = codes if joint is None else np.unique(joint * len(distinct) + codes, return_inverse=True)[1]
    return joint
