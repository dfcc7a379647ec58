"""One split of the rows. A preprocessing step that several models share is fitted on it once."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.data.request import ResolvedCV
from foldwise.core.fitting import numpy_preprocessing
from foldwise.core.fitting.features import Features, Prepared
from foldwise.core.models.libraries.tree import build
from foldwise.core.models.pipelines import is_sampler
from foldwise.core.models.spec import ModelSpec
from foldwise.core.models.training import Training
from foldwise.core.splitting.inner import InnerFolds, inner_plan
from foldwise.core.splitting.plan import Plan
from foldwise.core.tasks.targets import Targets

# Prepared matrices are kept for the next model only while they are this small in all.
KEPT_CELLS = 20_000_000
# Up to here, scaled and unscaled models share one encoding. Beyond, a spare copy costs too much memory.
SHARED_ROWS = 50_000


@dataclass(frozen=True)
class FitContext:
    features: Features
    targets: Targets
    cv: ResolvedCV
    shortcuts: bool = True
    threads: Callable[[bool], int] = field(default=lambda wanted: 1)
    """Lets what follows use the idle cores if they are wanted, or else one, and says how many that is."""
    tally: Counter[str] = field(default_factory=Counter)
    """Counts the `fits` that are made."""


@dataclass(frozen=True)
class Split:
    context: FitContext
    train: Ints
    test: Ints
    repeat: int
    partition: Ints | None = None
    """The outer fold that tests each row in this repeat."""
    reversed_classes: bool = False
    log_target: bool = False
    _prepared: dict[tuple[object, ...], Prepared] = field(default_factory=dict)
    _bins: dict[tuple[object, ...], Any] = field(default_factory=dict)
    _inner: dict[InnerFolds, Plan] = field(default_factory=dict)
    _place: object = None

    @classmethod
    def of(cls, context: FitContext, plan: Plan, index: int) -> "Split":
        return cls(context, *plan.split(index), index // plan.folds, plan.test_fold[index // plan.folds])

    def for_spec(self, spec: ModelSpec) -> "Split":
        """This split, with the target as the spec wants it."""
        reverse = spec.positive_is_one and not self.context.targets.positive
        return (
            replace(self, reversed_classes=reverse, log_target=spec.log_target) if reverse or spec.log_target else self
        )

    @cached_property
    def classes(self) -> Ints:
        """The classes among the training rows. A model knows each by its place here, as XGBoost demands."""
        if not self.context.targets.classes:
            return np.zeros(0, dtype=int)
        return np.flatnonzero(np.bincount(self.context.targets.y[self.train]))[:: -1 if self.reversed_classes else 1]

    @cached_property
    def y(self) -> Array:
        y = self.context.targets.y[self.train]
        y = np.log1p(y) if self.log_target else y
        return np.argsort(self.classes)[np.searchsorted(np.sort(self.classes), y)] if len(self.classes) else y

    @property
    def weight(self) -> Floats | None:
        weight = self.context.targets.weight
        return None if weight is None else weight[self.train]

    def training(self, spec: ModelSpec) -> Training:
        # LightGBM takes no more than 31 bits.
        seed, targets = (self.context.cv.seed + self.repeat) % 2**31, self.context.targets
        labels = [targets.labels[code] for code in self.classes]
        if spec.takes_frame:
            groups = None if targets.group is None else targets.group[self.train]
            return Training(seed, labels, [], [], y=self.y, groups=groups)
        features = self.context.features.only(spec.features)
        numbers, categories = features.positions(self.train)
        names = (*features.number_names, *features.category_names)
        texts = range(len(names), len(names) + len(features.texts))
        dates = [texts.stop + place for place in range(len(features.dates(numbers)) * spec.date_parts)]
        return Training(seed, labels, numbers or [0] * (not categories and not texts), categories, texts, dates, names)

    def prepared(self, spec: ModelSpec, steps: int | None = None) -> Prepared:
        """The training and test rows after the spec's transformers, or after the first `steps` of them."""
        nodes, features = [node for _, node in spec.transformers[:steps]], self.context.features
        if spec.estimator.adapter.takes_time:
            return features.only(spec.features).in_series(self.context.targets.time, self.train, self.test)
        scale = None
        if not spec.takes_frame:
            features = features.only(spec.features)
            scale = numpy_preprocessing.scaling_of(spec, features) if self.context.shortcuts else None
            if not nodes:
                return features.prepared(self.train, self.test, date_parts=spec.date_parts)
            if scale and len(nodes) == 1:
                return self._in_numpy(features, spec.features, scale)
            if self.context.shortcuts and len(nodes) == 1 and numpy_preprocessing.is_native(spec, features):
                return self._kept(
                    (spec.features, "native"), lambda: numpy_preprocessing.native(features, self.train, self.test)
                )

        def transformed() -> Prepared:
            if not nodes:
                return features.framed(spec.features, self.train, self.test)
            before, step = self.prepared(spec, len(nodes) - 1), build(nodes[-1], self.training(spec))
            y = self.y if before.y is None else before.y
            self.context.threads(False)
            if is_sampler(nodes[-1]):
                train, y = step.fit_resample(before.train, y)
                return Prepared(train, before.test, y=y)
            return Prepared(step.fit_transform(before.train, y), step.transform(before.test), y=before.y)

        seen = (spec.features, spec.takes_frame, scale, self.reversed_classes, self.log_target)
        return self._kept((*seen, *(node.key for node in nodes)), transformed)

    def inner_plan(self, folds: InnerFolds) -> Plan:
        """The inner folds of tuning. Their rows are numbered within this split's training rows."""
        if folds not in self._inner:
            outer = None if self.partition is None else self.partition[self.train]
            self._inner[folds] = inner_plan(self.context.targets.take(self.train), self.context.cv, folds, outer)
        return self._inner[folds]

    def inner(self, folds: InnerFolds, index: int) -> "Split":
        train, test = self.inner_plan(folds).split(index)
        return replace(self, train=self.train[train], test=self.train[test], _inner={}, _bins={}, _place=(folds, index))

    def bins(self, spec: ModelSpec, settings: object, make: Callable[[], Any]) -> Any:
        """A boosting library's binned copy of the training rows. Only the latest is kept, since it is large."""
        steps = (spec.features, *(node.key for _, node in spec.transformers), spec.estimator.name)
        if (key := (*steps, self.reversed_classes, self.log_target, settings)) not in self._bins:
            self._bins.clear()
            self._bins[key] = make()
        return self._bins[key]

    def _in_numpy(self, features: Features, names: tuple[str, ...], scale: str) -> Prepared:
        def prepare() -> Prepared:
            if scale == "standard" and features.category_names and len(self.train) <= SHARED_ROWS:
                return numpy_preprocessing.standardised(self._in_numpy(features, names, "none"))
            return numpy_preprocessing.prepare(features, self.train, self.test, scale=scale == "standard")

        return self._kept((names, scale), prepare)

    def _kept(self, key: tuple[object, ...], prepare: Callable[[], Prepared]) -> Prepared:
        if (key := (self._place, *key)) not in self._prepared:
            if sum(kept.train.size for kept in self._prepared.values()) > KEPT_CELLS:
                self._prepared.clear()
            self._prepared[key] = prepare()
        return self._prepared[key]
