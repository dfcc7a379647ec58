"""Reads the feature columns from a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.data.table import Table, Values
from foldwise.core.fitting.features import Features

# Trees compute in single precision, and refuse a matrix whose values or their sum overflow it.
EXTREME = 1e30


def load_features(
    table: Table, names: Sequence[str], rows: Ints, *, text: Sequence[str] = (), framed: Sequence[str] = ()
) -> Features:
    """Read `names` for default preprocessing, and `framed` for callers' pipelines. Each kind stays in table order."""
    wanted = set(names)
    in_table_order = [name for name in table.columns if name in wanted]
    text_names = [name for name in in_table_order if name in text]
    types = {name: table.columns[name].type for name in in_table_order if name not in text}
    number_names = tuple(name for name, kind in types.items() if kind != "category")
    category_names = tuple(name for name, kind in types.items() if kind == "category")

    numbers = np.empty((len(rows), len(number_names)))
    for column, name in enumerate(number_names):
        numbers[:, column] = within_range(table.values(name).take(rows).data)

    categories = np.empty((len(rows), len(category_names)), dtype=np.int32)
    level_names = {}
    for column, name in enumerate(category_names):
        values = table.values(name).take(rows)
        level_names[name] = values.levels
        missing_code = len(values.levels)
        categories[:, column] = np.where(values.missing, missing_code, values.data)

    return Features(
        number_names=number_names,
        numbers=numbers,
        date_names=tuple(name for name in types if types[name] == "datetime"),
        category_names=category_names,
        categories=categories,
        level_names=level_names,
        texts={name: documents_of(table.values(name).take(rows)) for name in text_names},
        frame=_with_python_strings(table.frame(framed).take(rows)) if framed else None,
    )


def documents_of(values: Values) -> Array:
    """Give each row's text. A missing value's code is -1, which picks the empty string."""
    return np.array([*values.levels, ""], dtype=object)[values.data]


def _with_python_strings(frame: Any) -> Any:
    """Hold the `str` columns as shared Python objects. scikit-learn would convert Arrow's strings at every step."""
    import pandas as pd

    for name, dtype in frame.dtypes.items():
        if dtype.name == "str":
            codes, levels = pd.factorize(frame[name])
            python_levels = pd.array(levels, dtype=pd.StringDtype("python", np.nan))
            frame[name] = python_levels.take(codes, allow_fill=True)
    return frame


def within_range(values: Floats) -> Floats:
    """Rescale a column that is huge throughout, and then clip stray extremes. A finding says so."""
    sizes = np.abs(values)
    if not (sizes > EXTREME).any():
        return values

    # Halved, so that the mean of the two middle values cannot overflow.
    typical_size = np.median(sizes[sizes > 0] / 2)
    unit = 1.0
    if typical_size > np.sqrt(EXTREME):
        # Dividing by a power of two loses no digits.
        exponent = np.floor(np.log2(typical_size))
        unit = 2.0**exponent
    return np.asarray(np.clip(values / unit, -EXTREME, EXTREME))
