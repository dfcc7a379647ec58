"""Predicts a split's training rows, each by a fit that did not see it. The split's test rows take no part.

An ensemble chooses its weights on these predictions, and a prediction interval its width. Where the inner folds are the
repeat's other outer folds, one fit serves two splits, and the split keeps what the other one will need.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.core.data.arrays import Ints
from foldwise.core.fitting.grids import predict
from foldwise.core.fitting.searches.inner_fits import inner_fold_number, outer_fold_number, without_two_folds
from foldwise.core.fitting.split import Split
from foldwise.core.models.spec import ModelSpec
from foldwise.core.splitting.inner import InnerFolds
from foldwise.core.tasks.outputs import Outputs


@dataclass(frozen=True)
class OutOfFold:
    """One model's predictions for training rows, in the order of the inner plan's `tested`."""

    rows: Ints
    """With an order in time, the earliest training rows are not among them."""
    outputs: Outputs


def out_of_fold(split: Split, spec: ModelSpec, folds: InnerFolds) -> OutOfFold:
    """Predict the split's training rows with one spec."""
    (outcome,) = out_of_fold_of_each(split, [spec], folds)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def out_of_fold_of_each(split: Split, specs: Sequence[ModelSpec], folds: InnerFolds) -> list[OutOfFold | Exception]:
    """Predict the split's training rows with each spec. One whose fit raises an error gets that error."""
    plan = split.inner_plan(folds)
    outputs_by_spec: list[list[Outputs]] = [[] for _ in specs]
    errors: dict[int, Exception] = {}

    # One inner fold after another, so that the specs share its preprocessing.
    for number in range(plan.size):
        inner_fold = _InnerFold(split, folds, number)
        for place, spec in enumerate(specs):
            if place in errors:
                continue
            try:
                outputs_by_spec[place].append(inner_fold.predicted_by(spec))
            except MemoryError:
                # Going on without this spec would make the result depend on the machine.
                raise
            except Exception as error:
                errors[place] = error

    tested, _ = plan.tested()
    rows = split.train[tested]
    outcomes: list[OutOfFold | Exception] = []
    for place, outputs in enumerate(outputs_by_spec):
        outcomes.append(errors[place] if place in errors else OutOfFold(rows, Outputs.join(outputs)))
    return outcomes


@dataclass(frozen=True)
class _InnerFold:
    """One inner fold of a split. No spec is fitted on it twice."""

    outer: Split
    folds: InnerFolds
    number: int

    def predicted_by(self, spec: ModelSpec) -> Outputs:
        kept = self.outer.inner_outputs.setdefault(int(self.outer.test[0]), {})
        key = (spec.key, self.folds, self.number)
        if key not in kept:
            self.outer.before_inner_fit()
            kept[key] = self._fit_for_both(spec) if self._is_shared else predict(self._split, spec, None)
        return kept[key]

    def _fit_for_both(self, spec: ModelSpec) -> Outputs:
        """Fit without two outer folds. Each gets the predictions for the other's rows, and none of its own."""
        assert self.outer.partition is not None
        outputs = predict(self._split, spec, None)
        is_other = self.outer.partition[self._split.test] == self._other_fold

        first_row_of_other = int(self._split.test[is_other][0])
        kept_for_other = self.outer.inner_outputs.setdefault(first_row_of_other, {})
        number_there = inner_fold_number(self._outer_fold, self._other_fold)
        kept_for_other[spec.key, self.folds, number_there] = outputs.take(np.flatnonzero(~is_other))
        return outputs.take(np.flatnonzero(is_other))

    @cached_property
    def _split(self) -> Split:
        if self._is_shared:
            return without_two_folds(self.outer, self._outer_fold, self._other_fold)
        return self.outer.inner(self.folds, self.number)

    @property
    def _is_shared(self) -> bool:
        return self.folds.shared and self.outer.is_fold_of_whole_table

    @property
    def _outer_fold(self) -> int:
        assert self.outer.partition is not None
        return int(self.outer.partition[self.outer.test[0]])

    @property
    def _other_fold(self) -> int:
        return outer_fold_number(self.number, self._outer_fold)
