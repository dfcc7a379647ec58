"""Chooses the decimal mark and the date order. A file has one of each, so clear columns settle unclear ones."""

from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.reading.cells.chunks import Reading
from foldwise.core.reading.columns.survey import MARKS, ORDERS, ColumnStats
from foldwise_client.errors import quoted
from foldwise_client.schemas.reading import DateOrder, DecimalMark

UNSURE_DECIMAL = finding_kind("ambiguous_decimal", "warning", "A mark in numbers could be decimal or for thousands.")
UNSURE_ORDER = finding_kind("ambiguous_date_order", "warning", "Dates could be day-first or month-first.")

Style = TypeVar("Style", bound=str)

_ORDER_WORDS = {"dmy": "day-first", "mdy": "month-first", "ymd": "year-first"}


def choose_decimal(columns: dict[str, ColumnStats], reading: Reading, place: str) -> DecimalMark:
    if reading.options.decimal:
        return reading.options.decimal
    votes = _votes(columns, MARKS)
    if reading.read_as.format != "csv":
        # Typed numbers arrive spelled with a point, which no text column may outvote.
        del votes[","]
    european = reading.read_as.delimiter == ";"
    open_columns = [
        (name, stats.seen["decimal"])
        for name, stats in columns.items()
        if "decimal" in stats.seen and all(map(stats.reads_as, MARKS))
    ]
    mark: DecimalMark
    if votes:
        # Outside semicolon files, 1,2 beside a column of 1.5 is more likely a list of codes than a number.
        mark = "," if votes[","] > (votes["."] if european or not votes["."] else 2 * votes["."]) else "."
    else:
        mark = "," if european and any("," in example.text for _, example in open_columns) else "."
    if mark == reading.read_as.delimiter:
        name = next(name for name, stats in columns.items() if stats.reads_as(",") and not stats.reads_as("."))
        open_columns = [(name, columns[name].misfit["."])]
    if len(votes) != 1 or mark == reading.read_as.delimiter:
        for name, example in open_columns:
            if european or "," in example.text or mark == ",":
                role = "a decimal mark" if mark in example.text else "a thousands mark"
                message = f"In column {quoted(name)}, {quoted(example.text)} on {place} {example.line} can be read "
                message += f"in two ways. Its mark was taken for {role}."
                remedy = f"If that is wrong, set decimal={'comma' if mark == '.' else 'point'}."
                reading.findings.append(UNSURE_DECIMAL(message, remedy=remedy, column=name, line=example.line))
    return mark


def choose_orders(columns: dict[str, ColumnStats], reading: Reading, place: str) -> dict[str, DateOrder]:
    """The order of each column that holds only dates."""
    stated, votes = reading.options.date_order, _votes(columns, ORDERS)
    chosen: dict[str, DateOrder] = {}
    for name, stats in columns.items():
        possible = [order for order in ([stated] if stated else ORDERS) if stats.reads_as(order)]
        if not possible or not stats.values:
            continue
        order = chosen[name] = max(possible, key=lambda order: votes[order])
        example = stats.seen.get("order")
        if len(possible) < len(ORDERS) or example:
            reading.read_as.date_order = reading.read_as.date_order or order
        if example and len(possible) > 1 and sum(votes[other] > 0 for other in possible) != 1:
            message = f"In column {quoted(name)}, no date shows the order of day and month: {quoted(example.text)} "
            message += f"on {place} {example.line} was read as {_ORDER_WORDS[order]}."
            remedy = f"If that is wrong, set date_order={next(other for other in possible if other != order)}."
            reading.findings.append(UNSURE_ORDER(message, remedy=remedy, column=name, line=example.line))
    return chosen


def _votes(columns: dict[str, ColumnStats], styles: Sequence[Style]) -> Counter[Style]:
    """How many columns can be read in one style alone."""
    possible = ([style for style in styles if stats.reads_as(style)] for stats in columns.values())
    return Counter(fitting[0] for fitting in possible if len(fitting) == 1)
