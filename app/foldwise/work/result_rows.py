"""Writes an evaluation's result to the database. Models, scores and comparisons get rows, so they can be queried."""

from sqlalchemy.orm import Session

from foldwise.infra.database import new_id
from foldwise.work.tables import ComparisonRow, EvaluationRow, ModelRow, ScoreRow, to_columns
from foldwise_client.schemas.comparisons import Comparison
from foldwise_client.schemas.results import ModelResult, Result


def store_result(db: Session, evaluation: EvaluationRow, result: Result) -> None:
    for model, model_result in zip(evaluation.models, result.models, strict=True):
        _store_model_result(db, model, model_result)

    for place, comparison in enumerate(result.comparisons):
        db.add(comparison_row(evaluation.project, comparison, evaluation.id, evaluation.id, place))

    evaluation.result = result.model_dump(mode="json", exclude={"models", "comparisons"})
    evaluation.headline = {
        "summary": result.summary,
        "gate_passed": result.gate.passed if result.gate else None,
        "warning_count": sum(finding.severity == "warning" for finding in result.findings),
    }


def comparison_row(
    project: str, comparison: Comparison, a_id: str, b_id: str, place: int | None = None
) -> ComparisonRow:
    """Make the row of a comparison between models of two evaluations. `place` is its place in a result."""
    fields = comparison.model_dump(mode="json")
    fields.update(id=new_id("cmp"), a_evaluation_id=a_id, b_evaluation_id=b_id)
    return ComparisonRow(project=project, in_result=place, **to_columns(ComparisonRow, fields))


def _store_model_result(db: Session, model: ModelRow, result: ModelResult) -> None:
    fields = result.model_dump(mode="json", exclude={"scores"})
    for column, value in to_columns(ModelRow, fields).items():
        setattr(model, column, value)

    for metric, score in result.scores.items():
        columns = to_columns(ScoreRow, score.model_dump(mode="json"))
        db.add(ScoreRow(evaluation_id=model.evaluation_id, position=model.position, metric=metric, **columns))
