"""Every error leaves as application/problem+json, and none echoes the request."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from foldwise.infra.outages import refusal_for
from foldwise_client.errors import FoldwiseError
from foldwise_client.schemas.common import UNSTORABLE, FieldError, Problem

MEDIA_TYPE = "application/problem+json"
HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    429: {"Retry-After": "5"},
    503: {"Retry-After": "2"},
}
DOCUMENTED: dict[int | str, dict[str, Any]] = {
    status: {"description": text, "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}}
    for status, text in [("4XX", "Refused, with the cause and a remedy."), ("5XX", "The service cannot answer now.")]
}


def problem(status: int, code: str, detail: str, remedy: str, errors: list[FieldError] | None = None) -> Response:
    title = HTTPStatus(status).phrase
    body = Problem(
        title=title, status=status, detail=_clean(detail), code=code, remedy=_clean(remedy), errors=errors or []
    )
    return Response(body.model_dump_json(), status, HEADERS.get(status), MEDIA_TYPE)


def response_to(cause: Exception) -> Response:
    error = refusal_for(cause)
    errors = [FieldError(field=_clean(error.field), message=_clean(error.message))] if error.field else []
    return problem(error.status, error.code, error.message, error.remedy, errors)


def install(app: FastAPI) -> None:
    @app.exception_handler(FoldwiseError)
    async def refused(_: Request, error: FoldwiseError) -> Response:
        return response_to(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        found = list(error.errors())[:20]
        errors = [FieldError(field=_field(one), message=_message(one)) for one in found]
        code = {"unknown_field": "unknown_field", "json_invalid": "invalid_json"}.get(
            found[0]["type"], "invalid_request"
        )
        remedy = found[0].get("ctx", {}).get("remedy") or "Correct the fields under `errors`; /docs describes each one."
        return problem(422, code, f"{errors[0].field}: {errors[0].message}", remedy, errors)

    @app.exception_handler(HTTPException)
    async def unrouted(_: Request, error: HTTPException) -> Response:
        if isinstance(error.__cause__, FoldwiseError):
            return response_to(error.__cause__)
        code = HTTPStatus(error.status_code).phrase.lower().replace(" ", "_")
        response = problem(error.status_code, code, str(error.detail), "See /docs for the routes and what they take.")
        response.headers.update(error.headers or {})
        return response


def _field(error: dict[str, Any]) -> str:
    place = [] if error["type"] == "json_invalid" else error["loc"][1:]
    named = [error["ctx"]["name"]] if error["type"] == "unknown_field" else []
    return _clean(".".join(map(str, [*place, *named])))[:200] or str(error["loc"][0])


def _message(error: dict[str, Any]) -> str:
    if error["type"] == "json_invalid":
        return f"This is not valid JSON: {error['ctx']['error']}."
    if isinstance(error.get("input"), bytes):
        return "Send the body as JSON, with Content-Type: application/json."
    return _clean(str(error["msg"]).removeprefix("Value error, "))


def _clean(text: str) -> str:
    return UNSTORABLE.sub("\ufffd", text)
