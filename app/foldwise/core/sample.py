"""The rows that an evaluation uses, with their targets and roles. Features are loaded apart, by those who fit."""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Array, Floats, Ints
from foldwise.core.table import Table, Values
from foldwise.errors import Invalid, quoted
from foldwise.schemas.requests import EvaluationRequest, as_list


@dataclass(frozen=True)
class Sample:
    rows: Ints
    """Positions in the dataset. Everything else in `core` counts within the sample."""
    target: Array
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

    def take(self, chosen: Ints) -> "Sample":
        def dense(codes: Ints | None) -> Ints | None:
            return None if codes is None else np.unique(codes[chosen], return_inverse=True)[1]

        return replace(
            self,
            rows=self.rows[chosen],
            target=self.target[chosen],
            weight=None if self.weight is None else self.weight[chosen],
            group=dense(self.group),
            time=dense(self.time),
            given_fold=dense(self.given_fold),
        )


def load_sample(table: Table, request: EvaluationRequest) -> Sample:
    """Rows without a target are left out, never imputed."""
    target = table.values(request.target)
    rows = np.flatnonzero(~target.gaps)
    target = target.take(rows)
    require_finite(request.target, target, rows, field="target")
    sample = Sample(
        rows,
        target.data,
        weight=None if request.weight is None else _weights(table, request.weight, rows),
        group=_joint_codes(table, as_list(request.group), rows, field="group"),
        time=_joint_codes(table, as_list(request.time), rows, field="time"),
        given_fold=_joint_codes(table, as_list(request.cv.column), rows, field="cv.column"),
    )
    if request.task == "regression":
        return sample
    codes, distinct = target.codes()
    labels = tuple(target.spell(value) for value in distinct)
    positive = labels.index(request.positive_label) if request.positive_label in labels else 1
    return replace(sample, target=codes, labels=labels, positive=positive)


def require_finite(name: str, values: Values, rows: Ints, *, field: str) -> None:
    if (infinite := np.flatnonzero(np.isinf(values.data))).size:
        raise Invalid(
            "infinite_value",
            f"Column {quoted(name)} is infinite in row {rows[infinite[0]]} ({infinite.size} in all), "
            "which no model can use.",
            remedy="Correct the value, upload with missing_values=inf to read it as a gap, or exclude the column.",
            field=field,
        )


def _complete(table: Table, name: str, rows: Ints, *, field: str) -> Values:
    values = table.values(name).take(rows)
    if (gaps := np.flatnonzero(values.gaps)).size:
        raise Invalid(
            "gap_in_role_column",
            f"Column {quoted(name)} is used as {field} but is empty in row {rows[gaps[0]]} ({gaps.size} in all).",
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
