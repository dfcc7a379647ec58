"""What the pages' forms share: each does its work once, and a bad value is refused in words."""

import hashlib
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from fastapi import Form
from pydantic import BaseModel, ValidationError

from foldwise.web.field_errors import GENERAL_REMEDY, explain
from foldwise.web.idempotency import IdempotentCall

Parsed = TypeVar("Parsed", bound=BaseModel)

Token = Annotated[str, Form()]
"""The `form_token` of the page that the form was on."""


def once(project: str, token: str, *content: object) -> IdempotentCall:
    """Make the call for a form, so that sending the same content from the same page again repeats nothing."""
    if not token:
        return IdempotentCall(project)
    digest = hashlib.sha256(ascii([token, *content]).encode())
    return IdempotentCall(project, key=f"form {digest.hexdigest()}")


def validated(schema: type[Parsed], fields: Mapping[str, Any]) -> Parsed:
    """Check a form's values as the API checks a request's body."""
    try:
        return schema.model_validate(fields)
    except ValidationError as invalid:
        errors = [{**error, "loc": ("body", *error["loc"])} for error in invalid.errors()]
        refusal, _ = explain(errors, fields)
        if refusal.remedy == GENERAL_REMEDY:
            refusal.remedy = "Correct it, and try again."
        raise refusal from None
