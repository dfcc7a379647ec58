"""The table of secrets that sign report links."""

from sqlalchemy.orm import Mapped, mapped_column

from foldwise.infra.database import Row


class SigningKeyRow(Row):
    """The secret behind a project's report links. It is in the database so that every API process has it."""

    __tablename__ = "signing_keys"

    project: Mapped[str] = mapped_column(primary_key=True)
    secret: Mapped[str]
