"""Reads a test table's numbers with the training table's decimal mark and markers."""

import numpy as np
import pyarrow as pa

from foldwise.core.reading.as_training.pair import TablePair
from foldwise.core.reading.columns.conversion import to_numbers
from foldwise.core.reading.columns.declared import without_markers
from foldwise.core.reading.columns.missing import blanked
from foldwise.core.reading.columns.numbers import is_number, other_mark
from foldwise.core.reading.columns.spellings import booleans_as_digits
from foldwise.core.reading.columns.survey import survey
from foldwise_client.errors import quoted
from foldwise_client.schemas.reading import DecimalMark, ReadAs


def numbers_as_in_training(pair: TablePair, name: str) -> pa.Array:
    test_type = pair.test.columns[name].type
    if test_type == "datetime":
        raise pair.wrong_type(name)

    own_mark = mark_of(pair.test.read_as)
    settled_mark = _mark_settled_by_training(pair)
    if test_type == "category":
        # Training may have had a marker that the test table's reader did not know, or `types` for this column.
        first_choice = settled_mark or own_mark
        numbers = _parse(pair, name, first_choice)
        if numbers is None and not pair.test_states("decimal") and pair.test.read_as.format != "csv":
            numbers = _parse(pair, name, mark_of(pair.training.read_as))
        if numbers is None:
            raise pair.wrong_type(name)
        return numbers

    if settled_mark is None:
        pair.repeat_doubt("ambiguous_decimal", option="decimal", column=name)
    elif settled_mark != own_mark and pair.test.kept_text(name) is not None:
        numbers = _parse(pair, name, settled_mark)
        if numbers is not None:
            return numbers
    elif settled_mark != own_mark and pair.test.read_as.text_kept is None:
        _warn_of_lost_text(pair, name, own_mark)
    return without_markers(pair.test.cells(name), _markers_with_point(pair))


def mark_of(read_as: ReadAs) -> DecimalMark:
    return "," if read_as.decimal == "," else "."


def _mark_settled_by_training(pair: TablePair) -> DecimalMark | None:
    """Give the training table's mark, if that is better founded than the test table's own."""
    test = pair.test.read_as
    training = pair.training.read_as
    # In other formats, typed numbers are spelled with a point.
    if test.format != "csv" or test.decimal_shown or pair.test_states("decimal"):
        return None

    # A table of small whole numbers has the default mark, which says nothing about how its author writes others.
    shows_no_mark = training.decimal_shown is False and training.decimal == "."
    if "decimal" in training.stated or (training.format == "csv" and not shows_no_mark):
        return mark_of(training)
    return None


def _parse(pair: TablePair, name: str, mark: DecimalMark) -> pa.Array | None:
    """Read the column's text as numbers, or give None if some value is not one under this mark."""
    markers = [*pair.test.read_as.missing_values, *pair.training_markers]
    text = booleans_as_digits(blanked(pair.test_text(name), markers))
    stats = survey(text, np.arange(len(text)), markers, order_stated=False)
    # Two currencies in one column are no more numbers here than they are in training.
    mixes_symbols = len(stats.symbols) > 1 and "types" not in pair.training.read_as.stated
    if mixes_symbols or not stats.reads_as(mark):
        return None
    return to_numbers(text, mark, markers)


def _markers_with_point(pair: TablePair) -> list[str]:
    """Spell the training table's numeric markers as stored numbers are spelled: -9,9 becomes -9.9."""
    mark = mark_of(pair.training.read_as)
    # The usual markers include NaN, which a stored number never is.
    markers = [marker for marker in pair.training_markers if marker.lower() != "nan"]

    respelled = []
    for marker in markers:
        if is_number(marker, [mark]):
            without_thousands_marks = marker.replace(other_mark(mark), "")
            respelled.append(without_thousands_marks.replace(mark, "."))
    return respelled


def _warn_of_lost_text(pair: TablePair, name: str, own_mark: DecimalMark) -> None:
    """Warn about a test table that an earlier release stored, without the text that would put it right."""
    # Under another mark, a number such as 1.200 is a thousand times larger or smaller, but small whole ones are equal.
    numbers = pair.test.values(name).data
    if not (numbers % 1 > 0).any() and not (np.abs(numbers) >= 1000).any():
        return
    setting = "comma" if own_mark == "." else "point"
    pair.warn(
        f"The test table's {quoted(name)} was read with {quoted(own_mark)} as its decimal mark, "
        f"but the training table with {quoted(other_mark(own_mark))}.",
        remedy=f"If both are written alike, upload the test table again with decimal={setting}.",
        option="decimal",
        column=name,
    )
