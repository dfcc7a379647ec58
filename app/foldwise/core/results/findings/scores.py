"""Findings about the scores and the ranking."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from operator import itemgetter

import numpy as np

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.predictions import ModelSummary, Predictions
from foldwise.core.inference.comparisons import TestOptions, compare_all
from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.inference.significance import TESTS
from foldwise.core.scoring.catalog import METRICS
from foldwise_client.digits import Digits, figure
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.comparisons import Comparison
from foldwise_client.schemas.results import ModelResult

TINY_FOLD = 10
POOLED_GAP = 0.01
POOLED_LOSS_GAP = 0.02
MUCH_WIDER = 1.2

failed = finding_kind(
    "model_failed", "warning", "A model has a failed fit, and so no score or rank.", voids_scores=True, topic="error"
)
baseline_failed = finding_kind("baseline_failed", "warning", "The baseline failed, so no models were compared.")
supplied = finding_kind("supplied_predictions", "info", "A model's predictions came from the caller.")
undefined = finding_kind(
    "undefined_scores",
    "warning",
    "A metric is undefined on some folds.",
    size=lambda found: max(found["folds"].values()),
)
unconverged = finding_kind(
    "not_converged", "warning", "A solver stopped at its iteration limit.", size=itemgetter("folds")
)
pooled_apart = finding_kind(
    "pooled_differs",
    "info",
    "The pooled score and the mean over folds are apart.",
    size=lambda found: abs(found["pooled"] - found["mean"]),
    topic="metric",
)
pooled_ranks = finding_kind("pooled_ranks_biased", "warning", "A ranking metric is pooled over tiny folds.")
no_skill = finding_kind(
    "no_better_than_baseline",
    "warning",
    "A model is not shown to beat guessing.",
    size=lambda found: found["p_value"] or 1,
)
inside_resolution = finding_kind(
    "gap_inside_resolution", "warning", "Another partition could reverse two models' order."
)
winners_curse = finding_kind("winner_inflated", "info", "The leaders are close, so the best score owes some to luck.")
unsettled = finding_kind(
    "tuning_unstable", "info", "Folds disagree on the best parameters.", size=lambda found: -found["stability"]
)
sharper = finding_kind("sharper_test", "info", "The corrected t is undecided, and much wider than the rows suggest.")


def model_findings(experiment: Experiment, model: ModelResult) -> Iterator[Finding]:
    name = model.name
    if model.error:
        remedy = "Correct the model and submit again. Fits of the other models are reused."
        yield failed(
            f"{name} failed: {model.error.message}",
            remedy=remedy,
            model=name,
            cause=model.error.code,
            error=model.error.message,
        )
    if model.external and not model.error:
        message = f"The predictions of {name} were supplied by the caller, so how it was trained is unknown."
        remedy = "Make sure that each fold's model, with its preprocessing and tuning, saw only the training rows."
        yield supplied(message, remedy=remedy, model=name, folds=experiment.plan.size)
    partial = {metric: one for metric, one in model.scores.items() if one.folds_scored < one.folds_total}
    if partial and not model.dropped_after:
        counts = {metric: one.folds_total - one.folds_scored for metric, one in partial.items()}
        told = ", ".join(f"{metric} on {count}" for metric, count in counts.items())
        yield undefined(
            f"Of {name}'s {experiment.plan.size} folds, these scores are undefined: {told}. They get no verdict.",
            remedy="Each fold gives its reason. "
            + (
                "Read `pooled`, or set cv.folds lower so that each fold holds more rows."
                if all(one.pooled is not None for one in partial.values())
                else "No choice of folds helps here, so name others in `metrics`."
            ),
            model=name,
            folds=counts,
        )
    if model.tuning and model.tuning.stability < 0.5 and model.tuning.candidates <= experiment.plan.size:
        message = f"At most {model.tuning.stability:.0%} of {name}'s folds chose the same parameters."
        remedy = "The outer score allows for this. The choice probably matters little."
        yield unsettled(message, remedy=remedy, model=name, stability=model.tuning.stability)


def fit_findings(experiment: Experiment, model: ModelSummary, guessing: FoldScores) -> Iterator[Finding]:
    name, metric = model.result.name, experiment.primary
    if model.unconverged:
        message = f"{name} stopped before converging in {model.unconverged} of {experiment.plan.size} folds."
        yield unconverged(message, remedy="Raise max_iter, or scale the numbers.", model=name, folds=model.unconverged)

    for metric_name, score in model.result.scores.items():
        if score.mean is None or score.pooled is None:
            continue
        floor = POOLED_LOSS_GAP * score.mean if METRICS[metric_name].is_loss else POOLED_GAP
        if metric_name != "max_error" and abs(score.pooled - score.mean) > max(floor, (score.standard_error or 0) / 2):
            digits = Digits.of([score.mean, score.pooled])
            yield pooled_apart(
                f"{name}'s {metric_name} is {digits(score.mean)} as a mean but {digits(score.pooled)} pooled.",
                remedy="Say which one you report. Small or uneven folds pull them apart; tests use the mean.",
                model=name,
                metric=metric_name,
                mean=score.mean,
                pooled=score.pooled,
            )

    own = model.fold_scores[metric.name]
    (against,) = compare_all(
        [(own, guessing)], TestOptions(metric, experiment.resampling, alpha=experiment.request.compare.alpha)
    )
    if against.difference is None or against.verdict == "a_better":
        return
    if against.p_value is not None or against.difference * metric.sign <= 0:
        means = [own.scores.mean(), guessing.scores.mean()]
        yield no_skill(
            f"{name} is not shown to beat a guess that ignores the features: "
            f"{metric.name} {' against '.join(map(Digits.of(means), means))}.",
            remedy="Look for more telling features or more rows before relying on it.",
            model=name,
            baseline=float(np.mean(guessing.scores)),
            difference=against.difference,
            p_value=against.p_value,
        )


def metric_findings(experiment: Experiment) -> Iterator[Finding]:
    ranks = [name for name in experiment.request.metrics if METRICS[name].orders_rows]
    if ranks and experiment.plan.folds > 1 and (size := float(experiment.plan.test_sizes.mean())) < TINY_FOLD:
        yield pooled_ranks(
            f"Pooled {', '.join(ranks)} ranks the outputs of different fits together. With {size:.3g} rows per fold, "
            "holding a row out tilts training against its class, which biases the figure down.",
            remedy="Use the mean over larger, stratified folds.",
            metrics=list(ranks),
            test_size=size,
        )


def sharper_test_findings(
    predictions: Predictions, ranked: list[str], comparisons: list[Comparison]
) -> Iterator[Finding]:
    """Looks at the leader's undecided pairs. It gives the widths and no p-value, since two tests are two chances."""
    experiment, metric = predictions.experiment, predictions.experiment.primary
    if experiment.request.compare.test != "corrected_t" or not TESTS["row_t"].is_valid(experiment.resampling, metric):
        return
    undecided = [one for one in comparisons if one.verdict == "inconclusive" and one.standard_error]
    led = sorted((one for one in undecided if set(ranked[:1]) & {one.a, one.b}), key=lambda one: one.p_value or 0)

    @cache
    def by_rows(name: str) -> FoldScores:
        position = experiment.request.position(name)
        own = predictions.fold_scores(position, None)[metric.name]
        batch = predictions.by_split(predictions.fits(position).outputs)
        return predictions.with_contributions(replace(own, predicted=batch), metric)

    for one in led[:2]:
        (other,) = compare_all(
            [(by_rows(one.a), by_rows(one.b))], TestOptions(metric, experiment.resampling, "row_t", one.alpha)
        )
        if one.interval and other.interval and (ratio := np.ptp(one.interval) / np.ptp(other.interval)) > MUCH_WIDER:
            yield sharper(
                f"corrected_t cannot tell {one.a} from {one.b}, and its interval is {ratio:.1f} times as wide as the "
                f"losses of the {'timestamps' if experiment.resampling.forward else 'rows'} suggest.",
                remedy="Set compare.test to row_t, and keep to it whatever it finds. The fits are reused.",
                a=one.a,
                b=one.b,
                width_ratio=float(ratio),
            )
            return


def ranking_findings(ranked: list[str], comparisons: list[Comparison], *, corrected: bool) -> Iterator[Finding]:
    """Warns where the leader's place is in doubt. `ranked` is best first, without dummies."""
    led = [one for one in comparisons if ranked and ranked[0] in (one.a, one.b) and {one.a, one.b} <= set(ranked)]
    for one in led:
        if one.difference and one.resolution_single_run and abs(one.difference) < one.resolution_single_run:
            lasts = abs(one.difference) > (one.resolution_this_run or 0)
            yield inside_resolution(
                f"The difference of {figure(abs(one.difference), 2)} between {one.a} and {one.b} is less than the "
                f"{figure(one.resolution_single_run, 2)} by which single runs differ"
                + (", though these repeats resolve it." if lasts else ", and another seed could reverse it even here."),
                remedy="Do not pick between them on one run. More repeats settle the order on this table only.",
                a=one.a,
                b=one.b,
                difference=one.difference,
                resolution_single_run=one.resolution_single_run,
                resolution_this_run=one.resolution_this_run,
            )
            break
    close = [one for one in led if one.difference and one.verdict in ("inconclusive", "equivalent")]
    if close and not corrected:
        yield winners_curse(
            f"{ranked[0]} was picked from {len(close) + 1} models that are not told apart, so its score may be high.",
            remedy="Ask for analyses.selection_bias to get a corrected estimate.",
            model=ranked[0],
            close_models=len(close) + 1,
        )
