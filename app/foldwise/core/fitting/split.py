"""One split of the rows. A preprocessing step that several models share is fitted on it once."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.data.request import ResolvedCV
from foldwise.core.fitting import numpy_preprocessing
from foldwise.core.fitting.features import Features, Prepared
from foldwise.core.fitting.model_target import ModelTarget
from foldwise.core.models.libraries.tree import Node, build
from foldwise.core.models.pipelines import read_node
from foldwise.core.models.spec import ModelSpec
from foldwise.core.models.steps import is_sampler
from foldwise.core.models.target_form import PLAIN, TargetForm, target_form
from foldwise.core.models.training import Training, seed_of
from foldwise.core.splitting.inner import InnerFolds, inner_plan
from foldwise.core.splitting.plan import Plan
from foldwise.core.tasks.outputs import Outputs
from foldwise.core.tasks.targets import Targets

# Prepared matrices are kept for the next model only while they are this small in all.
KEPT_CELLS = 20_000_000
# Up to here, scaled and unscaled models share one encoding. Beyond, a spare copy costs too much memory.
SHARED_ROWS = 50_000

CacheKey = tuple[object, ...]
InnerOutputs = dict[int, dict[CacheKey, Outputs]]
"""Predictions on inner folds, by the first test row of the outer split that they serve."""


@dataclass(frozen=True)
class FitContext:
    """What all the splits of an evaluation have in common."""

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
    """Training and test rows, with what has been prepared from them so far."""

    context: FitContext
    train: Ints
    test: Ints
    repeat: int
    partition: Ints | None = None
    """The outer fold that tests each row in this repeat."""
    target_form: TargetForm = PLAIN
    inner_outputs: InnerOutputs = field(default_factory=dict)
    """What `out_of_fold` has predicted so far. The splits of a repeat may share it."""
    before_inner_fit: Callable[[], None] = field(default=lambda: None)
    """Called before each fit of `out_of_fold`, so that a worker times each one by itself."""

    # Copies of a split share these caches. Its inner splits share `_prepared` too, each under its `_inner_fold`.
    _prepared: dict[CacheKey, Prepared] = field(default_factory=dict)
    _bins: dict[CacheKey, Any] = field(default_factory=dict)
    _inner_plans: dict[InnerFolds, Plan] = field(default_factory=dict)
    _own_inner_splits: dict[InnerFolds, list[tuple[Ints, Ints]]] = field(default_factory=dict)
    _inner_fold: tuple[InnerFolds, int] | None = None

    @classmethod
    def of(cls, context: FitContext, plan: Plan, index: int) -> "Split":
        train, test = plan.split(index)
        repeat = index // plan.folds
        return cls(context, train, test, repeat, plan.test_fold[repeat])

    @property
    def is_fold_of_whole_table(self) -> bool:
        """Whether it trains on every row outside its fold, so that it can share inner fits with the other folds."""
        return self.partition is not None and len(self.train) + len(self.test) == self.context.targets.size

    @property
    def keeps_fitted_models(self) -> bool:
        """Whether its models will predict further rows. A shortcut leaves no model that could."""
        return False

    def fitted(self, spec: ModelSpec, fit: Callable[[], Any]) -> Any:
        """Give the model that `fit` makes, unless one was kept."""
        return fit()

    # The target

    def for_spec(self, spec: ModelSpec) -> "Split":
        """Give this split with the target in the form that the spec takes."""
        form = target_form(spec, self.context.targets)
        return self if form == self.target_form else replace(self, target_form=form)

    @cached_property
    def target(self) -> ModelTarget:
        return ModelTarget(self.context.targets, self.train, self.target_form)

    @property
    def classes(self) -> Ints:
        """The classes among the training rows, in the model's order."""
        return self.target.classes

    @property
    def y(self) -> Array:
        """The training rows' target as numbers. A class is its position in `classes`."""
        return self.target.numbers

    @property
    def weight(self) -> Floats | None:
        weight = self.context.targets.weight
        return None if weight is None else weight[self.train]

    # Preprocessing

    @property
    def seed(self) -> int:
        return seed_of(self.context.cv.seed, self.repeat)

    def training(self, spec: ModelSpec) -> Training:
        """Gather the facts about the training rows that the spec's parameters may depend on."""
        targets = self.context.targets
        labels = [targets.labels[code] for code in self.classes]
        known_as = self.target.known_as.tolist()
        if spec.takes_frame:
            groups = None if targets.group is None else targets.group[self.train]
            return Training(self.seed, labels, [], [], classes=known_as, y=self.y, groups=groups)

        features = self._features_of(spec)
        numbers, categories = features.positions(self.train)
        names = (*features.number_names, *features.category_names)
        first_text = len(names)
        texts = range(first_text, first_text + len(features.texts))
        date_count = len(features.dates(numbers)) if spec.date_parts else 0
        return Training(
            self.seed,
            labels,
            # Where no column has a value, a constant one stands in.
            numbers=numbers if numbers or categories or texts else [0],
            categories=categories,
            texts=texts,
            dates=list(range(texts.stop, texts.stop + date_count)),
            names=names,
            documents=[documents[self.train].tolist() for documents in features.texts.values()],
            classes=known_as,
            predicts_classes=targets.task.predicts_classes,
        )

    def prepared(self, spec: ModelSpec) -> Prepared:
        """Give the training and test rows after all the spec's transformers."""
        if spec.estimator.adapter.takes_time:
            return self._features_of(spec).in_series(self.context.targets.period, self.train, self.test)
        return self._after(spec, [step for _, step in spec.transformers])

    def _after(self, spec: ModelSpec, steps: list[Node]) -> Prepared:
        """Give the rows after these first steps of the spec."""
        if not steps and spec.takes_frame:
            return self.context.features.framed(spec.features, self.train, self.test)
        if not steps:
            return self._features_of(spec).prepared(self.train, self.test, date_parts=spec.date_parts)

        scaling_in_numpy = None
        if self.context.shortcuts and not spec.takes_frame:
            features = self._features_of(spec)
            scaling_in_numpy = numpy_preprocessing.scaling_of(spec, features)
            if len(steps) == 1 and scaling_in_numpy:
                return self._encoded_in_numpy(spec, scaling_in_numpy)
            if len(steps) == 1 and numpy_preprocessing.is_native(spec, features):
                return self._kept(
                    spec, ("native",), lambda: numpy_preprocessing.native(features, self.train, self.test)
                )

        key = (scaling_in_numpy, self.target_form, *(step.key for step in steps))
        return self._kept(spec, key, lambda: self._fit_last_step(spec, steps))

    def _fit_last_step(self, spec: ModelSpec, steps: list[Node]) -> Prepared:
        self.context.threads(False)
        part_by_part = self._part_by_part(spec, steps[0]) if len(steps) == 1 else None
        if part_by_part is not None:
            return part_by_part

        before = self._after(spec, steps[:-1])
        step = build(steps[-1], self.training(spec))
        y = self.target.given if before.y is None else before.y
        if is_sampler(steps[-1]):
            resampled_rows, resampled_y = step.fit_resample(before.train, y)
            return Prepared(resampled_rows, before.test, y=resampled_y, steps=before.steps)

        train = step.fit_transform(before.train, y)
        test = step.transform(before.test)
        return Prepared(train, test, y=before.y, steps=(*before.steps, step))

    def _part_by_part(self, spec: ModelSpec, first_step: Node) -> Prepared | None:
        """Run a pipeline's first step by the shortcut for a `ColumnTransformer`, or give None if it does not apply."""
        if not (self.context.shortcuts and spec.takes_frame):
            return None
        features = self.context.features
        table_rows = len(features.frame)
        is_fold_of_table = len(self.train) < table_rows and self.test[0] < table_rows
        if not is_fold_of_table:
            return None

        step = build(first_step, self.training(spec))
        y = self.target.given
        matrices = features.column_parts.fit_and_transform(step, first_step, spec.features, self.train, self.test, y)
        return None if matrices is None else Prepared(*matrices)

    def _encoded_in_numpy(self, spec: ModelSpec, scaling: str) -> Prepared:
        features = self._features_of(spec)
        standardise = scaling == "standard"

        def prepare() -> Prepared:
            if standardise and features.category_names and len(self.train) <= SHARED_ROWS:
                return numpy_preprocessing.standardised(self._encoded_in_numpy(spec, "none"))
            return numpy_preprocessing.prepare(features, self.train, self.test, scale=standardise)

        return self._kept(spec, (scaling,), prepare)

    def _features_of(self, spec: ModelSpec) -> Features:
        return self.context.features.only(spec.features, spec.recodings)

    def _kept(self, spec: ModelSpec, steps_key: CacheKey, prepare: Callable[[], Prepared]) -> Prepared:
        """Prepare the spec's columns, unless the same steps have been run on them already."""
        key = (self._inner_fold, spec.features, spec.recodings, spec.takes_frame, *steps_key)
        if key not in self._prepared:
            kept_cells = sum(kept.train.size for kept in self._prepared.values())
            if kept_cells > KEPT_CELLS:
                self._prepared.clear()
            self._prepared[key] = prepare()
        return self._prepared[key]

    def bins(self, spec: ModelSpec, settings: object, make: Callable[[], Any]) -> Any:
        """Give a boosting library's binned copy of the training rows. Only the latest is kept, since it is large."""
        steps = [step.key for _, step in spec.transformers]
        key = (spec.features, spec.recodings, *steps, spec.estimator.name, self.target_form, settings)
        if key not in self._bins:
            self._bins.clear()
            self._bins[key] = make()
        return self._bins[key]

    # Inner folds

    def inner_plan(self, folds: InnerFolds) -> Plan:
        """Draw the inner folds of tuning. Their rows are numbered within this split's training rows."""
        if folds not in self._inner_plans:
            outer_folds = None if self.partition is None else self.partition[self.train]
            training_rows = self.context.targets.take(self.train)
            self._inner_plans[folds] = inner_plan(training_rows, self.context.cv, folds, outer_folds)
        return self._inner_plans[folds]

    def inner(self, folds: InnerFolds, index: int) -> "Split":
        """Make the split of one inner fold."""
        if folds.splitter is None:
            train, test = self.inner_plan(folds).split(index)
        else:
            train, test = self._splits_of_own_splitter(folds)[index]
        return replace(
            self,
            train=self.train[train],
            test=self.train[test],
            inner_outputs={},
            _bins={},
            _inner_plans={},
            _own_inner_splits={},
            _inner_fold=(folds, index),
        )

    def _splits_of_own_splitter(self, folds: InnerFolds) -> list[tuple[Ints, Ints]]:
        """Run a caller's splitter. A plan would lose the order that it gives the rows, which a fit can depend on."""
        assert folds.splitter is not None
        if folds not in self._own_inner_splits:
            node = read_node(json.loads(folds.splitter), "tune.splitter")
            splitter = build(node, Training(self.seed, [], [], []))
            y = ModelTarget.as_uploaded(self.context.targets, self.train)
            self._own_inner_splits[folds] = list(splitter.split(y, y))
        return self._own_inner_splits[folds]
