"""Chooses a candidate and a threshold on inner folds of the training rows."""

from dataclasses import replace

import numpy as np

from foldwise.core.fitting.models import Decision, Failed, InnerFits, ModelToFit
from foldwise.core.fitting.searches.inner_fits import (
    assess_numbers,
    nested_fits,
    outer_fold_number,
    shared_fits,
    without_two_folds,
)
from foldwise.core.fitting.searches.search import EveryCandidateFailed, Search, Wanted, order_of
from foldwise.core.fitting.shortcuts.ridge_folds import across_folds
from foldwise.core.fitting.split import Split
from foldwise.core.splitting.inner import is_forward


def decide(split: Split, model: ModelToFit, shared: dict[int, InnerFits] | None = None) -> Decision:
    """Run the model's whole search on one split.

    `shared` holds, by outer fold, the inner fits that the folds of this repeat share. It gains those made here.
    """
    if model.inner_folds is None:
        return Decision(threshold=model.fixed_threshold)

    if model.inner_folds.shared and shared is not None and split.is_fold_of_whole_table:
        inner_folds: _NestedFolds | _SharedFolds = _SharedFolds(split, model, shared)
    else:
        inner_folds = _NestedFolds(split, model)

    search = Search(model, split.context.targets, inner_folds.order, inner_folds.fits)
    try:
        progress = search.advance()
        while not isinstance(progress, Decision):
            for wanted in progress:
                inner_folds.fit(model, wanted)
            progress = search.advance()
    except EveryCandidateFailed:
        # Repeat one of the fits, so that the caller gets the library's own error.
        fold, candidate = next(place for place, fit in search.fits.items() if fit.failed == Failed.FIT)
        inner_folds.fit(replace(model, error_score="raise"), Wanted(fold, [candidate]))
        raise

    # The caller of this function counts the time itself.
    return progress._replace(seconds=0)


class _NestedFolds:
    """Inner folds that are cut from one split's training rows."""

    def __init__(self, split: Split, model: ModelToFit) -> None:
        assert model.inner_folds is not None
        self.split = split
        self.folds = model.inner_folds
        count = self.folds.folds if self.folds.splitter else split.inner_plan(self.folds).size
        self.order = order_of(count, forward=is_forward(split.context.targets, split.context.cv))
        self.fits = self._in_closed_form(model)

    def fit(self, model: ModelToFit, wanted: Wanted) -> None:
        inner = self.split.inner(self.folds, wanted.fold)
        self.fits.update(nested_fits(inner, model, wanted.fold, wanted.candidates))

    def _in_closed_form(self, model: ModelToFit) -> InnerFits:
        """Fit every candidate on every inner fold at once, where that can be done."""
        if model.race or model.scorer or self.folds.splitter:
            return {}
        context = self.split.context
        plan = self.split.inner_plan(self.folds)
        predictions = across_folds(context, model.candidates, plan, 0, plan.size, self.split.train)
        if predictions is None:
            return {}

        context.tally["fits"] += plan.size * len(predictions)
        fold_ends = np.cumsum(plan.test_sizes)
        fits = {}
        for fold, by_candidate in enumerate(np.split(predictions, fold_ends[:-1], axis=1)):
            inner = self.split.inner(self.folds, fold)
            for candidate, inner_fit in enumerate(assess_numbers(inner, model, by_candidate)):
                fits[fold, candidate] = inner_fit
        return fits


class _SharedFolds:
    """Inner folds that are the repeat's other outer folds. Each fit also serves the search of one of those."""

    def __init__(self, split: Split, model: ModelToFit, shared: dict[int, InnerFits]) -> None:
        assert model.inner_folds is not None and split.partition is not None
        self.split = split
        self.shared = shared
        self.outer_fold = int(split.partition[split.test[0]])
        self.order = order_of(split.inner_plan(model.inner_folds).size, outer=self.outer_fold)
        self.fits = shared.setdefault(self.outer_fold, {})

    def fit(self, model: ModelToFit, wanted: Wanted) -> None:
        other_fold = outer_fold_number(wanted.fold, self.outer_fold)
        inner = without_two_folds(self.split, self.outer_fold, other_fold)
        for outer_fold, fits in shared_fits(inner, model, wanted.candidates).items():
            self.shared.setdefault(outer_fold, {}).update(fits)
