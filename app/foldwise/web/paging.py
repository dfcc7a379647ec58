"""Cuts a list into pages. A caller sends `limit` and `after`, and gets the cursor of the next page as `next`."""

from collections.abc import Awaitable, Callable, Iterable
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
Record = TypeVar("Record")

# Rows can be large, and a page may be full long before its limit, so they are fetched a few at a time.
ROWS_AT_ONCE = 25


@dataclass(frozen=True)
class Window:
    """The part of a list that a caller asks for."""

    limit: int
    after: str | None
    """The cursor of the last item that the caller already has."""
    max_bytes: int | None = None
    """A page ends early rather than grow beyond this size, but it always holds one item."""

    def newest_first(
        self, db: Session, query: Select[Any], ids: InstrumentedAttribute[str], view: Callable[[Any], Item]
    ) -> Page[Item]:
        """Run the query for one page, newest first. Ids sort by time, so the `ids` column is also the cursor."""
        if self.after:
            query = query.where(ids < self.after)
        query = query.order_by(ids.desc()).limit(self.limit + 1)

        with db.scalars(query.execution_options(yield_per=ROWS_AT_ONCE)) as rows:
            return self.page(rows, view=view, cursor=lambda row: row.id)

    def page(
        self, rows: Iterable[Record], *, view: Callable[[Record], Item], cursor: Callable[[Record], str]
    ) -> Page[Item]:
        """Make a page of the first rows. `rows` holds one more than the limit when there is a next page.

        `view` turns a row into an item of the reply, and `cursor` gives the `after` that continues behind a row.
        """
        items: list[Item] = []
        page_bytes = 0
        last_cursor = None
        for row in rows:
            if len(items) == self.limit:
                return Page(data=items, next=last_cursor)

            item = view(row)
            if self.max_bytes is not None:
                page_bytes += len(item.model_dump_json().encode())
                if items and page_bytes > self.max_bytes:
                    return Page(data=items, next=last_cursor)

            items.append(item)
            last_cursor = cursor(row)
        return Page(data=items, next=None)


def invalid_cursor() -> Invalid:
    return Invalid("invalid_cursor", "This is no cursor of this list.", remedy="Pass a page's `next`.", field="after")


def window_reader(*, default_limit: int) -> Callable[..., Awaitable[Window]]:
    """Make the dependency that reads a route's `limit` and `after`."""

    async def read_window(
        services: Service,
        limit: Annotated[int, Query(ge=1, le=1000)] = default_limit,
        after: Annotated[str | None, Query(description="The `next` of the previous page.")] = None,
    ) -> Window:
        return Window(limit, after, max_bytes=services.settings.max_page_bytes)

    return read_window


Paging = Annotated[Window, Depends(window_reader(default_limit=100))]
View = Annotated[Literal["full", "brief"], Query(description="`brief` gives a few small fields of each.")]
