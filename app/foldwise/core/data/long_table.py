"""Reads a long table of scores, which has one row for each try of a model on an item."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.core.data import role_columns
from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.data.table import Table, Values
from foldwise_client.errors import Invalid, quoted
from foldwise_client.schemas.requests import EvaluationRequest, as_list

SCORE_OF_WORD = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


@dataclass(frozen=True, kw_only=True)
class LongTable:
    """The tries, which are the rows that have a score. Items and models are numbered in the order of the table."""

    rows: Ints
    """The position of each try in the dataset."""
    score: Floats
    item: Ints
    model: Ints
    first_tries: Ints
    """For each item, the position of its first try among the tries."""
    model_names: list[str]
    key_columns: list[Values]

    @classmethod
    def read(cls, table: Table, request: EvaluationRequest) -> "LongTable":
        assert request.model_column is not None
        all_scores = _read_scores(table, request.target)
        rows = np.flatnonzero(~all_scores.missing)
        scores = all_scores.take(rows)
        role_columns.require_finite(request.target, scores, rows, field="target")

        key_columns = [role_columns.complete(table, name, rows, field="key") for name in as_list(request.key)]
        key_codes = role_columns.joint_codes(key_columns)
        assert key_codes is not None
        item, first_tries = _in_order_of_appearance(key_codes)

        names = role_columns.complete(table, request.model_column, rows, field="model_column")
        name_codes, _ = names.codes()
        model, first_tries_of_models = _in_order_of_appearance(name_codes)

        return cls(
            rows=rows,
            score=scores.data,
            item=item,
            model=model,
            first_tries=first_tries,
            model_names=[names.spell(value) for value in names.data[first_tries_of_models]],
            key_columns=key_columns,
        )

    @property
    def items(self) -> int:
        return len(self.first_tries)

    @property
    def item_rows(self) -> Ints:
        """The position in the dataset of each item's first row, which stands for the item."""
        return self.rows[self.first_tries]

    def try_counts(self, model_name: str) -> Ints:
        """Count a model's tries on each item."""
        tries = self._tries_of_model[model_name]
        return np.bincount(self.item[tries], minlength=self.items)

    def mean_scores(self, model_name: str) -> Floats:
        """Average a model's tries on each item. An item that it lacks gets NaN."""
        tries = self._tries_of_model[model_name]
        sums = np.bincount(self.item[tries], weights=self.score[tries], minlength=self.items)
        with np.errstate(invalid="ignore"):
            return np.asarray(sums / self.try_counts(model_name))

    def item_name(self, item: int) -> str:
        """Spell an item's key."""
        first_try = self.first_tries[item]
        return ", ".join(column.spell(column.data[first_try]) for column in self.key_columns)

    def require_one_value_per_item(self, table: Table, name: str, *, field: str) -> None:
        """Refuse a column that is to describe items, if two rows of one item disagree in it."""
        codes, _ = table.values(name).take(self.rows).codes()
        first_try_of_same_item = self.first_tries[self.item]
        disagreeing = np.flatnonzero(codes != codes[first_try_of_same_item])
        if not disagreeing.size:
            return

        later_try = disagreeing[0]
        first_try = first_try_of_same_item[later_try]
        raise Invalid(
            "varies_within_item",
            f"Rows {self.rows[first_try]} and {self.rows[later_try]} are both of the item "
            f"{quoted(self.item_name(self.item[later_try]))}, but differ in {quoted(name)}.",
            remedy="Choose a column that describes the item. If those are different items, add the column to `key`.",
            field=field,
        )

    @cached_property
    def _tries_of_model(self) -> dict[str, Ints]:
        by_model = np.argsort(self.model, kind="stable")
        ends = np.cumsum(np.bincount(self.model))
        return dict(zip(self.model_names, np.split(by_model, ends[:-1]), strict=True))


def _read_scores(table: Table, name: str) -> Values:
    """Read the scores as numbers. Harnesses often log a right answer as true, which counts as 1."""
    values = table.values(name)
    if values.type == "number":
        return values

    # The extra entry at the end is for a missing cell, whose code is -1.
    score_by_code = np.full(len(values.levels) + 1, np.nan)
    for code, level in enumerate(values.levels):
        score = SCORE_OF_WORD.get(level.strip().casefold())
        if score is None:
            row = np.flatnonzero(values.data == code)[0]
            raise Invalid(
                "wrong_column_type",
                f"A score is a number, or true or false, but {quoted(name)} holds {quoted(level)} in row {row}.",
                remedy="Write the scores as numbers, and leave a cell empty where there is none.",
                field="target",
            )
        score_by_code[code] = score
    return Values("number", score_by_code[values.data])


def _in_order_of_appearance(codes: Ints) -> tuple[Ints, Ints]:
    """Number the codes again, in the order in which they first appear. Give the positions where they do, too."""
    _, first_positions = np.unique(codes, return_index=True)
    new_number_of_code = np.argsort(np.argsort(first_positions))
    return new_number_of_code[codes], np.sort(first_positions)
