"""Signing in and out."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from foldwise.auth import service as keys
from foldwise.auth.guard import COOKIE
from foldwise.pages.rendering import go_to, page
from foldwise.web.addresses import PublicURL
from foldwise.web.context import Service
from foldwise_client.errors import Unauthorized

router = APIRouter(include_in_schema=False)

# Anything else could lead to another site.
OWN_PATH = re.compile(r"(/[\w-]+)+", re.ASCII)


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
    try:
        with services.database.write() as db:
            token = keys.sign_in(db, key)
    except Unauthorized as problem:
        return page(request, "sign_in.html", 401, problem=problem, back=back)
    reply = go_to(request, back if OWN_PATH.fullmatch(back) else "/")
    seconds, path = int(keys.SESSION_LIFETIME.total_seconds()), services.settings.path_prefix or "/"
    reply.set_cookie(COOKIE, token, seconds, path=path, secure=url.startswith("https:"), httponly=True, samesite="lax")
    return reply


@router.post("/sign-out")
def sign_out(request: Request, services: Service) -> Response:
    with services.database.write() as db:
        keys.sign_out(db, request.cookies.get(COOKIE, ""))
    reply = go_to(request, "/sign-in")
    reply.delete_cookie(COOKIE, services.settings.path_prefix or "/")
    return reply
