"""Show a refusal as a page, where a person was expecting one."""

import re

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foldwise.pages.rendering import page
from foldwise.web.addresses import PAGES, is_browser, route_path
from foldwise.web.problems import MEDIA_TYPE
from foldwise_client.schemas.common import Problem

# Some HTTP libraries ask for HTML too, so on any other path the API always refuses in JSON.
OPENED_BY_PEOPLE = re.compile(
    r"""
    /v1/.+/report                           # A report.
    | /v1/shared/.*                         # A shared link.
    | (?!/v1|/readyz|/healthz|/metrics).*   # Anything that is not for programs, such as a mistyped address.
    """,
    re.DOTALL | re.VERBOSE,
)


class ErrorPages:
    """Middleware that replaces a problem in JSON by a page that explains it."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not _expects_a_page(Request(scope)):
            await self._app(scope, receive, send)
            return

        problem_headers: Headers | None = None

        async def send_problem_as_page(message: Message) -> None:
            # A reply comes as two messages: its headers, and then its body. A problem's headers are held back.
            nonlocal problem_headers
            headers = Headers(raw=message.get("headers", []))
            if headers.get("content-type") == MEDIA_TYPE:
                problem_headers = headers
            elif problem_headers is None:
                await send(message)
            else:
                problem = Problem.model_validate_json(message["body"])
                reply = _problem_page(Request(scope), problem, problem_headers)
                await reply(scope, receive, send)

        await self._app(scope, receive, send_problem_as_page)


def _expects_a_page(request: Request) -> bool:
    path = route_path(request.scope)
    if PAGES.fullmatch(path):
        return True
    return is_browser(request) and OPENED_BY_PEOPLE.fullmatch(path) is not None


def _problem_page(request: Request, problem: Problem, headers: Headers) -> Response:
    """Make the page for a problem, with its status and headers. A visitor without a key gets the form to sign in."""
    template = "sign_in.html" if problem.status == 401 else "error.html"
    # Signing in leads back to the page that was asked for. A form that was posted is no page to go back to.
    back = _address_of(request) if request.method == "GET" else "/"
    reply = page(request, template, problem.status, problem=problem, back=back, request_id=headers["x-request-id"])

    for name, value in headers.items():
        if not name.startswith("content-"):
            reply.headers[name] = value
    return reply


def _address_of(request: Request) -> str:
    path = route_path(request.scope)
    query = request.scope["query_string"].decode("latin-1")
    return f"{path}?{query}" if query else path
