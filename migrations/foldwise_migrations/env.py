"""The script that Alembic runs for each command. `runner.py` hands it an open connection."""

from typing import Literal

from alembic import context

from foldwise.infra.database import UTCDateTime


def _render_item(kind: str, item: object, _: object) -> str | Literal[False]:
    """Spells our own column type in a drafted migration, and with False leaves anything else to Alembic.

    A migration must not import application code, which will change.
    """
    if kind == "type" and isinstance(item, UTCDateTime):
        return "sa.DateTime(timezone=True)"
    return False


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=context.config.attributes.get("metadata"),
    render_item=_render_item,
)
context.run_migrations()
