from typing import Literal

from alembic import context

from foldwise.infra.database import UTCDateTime


def _render(kind: str, item: object, _: object) -> str | Literal[False]:
    """Writes a column type without importing application code, which will change."""
    return "sa.DateTime(timezone=True)" if kind == "type" and isinstance(item, UTCDateTime) else False


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=context.config.attributes.get("metadata"),
    render_item=_render,
)
context.run_migrations()
