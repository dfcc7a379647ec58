"""Lists: `limit`, `after`, and a cursor for the next page."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

from fastapi import Depends, Query
from pydantic import BaseModel
from sqlalchemy import Select
from sqlalchemy.orm import InstrumentedAttribute, Session

from foldwise.web.context import Service
from foldwise_client.errors import Invalid
from foldwise_client.schemas.common import Page

Item = TypeVar("Item", bound=BaseModel)
ROWS_AT_ONCE = 25


@dataclass(frozen=True)
class Window:
    limit: int
    after: str | None
    most_bytes: float = math.inf

    def newest_first(
        self, db: Session, query: Select[Any], ids: InstrumentedAttribute[str], view: Callable[[Any], Item]
    ) -> Page[Item]:
        query = (query.where(ids < self.after) if self.after else query).order_by(ids.desc()).limit(self.limit + 1)
        with db.scalars(query.execution_options(yield_per=ROWS_AT_ONCE)) as rows:
            return self.page(rows, view, lambda row: row.id)

    def page(self, rows: Iterable[Any], view: Callable[[Any], Item], cursor: Callable[[Any], str]) -> Page[Item]:
        """Makes a page. `rows` holds one more than the limit when there is a next page."""
        items: list[Item] = []
        size, last = 0, None
        for row in rows:
            if len(items) == self.limit:
                return Page(data=items, next=cursor(last))
            item = view(row)
            size += len(item.model_dump_json().encode()) if self.most_bytes < math.inf else 0
            if items and size > self.most_bytes:
                return Page(data=items, next=cursor(last))
            items.append(item)
            last = row
        return Page(data=items, next=None)


def invalid_cursor() -> Invalid:
    return Invalid("invalid_cursor", "This is no cursor of this list.", remedy="Pass a page's `next`.", field="after")


def window(default: int) -> Callable[..., Any]:
    async def read(
        services: Service,
        limit: Annotated[int, Query(ge=1, le=1000)] = default,
        after: Annotated[str | None, Query(description="The `next` of the previous page.")] = None,
    ) -> Window:
        return Window(limit, after, services.settings.max_page_bytes)

    return read


Paging = Annotated[Window, Depends(window(100))]
View = Annotated[Literal["full", "brief"], Query(description="`brief` gives a few small fields of each.")]
