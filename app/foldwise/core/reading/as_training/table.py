"""Reads a test table as its training table was read.

Each upload is read on its own, so a small test file can be guessed at differently: ten days of March show no order of
day and month. Where a guess loses something, the reader keeps the column's text, and here that text is read again
with the training table's decisions. An option that was stated for the test table wins, and so does what its own
values prove. What cannot be put right is refused, or named in a warning.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from foldwise.core.data.conforming import FIELD, save_test_table
from foldwise.core.data.role_columns import require_finite
from foldwise.core.data.table import Table, Values
from foldwise.core.reading.as_training.dates import dates_as_in_training, fits_training_orders
from foldwise.core.reading.as_training.labels import labels_as_in_training
from foldwise.core.reading.as_training.numbers import numbers_as_in_training
from foldwise.core.reading.as_training.pair import TablePair
from foldwise.core.reading.columns.conversion import PLAIN_TYPES
from foldwise.core.reading.totals import POSSIBLE_TOTALS
from foldwise_client.errors import Invalid, nearest, quoted


def read_as_training(test: Table, training: Table, *, needed: Sequence[str], optional: Sequence[str]) -> bytes:
    """Give a file of the needed columns, and of the optional ones that the test table has, for `open_test_table`."""
    for name in needed:
        if name not in test.columns:
            raise _missing_column(name, test, training)
    names = [name for name in dict.fromkeys([*needed, *optional]) if name in test.columns]

    pair = TablePair(training, test)
    _warn_of_other_layout(pair)
    in_training_order = fits_training_orders(pair)

    cells = {}
    for name in names:
        training_type = training.columns[name].type
        if training_type == "category":
            cells[name] = labels_as_in_training(pair, name)
        elif not test.columns[name].distinct:
            cells[name] = pa.nulls(test.rows, PLAIN_TYPES[training_type])
        elif training_type == "datetime":
            cells[name] = dates_as_in_training(pair, name, in_training_order=in_training_order)
        else:
            cells[name] = numbers_as_in_training(pair, name)
            numbers = Values("number", cells[name].to_numpy(zero_copy_only=False))
            require_finite(name, numbers, np.arange(test.rows), field=FIELD)
    return save_test_table(cells, training, pair.findings)


def _missing_column(name: str, test: Table, training: Table) -> Invalid:
    spare_names = [other for other in test.columns if other not in training.columns]
    misspelling = nearest(name, spare_names)
    if misspelling:
        remedy = f"Rename {quoted(misspelling)}."
    elif test.read_as.header is False and training.read_as.header:
        remedy = "Its first row was read as data. If that holds the names, upload it again with header=true."
    else:
        remedy = "Add it to that table, or do without it in the request."
    return Invalid("missing_column", f"The test table has no column {quoted(name)}.", remedy=remedy, field=FIELD)


def _warn_of_other_layout(pair: TablePair) -> None:
    """Warn of options that only the training table was given, and that take effect before any text is kept."""
    training = pair.training.read_as
    test = pair.test.read_as
    if training.format != test.format:
        return

    differs = {
        # Only cp1252 is a guess. Text that is valid UTF-8 is hardly ever anything else.
        "encoding": test.encoding == "cp1252" and training.encoding != "cp1252",
        "quote": test.quote != training.quote,
        "backslash_escapes": test.backslash_escapes != training.backslash_escapes,
        "units_row": test.units_row != training.units_row,
        "skip_footer": test.skip_footer != training.skip_footer,
        "skip_totals": training.totals_rows > 0 and pair.test_finding(POSSIBLE_TOTALS.code) is not None,
        # Without a header, columns are named by position, so one more shifts them all.
        "index_column": test.header is False and test.index_column != training.index_column,
        # An earlier release kept no text from which the years could be read again.
        "latest_year": test.text_kept is None and test.date_order is not None,
    }
    for option in training.stated:
        if differs.get(option) and not pair.test_states(option):
            pair.warn(
                f"The training table was uploaded with `{option}`, but the test table was read without it.",
                remedy=f"Upload the test table again, and state `{option}` for it too.",
                option=option,
            )
