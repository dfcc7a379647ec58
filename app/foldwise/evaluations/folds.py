"""Lists an evaluation's fold scores, a page at a time or all as one table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
from sqlalchemy import ColumnElement, func, select, tuple_
from sqlalchemy.orm import Session

from foldwise.evaluations.views import fold_view
from foldwise.infra.database import Database
from foldwise.predictions.downloads import fold_table
from foldwise.web.paging import Window, invalid_cursor
from foldwise.work.queries import model_named
from foldwise.work.tables import EvaluationRow, FoldRow
from foldwise_client.schemas.common import Page
from foldwise_client.schemas.evaluations import Fold

FOLD_ORDER = (FoldRow.position, FoldRow.repeat, FoldRow.fold)
# A cursor is the last fold's values of FOLD_ORDER, with dots between them.
CURSOR = re.compile(r"([0-9]{1,9}\.){2}[0-9]{1,9}")
FOLDS_AT_ONCE = 5000


@dataclass(frozen=True, kw_only=True)
class FoldList:
    """The folds of one evaluation, or of one of its models. No transaction stays open between two pages."""

    conditions: list[ColumnElement[bool]]
    """Select the rows of these folds."""
    model_names: list[str]
    metrics: list[str]
    labels: list[str]

    @classmethod
    def of(cls, evaluation: EvaluationRow, model_name: str | None) -> "FoldList":
        conditions = [FoldRow.evaluation_id == evaluation.id]
        if model_name is not None:
            model = model_named(evaluation.models, model_name, field="model")
            conditions.append(FoldRow.position == model.position)

        return cls(
            conditions=conditions,
            model_names=[model.name for model in evaluation.models],
            metrics=evaluation.request["metrics"],
            labels=evaluation.plan["labels"] or [],
        )

    def page(self, database: Database, window: Window) -> Page[Fold]:
        query = select(FoldRow).where(*self.conditions).order_by(*FOLD_ORDER)
        if window.after:
            query = query.where(tuple_(*FOLD_ORDER) > _parse_cursor(window.after))
        with database.read() as db:
            rows = db.scalars(query.limit(window.limit + 1)).all()
        return window.page(rows, view=self._view, cursor=_cursor_of)

    def table_parts(self, database: Database) -> Iterator[pa.Table]:
        """Yield all the folds, in parts that have the same columns."""
        with database.read() as db:
            optional_columns = self._optional_columns(db)

        cursor = None
        while True:
            page = self.page(database, Window(limit=FOLDS_AT_ONCE, after=cursor))
            yield fold_table(page.data, metrics=self.metrics, labels=self.labels, optional_columns=optional_columns)
            if page.next is None:
                return
            cursor = page.next

    def _optional_columns(self, db: Session) -> list[str]:
        """Name the columns that a table has only if some fold fills them."""
        # SQL's count leaves out nulls.
        query = select(func.count(FoldRow.name), func.count(FoldRow.threshold)).where(*self.conditions)
        folds_with_name, folds_with_threshold = db.execute(query).one()

        columns = []
        if folds_with_name:
            columns.append("name")
        if folds_with_threshold:
            columns.append("threshold")
        return columns

    def _view(self, row: FoldRow) -> Fold:
        return fold_view(row, self.model_names[row.position])


def _cursor_of(row: FoldRow) -> str:
    return f"{row.position}.{row.repeat}.{row.fold}"


def _parse_cursor(cursor: str) -> tuple[int, ...]:
    if not CURSOR.fullmatch(cursor):
        raise invalid_cursor()
    return tuple(int(number) for number in cursor.split("."))
