"""Creates, finds and revokes API keys, and the browser sessions that stand for them. Each key opens one project."""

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
PROJECT_NAME = re.compile(r"[\w.-]{1,64}")
SESSION_LIFETIME = timedelta(days=7)
HOW_TO_SEND = "Send `Authorization: Bearer KEY`. `foldwise keys create --project NAME` makes one."


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create_key(db: Session, project: str, *, read_only: bool = False) -> str:
    """Make a key for the project, and return it. Only its digest is stored, so it cannot be shown again."""
    if not PROJECT_NAME.fullmatch(project):
        raise Invalid(
            "invalid_project",
            f"{quoted(project)} cannot name a project.",
            remedy="Use up to 64 letters, digits, dots, dashes or underscores.",
        )

    key = f"fw_{secrets.token_hex(32)}"
    row = KeyRow(
        id=new_id("key"),
        project=project,
        digest=_digest(key),
        hint=key[-4:],
        read_only=read_only,
        created_at=now(db),
    )
    db.add(row)
    return key


def list_keys(db: Session) -> list[KeyRow]:
    return list(db.scalars(select(KeyRow).order_by(KeyRow.id)))


def find_key(db: Session, key: str) -> KeyRow | None:
    """Look a key up, whether or not it has been revoked."""
    return db.scalar(select(KeyRow).filter_by(digest=_digest(key)))


def any_key_exists(db: Session) -> bool:
    """Tell whether a key was ever created. Revoked ones count, so that revoking the last does not open the server."""
    return db.scalar(select(KeyRow.id).limit(1)) is not None


def revoke_key(db: Session, key_or_id: str) -> KeyRow:
    row = db.get(KeyRow, key_or_id) or find_key(db, key_or_id)
    if row is None:
        raise NotFound("key_not_found", "There is no such key.", remedy="`foldwise keys list` shows their ids.")
    if row.revoked_at is None:
        row.revoked_at = now(db)
    return row


def require_valid(row: KeyRow | None) -> KeyRow:
    """Return the key that a look-up found, or refuse the caller if there was none or it is revoked."""
    if row is None or row.revoked_at is not None:
        raise Unauthorized("invalid_key", "The API key is unknown or revoked.", remedy=HOW_TO_SEND)
    return row


def sign_in(db: Session, key: str) -> str:
    """Start a session, and return its token. The browser keeps that, and never the key."""
    key_row = require_valid(find_key(db, key.strip()))
    current_time = now(db)
    db.execute(delete(SessionRow).where(SessionRow.expires_at < current_time))

    token = secrets.token_hex(32)
    session = SessionRow(digest=_digest(token), key_id=key_row.id, expires_at=current_time + SESSION_LIFETIME)
    db.add(session)
    return token


def sign_out(db: Session, token: str) -> None:
    db.execute(delete(SessionRow).filter_by(digest=_digest(token)))


def key_of_session(db: Session, token: str) -> KeyRow | None:
    """Return the key that a session was started with, or None if the session is unknown or has expired."""
    has_token = SessionRow.digest == _digest(token)
    is_current = SessionRow.expires_at > now(db)
    return db.scalar(select(KeyRow).join(SessionRow).where(has_token, is_current))
