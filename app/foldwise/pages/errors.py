"""Shows a refusal as a page, where a person was expecting one."""

import re

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foldwise.pages.rendering import page
from foldwise.web.addresses import PAGES, is_browser, route_path
from foldwise.web.problems import MEDIA_TYPE
from foldwise_client.schemas.common import Problem

# Some HTTP libraries ask for HTML too, so the rest of the API always refuses in JSON.
OPENED_BY_PEOPLE = re.compile(r"/v1/.+/report|/v1/shared/.*|(?!/v1|/readyz|/healthz|/metrics).*", re.DOTALL)


class ErrorPages:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, path = Request(scope), route_path(scope)
        if not (PAGES.fullmatch(path) or (is_browser(request) and OPENED_BY_PEOPLE.fullmatch(path))):
            return await self._app(scope, receive, send)
        refusal: Headers | None = None

        async def send_as_page(message: Message) -> None:
            nonlocal refusal
            if (headers := Headers(raw=message.get("headers", []))).get("content-type") == MEDIA_TYPE:
                refusal = headers
            elif refusal is None:
                await send(message)
            else:
                problem, back = Problem.model_validate_json(message["body"]), path if request.method == "GET" else "/"
                template = "sign_in.html" if problem.status == 401 else "error.html"
                reply = page(
                    request, template, problem.status, problem=problem, back=back, request_id=refusal["x-request-id"]
                )
                reply.headers.update({name: one for name, one in refusal.items() if not name.startswith("content-")})
                await reply(scope, receive, send)

        return await self._app(scope, receive, send_as_page)
