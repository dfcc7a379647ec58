"""Compares two stored models, from the same evaluation or from two that test the same rows in the same folds."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from sqlalchemy.orm import Session

from foldwise.core.data.arrays import Ints
from foldwise.core.experiment.pairing import paired_rows, places_of
from foldwise.core.experiment.variants import Variant
from foldwise.core.inference.comparisons import TestOptions, compare_all
from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.inference.significance import TESTS
from foldwise.core.planning.resolve.comparisons import choose_test
from foldwise.core.planning.resolve.metrics import require_metric, require_one_series
from foldwise.core.scoring.metric import Metric
from foldwise.infra.helpers import HELPERS
from foldwise.infra.services import Services
from foldwise.predictions.store import EvaluationStore, store_of
from foldwise.web.context import owned
from foldwise.work.queries import model_named, require_succeeded
from foldwise.work.tables import EvaluationRow
from foldwise_client.errors import Conflict, Invalid
from foldwise_client.schemas.comparisons import Comparison, ComparisonRequest, ModelReference


class Side(NamedTuple):
    name: str
    position: int
    dropped_after: int | None


def compare_stored(services: Services, project: str, request: ComparisonRequest) -> Comparison:
    with services.database.read() as db:
        (row_a, a), (row_b, b) = _find(db, project, request.a, "a"), _find(db, project, request.b, "b")
        stores = [store_of(db, services.blobs, row) for row in (row_a, row_b)]
    call = partial(_compare, request, stores, a, b, same_plan=row_a.fingerprint == row_b.fingerprint)
    return HELPERS.run(services, "The comparison", call)


def _compare(
    request: ComparisonRequest, stores: list[EvaluationStore], a: Side, b: Side, *, same_plan: bool
) -> Comparison:
    rows = None if same_plan else paired_rows(stores[0].experiment, stores[1].experiment)
    experiment = stores[0].experiment
    metric = require_metric(request.metric or experiment.primary.name, experiment.targets.task.kind, field="metric")
    if metric.needs_one_series:
        require_one_series(metric.name, experiment, field="metric")
    costs = [store.experiment.targets.costs for store in stores]
    if metric.needs_costs and (costs[0] is None or not np.array_equal(np.asarray(costs[0]), np.asarray(costs[1]))):
        message = "To be compared by cost, both evaluations need the same `costs`."
        raise Invalid("metric_not_available", message, remedy="Submit both with them. Fits are reused.", field="metric")
    test = choose_test(request.test, experiment.resampling, metric, field="test") or "corrected_t"
    sides = zip(stores, (a, b), rows or (None, None), strict=True)
    fold_scores = [_fold_scores(store, model, metric, test, shared) for store, model, shared in sides]
    if TESTS[test].uses_contributions:
        # Both batches are in the same order, so the first evaluation names the rows for both.
        places = None if rows is None else places_of(experiment, rows[0])
        fold_scores = [stores[0].predictions.with_contributions(one, metric, places) for one in fold_scores]
    if a.name == b.name:
        fold_scores = [replace(one, name=f"{one.name} ({side})") for one, side in zip(fold_scores, "ab", strict=True)]
    options = TestOptions(metric, experiment.resampling, test, request.alpha, request.margin, request.margin)
    (found,) = compare_all([(fold_scores[0], fold_scores[1])], options)
    found.a, found.b = a.name, b.name
    if rows is not None:
        found.rows_compared = int((experiment.plan.test_fold[:, rows[0]] >= 0).any(axis=0).sum())
        tested = " and ".join(f"{store.experiment.plan.rows_tested:,}" for store in stores)
        found.summary += f" This compares the {found.rows_compared:,} rows that both tested, of {tested}."
    return found


def _find(db: Session, project: str, reference: ModelReference, side: str) -> tuple[EvaluationRow, Side]:
    row = owned(db, EvaluationRow, project, reference.evaluation_id)
    model = model_named(row.models, reference.model, field=f"{side}.model")
    require_succeeded(row)
    if model.status == "failed":
        raise Conflict("model_failed", f"{model.name} failed in {row.id}.", remedy="Compare models that succeeded.")
    return row, Side(model.name, model.position, model.dropped_after)


def _fold_scores(store: EvaluationStore, model: Side, metric: Metric, test: str, rows: Ints | None) -> FoldScores:
    """Scores the stored predictions, so the metric need not be one that the evaluation asked for."""
    if model.dropped_after:
        return FoldScores(model.name, np.full(store.experiment.plan.size, np.nan), dropped_after=model.dropped_after)
    if TESTS[test].uses_halves and rows is not None:
        message = f"{test} needs both models to have been fitted on the same halves of one table."
        raise Invalid("test_not_valid", message, remedy="Use corrected_t.", field="test")
    if TESTS[test].uses_halves:
        if not store.files(model.position, Variant("halves")) or metric.name not in store.experiment.request.metrics:
            message = f"{model.name} has no {metric.name} on halves of the table, which {test} needs."
            raise Invalid("test_not_valid", message, remedy="Evaluate it with that test and metric.", field="test")
        return store.predictions.fold_scores(model.position, test)[metric.name]
    outputs = store.fits(model.position).outputs
    if outputs.probability is None and (
        metric.needs == "probability" or (metric.needs == "ranking" and outputs.score is None)
    ):
        message = f"{metric.name} needs probabilities, which {model.name} did not give."
        raise Invalid("metric_not_available", message, remedy="Choose a metric of predicted labels.", field="metric")
    batch = store.predictions.by_split(outputs)
    batch = batch if rows is None else batch.take(places_of(store.experiment, rows))
    return FoldScores(model.name, metric.score(batch), predicted=batch)
