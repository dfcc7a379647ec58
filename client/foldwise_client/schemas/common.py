"""The parents of all requests and replies, and the small models that many replies hold."""

import math
import re
from typing import Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator
from pydantic_core import PydanticCustomError

from foldwise_client.errors import quoted, suggest

T = TypeVar("T")

# Postgres stores neither NUL nor half a surrogate pair.
UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


class Request(BaseModel):
    """Something a caller sends. An unknown field is refused, since a misspelt option would change the result."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_fields(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        for name in data:
            if name not in cls.model_fields:
                raise _unknown_field(name, list(cls.model_fields))
        return data

    @model_validator(mode="after")
    def _refuse_unstorable_values(self) -> Self:
        for name, value in self:
            _require_storable(name, value)
        return self


def _unknown_field(name: object, known_names: list[str]) -> PydanticCustomError:
    # The name is echoed in the reply, so it is escaped and cut short.
    escaped_name = ascii(name)[1:-1]
    details = {
        "name": escaped_name[:100],
        "shown": quoted(name),
        "remedy": suggest(str(name), known_names),
    }
    return PydanticCustomError("unknown_field", "There is no field {shown}. {remedy}", details)


def _require_storable(field: str, value: object) -> None:
    """Refuse text and numbers that a database cannot store, at any depth of the field's value."""
    if isinstance(value, str) and UNSTORABLE.search(value):
        raise ValueError(f"{field} holds a NUL character or broken Unicode. Remove it.")
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{field} holds NaN or infinity. Send a finite number.")
    if isinstance(value, dict):
        value = [*value.keys(), *value.values()]
    if isinstance(value, list):
        for item in value:
            _require_storable(field, item)


class Reply(BaseModel):
    """Something the service sends. Unknown fields are kept, so an older client can read a newer service."""

    model_config = ConfigDict(extra="allow", use_attribute_docstrings=True)


class Reason(Reply):
    """Why a value is null, or why work failed."""

    code: str
    message: str


class Finding(Reply):
    """Something the reader should know before trusting a number."""

    code: str
    severity: Literal["info", "warning"]
    model: str | None = None
    """The model that it concerns most, which `message` and `evidence` describe."""
    models: list[str] = Field(default_factory=list)
    """Every model that it concerns, worst first."""
    message: str
    evidence: dict[str, JsonValue] = Field(default_factory=dict)
    remedy: str
    change: dict[str, JsonValue] | None = None
    """A JSON merge patch of the request that applies the remedy. Null if no change to the request does."""


class Page(Reply, Generic[T]):
    """One page of a list."""

    data: list[T]
    next: str | None
    """Pass as `after` to get the next page; null on the last one."""


class FieldError(Reply):
    """What is wrong with one field of a request."""

    field: str
    message: str


class Problem(Reply):
    """An error, as RFC 9457 describes."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    code: str
    remedy: str
    errors: list[FieldError] = Field(default_factory=list)
