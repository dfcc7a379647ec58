"""Decides each column's type from what the survey counted."""

from dataclasses import dataclass, replace
from datetime import date

import pyarrow as pa

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.plain import TIMESTAMP
from foldwise.core.reading.cells.chunks import Reading
from foldwise.core.reading.columns.declared import type_of
from foldwise.core.reading.columns.names import stated_types
from foldwise.core.reading.columns.spellings import mixes_booleans_and_digits, spelled_twice
from foldwise.core.reading.columns.styles import choose_decimal, choose_orders
from foldwise.core.reading.columns.survey import MARKS, ORDERS, ColumnStats, Example
from foldwise_client.errors import Invalid, quoted
from foldwise_client.schemas.reading import ColumnType, DateOrder, DecimalMark

MIXED = finding_kind("mixed_column", "warning", "A column of mostly numbers or dates was read as categories.")
CODES = finding_kind("digits_read_as_category", "info", "Digits that a number would not keep were read as labels.")
SYMBOL = finding_kind("symbol_removed", "info", "A currency or percent sign was taken off a column's numbers.")
MARKER = finding_kind("marker_read_as_gap", "info", "A mark such as a dash among numbers or dates was read as missing.")
RESPELLED = finding_kind("spellings_merged", "warning", "Different spellings in a column became one number.")
FUTURE = finding_kind("year_in_future", "warning", "A year of two digits was read as one in the future.")

_MOSTLY = 0.8


@dataclass(frozen=True)
class ColumnPlan:
    type: ColumnType
    decimal: DecimalMark = "."
    order: DateOrder = "dmy"
    numeric_labels: bool = False
    integers: bool = False
    booleans: bool = False
    """Whether true and false stand among ones and zeros."""
    declared: pa.Field | None = None
    """Set when the cells are stored as they came."""

    @property
    def field(self) -> pa.Field:
        kinds = {
            "number": pa.int64() if self.integers else pa.float64(),
            "category": pa.string(),
            "datetime": TIMESTAMP,
        }
        return pa.field("", kinds[self.type]) if self.declared is None else self.declared


def plan_columns(
    columns: dict[str, ColumnStats], declared: dict[str, pa.Field], reading: Reading, place: str
) -> dict[str, ColumnPlan]:
    stated = stated_types(list(columns), reading)
    undecided = {name: stats for name, stats in columns.items() if stated.get(name) != "category"}
    mark = choose_decimal(undecided, reading, place)
    orders = choose_orders(undecided, reading, place)
    reading.read_as.decimal = mark
    plans = {}
    for name, stats in columns.items():
        column = _Column(name, stats, mark, orders.get(name), reading, place)
        plans[name] = column.plan(declared.get(name), stated.get(name))
    return plans


@dataclass(frozen=True)
class _Column:
    name: str
    stats: ColumnStats
    mark: DecimalMark
    order: DateOrder | None
    reading: Reading
    place: str

    def plan(self, declared: pa.Field | None, stated: ColumnType | None) -> ColumnPlan:
        if declared is not None and (kind := type_of(declared)):
            codes = kind == "number" and not stated and self._holds_codes()
            return ColumnPlan("category" if codes else kind, declared=declared)
        plan = self.confirm(stated) if stated else self.infer()
        return replace(plan, declared=declared) if plan.type == "category" else plan

    def infer(self) -> ColumnPlan:
        stats, reading = self.stats, self.reading
        if not stats.values:
            return ColumnPlan("category" if "marker" in stats.seen or reading.has_types else "number")
        spellings = pa.array([], pa.string()) if stats.spellings is None else stats.spellings
        if stats.reads_as(self.mark) and len(stats.symbols) < 2:
            # Programs that write text differ over 8 and 8.0, but none adds a zero to a fraction by itself.
            twins = spelled_twice(spellings, self.mark, fractions_only=not reading.has_types)
            if not self._holds_codes() and not self._keeps_spellings(twins):
                return self._noted(ColumnPlan("number", self.mark, integers=stats.integers))
        elif mixes_booleans_and_digits(spellings, reading.read_as.missing_values):
            self._warn_of_spellings("true and false were read as the 1 and 0 that stand beside them")
            return ColumnPlan("number", integers=True, booleans=True)
        elif self.order:
            return self._noted(ColumnPlan("datetime", order=self.order))
        else:
            self._warn_if_mixed()
        return ColumnPlan("category")

    def _holds_codes(self) -> bool:
        code = self.stats.seen.get("leading_zero") or self.stats.seen.get("too_long")
        if code is None or self.stats.fractional:
            return False
        cause = "has a leading zero" if "leading_zero" in self.stats.seen else "has more digits than a number keeps"
        self._note_codes(f"{self._at(code)} {cause}", code.line)
        return True

    def _keeps_spellings(self, twins: list[str]) -> bool:
        """Whether two spellings of one number keep the column as text. They do only where the file declares strings."""
        both = " and ".join(map(quoted, twins))
        if twins and self.reading.has_types:
            self._note_codes(f"{both} would become one number", None)
        elif twins:
            self._warn_of_spellings(f"{both} were read as one number")
        return bool(twins) and self.reading.has_types

    def _note_codes(self, cause: str, line: int | None) -> None:
        message = f"Column {quoted(self.name)} was read as categories: {cause}."
        remedy = f"If it holds amounts, set {self._setting('number')}."
        self.reading.findings.append(CODES(message, remedy=remedy, column=self.name, line=line))

    def _warn_of_spellings(self, what: str) -> None:
        remedy = f"If they are different codes, set {self._setting('category')}."
        self.reading.findings.append(
            RESPELLED(f"In column {quoted(self.name)}, {what}.", remedy=remedy, column=self.name)
        )

    def confirm(self, kind: ColumnType) -> ColumnPlan:
        stats, options = self.stats, self.reading.options
        if kind == "category":
            return ColumnPlan(kind, numeric_labels=stats.reads_as("."))
        if kind == "datetime" and (self.order or not stats.values):
            return self._noted(ColumnPlan(kind, order=self.order or "dmy"))
        marks = [self.mark] if options.decimal else [self.mark, *MARKS]
        if kind == "number" and (mark := next(filter(stats.reads_as, marks), None)):
            return self._noted(ColumnPlan(kind, mark, integers=stats.integers and stats.values > 0))
        style = self.mark if kind == "number" else options.date_order or max(ORDERS, key=stats.fits.__getitem__)
        raise Invalid(
            "wrong_type",
            f"Column {quoted(self.name)} is to hold {kind}s, but {self._at(stats.misfit[style])} is not one.",
            remedy=f"Correct it, list it in missing_values, or set {'decimal' if kind == 'number' else 'date_order'}.",
            field="types",
        )

    def _warn_if_mixed(self) -> None:
        stats, options = self.stats, self.reading.options
        order = options.date_order or max(ORDERS, key=stats.fits.__getitem__)
        numbers, dates = max(stats.fits[mark] for mark in MARKS), max(stats.fits[order] for order in ORDERS)
        # Under the other mark or order, the values that this one rejects may be readable.
        both_marks = stats.fits["."] + stats.fits[","] >= stats.values and stats.fractional
        both_orders = stats.fits["dmy"] + stats.fits["mdy"] >= stats.values
        if max(numbers, dates) < _MOSTLY * stats.values and not (both_marks or both_orders):
            return
        style, kind, option = (self.mark, "number", "decimal") if numbers >= dates else (order, "date", "date_order")
        message = f"Column {quoted(self.name)} looks like {kind}s but was read as categories: "
        if example := stats.misfit.get(style):
            message += f"{self._at(example)} is not a {kind} in the style of the rest."
            remedy = f"Correct the value, list it in missing_values if it means missing, or set {option}."
        else:
            message += f"it mixes the signs {' and '.join(sorted(stats.symbols))}."
            remedy = f"Use one unit, or set {self._setting('number')} to ignore the signs."
        remedy += f" If they are labels, set {self._setting('category')}."
        self.reading.findings.append(MIXED(message, remedy=remedy, column=self.name, line=example and example.line))

    def _noted(self, plan: ColumnPlan) -> ColumnPlan:
        remedy = f"To keep the text as it is, set {self._setting('category')}."
        if marker := self.stats.seen.get("marker"):
            message = f"In column {quoted(self.name)}, {self._at(marker)} and its like were read as missing."
            self.reading.findings.append(MARKER(message, remedy=remedy, column=self.name, line=marker.line))
        future = self.stats.seen.get(f"future {plan.order}")
        if future and plan.type == "datetime" and not self.reading.options.latest_year:
            message = f"In column {quoted(self.name)}, the two-digit year of {self._at(future)} was put in the future."
            advice = f"If such dates are in the past, set latest_year={date.today().year}."
            self.reading.findings.append(FUTURE(message, remedy=advice, column=self.name, line=future.line))
        if self.stats.symbols:
            signs = " and ".join(sorted(self.stats.symbols))
            message = f"Column {quoted(self.name)} was read as numbers, as written but without {signs}."
            self.reading.findings.append(SYMBOL(message, remedy=remedy, column=self.name))
        return plan

    def _at(self, example: Example) -> str:
        return f"{quoted(example.text)} on {self.place} {example.line}"

    def _setting(self, kind: ColumnType) -> str:
        return f"types={self.name}:{kind}"
