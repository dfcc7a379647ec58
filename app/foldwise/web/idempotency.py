"""`Idempotency-Key`. The key commits with the work it stands for, so a retry finds both or neither."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Annotated, Any

from fastapi import Depends, Header, Request
from sqlalchemy import delete
from sqlalchemy.orm import Mapped, Session, mapped_column

from foldwise.infra.database import Row, lock, now
from foldwise.web.addresses import route_path
from foldwise.web.context import Project
from foldwise_client.errors import Invalid

KEPT = timedelta(days=7)
Outcome = dict[str, Any]


class IdempotencyRow(Row):
    __tablename__ = "idempotency_keys"

    project: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    fingerprint: Mapped[str]
    outcome: Mapped[dict[str, Any]]
    created_at: Mapped[datetime] = mapped_column(index=True)


@dataclass(frozen=True)
class IdempotentCall:
    project: str
    key: str | None = None
    fingerprint: str = ""

    def with_body(self, body: bytes) -> "IdempotentCall":
        return replace(self, fingerprint=hashlib.sha256(self.fingerprint.encode() + body).hexdigest())

    def earlier(self, db: Session) -> Outcome | None:
        """What the first request with this key led to. Ask before costly work, and still finish with `once`."""
        if self.key is None or (row := db.get(IdempotencyRow, (self.project, self.key))) is None:
            return None
        if row.fingerprint != self.fingerprint:
            message = "This Idempotency-Key was used for a different request."
            raise Invalid("idempotency_key_reused", message, remedy="Use a new key for each new request.")
        return row.outcome

    def once(self, db: Session, act: Callable[[], Outcome]) -> Outcome:
        """Does the work unless this key has. Call it first in a write transaction, where a concurrent retry waits."""
        if self.key is None:
            return act()
        lock(db, f"idempotency {self.project} {self.key}")
        if (outcome := self.earlier(db)) is None:
            outcome = act()
            db.add(IdempotencyRow(**vars(self), outcome=outcome, created_at=now(db)))
        return outcome


async def _without_body(
    request: Request,
    project: Project,
    idempotency_key: Annotated[
        str | None, Header(max_length=255, description="A retry with the same key repeats nothing. Kept for 7 days.")
    ] = None,
) -> IdempotentCall:
    return IdempotentCall(
        project, idempotency_key or None, ascii([route_path(request.scope), sorted(request.query_params.multi_items())])
    )


IdempotentUpload = Annotated[IdempotentCall, Depends(_without_body)]


async def _with_body(request: Request, call: IdempotentUpload) -> IdempotentCall:
    return call.with_body(await request.body())


IdempotentJSON = Annotated[IdempotentCall, Depends(_with_body)]


def forget_old_keys(db: Session) -> None:
    db.execute(delete(IdempotencyRow).where(IdempotencyRow.created_at < now(db) - KEPT))
