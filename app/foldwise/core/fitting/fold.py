"""One split of the data, preprocessed at most once for each recipe."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Array, Floats, Ints
from foldwise.core.fitting.features import Features
from foldwise.core.fitting.recipe import Prepared, Recipe, apply_steps, prepare
from foldwise.core.fitting.shortcuts import fast_recipe
from foldwise.core.sample import Sample
from foldwise.core.splitting.inner import inner_plan
from foldwise.core.splitting.plan import Plan
from foldwise.schemas.filled import FilledCV

# Prepared matrices are kept for the next model only while they are this small in all.
KEPT_CELLS = 20_000_000
# Up to here, scaled and unscaled models share one encoding. Beyond, a spare copy costs too much memory.
SHARED_ROWS = 50_000


@dataclass(frozen=True)
class Problem:
    features: Features
    sample: Sample
    cv: FilledCV
    shortcuts: bool = True
    threads: Callable[[], int] = field(default=lambda: 1)
    """Asked before each fit, since cores fall idle while a fold is being tuned."""


@dataclass(frozen=True)
class Fold:
    problem: Problem
    train: Ints
    test: Ints
    repeat: int
    _prepared: dict[tuple[object, Recipe], Prepared] = field(default_factory=dict)
    _inner: dict[int, Plan] = field(default_factory=dict)
    _place: object = None

    @property
    def seed(self) -> int:
        """For every `random_state` left unset. LightGBM takes no more than 31 bits."""
        return (self.problem.cv.seed + self.repeat) % 2**31

    @cached_property
    def present(self) -> Ints:
        """The classes among the training rows."""
        return np.flatnonzero(np.bincount(self.problem.sample.target[self.train]))

    @cached_property
    def target(self) -> Array:
        """Training targets. Classes are renumbered without holes, as XGBoost demands."""
        target = self.problem.sample.target[self.train]
        return np.searchsorted(self.present, target) if self.problem.sample.classes else target

    @property
    def weight(self) -> Floats | None:
        weight = self.problem.sample.weight
        return None if weight is None else weight[self.train]

    def prepared(self, recipe: Recipe) -> Prepared:
        key = (self._place, recipe)
        if key not in self._prepared:
            if sum(kept.train.size for kept in self._prepared.values()) > KEPT_CELLS:
                self._prepared.clear()
            self._prepared[key] = self._prepare(recipe)
        return self._prepared[key]

    def inner_plan(self, folds: int) -> Plan:
        """Its rows count within this fold's training rows."""
        if folds not in self._inner:
            self._inner[folds] = inner_plan(self.problem.sample.take(self.train), self.problem.cv, folds)
        return self._inner[folds]

    def inner(self, folds: int, index: int) -> "Fold":
        train, test = self.inner_plan(folds).split(index)
        return Fold(self.problem, self.train[train], self.train[test], self.repeat, self._prepared, {}, (folds, index))

    def _prepare(self, recipe: Recipe) -> Prepared:
        if recipe.has_steps:
            plain = self.prepared(replace(recipe, steps="[]"))
            return apply_steps(plain, recipe, self.problem.sample, self.train, self.seed)
        features = self.problem.features.only(recipe.features)
        if not (self.problem.shortcuts and fast_recipe.applies(features, recipe)):
            return prepare(features, recipe, self.train, self.test)
        if recipe.scale == "standard" and features.category_names and len(self.train) <= SHARED_ROWS:
            return fast_recipe.standardised(self.prepared(replace(recipe, scale="none")))
        return fast_recipe.prepare_fast(features, recipe, self.train, self.test)
