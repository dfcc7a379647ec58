"""Reads and checks the columns that say how rows are split and weighted: group, time, key, fold and weight."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.data.keys import hashed
from foldwise.core.data.periods import in_time_order
from foldwise.core.data.table import Table, Values, with_column
from foldwise_client.errors import Invalid, quoted
from foldwise_client.schemas.requests import EvaluationRequest, as_list

# In `cv.column`. -1 means what it does to scikit-learn's PredefinedSplit. Where rows are marked train, no others train.
ALWAYS_TRAINS, MARKED_TRAIN = -1, -2
UNTESTED_LABELS = {"-1": ALWAYS_TRAINS, "train": MARKED_TRAIN, "training": MARKED_TRAIN}


def group_columns(table: Table, request: EvaluationRequest, rows: Ints) -> list[Values]:
    columns = [complete(table, name, rows, field="group") for name in as_list(request.group)]
    if request.group_pattern is None:
        return columns
    if len(columns) != 1:
        message = "group_pattern picks a part of one column."
        raise Invalid("conflicting_fields", message, remedy="Set group to one column.", field="group")
    return [_matched_parts(columns[0], request.group_pattern)]


def with_duplicates(table: Table, request: EvaluationRequest, rows: Ints, groups: Ints | None) -> Ints | None:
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


def given_folds(values: Values) -> Ints:
    codes, distinct = values.codes()
    marks = np.array([UNTESTED_LABELS.get(values.spell(value).strip().casefold(), 0) for value in distinct])
    return np.where(marks, marks, (marks == 0).cumsum() - 1)[codes]


def time_columns(table: Table, request: EvaluationRequest, rows: Ints) -> list[Values]:
    times = []
    for name in as_list(request.time):
        if (ordered := in_time_order(complete(table, name, rows, field="time"))) is None:
            message = f"{quoted(name)} was read as a category, and holds no dates, months or times of day."
            remedy = "Choose another column, or upload the table again with `types` set for this one."
            raise Invalid("wrong_column_type", message, remedy=remedy, field="time")
        times.append(ordered)
    return times


def end_ranks(table: Table, request: EvaluationRequest, times: list[Values], rows: Ints) -> Ints:
    assert request.cv.end is not None
    end = in_time_order(complete(table, request.cv.end, rows, field="cv.end"))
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


def key_hashes(table: Table, request: EvaluationRequest, rows: Ints) -> Array | None:
    if request.key is None:
        return None
    if request.group_duplicates:
        message = "Which rows are duplicates changes from version to version, so `key` cannot fix their folds."
        raise Invalid("conflicting_fields", message, remedy="Leave out group_duplicates, or key.", field="key")
    key = hashed([complete(table, name, rows, field="key") for name in sorted(as_list(request.key))])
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


def complete(table: Table, name: str, rows: Ints, *, field: str) -> Values:
    values = table.values(name).take(rows)
    if (missing := np.flatnonzero(values.missing)).size:
        raise Invalid(
            "gap_in_role_column",
            f"Column {quoted(name)} is used as {field} but is empty in row {rows[missing[0]]} ({missing.size} in all).",
            remedy="Fill those cells or remove their rows.",
            field=field,
        )
    return values


def weights_of(table: Table, name: str, rows: Ints) -> Floats:
    values = complete(table, name, rows, field="weight")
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


def joint_codes(columns: list[Values]) -> Ints | None:
    joint = None
    for codes, distinct in (values.codes() for values in columns):
        joint = codes if joint is None else np.unique(joint * len(distinct) + codes, return_inverse=True)[1]
    return joint
