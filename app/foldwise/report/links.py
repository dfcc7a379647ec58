"""Signs and checks links. A signature covers one report and one expiry time, under its project's own secret."""

import hmac
import secrets

from sqlalchemy import delete
from sqlalchemy.orm import Session

from foldwise.infra.database import lock, now
from foldwise.report.tables import SigningKeyRow
from foldwise_client.errors import Forbidden

ASK_AGAIN = "Ask whoever shared it for a new link."


def sign(db: Session, project: str, subject_id: str, expires: int) -> str:
    """Signs a link. It needs a write transaction, since a project's secret is made on first use."""
    lock(db, f"signing key {project}")
    if (key := db.get(SigningKeyRow, project)) is None:
        db.add(key := SigningKeyRow(project=project, secret=secrets.token_hex(32)))
    return _signature(key, subject_id, expires)


def end_links(db: Session, project: str) -> None:
    """Forgets the project's secret. The next link is signed with a new one."""
    db.execute(delete(SigningKeyRow).filter_by(project=project))


def require_signed(db: Session, project: str | None, subject_id: str, expires: int, signature: str) -> str:
    """Checks a link and returns its project. A missing report is refused just as a wrong signature is."""
    key = db.get(SigningKeyRow, project) if project else None
    if key is None or not hmac.compare_digest(_signature(key, subject_id, expires).encode(), signature.encode()):
        raise Forbidden(
            "invalid_link", "This link is incomplete or was ended, or its report was deleted.", remedy=ASK_AGAIN
        )
    if now(db).timestamp() >= expires:
        raise Forbidden("link_expired", "This link has expired.", remedy=ASK_AGAIN)
    return key.project


def _signature(key: SigningKeyRow, subject_id: str, expires: int) -> str:
    return hmac.new(key.secret.encode(), f"{subject_id} {expires}".encode(), "sha256").hexdigest()
