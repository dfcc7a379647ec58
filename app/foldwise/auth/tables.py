from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from foldwise.infra.database import Row


class KeyRow(Row):
    __tablename__ = "api_keys"

    id: Mapped[str] = mapped_column(primary_key=True)
    project: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    """SHA-256. A key is 256 random bits, so a slow hash would add nothing."""
    hint: Mapped[str]
    """The key's last characters, to tell which one is which."""
    read_only: Mapped[bool]
    created_at: Mapped[datetime]
    revoked_at: Mapped[datetime | None]
