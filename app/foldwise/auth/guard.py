"""Decides who is calling, before any route runs or any body is read."""

import ipaddress
import re
from urllib.parse import urlsplit

from fastapi.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from foldwise.auth.service import DEFAULT_PROJECT, any_key_exists, find_key
from foldwise.infra.services import Services
from foldwise_client.errors import Forbidden, Unauthorized

# Routes under here check a signature in the link, in place of a key.
SIGNED_LINKS = "/v1/shared/"
# POSTs that store nothing.
HARMLESS = re.compile(r"/v1/evaluations/preview|/v1/(evaluations|rankings)/[^/]+/report/link")
HOW_TO_SEND = "Send `Authorization: Bearer KEY`. `foldwise keys create --project NAME` makes one."


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, services: Services, *, may_be_open: bool) -> None:
        """Only a server bound to loopback may be open."""
        self._app = app
        self._services = services
        self._may_be_open = may_be_open

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "").removeprefix(scope.get("root_path", ""))
        if scope["type"] == "http" and path.startswith("/v1") and not path.startswith(SIGNED_LINKS):
            request = Request(scope)
            request.state.project = await run_in_threadpool(self._project, request, path)
        await self._app(scope, receive, send)

    def _project(self, request: Request, path: str) -> str:
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        with self._services.database.read() as db:
            row = find_key(db, key.strip()) if scheme.lower() == "bearer" else None
            is_open = row is None and self._may_be_open and not any_key_exists(db)
        if is_open:
            _require_local_caller(request)
            return DEFAULT_PROJECT
        if not scheme:
            raise Unauthorized("key_required", "This server needs an API key.", remedy=HOW_TO_SEND)
        if row is None or row.revoked_at:
            raise Unauthorized("invalid_key", "The API key is unknown or revoked.", remedy=HOW_TO_SEND)
        if row.read_only and request.method not in ("GET", "HEAD") and not HARMLESS.fullmatch(path):
            raise Forbidden("read_only_key", "This API key may only read.", remedy="Use a read-write key.")
        return row.project


def _require_local_caller(request: Request) -> None:
    """Refuses web pages, which can reach loopback too. Their Host or Origin header shows what they are."""
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    try:
        local = is_loopback(urlsplit(f"//{host}").hostname) and (origin is None or urlsplit(origin).netloc == host)
    except ValueError:
        local = False
    if not local:
        message = "With no API key created, this server answers only callers on its own machine, and no web page."
        raise Forbidden("not_local", message, remedy=f"Call it as 127.0.0.1 or localhost, or use a key. {HOW_TO_SEND}")
