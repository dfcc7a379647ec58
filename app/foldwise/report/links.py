"""Sign and check the links that open a report without a key.

A signature covers one subject (an evaluation or a ranking) and one expiry time, under the secret of its project.
"""

import hmac
import secrets

from sqlalchemy import delete
from sqlalchemy.orm import Session

from foldwise.infra.database import lock, now
from foldwise.report.tables import SigningKeyRow
from foldwise_client.errors import Forbidden

ASK_AGAIN = "Ask whoever shared it for a new link."


def sign(db: Session, project: str, subject_id: str, expires: int) -> str:
    """Make a link's signature. This needs a write transaction, since a project's secret is made on first use."""
    lock(db, f"signing key {project}")
    key = db.get(SigningKeyRow, project)
    if key is None:
        key = SigningKeyRow(project=project, secret=secrets.token_hex(32))
        db.add(key)
    return _signature(key, subject_id, expires)


def end_links(db: Session, project: str) -> None:
    """End all of a project's links, by forgetting its secret. The next link is signed with a new one."""
    db.execute(delete(SigningKeyRow).filter_by(project=project))


def require_signed(db: Session, project: str | None, subject_id: str, expires: int, signature: str) -> str:
    """Check a link, and return its project.

    `project` is None if the subject does not exist. That is refused just as a wrong signature is.
    """
    key = db.get(SigningKeyRow, project) if project else None
    if key is None or not _is_genuine(key, subject_id, expires, signature):
        raise Forbidden(
            "invalid_link", "This link is incomplete or was ended, or its report was deleted.", remedy=ASK_AGAIN
        )
    if now(db).timestamp() >= expires:
        raise Forbidden("link_expired", "This link has expired.", remedy=ASK_AGAIN)
    return key.project


def _is_genuine(key: SigningKeyRow, subject_id: str, expires: int, signature: str) -> bool:
    expected = _signature(key, subject_id, expires)
    # They are compared as bytes, since `compare_digest` takes no text outside ASCII.
    return hmac.compare_digest(expected.encode(), signature.encode())


def _signature(key: SigningKeyRow, subject_id: str, expires: int) -> str:
    message = f"{subject_id} {expires}"
    return hmac.new(key.secret.encode(), message.encode(), "sha256").hexdigest()
