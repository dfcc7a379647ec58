"""Reads and checks the columns that say how rows are split and weighted: group, time, key, fold and weight.

Each function takes `rows`, the positions in the dataset of the rows that are used, and gives values for those only.
"""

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

# Two marks in `cv.column` name no fold. -1 means what it does to scikit-learn's PredefinedSplit.
ALWAYS_TRAINS = -1
# Where some rows are marked train, the rows of the folds do not train.
MARKED_TRAIN = -2
UNTESTED_LABELS = {"-1": ALWAYS_TRAINS, "train": MARKED_TRAIN, "training": MARKED_TRAIN}


def complete(table: Table, name: str, rows: Ints, *, field: str) -> Values:
    """Read a column that may have no empty cell. `field` is the part of the request that names it."""
    values = table.values(name).take(rows)
    missing = np.flatnonzero(values.missing)
    if missing.size:
        raise Invalid(
            "gap_in_role_column",
            f"Column {quoted(name)} is used as {field} but is empty in row {rows[missing[0]]} ({missing.size} in all).",
            remedy="Fill those cells or remove their rows.",
            field=field,
        )
    return values


def require_finite(name: str, values: Values, rows: Ints, *, field: str) -> None:
    """Refuse a column that holds an infinite value."""
    infinite = np.flatnonzero(np.isinf(values.data))
    if infinite.size:
        raise Invalid(
            "infinite_value",
            f"Column {quoted(name)} is infinite in row {rows[infinite[0]]} ({infinite.size} in all), "
            "which no model can use.",
            remedy="Correct the value, upload with missing_values=inf to read it as missing, or exclude the column.",
            field=field,
        )


def joint_codes(columns: list[Values]) -> Ints | None:
    """Number each combination of the columns' values from 0, in sorted order. Return None if there is no column."""
    if not columns:
        return None

    joint, _ = columns[0].codes()
    for column in columns[1:]:
        codes, distinct_values = column.codes()
        joint = _numbered(joint * len(distinct_values) + codes)
    return joint


def _numbered(values: Array) -> Ints:
    """Number the distinct values from 0, in sorted order."""
    _, numbers = np.unique(values, return_inverse=True)
    return numbers


# Groups


def group_columns(table: Table, request: EvaluationRequest, rows: Ints) -> list[Values]:
    """Read the columns that `group` names, or the part of the one column that `group_pattern` matches."""
    columns = [complete(table, name, rows, field="group") for name in as_list(request.group)]
    if request.group_pattern is None:
        return columns
    if len(columns) != 1:
        message = "group_pattern picks a part of one column."
        raise Invalid("conflicting_fields", message, remedy="Set group to one column.", field="group")
    return [_matched_parts(columns[0], request.group_pattern)]


def with_duplicates(table: Table, request: EvaluationRequest, rows: Ints, groups: Ints | None) -> Ints | None:
    """Put rows with equal features in one group, if the request asks for that."""
    if not request.group_duplicates:
        return groups

    hashes = np.zeros(len(rows), dtype=np.uint64)
    for name in request.features or []:
        feature = table.values(name).take(rows)
        hashes = with_column(hashes, feature.data)
    distinct_row = _numbered(hashes)
    if groups is None:
        return distinct_row

    # Groups that share a row become one. In this graph, each row links its features' node to its group's node.
    size = len(rows)
    group_node = size + groups
    links = coo_array((np.ones(size), (distinct_row, group_node)), shape=(2 * size, 2 * size))
    _, component_of_node = connected_components(links, directed=False)
    return _numbered(component_of_node[distinct_row])


def _matched_parts(values: Values, pattern: str) -> Values:
    """Replace each value by the part of its text that the pattern matches."""
    codes, distinct_values = values.codes()
    texts = [values.spell(value) for value in distinct_values]
    try:
        # Arrow's regular expressions run in linear time, so no pattern can stall the service.
        matches = pc.extract_regex(pa.array(texts), f"(?P<part>{pattern})")
    except pa.ArrowInvalid:
        message = f"{quoted(pattern)} is not a regular expression that the service can run."
        remedy = "Give a regular expression, such as `^[^_]+`. Use no lookahead, and (?:...) for plain parentheses."
        raise Invalid("invalid_pattern", message, remedy=remedy, field="group_pattern") from None

    parts = matches.flatten()[0]
    if parts.null_count:
        first_unmatched = parts.to_pylist().index(None)
        unmatched = texts[first_unmatched]
        message = f"{quoted(pattern)} matches nothing in {quoted(unmatched)}."
        raise Invalid("invalid_pattern", message, remedy="Give one that matches every value.", field="group_pattern")

    levels, level_of_text = np.unique(parts.to_numpy(zero_copy_only=False), return_inverse=True)
    return Values("category", level_of_text[codes], tuple(levels))


# Folds


def given_folds(values: Values) -> Ints:
    """Number the folds that `cv.column` names, in sorted order. Other rows get ALWAYS_TRAINS or MARKED_TRAIN."""
    codes, distinct_values = values.codes()
    fold_of_value = []
    next_fold = 0
    for value in distinct_values:
        label = values.spell(value).strip().casefold()
        if label in UNTESTED_LABELS:
            fold_of_value.append(UNTESTED_LABELS[label])
        else:
            fold_of_value.append(next_fold)
            next_fold += 1
    return np.array(fold_of_value)[codes]


def key_hashes(table: Table, request: EvaluationRequest, rows: Ints) -> Array | None:
    """Hash each row's `key`, which must tell all rows apart."""
    if request.key is None:
        return None
    if request.group_duplicates:
        message = "Which rows are duplicates changes from version to version, so `key` cannot fix their folds."
        raise Invalid("conflicting_fields", message, remedy="Leave out group_duplicates, or key.", field="key")

    names = sorted(as_list(request.key))
    columns = [complete(table, name, rows, field="key") for name in names]
    hashes = hashed(columns)

    order = np.argsort(hashes, kind="stable")
    steps = np.diff(hashes[order])
    equal_to_next = np.flatnonzero(steps == 0)
    if equal_to_next.size:
        position = equal_to_next[0]
        pair = order[position : position + 2]
        first, second = rows[pair]
        remedy = "Add columns to `key` until it tells all rows apart. Rows that belong together share a `group`."
        raise Invalid("duplicate_key", f"Rows {first} and {second} have the same key.", remedy=remedy, field="key")
    return hashes


# Time


def time_columns(table: Table, request: EvaluationRequest, rows: Ints) -> list[Values]:
    """Read the columns that `time` names, as values that sort in time order."""
    columns = []
    for name in as_list(request.time):
        column = in_time_order(complete(table, name, rows, field="time"))
        if column is None:
            message = f"{quoted(name)} was read as a category, and holds no dates, months or times of day."
            remedy = "Choose another column, or upload the table again with `types` set for this one."
            raise Invalid("wrong_column_type", message, remedy=remedy, field="time")
        columns.append(column)
    return columns


def end_ranks(table: Table, request: EvaluationRequest, times: list[Values], rows: Ints) -> Ints:
    """Give each row the rank of the last timestamp that is not after its `cv.end`."""
    assert request.cv.end is not None
    end = in_time_order(complete(table, request.cv.end, rows, field="cv.end"))

    time_types = [table.columns[name].type for name in as_list(request.time)]
    if end is None or time_types != [table.columns[request.cv.end].type]:
        message = "cv.end needs `time` to be one column, of the same type."
        raise Invalid("conflicting_fields", message, remedy="Give two dates, or two numbers.", field="cv.end")

    start = times[0]
    early = np.flatnonzero(end.data < start.data)
    if early.size:
        message = f"Row {rows[early[0]]} ends before its time ({early.size} in all)."
        raise Invalid("end_before_time", message, remedy="Correct those rows, or swap the columns.", field="cv.end")

    timestamps = np.unique(start.data)
    return np.searchsorted(timestamps, end.data, side="right") - 1


# Weights


def weights_of(table: Table, name: str, rows: Ints) -> Floats:
    """Read the weights. None may be negative, and at least one must be positive."""
    values = complete(table, name, rows, field="weight")
    require_finite(name, values, rows, field="weight")
    weights: Floats = values.data

    if (weights < 0).any():
        message = f"Weight column {quoted(name)} is negative in row {rows[weights.argmin()]}."
    elif not weights.any():
        message = f"Weight column {quoted(name)} is zero in every row."
    else:
        return weights
    remedy = "Weights are zero or more, and at least one is positive."
    raise Invalid("invalid_weight", message, remedy=remedy, field="weight")
