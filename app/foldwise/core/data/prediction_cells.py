"""Reads a caller's predictions from the cells of a table. A cell that cannot be read is marked, and not refused."""

from contextlib import suppress

import numpy as np

from foldwise.core.data.arrays import Bools, Floats, Ints
from foldwise.core.data.table import Values
from foldwise_client.schemas.csv_text import unescape
from foldwise_client.schemas.requests import spell_label

UNKNOWN_LABEL = -1

# Allows for probabilities that were rounded to four places or kept in single precision.
SUM_TOLERANCE = 1e-3


def as_numbers(values: Values) -> Floats:
    """Read a column as numbers. Other text becomes NaN."""
    if values.type == "number":
        return values.data
    if values.type != "category":
        return np.full(len(values.data), np.nan)

    # The extra entry at the end is for a missing cell, whose code is -1.
    number_by_code = np.full(len(values.levels) + 1, np.nan)
    for code, text in enumerate(values.levels):
        with suppress(ValueError):
            number_by_code[code] = float(text)
    return number_by_code[values.data]


def as_labels(values: Values, labels: tuple[str, ...]) -> Ints:
    """Read a column as positions in `labels`. An empty cell or another label becomes UNKNOWN_LABEL."""
    positions = {label: position for position, label in enumerate(labels)}
    is_filled = ~values.missing
    distinct_values, codes = np.unique(values.data[is_filled], return_inverse=True)
    position_by_code = [label_position(values.spell(value), positions) for value in distinct_values]

    predicted = np.full(len(values.data), UNKNOWN_LABEL, dtype=np.int32)
    predicted[is_filled] = np.array(position_by_code, dtype=np.int32)[codes]
    return predicted


def label_position(text: str, positions: dict[str, int]) -> int:
    """Find the label that a cell means. Our CSV export, Python's booleans and floats each spell one differently."""
    spellings = [text, unescape(text)]
    if text.lower() in ("true", "false"):
        spellings += [text.lower(), text.capitalize(), text.upper()]
    with suppress(ValueError):
        spellings.append(spell_label(float(text)))

    for spelling in spellings:
        if spelling in positions:
            return positions[spelling]
    return UNKNOWN_LABEL


def rises_with_time(survival: Floats) -> Bools:
    """Mark the rows whose survival ends higher than it began, as a probability of the event would.

    A model that is fitted for each time apart can rise a little between two of them, so one such row proves nothing.
    Rows are marked only if most of them rise.
    """
    rises = survival[:, -1] > survival[:, 0]
    return np.asarray(rises & (rises.mean() > 0.5))
