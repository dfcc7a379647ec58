"""The database tables of API keys and browser sessions."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from foldwise.infra.database import Row


class KeyRow(Row):
    """An API key. The key itself is not stored."""

    __tablename__ = "api_keys"

    id: Mapped[str] = mapped_column(primary_key=True)
    project: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    """The key's SHA-256. A key is 256 random bits, so a slow hash would add nothing."""
    hint: Mapped[str]
    """The key's last characters, to tell which one is which."""
    read_only: Mapped[bool]
    created_at: Mapped[datetime]
    revoked_at: Mapped[datetime | None]


class SessionRow(Row):
    """A person who has signed in to the pages with a key."""

    __tablename__ = "sessions"

    digest: Mapped[str] = mapped_column(primary_key=True)
    """The SHA-256 of the token in their cookie."""
    key_id: Mapped[str] = mapped_column(ForeignKey("api_keys.id"))
    expires_at: Mapped[datetime]
