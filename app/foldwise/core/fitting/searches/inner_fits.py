"""Makes the inner fits of a search, and scores them. A candidate that raises an error is recorded as failed."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.fitting.fit import fit, predict_with
from foldwise.core.fitting.grids import CandidateSet, fit_together
from foldwise.core.fitting.models import NOTHING, Failed, InnerFit, InnerFits, ModelToFit
from foldwise.core.fitting.split import Split
from foldwise.core.fitting.thresholds import at_least_cost, at_threshold, counts_by_threshold
from foldwise.core.inference.racing import independent_sets, influence_by_set
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.scoring.training_rows import TrainingRows
from foldwise.core.splitting.inner import is_forward
from foldwise.core.tasks.outputs import Outputs

# More than this outgrows the processor's cache.
ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Fitted:
    """One candidate after its fit on an inner split."""

    candidate: int
    seconds: float
    outputs: Outputs | None
    """For all the inner split's test rows. None if the fit failed."""
    model: Any = None
    """The fitted model, where a scorer needs it."""


def nested_fits(inner: Split, model: ModelToFit, inner_fold: int, candidates: Collection[int]) -> InnerFits:
    """Fit and score some candidates on one inner fold."""
    all_rows = np.arange(len(inner.test))
    fits = {}
    for fitted in _fit_candidates(inner, model, candidates):
        for candidate, inner_fit in assess(inner, model, fitted, all_rows).items():
            fits[inner_fold, candidate] = inner_fit
    return fits


def without_two_folds(split: Split, first: int, second: int) -> Split:
    """Make the inner split that two outer folds share. It is the same whichever of them asks for it."""
    assert split.partition is not None
    left_out = (split.partition == first) | (split.partition == second)
    return Split(split.context, np.flatnonzero(~left_out), np.flatnonzero(left_out), split.repeat, split.partition)


def shared_fits(inner: Split, model: ModelToFit, candidates: Collection[int]) -> dict[int, InnerFits]:
    """Fit some candidates on a split that two outer folds share, and give the inner fits of each of the two.

    Each outer fold gets the scores on the other's rows, and nothing of its own.
    """
    assert inner.partition is not None
    fold_of_row = inner.partition[inner.test]
    first = int(fold_of_row.min())
    second = int(fold_of_row.max())

    fits: dict[int, InnerFits] = {first: {}, second: {}}
    for fitted in _fit_candidates(inner, model, candidates):
        for outer_fold, other_fold in [(first, second), (second, first)]:
            inner_fold = inner_fold_number(other_fold, outer_fold)
            other_rows = np.flatnonzero(fold_of_row == other_fold)
            for candidate, inner_fit in assess(inner, model, fitted, other_rows).items():
                fits[outer_fold][inner_fold, candidate] = inner_fit._replace(seconds=inner_fit.seconds / 2)
    return fits


def inner_fold_number(other_fold: int, outer_fold: int) -> int:
    """Number another outer fold as an inner one. The numbers skip `outer_fold` itself."""
    return other_fold - 1 if other_fold > outer_fold else other_fold


def outer_fold_number(inner_fold: int, outer_fold: int) -> int:
    """Find the other outer fold that an inner one is. This undoes `inner_fold_number`."""
    return inner_fold + 1 if inner_fold >= outer_fold else inner_fold


def _fit_candidates(inner: Split, model: ModelToFit, candidates: Collection[int]) -> Iterator[list[Fitted]]:
    """Fit the candidates, and yield those that were fitted together."""
    wanted = set(candidates)
    for candidate_set in model.candidate_sets:
        together = candidate_set.only(wanted)
        if not together.members:
            continue

        spec = model.candidates[together.members[0]]
        needs_fitted_model = (
            model.scorer and not model.overrules_labels and model.scorer.needs_fitted_model(inner, spec)
        )
        if needs_fitted_model:
            for candidate in together.members:
                yield [_fit_and_keep(inner, model, candidate)]
        else:
            yield _fit_set(inner, model, together)


def _fit_set(inner: Split, model: ModelToFit, together: CandidateSet) -> list[Fitted]:
    started = perf_counter()
    try:
        all_outputs = fit_together(inner, model.candidates, together)
    except Exception as error:
        _raise_unless_passed_over(error, model)
        if len(together.members) == 1:
            return [Fitted(together.members[0], perf_counter() - started, None)]
        # The error may be one member's alone.
        one_by_one = []
        for member in together.members:
            one_by_one += _fit_set(inner, model, CandidateSet([member]))
        return one_by_one

    seconds = (perf_counter() - started) / len(all_outputs)
    return [Fitted(member, seconds, outputs) for member, outputs in zip(together.members, all_outputs, strict=True)]


def _fit_and_keep(inner: Split, model: ModelToFit, candidate: int) -> Fitted:
    """Fit one candidate with its library's own `fit`, and keep the fitted model."""
    spec = model.candidates[candidate]
    inner = inner.for_spec(spec)
    inner.context.tally["fits"] += 1
    started = perf_counter()
    try:
        fitted_model = fit(inner, spec)
        outputs = inner.target.in_target_units(predict_with(inner, spec, fitted_model))
    except Exception as error:
        _raise_unless_passed_over(error, model)
        return Fitted(candidate, perf_counter() - started, None)
    return Fitted(candidate, perf_counter() - started, outputs, fitted_model)


def _raise_unless_passed_over(error: Exception, model: ModelToFit) -> None:
    # Passing over a candidate for want of memory would make the choice depend on the machine.
    if not model.has_search or model.error_score == "raise" or isinstance(error, MemoryError):
        raise error


def assess(inner: Split, model: ModelToFit, fitted: list[Fitted], among_test: Ints) -> dict[int, InnerFit]:
    """Score each fitted candidate on some of the inner split's test rows."""
    inner_fits = {}
    healthy = []
    for candidate in fitted:
        if candidate.outputs is None:
            inner_fits[candidate.candidate] = InnerFit(np.nan, candidate.seconds, failed=Failed.FIT)
        else:
            healthy.append(candidate)

    # Several candidates are scored in one call, unless the metric sorts the rows.
    sorts_rows = model.metric is None or model.metric.orders_rows
    at_once = 1 if sorts_rows else max(ROWS_AT_ONCE // len(among_test), 1)
    for start in range(0, len(healthy), at_once):
        batch = healthy[start : start + at_once]
        by_metric = _by_our_metric(inner, model, batch, among_test)
        for candidate, inner_fit in zip(batch, by_metric, strict=True):
            inner_fits[candidate.candidate] = _by_own_scorer(inner, model, candidate, among_test, inner_fit)
    return inner_fits


def _by_our_metric(inner: Split, model: ModelToFit, fitted: list[Fitted], among_test: Ints) -> list[InnerFit]:
    """Work out each candidate's score, and what a race or the choice of a threshold needs."""
    outputs = Outputs.join([_outputs_of(inner, model, candidate, among_test) for candidate in fitted])
    predicted = _as_parts(inner, outputs, inner.test[among_test])
    scores: list[float] = [np.nan] * len(fitted)
    influences: list[Floats] = [NOTHING] * len(fitted)
    counts: list[Floats] = [NOTHING] * len(fitted)

    if model.metric and not model.is_scored_at_own_threshold:
        scores = model.metric.score(predicted).tolist()
        if model.race:
            influences = _influences(inner, model, predicted, inner.test[among_test])
    if model.chooses_threshold:
        for part in range(len(fitted)):
            candidate_rows = np.flatnonzero(predicted.part == part)
            counts[part] = counts_by_threshold(predicted.take(candidate_rows))

    seconds = [candidate.seconds for candidate in fitted]
    return list(map(InnerFit, scores, seconds, influences, counts))


def assess_numbers(inner: Split, model: ModelToFit, predictions: Floats) -> list[InnerFit]:
    """Score predicted numbers, which have a row for each candidate and a column for each of the split's test rows."""
    assert model.metric is not None
    predicted = _as_parts(inner, Outputs(predictions.ravel()), inner.test)
    return [InnerFit(score, 0) for score in model.metric.score(predicted).tolist()]


def _as_parts(inner: Split, outputs: Outputs, rows: Ints) -> PredictedRows:
    """Make each candidate one part. `outputs` holds their predictions for `rows`, laid end to end."""
    targets = inner.context.targets
    candidates = len(outputs.prediction) // len(rows)
    part = np.repeat(np.arange(candidates), len(rows))
    training = TrainingRows(targets, np.zeros_like(part), lambda split: inner.train)
    return PredictedRows.of(targets, np.tile(rows, candidates), outputs, part=part, parts=candidates, training=training)


def _outputs_of(inner: Split, model: ModelToFit, fitted: Fitted, among_test: Ints) -> Outputs:
    assert fitted.outputs is not None
    outputs = fitted.outputs if len(among_test) == len(inner.test) else fitted.outputs.take(among_test)
    if not model.overrules_labels:
        return outputs

    targets = inner.context.targets
    if model.decides_by_cost:
        return at_least_cost(outputs, targets.task, targets.cost_values_of(inner.test[among_test]))
    return at_threshold(outputs, model.fixed_threshold, targets.positive)


def _influences(inner: Split, model: ModelToFit, predicted: PredictedRows, rows: Ints) -> list[Floats]:
    """For each candidate, give the influence that each independent set of rows has on its score."""
    assert model.metric is not None
    targets = inner.context.targets
    set_of_row = independent_sets(targets, rows, forward=is_forward(targets, inner.context.cv))
    # Each candidate gets set numbers of its own.
    set_count = set_of_row.max() + 1
    numbered_sets = predicted.part * set_count + np.tile(set_of_row, predicted.parts)
    influences = influence_by_set(model.metric, predicted, numbered_sets)
    return np.split(influences, predicted.parts)


def _by_own_scorer(inner: Split, model: ModelToFit, fitted: Fitted, among_test: Ints, by_metric: InnerFit) -> InnerFit:
    """Replace our metric's score by that of the caller's scorer, if the search has one."""
    scorer = model.scorer
    if scorer is None:
        return by_metric
    # Candidates of different sets can be the same model, and rounding in the scorer then picks the winner.
    # Accuracy is a count, so ours rounds as the library's does.
    may_stand_in = len(model.candidate_sets) == 1 or scorer.scoring == "accuracy"
    if may_stand_in and scorer.is_same_as_ours(inner.context.targets) and not np.isnan(by_metric.score):
        return by_metric

    spec = model.candidates[fitted.candidate]
    try:
        if fitted.model is None:
            outputs = _outputs_of(inner, model, fitted, among_test)
            score = scorer.score_outputs(inner, outputs, inner.test[among_test])
        else:
            score = scorer.score_model(inner.for_spec(spec), spec, fitted.model, among_test)
    except Exception as error:
        _raise_unless_passed_over(error, model)
        return by_metric._replace(score=np.nan, failed=Failed.SCORE)
    return by_metric._replace(score=model.sign * score)
