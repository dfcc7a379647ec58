"""Where a request is going, and the address at which its caller sees the service."""

import re
from typing import Annotated

from fastapi import Depends, Request
from starlette.types import Scope

# The paths of `foldwise.pages`, which are for people and not part of the API.
PAGES = re.compile(r"/|/(datasets|evaluations|sign-in|sign-out)(/.*)?", re.DOTALL)


def route_path(scope: Scope) -> str:
    """Return the request's path without the public address's prefix, which the server puts before it."""
    path: str = scope["path"]
    prefix = scope.get("root_path", "")
    return path.removeprefix(prefix)


async def public_url(request: Request) -> str:
    """Return the address that links start with: the operator's setting, or else the one that the caller used."""
    settings = request.app.state.services.settings
    url = settings.public_url or request.base_url
    return str(url).rstrip("/")


def report_path(evaluation_id: str) -> str:
    return f"/v1/evaluations/{evaluation_id}/report"


def is_browser(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


PublicURL = Annotated[str, Depends(public_url)]
