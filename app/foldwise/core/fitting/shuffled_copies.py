"""A split whose test rows are repeated, with one column shuffled in each copy. Permutation importance predicts it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from foldwise.core.data.arrays import Ints
from foldwise.core.fitting.features import Prepared
from foldwise.core.fitting.split import CacheKey, Split
from foldwise.core.models.spec import ModelSpec


class Shuffle(NamedTuple):
    """What makes one copy of the test rows."""

    column: str | None
    """None leaves the copy intact."""
    order: Ints
    """For each test row, the position of the test row whose value it gets."""


@dataclass(frozen=True, kw_only=True)
class ShuffledCopies(Split):
    """It has the training rows of the original split. Its `test` is the original's, once for each shuffle."""

    original: Split
    shuffles: Sequence[Shuffle]
    fitted_models: dict[CacheKey, Any] | None
    """Shared by several sets of copies, so that a model is fitted once. None if this is the only set."""

    @classmethod
    def of_split(
        cls, original: Split, shuffles: Sequence[Shuffle], fitted_models: dict[CacheKey, Any] | None
    ) -> "ShuffledCopies":
        as_in_original = {field.name: getattr(original, field.name) for field in fields(Split)}
        as_in_original["test"] = np.tile(original.test, len(shuffles))
        return cls(**as_in_original, original=original, shuffles=shuffles, fitted_models=fitted_models)

    @property
    def is_fold_of_whole_table(self) -> bool:
        return self._has_copies and self.original.is_fold_of_whole_table

    @property
    def keeps_fitted_models(self) -> bool:
        return self._has_copies and self.fitted_models is not None

    def fitted(self, spec: ModelSpec, fit: Callable[[], Any]) -> Any:
        if self.fitted_models is None or not self._has_copies:
            return fit()
        key = (spec.key, self.target_form)
        if key not in self.fitted_models:
            self.fitted_models[key] = fit()
        return self.fitted_models[key]

    def prepared(self, spec: ModelSpec) -> Prepared:
        if not self._has_copies:
            return super().prepared(spec)

        # Only the numpy preprocessing says where its columns come from, and it prepares each feature by itself.
        if spec.default_preprocessing is not None and len(spec.transformers) == 1:
            intact = self.original.for_spec(spec).prepared(spec)
            if intact.feature_of_column is not None:
                return self._shuffled_after_preparing(spec, intact)
        return self._shuffled_before_preparing.for_spec(spec).prepared(spec)

    @property
    def _has_copies(self) -> bool:
        """False for an inner split that is made from this one, whose test rows are plain training rows."""
        return self.train is self.original.train

    @cached_property
    def _latest_prepared(self) -> dict[str, Prepared]:
        """The copies as the latest spec takes them, by its key. They are too large to keep for every spec."""
        return {}

    def _shuffled_after_preparing(self, spec: ModelSpec, intact: Prepared) -> Prepared:
        if spec.key not in self._latest_prepared:
            copies = np.tile(intact.test, (len(self.shuffles), 1, 1))
            for copy, shuffle in zip(copies, self.shuffles, strict=True):
                columns = np.flatnonzero(intact.feature_of_column == shuffle.column)
                copy[:, columns] = intact.test[np.ix_(shuffle.order, columns)]

            self._latest_prepared.clear()
            self._latest_prepared[spec.key] = Prepared(intact.train, copies.reshape(len(self.test), -1))
        return self._latest_prepared[spec.key]

    @cached_property
    def _shuffled_before_preparing(self) -> Split:
        """A split of a new table, which holds the training rows and then the copies."""
        rows = np.concatenate([self.train, self.test])
        test_size = len(self.original.test)

        source_rows = {}
        for copy, shuffle in enumerate(self.shuffles):
            if shuffle.column is not None:
                start = len(self.train) + copy * test_size
                shuffled_rows = rows.copy()
                shuffled_rows[start : start + test_size] = self.original.test[shuffle.order]
                source_rows[shuffle.column] = shuffled_rows

        features = self.context.features.take(rows, source_rows)
        context = replace(self.context, features=features, targets=self.context.targets.take(rows))
        train = np.arange(len(self.train))
        return Split(context, train, np.arange(len(train), len(rows)), self.repeat)
