"""Compares two stored models, from the same evaluation or from two that test the same rows in the same folds.

Nothing is fitted. The stored predictions are scored again, so the metric need not be one that an evaluation asked for.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sqlalchemy.orm import Session

from foldwise.core.data.arrays import Ints
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.pairing import paired_rows, places_of
from foldwise.core.experiment.variants import Variant
from foldwise.core.inference.comparisons import TestOptions, compare_all
from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.inference.significance import TESTS
from foldwise.core.planning.resolve.comparisons import choose_test
from foldwise.core.planning.resolve.metric_names import require_metric
from foldwise.core.planning.resolve.metrics import RESPONSE_IN_WORDS, require_one_series
from foldwise.core.planning.resolve.prediction_intervals import require_comparable
from foldwise.core.scoring.metric import Metric
from foldwise.core.tasks.outputs import Outputs
from foldwise.infra.helpers import HELPERS
from foldwise.infra.services import Services
from foldwise.predictions.opening import store_of
from foldwise.predictions.store import EvaluationStore
from foldwise.web.context import owned
from foldwise.work.queries import model_named, require_succeeded
from foldwise.work.tables import EvaluationRow
from foldwise_client.errors import Conflict, Invalid
from foldwise_client.schemas.comparisons import Comparison, ComparisonRequest, ModelReference


@dataclass(frozen=True, kw_only=True)
class StoredModel:
    """One of the two models, with all that a helper process needs to score it without the database."""

    name: str
    position: int
    dropped_after: int | None
    """Set if a race stopped fitting the model before the last split."""
    fingerprint: str
    store: EvaluationStore


def compare_stored(services: Services, project: str, request: ComparisonRequest) -> Comparison:
    """Find the two models, and compare them in a helper process."""
    with services.database.read() as db:
        a = _find_model(services, db, project, request.a, field="a.model")
        b = _find_model(services, db, project, request.b, field="b.model")
    return HELPERS.run(services, "The comparison", partial(_compare, request, a, b))


def _find_model(services: Services, db: Session, project: str, reference: ModelReference, *, field: str) -> StoredModel:
    evaluation = owned(db, EvaluationRow, project, reference.evaluation_id)
    model = model_named(evaluation.models, reference.model, field=field)
    require_succeeded(evaluation)
    if model.status == "failed":
        message = f"{model.name} failed in {evaluation.id}."
        raise Conflict("model_failed", message, remedy="Compare models that succeeded.")

    return StoredModel(
        name=model.name,
        position=model.position,
        dropped_after=model.dropped_after,
        fingerprint=evaluation.fingerprint,
        store=store_of(db, services.blobs, evaluation),
    )


def _compare(request: ComparisonRequest, a: StoredModel, b: StoredModel) -> Comparison:
    # On the same plan every row is paired with itself. Otherwise only the rows that both tables hold are compared.
    rows_a: Ints | None = None
    rows_b: Ints | None = None
    if a.fingerprint != b.fingerprint:
        rows_a, rows_b = paired_rows(a.store.experiment, b.store.experiment)

    experiment = a.store.experiment
    metric = _choose_metric(request, experiment, b.store.experiment)
    test = choose_test(request.test, experiment.resampling, metric, field="test") or "corrected_t"

    scores_a = _fold_scores(a, metric, test, rows_a)
    scores_b = _fold_scores(b, metric, test, rows_b)
    if metric.needs == "interval":
        models = [side.store.experiment.request.models[side.position] for side in (a, b)]
        require_comparable(metric, models, field="metric")
    # Both models' predictions are in the same order, so the first evaluation names the rows for both.
    places = None if rows_a is None else places_of(experiment, rows_a)
    scores_a = a.store.predictions.with_rows(scores_a, metric, test, places)
    scores_b = a.store.predictions.with_rows(scores_b, metric, test, places)
    if a.name == b.name:
        # The summary must tell them apart.
        scores_a = replace(scores_a, name=f"{a.name} (a)")
        scores_b = replace(scores_b, name=f"{b.name} (b)")

    options = TestOptions(
        metric, experiment.resampling, test=test, alpha=request.alpha, margin=request.margin, target=request.margin
    )
    [comparison] = compare_all([(scores_a, scores_b)], options)
    comparison.a = a.name
    comparison.b = b.name
    if rows_a is not None:
        _say_rows_compared(comparison, rows_a, experiment, b.store.experiment)
    return comparison


def _choose_metric(request: ComparisonRequest, a: Experiment, b: Experiment) -> Metric:
    """Return the request's metric, or else the first evaluation's primary one. Refuse one that cannot be scored."""
    name = request.metric or a.primary.name
    metric = require_metric(name, a.targets.task.kind, field="metric")
    metric.require_direction("say which model is better", remedy="Compare by another metric.", field="metric")
    if metric.needs_one_series:
        require_one_series(metric.name, a, field="metric")
    if metric.needs_costs and not _have_same_costs(a, b):
        raise Invalid(
            "metric_not_available",
            "To be compared by cost, both evaluations need the same `costs`.",
            remedy="Submit both with them. Fits are reused.",
            field="metric",
        )
    return metric


def _have_same_costs(a: Experiment, b: Experiment) -> bool:
    return bool(a.costs) and a.costs == b.costs


def _fold_scores(model: StoredModel, metric: Metric, test: str, rows: Ints | None) -> FoldScores:
    """Score the model on each split: on the given rows, or on all of them."""
    store = model.store
    if model.dropped_after:
        no_scores = np.full(store.experiment.plan.size, np.nan)
        return FoldScores(model.name, no_scores, dropped_after=model.dropped_after)
    if TESTS[test].uses_halves:
        return _fold_scores_with_halves(model, metric, test, rows)

    outputs = store.fits(model.position).outputs
    if metric.needs == "survival":
        _require_survival(metric, model, outputs)
    if not _can_score(metric, outputs):
        raise Invalid(
            "metric_not_available",
            f"{metric.name} needs {RESPONSE_IN_WORDS[metric.needs]}, which {model.name} did not give.",
            remedy=_other_metric(metric, outputs),
            field="metric",
        )

    predicted = store.predictions.by_split(outputs)
    if rows is not None:
        predicted = predicted.take(places_of(store.experiment, rows))
    return FoldScores(model.name, metric.score(predicted), predicted=predicted)


def _require_survival(metric: Metric, model: StoredModel, outputs: Outputs) -> None:
    """Refuse a time at which the model's probabilities of survival were not kept."""
    task = model.store.experiment.targets.task
    times = metric.argument_values.values() or task.survival_times
    if any(np.isnan(task.survival_at(outputs, time)).any() for time in times):
        message = f"{metric.name} needs probabilities of survival at a time for which {model.name} gave none."
        raise Invalid("metric_not_available", message, remedy="Evaluate it with that metric.", field="metric")


def _other_metric(metric: Metric, outputs: Outputs) -> str:
    if metric.needs == "interval":
        return "Choose a metric such as rmse."
    return "Choose roc_auc." if outputs.only_ranks else "Choose a metric of predicted labels."


def _can_score(metric: Metric, outputs: Outputs) -> bool:
    if metric.needs == "interval":
        return outputs.low is not None
    if metric.needs == "probability":
        return outputs.probability is not None
    if metric.needs == "ranking":
        return outputs.probability is not None or outputs.score is not None
    return not outputs.only_ranks


def _fold_scores_with_halves(model: StoredModel, metric: Metric, test: str, rows: Ints | None) -> FoldScores:
    """Load the scores for a test that also needs fits on halves of the table. Only their scores were stored."""
    if rows is not None:
        message = f"{test} needs both models to have been fitted on the same halves of one table."
        raise Invalid("test_not_valid", message, remedy="Use corrected_t.", field="test")

    store = model.store
    halves = store.files(model.position, Variant("halves"))
    if not halves or metric.name not in store.experiment.request.metrics:
        message = f"{model.name} has no {metric.name} on halves of the table, which {test} needs."
        raise Invalid("test_not_valid", message, remedy="Evaluate it with that test and metric.", field="test")
    return store.predictions.fold_scores(model.position, test)[metric.name]


def _say_rows_compared(comparison: Comparison, rows_a: Ints, a: Experiment, b: Experiment) -> None:
    """Add to a comparison of two tables how many of their rows it rests on."""
    if comparison.rows_compared is not None:
        # A model lacks some items, so the comparison has counted those that are left.
        return

    is_tested_by_repeat = a.plan.test_fold[:, rows_a] >= 0
    is_ever_tested = is_tested_by_repeat.any(axis=0)
    comparison.rows_compared = int(is_ever_tested.sum())
    comparison.summary += (
        f" This compares the {comparison.rows_compared:,} rows that both tested,"
        f" of {a.plan.rows_tested:,} and {b.plan.rows_tested:,}."
    )
