"""Findings about each model's fits and scores."""

from collections.abc import Iterator

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.predictions import ModelSummary
from foldwise.core.inference.comparisons import TestOptions, compare_all
from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.models.sources import source_of
from foldwise.core.results.advice.changes import Change, in_models
from foldwise.core.results.advice.folds import with_folds
from foldwise.core.results.findings.searches import failure_finding
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.splitting.schemes import FOLDS
from foldwise_client.digits import Digits
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.results import ModelResult, Score

TINY_FOLD = 10
# How far apart the pooled score and the mean must be for a note: in the metric's units, or as a share of a loss.
POOLED_DISTANCE = 0.01
POOLED_LOSS_DISTANCE = 0.02
STABLE_TUNING = 0.5
FEWEST_ITERATIONS_ADVISED = 1000

model_failed = finding_kind(
    "model_failed", "warning", "A model has a failed fit, and so no score or rank.", voids_scores=True, topic="error"
)
baseline_failed = finding_kind("baseline_failed", "warning", "The baseline failed, so no models were compared.")
supplied_predictions = finding_kind("supplied_predictions", "info", "A model's predictions came from the caller.")
undefined_scores = finding_kind(
    "undefined_scores",
    "warning",
    "A metric is undefined on some folds.",
    size=lambda evidence: max(evidence["folds"].values()),
)
tuning_unstable = finding_kind(
    "tuning_unstable", "info", "Folds disagree on the best parameters.", size=lambda evidence: -evidence["stability"]
)
not_converged = finding_kind(
    "not_converged", "warning", "A solver stopped at its iteration limit.", size=lambda evidence: evidence["folds"]
)
pooled_differs = finding_kind(
    "pooled_differs",
    "info",
    "The pooled score and the mean over folds are apart.",
    size=lambda evidence: abs(evidence["pooled"] - evidence["mean"]),
    topic="metric",
)
pooled_ranks_biased = finding_kind("pooled_ranks_biased", "warning", "A ranking metric is pooled over tiny folds.")
no_better_than_baseline = finding_kind(
    "no_better_than_baseline",
    "warning",
    "A model is not shown to beat guessing.",
    size=lambda evidence: evidence["p_value"] or 1,
)


def model_findings(experiment: Experiment, model: ModelResult) -> Iterator[Finding]:
    """Yield the findings that any model can have, even one that failed or lost a race."""
    if model.error:
        yield model_failed(
            f"{model.name} failed: {model.error.message}",
            remedy="Correct the model and submit again. Fits of the other models are reused.",
            model=model.name,
            cause=model.error.code,
            error=model.error.message,
        )
    elif source_of(model).is_supplied:
        yield supplied_predictions(
            f"The predictions of {model.name} were supplied by the caller, so how it was trained is unknown.",
            remedy="Make sure that each fold's model, with its preprocessing and tuning, saw only the training rows.",
            model=model.name,
            folds=experiment.plan.size,
        )

    yield from _undefined_scores(experiment, model)
    yield from _unstable_tuning(experiment, model)


def fit_findings(experiment: Experiment, model: ModelSummary, guessing: FoldScores) -> Iterator[Finding]:
    """Yield the findings about a model that learns from the features and was scored on every fold."""
    name = model.result.name
    # `auto` stops its networks early on purpose: that is their regularisation.
    if model.unconverged and not experiment.is_chosen_by_auto(name):
        yield not_converged(
            f"{name} stopped before converging in {model.unconverged} of {experiment.plan.size} folds.",
            remedy="Raise max_iter, or scale the numbers.",
            change=_with_more_iterations(experiment, name),
            model=name,
            folds=model.unconverged,
        )

    if model.search_failures:
        yield failure_finding(experiment, name, model.search_failures)

    for metric, score in model.result.scores.items():
        yield from _pooled_differs(name, metric, score)
    yield from _no_skill(experiment, model.fold_scores[experiment.primary.name], guessing)


def _with_more_iterations(experiment: Experiment, name: str) -> Change | None:
    """Raise the `max_iter` of a named estimator, unless its search chooses that."""
    request = experiment.request
    model = request.models[request.position(name)]
    limit = experiment.candidates[name][0].params.get("max_iter")
    is_tuned = model.tune is not None and any("max_iter" in space for space in model.tune.spaces)
    if model.estimator is None or is_tuned or not isinstance(limit, int) or limit < 1:
        return None
    return in_models(experiment, [name], {"params.max_iter": max(10 * limit, FEWEST_ITERATIONS_ADVISED)})


def metric_findings(experiment: Experiment) -> Iterator[Finding]:
    """Warn of a metric that ranks rows, where the folds are too small to pool its predictions."""
    plan = experiment.plan
    metrics = [name for name in experiment.request.metrics if METRICS[name].orders_rows]
    test_size = float(plan.test_sizes.mean())
    if not metrics or plan.folds < 2 or test_size >= TINY_FOLD:
        return

    rows_in_repeat = round(test_size * plan.folds)
    change = _with_larger_folds(experiment, rows_in_repeat // TINY_FOLD)
    yield pooled_ranks_biased(
        f"Pooled {', '.join(metrics)} ranks the outputs of different fits together. With {test_size:.3g} rows per "
        "fold, holding a row out tilts training against its class, which biases the figure down.",
        remedy=f"Use the mean over larger folds: {change.clause}." if change else "Use the mean, or add rows.",
        change=change,
        metrics=metrics,
        test_size=test_size,
    )


def _with_larger_folds(experiment: Experiment, folds: int) -> Change | None:
    """Use at most this many folds, if that is fewer than now."""
    if experiment.resampling.scheme.leaves_one_out:
        folds = min(folds, FOLDS)
    if folds >= experiment.plan.folds:
        return None
    return with_folds(experiment, folds)


def _undefined_scores(experiment: Experiment, model: ModelResult) -> Iterator[Finding]:
    partial = {metric: score for metric, score in model.scores.items() if score.folds_scored < score.folds_total}
    if model.prediction_interval is None:
        # These were not asked of this model.
        partial = {metric: score for metric, score in partial.items() if METRICS[metric].needs != "interval"}
    if not partial or model.dropped_after:
        return

    undefined_folds = {metric: score.folds_total - score.folds_scored for metric, score in partial.items()}
    if experiment.is_one_test_set:
        causes = []
        for metric, score in partial.items():
            causes.append(f"{metric} is undefined for {model.name}. {score.reasons['mean'].message}")
        remedy = "Name others in `metrics`."
        yield undefined_scores(" ".join(causes), remedy=remedy, model=model.name, folds=undefined_folds)
        return

    counts = ", ".join(f"{metric} on {folds}" for metric, folds in undefined_folds.items())
    remedy, change = _remedy_for_undefined(experiment, list(partial.values()))
    yield undefined_scores(
        f"Of {model.name}'s {experiment.plan.size} folds, these scores are undefined: {counts}. They get no verdict.",
        remedy=f"Each fold gives its reason. {remedy}",
        change=change,
        model=model.name,
        folds=undefined_folds,
    )


def _remedy_for_undefined(experiment: Experiment, scores: list[Score]) -> tuple[str, Change | None]:
    if any(score.pooled is None for score in scores):
        return "No choice of folds helps here, so name others in `metrics`.", None

    # With a rare class, each fold that can be scored holds about one rare row. So that many folds would each get one.
    defined_in_a_repeat = min(score.folds_scored for score in scores) // experiment.plan.repeats
    folds = defined_in_a_repeat or min(FOLDS, experiment.plan.folds // 2)
    change = _with_larger_folds(experiment, folds)
    if change:
        return f"Read `pooled`, or {change.clause} so that each fold holds more rows.", change
    return "Read `pooled`.", None


def _unstable_tuning(experiment: Experiment, model: ModelResult) -> Iterator[Finding]:
    tuning = model.tuning
    # With more candidates than folds, the folds can hardly agree.
    if tuning and tuning.stability < STABLE_TUNING and tuning.candidates <= experiment.plan.size:
        yield tuning_unstable(
            f"At most {tuning.stability:.0%} of {model.name}'s folds chose the same parameters.",
            remedy="The outer score allows for this. The choice probably matters little.",
            model=model.name,
            stability=tuning.stability,
        )


def _pooled_differs(model: str, metric: str, score: Score) -> Iterator[Finding]:
    # The largest error of all rows is bound to exceed that of a fold.
    if score.mean is None or score.pooled is None or metric == "max_error":
        return

    noticeable = POOLED_LOSS_DISTANCE * abs(score.mean) if METRICS[metric].is_loss else POOLED_DISTANCE
    noise = (score.standard_error or 0) / 2
    if abs(score.pooled - score.mean) > max(noticeable, noise):
        digits = Digits.of([score.mean, score.pooled])
        yield pooled_differs(
            f"{model}'s {metric} is {digits(score.mean)} as a mean but {digits(score.pooled)} pooled.",
            remedy="Say which one you report. Small or uneven folds pull them apart; tests use the mean.",
            model=model,
            metric=metric,
            mean=score.mean,
            pooled=score.pooled,
        )


def _no_skill(experiment: Experiment, model: FoldScores, guessing: FoldScores) -> Iterator[Finding]:
    metric = experiment.primary
    test = "corrected_t" if guessing.sample is None else "paired_rows"
    options = TestOptions(metric, experiment.resampling, test=test, alpha=experiment.request.compare.alpha)
    (comparison,) = compare_all([(model, guessing)], options)
    if comparison.difference is None or comparison.verdict == "a_better":
        return

    # Where no test can be made, a model that is ahead gets the benefit of the doubt.
    is_ahead = comparison.difference * metric.sign > 0
    if is_ahead and comparison.p_value is None:
        return

    # A naive forecast is there to be beaten.
    specs = experiment.candidates.get(model.name, [])
    if experiment.forecasts and any(spec.estimator.adapter.takes_time for spec in specs):
        return

    model_mean = float(model.scores.mean())
    guess_mean = float(guessing.scores.mean())
    digits = Digits.of([model_mean, guess_mean])
    remedy = "Look for more telling features or more rows before relying on it."
    if experiment.is_one_test_set:
        remedy = "Before relying on it, check that its columns are the right ones, and are about the right label."
    yield no_better_than_baseline(
        f"{model.name} is not shown to beat a guess that ignores the features: "
        f"{metric.name} {digits(model_mean)} against {digits(guess_mean)}.",
        remedy=remedy,
        model=model.name,
        baseline=guess_mean,
        difference=comparison.difference,
        p_value=comparison.p_value,
    )
