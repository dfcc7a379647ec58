"""Decides each column's type from what the survey counted, and reports the decisions that could be wrong."""

from dataclasses import dataclass, replace
from datetime import date

import pyarrow as pa

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.reading.cells.reading import Reading
from foldwise.core.reading.columns.conversion import Conversion
from foldwise.core.reading.columns.dates import ORDERS
from foldwise.core.reading.columns.declared import type_of
from foldwise.core.reading.columns.missing import holds_marker
from foldwise.core.reading.columns.names import stated_types
from foldwise.core.reading.columns.numbers import MARKS
from foldwise.core.reading.columns.spellings import mixes_booleans_and_digits, spelled_twice
from foldwise.core.reading.columns.stats import ColumnStats, Example
from foldwise.core.reading.columns.styles import choose_decimal, choose_orders
from foldwise_client.errors import Invalid, quoted
from foldwise_client.schemas.reading import ColumnType, DateOrder, DecimalMark

MIXED = finding_kind("mixed_column", "warning", "A column of mostly numbers or dates was read as categories.")
CODES = finding_kind("digits_read_as_category", "info", "Digits that a number would not keep were read as labels.")
SYMBOL = finding_kind("symbol_removed", "info", "A currency or percent sign was taken off a column's numbers.")
MARKER = finding_kind("marker_read_as_gap", "info", "A mark such as a dash among numbers or dates was read as missing.")
RESPELLED = finding_kind("spellings_merged", "warning", "Different spellings in a column became one number.")
FUTURE = finding_kind("year_in_future", "warning", "A year of two digits was read as one in the future.")

# A category with this share of numbers or dates was probably meant to hold only those.
_MOSTLY = 0.8


def choose_conversions(
    columns: dict[str, ColumnStats], declared: dict[str, pa.Field], reading: Reading
) -> dict[str, Conversion]:
    stated = stated_types(list(columns), reading)
    may_hold_values = {name: stats for name, stats in columns.items() if stated.get(name) != "category"}
    mark = choose_decimal(may_hold_values, reading)
    orders = choose_orders(may_hold_values, reading)
    reading.read_as.decimal = mark

    conversions = {}
    for name, stats in columns.items():
        column = _Column(name, stats, mark, orders.get(name), reading)
        conversions[name] = column.choose_conversion(declared=declared.get(name), stated=stated.get(name))
    return conversions


@dataclass(frozen=True)
class _Column:
    """One column whose type is being decided."""

    name: str
    stats: ColumnStats
    mark: DecimalMark
    """The file's decimal mark."""
    order: DateOrder | None
    """The order of its dates, or None if it holds anything else."""
    reading: Reading

    def choose_conversion(self, *, declared: pa.Field | None, stated: ColumnType | None) -> Conversion:
        """`declared` comes from the file, and `stated` from the caller."""
        declared_type = None if declared is None else type_of(declared)
        if declared_type == "number" and not stated and self._holds_codes():
            declared_type = "category"
        if declared_type:
            return Conversion(declared_type, declared=declared)

        conversion = self._as_stated(stated) if stated else self._infer()
        if conversion.type == "category" and declared is not None:
            return replace(conversion, declared=declared)
        return replace(conversion, keeps_text=self._could_be_read_otherwise(conversion))

    def _infer(self) -> Conversion:
        stats = self.stats
        if not stats.values:
            is_text = stats.marker or self.reading.has_types
            return Conversion("category" if is_text else "number")

        if stats.reads_as(self.mark) and len(stats.symbols) < 2:
            if self._holds_codes() or self._keeps_spellings_apart():
                return Conversion("category")
            return self._as_numbers(self.mark)

        markers = self.reading.read_as.missing_values
        if stats.spellings is not None and mixes_booleans_and_digits(stats.spellings, markers):
            self._warn_of_merged_spellings("true and false were read as the 1 and 0 that stand beside them")
            return Conversion("number", stores_integers=True, has_booleans=True)

        if self.order:
            return self._as_dates(self.order)
        self._warn_if_mixed()
        return Conversion("category")

    def _as_stated(self, stated: ColumnType) -> Conversion:
        """Give the conversion to the caller's type, or refuse a value that does not fit it."""
        stats = self.stats
        if stated == "category":
            return Conversion("category", has_numeric_labels=stats.reads_as("."))

        if stated == "datetime":
            if self.order or not stats.values:
                return self._as_dates(self.order or "dmy")
            raise self._wrong_type(stated, stats.unreadable[self._likeliest_order()], option="date_order")

        marks = [self.mark] if self.reading.options.decimal else [self.mark, *MARKS]
        for mark in marks:
            if stats.reads_as(mark):
                return self._as_numbers(mark)
        raise self._wrong_type(stated, stats.unreadable[self.mark], option="decimal")

    def _as_numbers(self, mark: DecimalMark) -> Conversion:
        self._report_marker()
        self._report_symbols()
        stores_integers = self.stats.all_written_as_integers and self.stats.values > 0
        return Conversion("number", decimal=mark, stores_integers=stores_integers)

    def _as_dates(self, order: DateOrder) -> Conversion:
        self._report_marker()
        example = self.stats.in_future.get(order)
        if example and not self.reading.options.latest_year:
            message = f"In column {quoted(self.name)}, the two-digit year of {self._show(example)} "
            message += "was put in the future."
            remedy = f"If such dates are in the past, set latest_year={date.today().year}."
            self.reading.report(FUTURE(message, remedy=remedy, column=self.name, line=example.line))
        return Conversion("datetime", order=order)

    def _could_be_read_otherwise(self, conversion: Conversion) -> bool:
        """Whether a guess loses something of the text, which this column would need as part of a test table."""
        stats = self.stats
        read_as = self.reading.read_as
        if conversion.type == "category" or not stats.values:
            return stats.spellings is not None and holds_marker(stats.spellings, read_as.missing_values)
        if stats.marker:
            return True
        if conversion.type == "datetime":
            return stats.has_dates_other_than_iso
        mark_was_guessed = read_as.format == "csv" and read_as.decimal_shown is False
        return mark_was_guessed and stats.depends_on_mark is not None

    def _holds_codes(self) -> bool:
        """Whether the column's digits are identifiers, which a number would not keep. If so, that is reported."""
        stats = self.stats
        example = stats.leading_zero or stats.too_long
        if example is None or stats.has_fractions:
            return False
        cause = "has a leading zero" if stats.leading_zero else "has more digits than a number keeps"
        self._report_codes(f"{self._show(example)} {cause}", line=example.line)
        return True

    def _keeps_spellings_apart(self) -> bool:
        """Report two spellings of one number. They keep the column as text only where the file declares strings."""
        if self.stats.spellings is None:
            return False
        # Programs that write text differ over 8 and 8.0, but none adds a zero to a fraction by itself.
        twins = spelled_twice(self.stats.spellings, self.mark, fractions_only=not self.reading.has_types)
        if not twins:
            return False

        both = " and ".join(map(quoted, twins))
        if self.reading.has_types:
            self._report_codes(f"{both} would become one number", line=None)
            return True
        self._warn_of_merged_spellings(f"{both} were read as one number")
        return False

    def _warn_if_mixed(self) -> None:
        """Warn of a category that falls only a little short of being numbers or dates."""
        stats = self.stats
        numbers = max(stats.readable[mark] for mark in MARKS)
        dates = max(stats.readable[order] for order in ORDERS)
        is_mostly_values = max(numbers, dates) >= _MOSTLY * stats.values
        # Under the other mark or order, the values that this one rejects may be readable.
        under_either_mark = stats.readable["."] + stats.readable[","]
        in_either_order = stats.readable["dmy"] + stats.readable["mdy"]
        mixes_marks = stats.has_fractions and under_either_mark >= stats.values
        mixes_orders = in_either_order >= stats.values
        if not (is_mostly_values or mixes_marks or mixes_orders):
            return

        if numbers >= dates:
            noun = "number"
            option = "decimal"
            unreadable = stats.unreadable.get(self.mark)
        else:
            noun = "date"
            option = "date_order"
            unreadable = stats.unreadable.get(self._likeliest_order())

        if unreadable:
            cause = f"{self._show(unreadable)} is not a {noun} in the style of the rest"
            remedy = f"Correct the value, list it in missing_values if it means missing, or set {option}."
        else:
            cause = f"it mixes the signs {self._symbols()}"
            remedy = f"Use one unit, or set {self._setting('number')} to ignore the signs."
        message = f"Column {quoted(self.name)} looks like {noun}s but was read as categories: {cause}."
        remedy += f" If they are labels, set {self._setting('category')}."
        self.reading.report(
            MIXED(message, remedy=remedy, column=self.name, line=unreadable.line if unreadable else None)
        )

    def _likeliest_order(self) -> DateOrder:
        return self.reading.options.date_order or max(ORDERS, key=lambda order: self.stats.readable[order])

    def _report_codes(self, cause: str, *, line: int | None) -> None:
        message = f"Column {quoted(self.name)} was read as categories: {cause}."
        remedy = f"If it holds amounts, set {self._setting('number')}."
        self.reading.report(CODES(message, remedy=remedy, column=self.name, line=line))

    def _warn_of_merged_spellings(self, what_happened: str) -> None:
        message = f"In column {quoted(self.name)}, {what_happened}."
        remedy = f"If they are different codes, set {self._setting('category')}."
        self.reading.report(RESPELLED(message, remedy=remedy, column=self.name))

    def _report_marker(self) -> None:
        marker = self.stats.marker
        if marker:
            message = f"In column {quoted(self.name)}, {self._show(marker)} and its like were read as missing."
            self.reading.report(MARKER(message, remedy=self._how_to_keep_text(), column=self.name, line=marker.line))

    def _report_symbols(self) -> None:
        if self.stats.symbols:
            message = f"Column {quoted(self.name)} was read as numbers, as written but without {self._symbols()}."
            self.reading.report(SYMBOL(message, remedy=self._how_to_keep_text(), column=self.name))

    def _wrong_type(self, stated: ColumnType, unreadable: Example, *, option: str) -> Invalid:
        message = f"Column {quoted(self.name)} is to hold {stated}s, but {self._show(unreadable)} is not one."
        remedy = f"Correct it, list it in missing_values, or set {option}."
        return Invalid("wrong_type", message, remedy=remedy, field="types")

    def _show(self, example: Example) -> str:
        return f"{quoted(example.text)} on {self.reading.place(example.line)}"

    def _symbols(self) -> str:
        return " and ".join(sorted(self.stats.symbols))

    def _how_to_keep_text(self) -> str:
        return f"To keep the text as it is, set {self._setting('category')}."

    def _setting(self, column_type: ColumnType) -> str:
        return f"types={self.name}:{column_type}"
