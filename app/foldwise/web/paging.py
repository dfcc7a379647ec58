"""Lists: `limit`, `after`, and a cursor for the next page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Query
from sqlalchemy import Select
from sqlalchemy.orm import InstrumentedAttribute, Session

from foldwise_client.schemas.common import Page

Item = TypeVar("Item")


@dataclass(frozen=True)
class Window:
    limit: int
    after: str | None

    def newest_first(
        self, db: Session, query: Select[Any], ids: InstrumentedAttribute[str], view: Callable[[Any], Item]
    ) -> Page[Item]:
        query = query.where(ids < self.after) if self.after else query
        rows = db.scalars(query.order_by(ids.desc()).limit(self.limit + 1)).all()
        return self.page(rows, view, lambda row: row.id)

    def page(self, rows: Sequence[Any], view: Callable[[Any], Item], cursor: Callable[[Any], str]) -> Page[Item]:
        """Makes a page. `rows` holds one more than the limit when there is a next page."""
        shown = rows[: self.limit]
        return Page(data=[view(row) for row in shown], next=cursor(shown[-1]) if len(rows) > self.limit else None)


def window(default: int) -> Callable[..., Any]:
    async def read(
        limit: Annotated[int, Query(ge=1, le=1000)] = default,
        after: Annotated[str | None, Query(description="The `next` of the previous page.")] = None,
    ) -> Window:
        return Window(limit, after)

    return read


Paging = Annotated[Window, Depends(window(100))]
