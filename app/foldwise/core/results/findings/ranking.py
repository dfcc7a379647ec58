"""Findings about the leader's place: whether it is in doubt, and whether another test could settle it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.inference.comparisons import TestOptions, compare_all
from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.results.advice.changes import Change
from foldwise.core.results.advice.folds import can_add_repeats, with_more_repeats
from foldwise.core.results.advice.usable_tests import can_use_test
from foldwise.core.results.analyses.selection_bias import scores_every_model
from foldwise_client.digits import figure
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.comparisons import Comparison

MUCH_WIDER = 1.2
PAIRS_TRIED = 2

gap_inside_resolution = finding_kind(
    "gap_inside_resolution", "warning", "Another partition could reverse two models' order."
)
winner_inflated = finding_kind("winner_inflated", "info", "The leaders are close, so the best score owes some to luck.")
sharper_test = finding_kind(
    "sharper_test", "info", "The corrected t is undecided, and much wider than the rows suggest."
)


def ranking_findings(experiment: Experiment, ranked: list[str], comparisons: list[Comparison]) -> Iterator[Finding]:
    """Warn where the leader's place is in doubt. `ranked` is best first, without the models that only guess."""
    with_leader = _with_leader(ranked, comparisons)
    # A pair with a model that only guesses says nothing about the leader's place.
    with_rivals = [pair for pair in with_leader if pair.a in ranked and pair.b in ranked]
    yield from _gap_inside_resolution(experiment, with_rivals)

    close = [pair for pair in with_rivals if pair.difference and pair.verdict in ("inconclusive", "equivalent")]
    if not close or experiment.request.analyses.selection_bias is not None:
        return
    if ranked[0] not in _named_beforehand(experiment):
        yield _winner_inflated(experiment, ranked[0], close_models=len(close) + 1)


def sharper_test_findings(
    predictions: Predictions, ranked: list[str], comparisons: list[Comparison]
) -> Iterator[Finding]:
    """Point to row_t where it is much narrower on one of the leader's undecided pairs.

    The finding gives the widths and no p-value, since two tests are two chances to be lucky.
    """
    experiment = predictions.experiment
    if experiment.request.compare.test != "corrected_t" or not can_use_test(experiment, "row_t"):
        return

    with_leader = _with_leader(ranked, comparisons)
    undecided = [pair for pair in with_leader if pair.verdict == "inconclusive" and pair.standard_error]
    undecided.sort(key=lambda pair: pair.p_value or 0)

    by_rows: dict[str, FoldScores] = {}
    for pair in undecided[:PAIRS_TRIED]:
        for name in {pair.a, pair.b} - by_rows.keys():
            by_rows[name] = _with_row_contributions(predictions, name)

        options = TestOptions(experiment.primary, experiment.resampling, test="row_t", alpha=pair.alpha)
        scores_of_pair = (by_rows[pair.a], by_rows[pair.b])
        (by_row_t,) = compare_all([scores_of_pair], options)
        if not pair.interval or not by_row_t.interval:
            continue

        width_ratio = float(np.ptp(pair.interval) / np.ptp(by_row_t.interval))
        if width_ratio > MUCH_WIDER:
            yield _sharper_test(experiment, pair, width_ratio)
            return


def _named_beforehand(experiment: Experiment) -> list[str | None]:
    """List the models that the request itself picks, so that their scores played no part in the choice."""
    final_fit = experiment.request.analyses.final_fit
    gate = experiment.request.gate
    return [final_fit.model if final_fit else None, gate.challenger if gate else None]


def _with_leader(ranked: list[str], comparisons: list[Comparison]) -> list[Comparison]:
    if not ranked:
        return []
    return [pair for pair in comparisons if ranked[0] in (pair.a, pair.b)]


def _gap_inside_resolution(experiment: Experiment, comparisons: list[Comparison]) -> Iterator[Finding]:
    """Warn of the first pair whose difference is less than that between two single runs."""
    remedy = "Do not pick between them on one run."
    if can_add_repeats(experiment):
        remedy += " More repeats settle the order on this table only."

    for pair in comparisons:
        gap = abs(pair.difference or 0)
        resolution = pair.resolution_single_run
        if resolution is None or not 0 < gap < resolution:
            continue

        is_resolved = pair.resolution_this_run is not None and gap > pair.resolution_this_run
        ending = "though these repeats resolve it" if is_resolved else "and another seed could reverse it even here"
        yield gap_inside_resolution(
            f"The difference of {figure(gap, 2)} between {pair.a} and {pair.b} is less than the "
            f"{figure(resolution, 2)} by which single runs differ, {ending}.",
            remedy=remedy,
            change=with_more_repeats(experiment),
            a=pair.a,
            b=pair.b,
            difference=pair.difference,
            resolution_single_run=resolution,
            resolution_this_run=pair.resolution_this_run,
        )
        return


def _winner_inflated(experiment: Experiment, winner: str, close_models: int) -> Finding:
    remedy = "Confirm its score on rows that played no part in the choice."
    change = None
    if scores_every_model(experiment):
        remedy = "Ask for analyses.selection_bias to get a corrected estimate."
        change = Change({"analyses.selection_bias": {}})
    return winner_inflated(
        f"{winner} was picked from {close_models} models that are not told apart, so its score may be high.",
        remedy=remedy,
        change=change,
        model=winner,
        close_models=close_models,
    )


def _with_row_contributions(predictions: Predictions, name: str) -> FoldScores:
    """Gather what row_t needs to know of a model."""
    metric = predictions.experiment.primary
    position = predictions.experiment.request.position(name)
    fold_scores = predictions.fold_scores(position, None)[metric.name]
    predicted = predictions.by_split(predictions.fits(position).outputs)
    return predictions.with_rows(replace(fold_scores, predicted=predicted), metric, "row_t")


def _sharper_test(experiment: Experiment, pair: Comparison, width_ratio: float) -> Finding:
    units = "timestamps" if experiment.resampling.forward else "rows"
    return sharper_test(
        f"corrected_t cannot tell {pair.a} from {pair.b}, and its interval is {width_ratio:.1f} times as wide as the "
        f"losses of the {units} suggest.",
        remedy="Set compare.test to row_t, and keep to it whatever it finds. The fits are reused.",
        change=Change({"compare.test": "row_t"}),
        a=pair.a,
        b=pair.b,
        width_ratio=width_ratio,
    )
