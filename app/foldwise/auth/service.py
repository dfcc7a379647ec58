"""API keys, and the project that each one opens."""

import hashlib
import re
import secrets

from sqlalchemy import select
from sqlalchemy.orm import Session

from foldwise.auth.tables import KeyRow
from foldwise.infra.database import new_id, now
from foldwise_client.errors import Invalid, NotFound, quoted

# Owns whatever is stored while the server is open.
DEFAULT_PROJECT = "default"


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
