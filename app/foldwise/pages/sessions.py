"""Sign a browser in with an API key, and out again. The session is a cookie."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from foldwise.auth import service as keys
from foldwise.auth.guard import COOKIE
from foldwise.infra.services import Services
from foldwise.pages.rendering import go_to, page
from foldwise.web.addresses import PublicURL
from foldwise.web.context import Service
from foldwise_client.errors import Unauthorized

router = APIRouter(include_in_schema=False)

# After signing in, a browser is sent only to such a path and query. Anything else could lead to another site.
LOCAL_PATH = re.compile(r"(/|(/[\w-]+)+)(\?[!-~]*)?", re.ASCII)


@router.get("/sign-in")
def show_sign_in(request: Request) -> Response:
    return page(request, "sign_in.html", problem=None, back="/")


@router.post("/sign-in")
def sign_in(
    request: Request,
    services: Service,
    url: PublicURL,
    key: Annotated[str, Form()] = "",
    back: Annotated[str, Form()] = "/",
) -> Response:
    """Start a session, and go back to the page that asked for a key."""
    try:
        with services.database.write() as db:
            token = keys.sign_in(db, key)
    except Unauthorized as problem:
        return page(request, "sign_in.html", 401, problem=problem, back=back)

    destination = back if LOCAL_PATH.fullmatch(back) else "/"
    reply = go_to(request, destination)
    reply.set_cookie(
        COOKIE,
        token,
        max_age=int(keys.SESSION_LIFETIME.total_seconds()),
        path=_cookie_path(services),
        secure=url.startswith("https:"),
        httponly=True,
        samesite="lax",
    )
    return reply


@router.post("/sign-out")
def sign_out(request: Request, services: Service) -> Response:
    token = request.cookies.get(COOKIE, "")
    with services.database.write() as db:
        keys.sign_out(db, token)

    reply = go_to(request, "/sign-in")
    reply.delete_cookie(COOKIE, path=_cookie_path(services))
    return reply


def _cookie_path(services: Services) -> str:
    return services.settings.path_prefix or "/"
