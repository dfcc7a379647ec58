"""Reads a test table's dates in the training table's order of day and month, and with its centuries."""

import pyarrow as pa
import pyarrow.compute as pc

from foldwise.core.reading.as_training.pair import TablePair
from foldwise.core.reading.columns.conversion import to_dates
from foldwise.core.reading.columns.dates import ORDER_WORDS, ORDERS, iso_dates
from foldwise.core.reading.columns.missing import USUAL_MARKERS, VALUE_MARKERS, blanked, with_nulls
from foldwise_client.errors import quoted
from foldwise_client.schemas.reading import DateOrder, ReadAs

_FORMATS = {"dmy": "%d/%m/%Y %H:%M:%S", "mdy": "%m/%d/%Y %H:%M:%S"}


def fits_training_orders(pair: TablePair) -> bool:
    """Whether the test table may be written as the training table is. One date that cannot be shows that it is not."""
    if pair.test_states("date_order"):
        return False
    for name in pair.test.read_as.text_kept or []:
        order = _order_of(pair.training.read_as, name)
        if order and pair.test.columns[name].type == "datetime" and _parse(pair, pair.test_text(name), order) is None:
            return False
    return True


def dates_as_in_training(pair: TablePair, name: str, *, in_training_order: bool) -> pa.Array:
    test_type = pair.test.columns[name].type
    if test_type == "number":
        raise pair.wrong_type(name)

    training_order = _order_of(pair.training.read_as, name)
    own_order = _order_of(pair.test.read_as, name)
    is_from_earlier_release = test_type == "datetime" and pair.test.read_as.text_kept is None
    if is_from_earlier_release:
        dates = _without_text(pair, name, training_order if in_training_order else None)
        return _without_marked_dates(pair, dates)
    if test_type == "datetime" and pair.test.kept_text(name) is None:
        return _without_marked_dates(pair, pair.test.cells(name))

    order = (training_order if in_training_order else None) or own_order or "dmy"
    text = pair.test_text(name)
    dates = _parse(pair, text, order)
    if dates is None:
        raise pair.wrong_type(name)

    if training_order is None and test_type == "datetime":
        pair.repeat_doubt("ambiguous_date_order", option="date_order", column=name)
    elif training_order is None and own_order is None:
        _refuse_unless_clear(pair, name, text, dates)
    elif training_order and order != training_order and not pair.test_states("date_order"):
        _warn_of_other_order(pair, name, order, training_order)
    return dates


def _order_of(read_as: ReadAs, name: str) -> DateOrder | None:
    """Give the order in which a column was read. Earlier releases recorded only one for the whole table."""
    order = read_as.date_orders.get(name, read_as.date_order)
    return next((known for known in ORDERS if known == order), None)


def _parse(pair: TablePair, text: pa.Array, order: DateOrder) -> pa.Array | None:
    """Read text as dates, or give None if some value is not one in this order."""
    markers = [*pair.test.read_as.missing_values, *pair.training_markers, *USUAL_MARKERS, *VALUE_MARKERS]
    text = blanked(text, markers)
    latest_year = pair.test.read_as.latest_year or pair.training.read_as.latest_year
    dates = to_dates(text, order, [], latest_year=latest_year)
    return dates if dates.null_count == text.null_count else None


def _refuse_unless_clear(pair: TablePair, name: str, text: pa.Array, day_first: pa.Array) -> None:
    """Refuse labels that became dates by an order for which neither table gives any reason."""
    month_first = _parse(pair, text, "mdy")
    if month_first is not None and not month_first.equals(day_first):
        raise pair.wrong_type(name)


def _without_marked_dates(pair: TablePair, dates: pa.Array) -> pa.Array:
    """Apply the training table's markers that are dates, such as 1900-01-01, to dates that have no text."""
    for marker in pair.training_markers:
        marked_date = iso_dates(pa.array([marker]))
        if marked_date is not None:
            dates = with_nulls(dates, pc.is_in(dates, marked_date))
    return dates


def _without_text(pair: TablePair, name: str, training_order: DateOrder | None) -> pa.Array:
    """Do what can be done for a test table that an earlier release stored.

    Where it guessed the order, day and month change places. That is right unless the column mixed several forms of
    date, which can no longer be seen, so there is a warning either way.
    """
    dates = pair.test.cells(name)
    own_order = _order_of(pair.test.read_as, name)
    if training_order is None or own_order is None:
        pair.repeat_doubt("ambiguous_date_order", option="date_order", column=name)
        return dates
    if own_order == training_order:
        return dates

    was_guessed = pair.test_finding("ambiguous_date_order", name)
    if was_guessed and own_order in _FORMATS and training_order in _FORMATS:
        text = pc.strftime(dates, _FORMATS[own_order])
        swapped = _parse(pair, text, training_order)
        if swapped is not None:
            pair.warn(
                f"The test table's {quoted(name)} was stored as {ORDER_WORDS[own_order]} by a guess. Day and month "
                f"were swapped, since the training table is {ORDER_WORDS[training_order]}.",
                remedy="If the column also holds dates in other forms, upload the test table again.",
                option="date_order",
                column=name,
            )
            return swapped
    _warn_of_other_order(pair, name, own_order, training_order)
    return dates


def _warn_of_other_order(pair: TablePair, name: str, order: DateOrder, training_order: DateOrder) -> None:
    pair.warn(
        f"{quoted(name)} was read as {ORDER_WORDS[order]} in the test table, "
        f"but as {ORDER_WORDS[training_order]} in the training table.",
        remedy="If both are written alike, upload them again with the same `date_order`.",
        option="date_order",
        column=name,
    )
