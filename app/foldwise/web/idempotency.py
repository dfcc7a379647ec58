"""Makes a request safe to retry: a second one with the same `Idempotency-Key` repeats nothing.

The key is committed in the same transaction as the work that it stands for, so a retry finds both or neither.
"""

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

KEY_LIFETIME = timedelta(days=7)

Outcome = dict[str, Any]
"""What a route needs to answer a retry, as JSON. It is mostly the `id` of what the first request made."""


class IdempotencyRow(Row):
    """A key that has been used, with the request that used it and what that led to."""

    __tablename__ = "idempotency_keys"

    project: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    fingerprint: Mapped[str]
    outcome: Mapped[dict[str, Any]]
    created_at: Mapped[datetime] = mapped_column(index=True)


@dataclass(frozen=True)
class IdempotentCall:
    """A request that may be a retry. One without a key always does its work."""

    project: str
    key: str | None = None
    fingerprint: str = ""
    """Stands for the path, the query and the body, to tell a retry from another request with the same key."""

    def with_body(self, body: bytes) -> "IdempotentCall":
        """Copy the call, with the body added to its fingerprint."""
        digest = hashlib.sha256(self.fingerprint.encode() + body)
        return replace(self, fingerprint=digest.hexdigest())

    def earlier(self, db: Session) -> Outcome | None:
        """Return what the first request with this key led to, or None if this is the first.

        Ask before costly work, and still finish with `once`.
        """
        if self.key is None:
            return None

        first_call = db.get(IdempotencyRow, (self.project, self.key))
        if first_call is None:
            return None
        if first_call.fingerprint != self.fingerprint:
            raise Invalid(
                "idempotency_key_reused",
                "This Idempotency-Key was used for a different request.",
                remedy="Use a new key for each new request.",
            )
        return first_call.outcome

    def once(self, db: Session, action: Callable[[], Outcome]) -> Outcome:
        """Run the action and remember its outcome, or return the outcome that this key already has.

        Call it first in a write transaction. A retry that arrives meanwhile waits here until that transaction ends.
        """
        if self.key is None:
            return action()

        lock(db, f"idempotency {self.project} {self.key}")
        earlier_outcome = self.earlier(db)
        if earlier_outcome is not None:
            return earlier_outcome

        outcome = action()
        row = IdempotencyRow(
            project=self.project, key=self.key, fingerprint=self.fingerprint, outcome=outcome, created_at=now(db)
        )
        db.add(row)
        return outcome


async def _call_without_body(
    request: Request,
    project: Project,
    idempotency_key: Annotated[
        str | None, Header(max_length=255, description="A retry with the same key repeats nothing. Kept for 7 days.")
    ] = None,
) -> IdempotentCall:
    path = route_path(request.scope)
    query = sorted(request.query_params.multi_items())
    return IdempotentCall(project, key=idempotency_key or None, fingerprint=ascii([path, query]))


# For a route that takes a file. It calls `with_body` itself, once the file has arrived.
IdempotentUpload = Annotated[IdempotentCall, Depends(_call_without_body)]


async def _call_with_body(request: Request, call: IdempotentUpload) -> IdempotentCall:
    return call.with_body(await request.body())


IdempotentJSON = Annotated[IdempotentCall, Depends(_call_with_body)]


def forget_old_keys(db: Session) -> None:
    cutoff = now(db) - KEY_LIFETIME
    db.execute(delete(IdempotencyRow).where(IdempotencyRow.created_at < cutoff))
