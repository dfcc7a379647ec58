"""Decides who is calling, before any route runs or any body is read."""

import ipaddress
import re
from urllib.parse import urlsplit

from fastapi.concurrency import run_in_threadpool
from sqlalchemy.orm import Session
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from foldwise.auth.service import DEFAULT_PROJECT, HOW_TO_SEND, any_key_exists, find_key, key_of_session, require_valid
from foldwise.auth.tables import KeyRow
from foldwise.infra.services import Services
from foldwise.web.addresses import PAGES, route_path
from foldwise_client.errors import Forbidden, Unauthorized

# Routes under here check a signature in the link, in place of a key.
SIGNED_LINKS = "/v1/shared/"
PATHS_WITHOUT_KEY = (SIGNED_LINKS, "/sign-in", "/sign-out")
READING_METHODS = ("GET", "HEAD")
POSTS_THAT_STORE_NOTHING = re.compile(
    r"/v1/evaluations/preview|/v1/(evaluations|rankings)/[^/]+/report/link|/evaluations/[^/]+/share"
)
COOKIE = "foldwise_session"


def is_loopback(host: str | None) -> bool:
    if host == "localhost":
        return True
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Guard:
    """The layer that checks a request's API key or session, and sets `request.state.project` for the routes.

    With `may_be_open`, local callers need no key until the first key is created. Only a server that is bound to
    loopback may be open.
    """

    def __init__(self, app: ASGIApp, services: Services, *, may_be_open: bool) -> None:
        self._app = app
        self._services = services
        self._may_be_open = may_be_open

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self._admit(Request(scope))
        await self._app(scope, receive, send)

    async def _admit(self, request: Request) -> None:
        path = route_path(request.scope)
        is_page = PAGES.fullmatch(path) is not None
        if is_page and request.method not in READING_METHODS:
            _require_same_site(request, self._services.settings.public_url)

        is_guarded = is_page or path.startswith("/v1")
        if is_guarded and not path.startswith(PATHS_WITHOUT_KEY):
            request.state.project = await run_in_threadpool(self._project_of_caller, request, path, is_page=is_page)

    def _project_of_caller(self, request: Request, path: str, *, is_page: bool) -> str:
        """Return the project that the caller may use for this request, or refuse the caller."""
        authorization = request.headers.get("authorization", "")
        scheme, _, credentials = authorization.partition(" ")

        with self._services.database.read() as db:
            if scheme.lower() == "bearer":
                key = find_key(db, credentials.strip())
            else:
                key = _key_from_cookie(db, request, is_page=is_page)
            server_is_open = key is None and self._may_be_open and not any_key_exists(db)
        request.state.key = key

        if server_is_open:
            _require_local_caller(request)
            return DEFAULT_PROJECT

        if key is None and not scheme:
            raise Unauthorized("key_required", "This server needs an API key.", remedy=HOW_TO_SEND)
        key = require_valid(key)
        if key.read_only and _may_store_something(request.method, path):
            raise Forbidden("read_only_key", "This API key may only read.", remedy="Use a read-write key.")
        return key.project


def _key_from_cookie(db: Session, request: Request, *, is_page: bool) -> KeyRow | None:
    """Return the key that a browser signed in with, if its session counts for this request.

    A session may read the API, so that reports and downloads open. It changes things only through the pages' forms.
    """
    if not is_page and request.method not in READING_METHODS:
        return None
    token = request.cookies.get(COOKIE)
    if not token:
        return None
    return key_of_session(db, token)


def _may_store_something(method: str, path: str) -> bool:
    return method not in READING_METHODS and not POSTS_THAT_STORE_NOTHING.fullmatch(path)


def _require_same_site(request: Request, public_url: str | None) -> None:
    """Refuse a form that another site has made a browser send."""
    if not _is_same_site(request, public_url):
        raise Forbidden(
            "cross_site_form",
            "This form was sent from another site.",
            remedy="Open Foldwise itself, and send the form from there.",
        )


def _is_same_site(request: Request, public_url: str | None) -> bool:
    """Tell from the browser's headers whether one of our own pages sent this. No page can set or remove them."""
    site = request.headers.get("sec-fetch-site")
    if site:
        return site in ("same-origin", "none")

    origin = request.headers.get("origin")
    if origin is None:
        return True

    our_hosts = [request.headers.get("host")]
    if public_url:
        our_hosts.append(urlsplit(public_url).netloc)
    _, _, origin_host = origin.partition("://")
    return origin_host in our_hosts


def _require_local_caller(request: Request) -> None:
    if not _is_local_caller(request):
        raise Forbidden(
            "not_local",
            "With no API key created, this server answers only callers on its own machine, and no web page.",
            remedy=f"Call it as 127.0.0.1 or localhost, or use a key. {HOW_TO_SEND}",
        )


def _is_local_caller(request: Request) -> bool:
    """Tell a local caller from another site's page, which can reach loopback too. Its Host or Origin gives it away."""
    host = request.headers.get("host", "")
    origin = request.headers.get("origin")
    try:
        host_name = urlsplit(f"//{host}").hostname
        is_same_origin = origin is None or urlsplit(origin).netloc == host
    except ValueError:
        return False
    return is_loopback(host_name) and is_same_origin
