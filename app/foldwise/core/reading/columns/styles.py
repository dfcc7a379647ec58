"""Chooses the decimal mark and the date order. A file has one of each, so clear columns settle unclear ones."""

from collections import Counter
from collections.abc import Sequence

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.reading.cells.reading import Reading
from foldwise.core.reading.columns.dates import ORDER_WORDS, ORDERS
from foldwise.core.reading.columns.numbers import MARKS
from foldwise.core.reading.columns.stats import ColumnStats, Example, Style
from foldwise_client.errors import quoted
from foldwise_client.schemas.reading import DateOrder, DecimalMark

UNSURE_DECIMAL = finding_kind("ambiguous_decimal", "warning", "A mark in numbers could be decimal or for thousands.")
UNSURE_ORDER = finding_kind("ambiguous_date_order", "warning", "Dates could be day-first or month-first.")


def choose_decimal(columns: dict[str, ColumnStats], reading: Reading) -> DecimalMark:
    """Give the file's decimal mark, and report the columns whose numbers could be read in another way."""
    if reading.options.decimal:
        return reading.options.decimal

    votes = _votes(columns, MARKS)
    if reading.read_as.format != "csv":
        # Typed numbers arrive spelled with a point, which no text column may outvote.
        del votes[","]
    reading.read_as.decimal_shown = len(votes) == 1

    unclear = {}
    for name, stats in columns.items():
        if stats.depends_on_mark and stats.reads_as(".") and stats.reads_as(","):
            unclear[name] = stats.depends_on_mark
    has_semicolons = reading.read_as.delimiter == ";"
    mark = _likeliest_mark(votes, list(unclear.values()), has_semicolons=has_semicolons)

    if mark == reading.read_as.delimiter:
        # Decimal commas in a comma-separated file are odd enough to report, even when they are clear.
        name = next(name for name, stats in columns.items() if _needs_decimal_comma(stats))
        _report_unclear_mark(name, columns[name].unreadable["."], mark, reading)
    elif not reading.read_as.decimal_shown:
        for name, example in unclear.items():
            is_ordinary_point = mark == "." and "," not in example.text and not has_semicolons
            if not is_ordinary_point:
                _report_unclear_mark(name, example, mark, reading)
    return mark


def choose_orders(columns: dict[str, ColumnStats], reading: Reading) -> dict[str, DateOrder]:
    """Give the order of each column that holds only dates."""
    read_as = reading.read_as
    allowed_orders = [reading.options.date_order] if reading.options.date_order else ORDERS
    votes = _votes(columns, ORDERS)

    chosen: dict[str, DateOrder] = {}
    for name, stats in columns.items():
        possible = [order for order in allowed_orders if stats.reads_as(order)]
        if not possible or not stats.values:
            continue
        order = max(possible, key=lambda order: votes[order])
        chosen[name] = order

        if len(possible) < len(ORDERS) or stats.depends_on_order:
            read_as.date_orders[name] = order
            read_as.date_order = read_as.date_order or order

        other_orders = [other for other in possible if other != order]
        orders_with_votes = [candidate for candidate in possible if votes[candidate]]
        is_settled_by_others = len(orders_with_votes) == 1
        if stats.depends_on_order and other_orders and not is_settled_by_others:
            _report_unclear_order(name, stats.depends_on_order, order, other_orders[0], reading)
    return chosen


def _needs_decimal_comma(stats: ColumnStats) -> bool:
    return stats.reads_as(",") and not stats.reads_as(".")


def _votes(columns: dict[str, ColumnStats], styles: Sequence[Style]) -> Counter[Style]:
    """Count, for each style, the columns that no other of these styles can read."""
    votes: Counter[Style] = Counter()
    for stats in columns.values():
        fitting = [style for style in styles if stats.reads_as(style)]
        if len(fitting) == 1:
            votes[fitting[0]] += 1
    return votes


def _likeliest_mark(votes: Counter[Style], unclear: list[Example], *, has_semicolons: bool) -> DecimalMark:
    if not votes:
        has_commas = any("," in example.text for example in unclear)
        return "," if has_semicolons and has_commas else "."
    # Outside semicolon files, 1,2 beside a column of 1.5 is more likely a list of codes than a number.
    votes_to_beat = votes["."]
    if not has_semicolons:
        votes_to_beat *= 2
    return "," if votes[","] > votes_to_beat else "."


def _report_unclear_mark(name: str, example: Example, mark: DecimalMark, reading: Reading) -> None:
    role = "a decimal mark" if mark in example.text else "a thousands mark"
    other_setting = "comma" if mark == "." else "point"
    finding = UNSURE_DECIMAL(
        f"In column {quoted(name)}, {quoted(example.text)} on {reading.place(example.line)} can be read in two ways. "
        f"Its mark was taken for {role}.",
        remedy=f"If that is wrong, set decimal={other_setting}.",
        column=name,
        line=example.line,
    )
    reading.report(finding)


def _report_unclear_order(
    name: str, example: Example, order: DateOrder, other_order: DateOrder, reading: Reading
) -> None:
    finding = UNSURE_ORDER(
        f"In column {quoted(name)}, no date shows the order of day and month: {quoted(example.text)} "
        f"on {reading.place(example.line)} was read as {ORDER_WORDS[order]}.",
        remedy=f"If that is wrong, set date_order={other_order}.",
        column=name,
        line=example.line,
    )
    reading.report(finding)
