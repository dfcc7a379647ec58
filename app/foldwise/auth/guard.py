"""Decides who is calling, before any route runs or any body is read."""

import ipaddress
import re
from urllib.parse import urlsplit

from fastapi.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from foldwise.auth.service import DEFAULT_PROJECT, HOW_TO_SEND, any_key_exists, find_key, key_of_session, require_valid
from foldwise.infra.services import Services
from foldwise.web.addresses import PAGES, route_path
from foldwise_client.errors import Forbidden, Unauthorized

# Routes under here check a signature in the link, in place of a key.
SIGNED_LINKS = "/v1/shared/"
# POSTs that store nothing.
HARMLESS = re.compile(r"/v1/evaluations/preview|/v1/(evaluations|rankings)/[^/]+/report/link")
SIGNING_IN = ("/sign-in", "/sign-out")
COOKIE = "foldwise_session"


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
        if scope["type"] == "http":
            request, path = Request(scope), route_path(scope)
            is_page = bool(PAGES.fullmatch(path))
            if is_page and request.method not in ("GET", "HEAD"):
                _require_own_form(request, self._services.settings.public_url)
            if (is_page or path.startswith("/v1")) and not path.startswith((SIGNED_LINKS, *SIGNING_IN)):
                request.state.project = await run_in_threadpool(self._project, request, path, is_page)
        await self._app(scope, receive, send)

    def _project(self, request: Request, path: str, is_page: bool) -> str:
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        reads = request.method in ("GET", "HEAD")
        # A session may read the API, so that reports and downloads open. It changes things only through forms.
        token = request.cookies.get(COOKIE) if is_page or reads else None
        with self._services.database.read() as db:
            row = (
                find_key(db, key.strip())
                if scheme.lower() == "bearer"
                else key_of_session(db, token)
                if token
                else None
            )
            is_open = row is None and self._may_be_open and not any_key_exists(db)
        request.state.key = row
        if is_open:
            _require_local_caller(request)
            return DEFAULT_PROJECT
        if not scheme and row is None:
            raise Unauthorized("key_required", "This server needs an API key.", remedy=HOW_TO_SEND)
        row = require_valid(row)
        if row.read_only and not reads and not HARMLESS.fullmatch(path):
            raise Forbidden("read_only_key", "This API key may only read.", remedy="Use a read-write key.")
        return row.project


def _require_own_form(request: Request, public_url: str | None) -> None:
    """Refuses a form that another site has made a browser send. A page can neither set nor remove these headers."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    hosts = (request.headers.get("host"), *([urlsplit(public_url).netloc] if public_url else []))
    if not (site in ("same-origin", "none") if site else origin is None or origin.partition("://")[2] in hosts):
        message = "This form was sent from another site."
        raise Forbidden("cross_site_form", message, remedy="Open Foldwise itself, and send the form from there.")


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
