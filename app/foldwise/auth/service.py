"""API keys, and the project that each one opens."""

import hashlib
import re
import secrets
from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from foldwise.auth.tables import KeyRow, SessionRow
from foldwise.infra.database import new_id, now
from foldwise_client.errors import Invalid, NotFound, Unauthorized, quoted

# Owns whatever is stored while the server is open.
DEFAULT_PROJECT = "default"
SESSION_LIFETIME = timedelta(days=7)
HOW_TO_SEND = "Send `Authorization: Bearer KEY`. `foldwise keys create --project NAME` makes one."


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def create_key(db: Session, project: str, *, read_only: bool = False) -> str:
    if not re.fullmatch(r"[\w.-]{1,64}", project):
        message = f"{quoted(project)} cannot name a project."
        raise Invalid("invalid_project", message, remedy="Use up to 64 letters, digits, dots, dashes or underscores.")
    key = f"fw_{secrets.token_hex(32)}"
    db.add(
        KeyRow(
            id=new_id("key"),
            project=project,
            digest=_digest(key),
            hint=key[-4:],
            read_only=read_only,
            created_at=now(db),
        )
    )
    return key


def list_keys(db: Session) -> list[KeyRow]:
    return list(db.scalars(select(KeyRow).order_by(KeyRow.id)))


def find_key(db: Session, key: str) -> KeyRow | None:
    return db.scalar(select(KeyRow).where(KeyRow.digest == _digest(key)))


def any_key_exists(db: Session) -> bool:
    """Whether a key was ever created. Revoked ones count, so that revoking the last does not open the server."""
    return db.scalar(select(KeyRow.id).limit(1)) is not None


def revoke_key(db: Session, key_or_id: str) -> KeyRow:
    row = db.get(KeyRow, key_or_id) or find_key(db, key_or_id)
    if row is None:
        raise NotFound("key_not_found", "There is no such key.", remedy="`foldwise keys list` shows their ids.")
    row.revoked_at = row.revoked_at or now(db)
    return row


def require_valid(row: KeyRow | None) -> KeyRow:
    if row is None or row.revoked_at:
        raise Unauthorized("invalid_key", "The API key is unknown or revoked.", remedy=HOW_TO_SEND)
    return row


def sign_in(db: Session, key: str) -> str:
    """Starts a session, and returns its token. The browser keeps that, and never the key."""
    row, token = require_valid(find_key(db, key.strip())), secrets.token_hex(32)
    db.execute(delete(SessionRow).where(SessionRow.expires_at < now(db)))
    db.add(SessionRow(digest=_digest(token), key_id=row.id, expires_at=now(db) + SESSION_LIFETIME))
    return token


def sign_out(db: Session, token: str) -> None:
    db.execute(delete(SessionRow).filter_by(digest=_digest(token)))


def key_of_session(db: Session, token: str) -> KeyRow | None:
    running = (SessionRow.digest == _digest(token)) & (SessionRow.expires_at > now(db))
    return db.scalar(select(KeyRow).join(SessionRow).where(running))
