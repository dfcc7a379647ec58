"""Warns of a category that holds amounts, such as "12 kg", or numbers among a few words."""

import pyarrow as pa
import pyarrow.compute as pc

from foldwise.core.reading.cells.reading import Reading
from foldwise.core.reading.columns.column_types import MIXED
from foldwise.core.reading.columns.numbers import count_matches
from foldwise_client.errors import quoted

_FEWEST_AMOUNTS = 10
_MOST_UNITS = 2
_AMOUNT = r"^[-+]?\d[\d.,]*(?P<unit> ?[^\d\s.,][^\d]{0,11})?$"


def warn_of_amounts(name: str, labels: pa.Array, reading: Reading) -> None:
    """Warn if nearly all of a column's different `labels` are numbers, with one or two units or none."""
    if len(labels) < _FEWEST_AMOUNTS:
        return
    amounts = count_matches(labels, _AMOUNT)
    if amounts < max(_FEWEST_AMOUNTS, 0.9 * len(labels)):
        return

    # It is null for a label that is no amount, and empty for a number alone.
    (units,) = pc.extract_regex(labels, _AMOUNT).flatten()
    has_many_units = pc.count_distinct(units).as_py() > _MOST_UNITS
    are_all_digits = pc.equal(units, "").true_count == len(labels)
    if has_many_units or are_all_digits:
        return

    has_other_text = amounts < len(labels)
    is_to_blame = pc.is_null(units) if has_other_text else pc.not_equal(units, "")
    example = labels.filter(is_to_blame)[0].as_py()
    message = f"Column {quoted(name)} looks like numbers but was read as categories, "
    message += f"because of values such as {quoted(example)}."
    remedy = f"Remove units, and list markers in missing_values. If they are labels, set types={name}:category."
    reading.report(MIXED(message, remedy=remedy, column=name, line=None))
