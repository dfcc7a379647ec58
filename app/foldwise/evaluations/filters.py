"""Builds the query that finds a project's evaluations, for the API's list and for the pages."""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, Exists, Select, exists, or_, select

from foldwise.datasets.tables import DatasetRow
from foldwise.web.search import holds_word
from foldwise.work.tables import EvaluationRow, ModelRow, TagRow


def matching(
    project: str,
    *,
    status: str | None = None,
    dataset_id: str | None = None,
    name: str = "",
    search: str = "",
    tags: Iterable[tuple[str, str]] = (),
) -> Select[EvaluationRow]:
    """Select the evaluations that pass every filter.

    `name` is a part of the dataset's name. Each word of `search` must occur somewhere. `tags` are names and values
    of the request's `metadata`.
    """
    query = select(EvaluationRow).join(DatasetRow).where(EvaluationRow.project == project)
    if status is not None:
        query = query.where(EvaluationRow.status == status)
    if dataset_id is not None:
        query = query.where(EvaluationRow.dataset_id == dataset_id)
    if name:
        query = query.where(DatasetRow.name.icontains(name, autoescape=True))

    for word in search.split():
        query = query.where(_mentions(word))
    for tag_name, tag_value in tags:
        query = query.where(_has_tag(TagRow.name == tag_name, TagRow.value == tag_value))
    return query


def _mentions(word: str) -> ColumnElement[bool]:
    target = EvaluationRow.request["target"].as_string()
    return or_(
        EvaluationRow.id.icontains(word, autoescape=True),
        EvaluationRow.status.icontains(word, autoescape=True),
        holds_word(target, word),
        holds_word(DatasetRow.name, word),
        EvaluationRow.models.any(holds_word(ModelRow.name, word)),
        _has_tag(holds_word(TagRow.value, word)),
    )


def _has_tag(*conditions: ColumnElement[bool]) -> Exists:
    return exists().where(TagRow.evaluation_id == EvaluationRow.id, *conditions)
