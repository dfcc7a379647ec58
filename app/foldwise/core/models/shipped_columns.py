"""Reads a user's data frame into what default preprocessing expects, with steps that need only pandas."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from foldwise.core.data.arrays import Ints
from foldwise.core.data.periods import PERIOD_FORMATS
from foldwise.core.data.table import Table
from foldwise.core.models.libraries.tree import Importable, Node
from foldwise.core.models.spec import ModelSpec
from foldwise.core.models.steps import FUNCTION_TRANSFORMER, PIPELINE
from foldwise.core.models.training import Training

NUMERIC_LEVEL = re.compile(r"-?\d+(\.\d*[1-9])?")
METHODCALLER = Importable("operator", "methodcaller")
COLUMN_TRANSFORMER = Importable("sklearn.compose", "ColumnTransformer")

Steps = list[tuple[str, Node]]


def _method(name: str, *args: Any, **params: Any) -> tuple[str, Node]:
    """Make a named step that calls one method of the data frame."""
    return name, FUNCTION_TRANSFORMER(METHODCALLER(name, *args, **params))


def _to_datetime(date_format: str) -> tuple[str, Node]:
    return _method("apply", Importable("pandas", "to_datetime"), utc=True, format=date_format)


AS_NUMBER = [_method("replace", r"^\s*$", float("nan"), regex=True), _method("astype", "float64")]
AS_CATEGORY = [_method("astype", "str")]
# One missing value makes pandas hold whole numbers as floats.
AS_NUMERIC_CATEGORY = [*AS_CATEGORY, _method("replace", r"\.0$", "", regex=True)]
AS_TEXT = [_method("astype", "str"), _method("fillna", "")]
# Any other way to write a date would have to be guessed.
AS_DATE = [_to_datetime("ISO8601")]
DATE_AS_DAYS = [
    _method("sub", Importable("pandas", "Timestamp")(0, tz="UTC")),
    _method("div", Importable("pandas", "Timedelta")(days=1)),
]


class ShippedColumns:
    """A spec's features, in the order in which the service lays them out: numbers, categories, texts and dates."""

    def __init__(self, spec: ModelSpec, table: Table, text: Sequence[str]) -> None:
        self.table = table
        self.recodings = {recoding.column: recoding for recoding in spec.recodings}
        self.texts = [name for name in spec.features if name in text]

        others = [name for name in spec.features if name not in text and name not in self.recodings]
        self.categories = [name for name in others if table.columns[name].type == "category"]
        self.numbers = [name for name in others if name not in self.categories] + list(self.recodings)
        self.dates = [name for name in self.numbers if self._is_date(name)] if spec.date_parts else []

    def training(self, rows: Ints, seed: int) -> Training:
        """Say where each kind of column stands, as a split's `Training` would."""
        names = self.numbers + self.categories
        first_category = len(self.numbers)
        first_text = len(names)
        texts = range(first_text, first_text + len(self.texts))
        return Training(
            seed,
            labels=[],
            numbers=[position for position, name in enumerate(self.numbers) if self.table.columns[name].distinct],
            categories=list(range(first_category, first_text)),
            texts=texts,
            dates=list(range(texts.stop, texts.stop + len(self.dates))),
            names=names,
            documents=[self._documents(name, rows) for name in self.texts],
        )

    def reading_step(self) -> Node:
        """Make the ColumnTransformer that picks the columns by name, and gives each its type."""
        readings = [(name, *self._as_number(name)) for name in self.numbers]
        readings += [(name, *self._as_category(name)) for name in self.categories]
        readings += [(name, "text", AS_TEXT) for name in self.texts]
        readings += [(name, "moment", self._as_date(name)) for name in self.dates]

        # Neighbours that are read alike share one transformer.
        transformers: list[tuple[str, Node, list[str]]] = []
        for (kind, steps), alike in groupby(readings, key=lambda reading: reading[1:]):
            names = [name for name, _, _ in alike]
            transformers.append((f"{kind}_{len(transformers)}", PIPELINE(steps), names))
        return replace(COLUMN_TRANSFORMER(transformers), gives_frames=True)

    def _is_date(self, name: str) -> bool:
        if name in self.recodings:
            return self.recodings[name].period_format is not None
        return self.table.columns[name].type == "datetime"

    def _as_number(self, name: str) -> tuple[str, Steps]:
        """Give the steps that read a column as a number, with a name for that way of reading."""
        if self._is_date(name):
            return "datetime", [*self._as_date(name), *DATE_AS_DAYS]
        if name not in self.recodings:
            return "number", AS_NUMBER

        order = self.recodings[name].order
        ranks = {level: float(rank) for rank, level in enumerate(order)}
        _, as_category = self._as_category(name)
        return "rank", [*as_category, _method("apply", METHODCALLER("map", ranks))]

    def _as_category(self, name: str) -> tuple[str, Steps]:
        """Give the steps that read a column as a category, with a name for that way of reading."""
        levels = self.table.values(name).levels
        if all(NUMERIC_LEVEL.fullmatch(level) for level in levels):
            return "code", AS_NUMERIC_CATEGORY

        # pandas reads text such as TRUE as a boolean, and writes that as True.
        spellings = {level.capitalize(): level for level in levels}
        is_boolean = len(levels) == 2 and spellings.keys() == {"True", "False"}
        if is_boolean and spellings.keys() != set(levels):
            return "boolean", [*AS_CATEGORY, _method("replace", spellings)]
        return "category", AS_CATEGORY

    def _as_date(self, name: str) -> Steps:
        if name not in self.recodings:
            return AS_DATE

        format_name = str(self.recodings[name].period_format)
        period_format = PERIOD_FORMATS[format_name]
        steps = list(AS_CATEGORY)
        if period_format.replacements:
            steps.append(_method("replace", dict(period_format.replacements), regex=True))
        steps.append(_to_datetime(period_format.strptime))
        return steps

    def _documents(self, name: str, rows: Ints) -> list[str]:
        values = self.table.values(name).take(rows)
        # A missing value's code is -1, which picks the empty string.
        text_of_code = np.array([*values.levels, ""], dtype=object)
        documents: list[str] = text_of_code[values.data].tolist()
        return documents
