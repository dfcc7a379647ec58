"""Where a request is going, and the address at which its caller sees the service."""

import re
from typing import Annotated

from fastapi import Depends, Request
from starlette.types import Scope

# The pages of `foldwise.pages`, which are for people and not part of the API.
PAGES = re.compile(r"/|/(datasets|evaluations|sign-in|sign-out)(/.*)?", re.DOTALL)


def route_path(scope: Scope) -> str:
    """The path without the public address's prefix, which the server puts before it."""
    return str(scope["path"].removeprefix(scope.get("root_path", "")))


async def public_url(request: Request) -> str:
    return str(request.app.state.services.settings.public_url or request.base_url).rstrip("/")


def report_path(evaluation_id: str) -> str:
    return f"/v1/evaluations/{evaluation_id}/report"


def is_browser(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


PublicURL = Annotated[str, Depends(public_url)]
