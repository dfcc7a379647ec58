"""Chooses a candidate and a threshold on inner folds of the training rows, and then fits."""

import numpy as np

from foldwise.core.fitting.grids import families_of, fit_family
from foldwise.core.fitting.models import Decision, InnerFits, ModelToFit
from foldwise.core.fitting.searches.inner_fits import assessed, nested_fits, shared_fits, without_two_folds
from foldwise.core.fitting.searches.search import Search, order_of
from foldwise.core.fitting.shortcuts.ridge_folds import across_folds
from foldwise.core.fitting.split import Split
from foldwise.core.fitting.thresholds import at_threshold
from foldwise.core.models.spec import ModelSpec
from foldwise.core.splitting.inner import is_forward
from foldwise.core.tasks.outputs import Outputs


def decide(split: Split, model: ModelToFit, shared: dict[int, InnerFits] | None = None) -> Decision:
    """Runs the whole search here. `shared` holds the repeat's shared fits by outer fold, for the next split to use."""
    if (folds := model.inner_folds) is None:
        return Decision(threshold=model.fixed_threshold)
    targets, size, outer = split.context.targets, split.inner_plan(folds).size, None
    if (
        folds.shared
        and shared is not None
        and split.partition is not None
        and len(split.train) + len(split.test) == targets.size
    ):
        outer = int(split.partition[split.test[0]])
        fits = shared.setdefault(outer, {})
    else:
        fits = _in_closed_form(split, model)
    search = Search(model, targets, order_of(size, forward=is_forward(targets, split.context.cv), outer=outer), fits)
    while not isinstance(step := search.advance(), Decision):
        for fold, candidates in step:
            if outer is None or shared is None:
                fits |= nested_fits(split.inner(folds, fold), model, fold, candidates)
                continue
            for owner, found in shared_fits(
                without_two_folds(split, outer, fold + (fold >= outer)), model, candidates
            ).items():
                shared.setdefault(owner, {}).update(found)
    return step._replace(seconds=0)


def predict(split: Split, spec: ModelSpec, threshold: float | None) -> Outputs:
    (outputs,) = fit_family(split, [spec], *families_of([spec]))
    if not all(np.isfinite(array).all() for array in outputs.arrays().values()):
        raise ValueError("The model's predictions hold NaN or infinity.")
    return at_threshold(outputs, threshold, split.context.targets.positive)


def _in_closed_form(split: Split, model: ModelToFit) -> InnerFits:
    """Every candidate on every inner fold at once, where that can be done."""
    assert model.inner_folds is not None
    plan = split.inner_plan(model.inner_folds)
    fits: InnerFits = {}
    if (
        model.race
        or (predictions := across_folds(split.context, model.candidates, plan, 0, plan.size, split.train)) is None
    ):
        return {}
    split.context.tally["fits"] += plan.size * len(predictions)
    for fold, own in enumerate(np.split(predictions, np.cumsum(plan.test_sizes[:-1]), axis=1)):
        inner = split.inner(model.inner_folds, fold)
        fits |= {
            (fold, one): fit for one, fit in enumerate(assessed(inner, inner.test, list(map(Outputs, own)), model, 0))
        }
    return fits
