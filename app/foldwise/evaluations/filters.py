"""Finds a project's evaluations."""

from collections.abc import Iterable

from sqlalchemy import Select, exists, or_, select

from foldwise.datasets.tables import DatasetRow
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
    given = {"project": project, "status": status, "dataset_id": dataset_id}
    query = select(EvaluationRow).filter_by(**{field: value for field, value in given.items() if value is not None})
    query, own_tags = query.join(DatasetRow), exists().where(TagRow.evaluation_id == EvaluationRow.id)
    if name:
        query = query.where(DatasetRow.name.icontains(name, autoescape=True))
    for word in search.split():
        own = (EvaluationRow.id, EvaluationRow.status, EvaluationRow.request["target"].as_string(), DatasetRow.name)
        query = query.where(
            or_(
                *(one.icontains(word, autoescape=True) for one in own),
                EvaluationRow.models.any(ModelRow.name.icontains(word, autoescape=True)),
                own_tags.where(TagRow.value.icontains(word, autoescape=True)),
            )
        )
    for tag, value in tags:
        query = query.where(own_tags.where(TagRow.name == tag, TagRow.value == value))
    return query
