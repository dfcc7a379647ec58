"""Turns every error into an application/problem+json reply. None of them echoes the request."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from foldwise.infra.outages import refusal_for
from foldwise.web.field_errors import explain, storable
from foldwise_client.errors import FoldwiseError
from foldwise_client.schemas.common import FieldError, Problem

MEDIA_TYPE = "application/problem+json"
HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    429: {"Retry-After": "5"},
    503: {"Retry-After": "2"},
}

# What the OpenAPI document says of every route's errors.
_CONTENT = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
DOCUMENTED: dict[int | str, dict[str, Any]] = {
    "4XX": {"description": "Refused, with the cause and a remedy.", "content": _CONTENT},
    "5XX": {"description": "The service cannot answer now.", "content": _CONTENT},
}


def problem(status: int, code: str, detail: str, remedy: str, errors: list[FieldError] | None = None) -> Response:
    """Make the reply that describes an error."""
    body = Problem(
        title=HTTPStatus(status).phrase,
        status=status,
        detail=storable(detail),
        code=code,
        remedy=storable(remedy),
        errors=errors or [],
    )
    return Response(body.model_dump_json(), status_code=status, headers=HEADERS.get(status), media_type=MEDIA_TYPE)


def response_to(cause: Exception) -> Response:
    """Make the reply to any exception, be it a refusal, an outage or a bug."""
    refusal = refusal_for(cause)

    errors = []
    if refusal.field:
        errors.append(FieldError(field=storable(refusal.field), message=storable(refusal.message)))
    return problem(refusal.status, refusal.code, refusal.message, refusal.remedy, errors)


def install(app: FastAPI) -> None:
    """Have the app answer with a problem when it refuses a request, or when FastAPI does."""

    @app.exception_handler(FoldwiseError)
    async def refused(_: Request, error: FoldwiseError) -> Response:
        return response_to(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        refusal, field_errors = explain(error.errors(), error.body)
        return problem(refusal.status, refusal.code, refusal.message, refusal.remedy, field_errors)

    @app.exception_handler(HTTPException)
    async def unrouted(_: Request, error: HTTPException) -> Response:
        # FastAPI wraps whatever is raised while it reads a body.
        if isinstance(error.__cause__, FoldwiseError):
            return response_to(error.__cause__)

        phrase = HTTPStatus(error.status_code).phrase
        code = phrase.lower().replace(" ", "_")
        response = problem(error.status_code, code, str(error.detail), "See /docs for the routes and what they take.")
        response.headers.update(error.headers or {})
        return response
