"""Compares two stored models, from the same evaluation or from two with the same plan."""

from dataclasses import replace

from sqlalchemy.orm import Session

from foldwise.core.filling.metrics import require_metric
from foldwise.core.filling.questions import choose_test
from foldwise.core.inference.comparisons import Question, compare_all
from foldwise.core.inference.design import Evidence
from foldwise.core.inference.significance import TESTS
from foldwise.core.rounds import Round
from foldwise.core.scoring.metrics import Metric, kind_of
from foldwise.errors import Conflict, Invalid
from foldwise.evaluations.archive import Archive, archive_of
from foldwise.evaluations.stored import model_named, require_succeeded
from foldwise.evaluations.tables import EvaluationRow, ModelRow
from foldwise.infra.services import Services
from foldwise.schemas.comparisons import Comparison, ComparisonRequest, ModelReference
from foldwise.web.context import owned


def compare_stored(services: Services, project: str, request: ComparisonRequest) -> Comparison:
    with services.database.read() as db:
        (row_a, a), (row_b, b) = _find(db, project, request.a, "a"), _find(db, project, request.b, "b")
        archives = [archive_of(db, services.blobs, row) for row in (row_a, row_b)]
    if row_a.fingerprint != row_b.fingerprint:
        raise Conflict(
            "plans_differ",
            f"{row_a.id} and {row_b.id} differ in data, target or folds, so their scores cannot be paired.",
            remedy="Run both on the same dataset, target and `cv`, with the same seed.",
        )
    setup = archives[0].setup
    metric = require_metric(request.metric or setup.primary.name, kind_of(setup.sample.classes), field="metric")
    test = choose_test(request.test, setup.design, metric, field="test") or "corrected_t"
    evidence = [_evidence(archive, model, metric, test) for archive, model in zip(archives, (a, b), strict=True)]
    if a.name == b.name:
        evidence = [replace(one, name=f"{one.name} ({side})") for one, side in zip(evidence, "ab", strict=True)]
    question = Question(metric, setup.design, test, request.alpha, request.margin, request.margin)
    (found,) = compare_all([(evidence[0], evidence[1])], question)
    found.a, found.b = a.name, b.name
    return found


def _find(db: Session, project: str, reference: ModelReference, side: str) -> tuple[EvaluationRow, ModelRow]:
    row = owned(db, EvaluationRow, project, reference.evaluation_id)
    model = model_named(row.models, reference.model, field=f"{side}.model")
    require_succeeded(row)
    if model.status == "failed":
        raise Conflict("model_failed", f"{model.name} failed in {row.id}.", remedy="Compare models that succeeded.")
    return row, model


def _evidence(archive: Archive, model: ModelRow, metric: Metric, test: str) -> Evidence:
    """Scored from the stored predictions, so the metric need not be one that the evaluation asked for."""
    if TESTS[test].uses_halves:
        if not archive.pieces(model.position, Round("halves")) or metric.name not in archive.setup.request.metrics:
            message = f"{model.name} has no {metric.name} on halves of the table, which {test} needs."
            raise Invalid("test_not_valid", message, remedy="Evaluate it with that test and metric.", field="test")
        return archive.record.evidence(model.position, test)[metric.name]
    outputs = archive.fits(model.position).outputs
    if outputs.probability is None and (
        metric.needs == "probability" or (metric.needs == "ranking" and outputs.score is None)
    ):
        message = f"{metric.name} needs probabilities, which {model.name} did not give."
        raise Invalid("metric_not_available", message, remedy="Choose a metric of predicted labels.", field="metric")
    batch = archive.record.by_split(outputs)
    return Evidence(model.name, metric.score(batch), batch=batch)
