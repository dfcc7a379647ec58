"""Links that open a report without a key."""

from datetime import datetime

from pydantic import Field, StrictInt

from foldwise_client.schemas.common import Reply, Request


class LinkRequest(Request):
    """Asks for a link to a report."""

    expires_in: StrictInt = Field(86_400, ge=1, le=30 * 86_400)
    """Seconds until the link stops working."""


class Link(Reply):
    """A link that opens one report without a key, until it expires."""

    url: str
    """Anyone who has it can read this one report."""
    path: str
    """The URL without the server's address, for a service behind a proxy."""
    expires_at: datetime
