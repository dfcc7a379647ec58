"""Turns pydantic's complaints about a request into plain sentences about the caller's own fields.

Where a field takes several forms, pydantic complains once for each, and puts its own name for the form in the path:
`threshold.constrained-float`. A caller has never seen those names.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from foldwise_client.errors import Invalid
from foldwise_client.schemas.common import UNSTORABLE, FieldError

Path = tuple[str | int, ...]
PydanticError = Mapping[str, Any]

MOST_ERRORS_READ = 200
MOST_ERRORS_SHOWN = 20
LONGEST_FIELD = 200
GENERAL_REMEDY = "Correct the fields under `errors`; /docs describes each one."

# The form that a value should have had, by the type of pydantic's error.
FORMS = {
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "dict_type": "an object",
    "float_parsing": "a number",
    "float_type": "a number",
    "int_from_float": "a whole number",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "list_type": "a list",
    "model_attributes_type": "an object",
    "model_type": "an object",
    "string_type": "text",
}
# The other errors that pydantic words in its own terms. The names in braces come from the error's context.
MESSAGES = {
    "finite_number": "It must be a finite number.",
    "json_invalid": "This is not valid JSON: {error}.",
    "missing": "This field is required.",
    "string_too_long": "Its length must be at most {max_length}.",
    "string_too_short": "Its length must be at least {min_length}.",
    "string_unicode": "It holds broken Unicode.",
    "too_long": "Its length must be at most {max_length}.",
    "too_short": "Its length must be at least {min_length}.",
}
CODES = {"unknown_field": "unknown_field", "json_invalid": "invalid_json"}


@dataclass(frozen=True)
class Complaint:
    """One of pydantic's errors, with the path to the field as the caller wrote it."""

    path: Path
    error: PydanticError

    @property
    def form(self) -> str | None:
        """The form that was expected, if the complaint is that the value has another."""
        return FORMS.get(self.error["type"])


def explain(errors: Sequence[PydanticError], body: object) -> tuple[Invalid, list[FieldError]]:
    """Make the refusal for a request that failed validation, and one error for each field at fault."""
    complaints = [Complaint(_path(error, body), error) for error in errors[:MOST_ERRORS_READ]]

    by_field: dict[str, list[Complaint]] = {}
    for complaint in complaints:
        if not _is_about_another_form(complaint, complaints):
            by_field.setdefault(_field_name(complaint), []).append(complaint)

    field_errors = [FieldError(field=field, message=_message(about)) for field, about in by_field.items()]
    first = field_errors[0]
    first_error = by_field[first.field][0].error
    code = CODES.get(first_error["type"], "invalid_request")
    remedy = first_error.get("ctx", {}).get("remedy", GENERAL_REMEDY)

    refusal = Invalid(code, f"{first.field}: {first.message}", remedy=remedy, field=first.field)
    return refusal, field_errors[:MOST_ERRORS_SHOWN]


def storable(text: str) -> str:
    """Replace the characters that neither JSON nor the database can hold."""
    return UNSTORABLE.sub("\ufffd", text)


def _path(error: PydanticError, body: object) -> Path:
    """Follow the error's location through the request, and keep the steps that exist there."""
    source, *steps = error["loc"]
    if error["type"] == "json_invalid":
        return ()

    path = _steps_within(body, steps) if source == "body" else steps[:1]
    if error["type"] == "missing" and source == "body":
        path += steps[-1:]
    if error["type"] == "unknown_field":
        path.append(error["ctx"]["name"])
    return tuple(path)


def _steps_within(body: object, steps: Sequence[str | int]) -> list[str | int]:
    path: list[str | int] = []
    value: Any = body
    for step in steps:
        is_key = isinstance(value, Mapping) and step in value
        is_position = isinstance(value, list) and isinstance(step, int)
        if is_key or is_position:
            path.append(step)
            value = value[step]
    return path


def _is_about_another_form(complaint: Complaint, complaints: Sequence[Complaint]) -> bool:
    """Tell whether the value has one of the field's other forms, so that only the complaint about that one helps."""
    if complaint.form is None:
        return False

    depth = len(complaint.path)
    within = [other for other in complaints if other.path[:depth] == complaint.path]
    return any(other.form is None or len(other.path) > depth for other in within)


def _field_name(complaint: Complaint) -> str:
    """Join the path with dots. An empty path is named for the part of the request, such as `body`."""
    name = ".".join(map(str, complaint.path)) or str(complaint.error["loc"][0])
    return storable(name)[:LONGEST_FIELD]


def _message(complaints: Sequence[Complaint]) -> str:
    """Say what is wrong with one field."""
    error = complaints[0].error
    if error["type"] != "json_invalid" and isinstance(error.get("input"), bytes):
        return "Send the body as JSON, with Content-Type: application/json."

    forms = dict.fromkeys(complaint.form for complaint in complaints if complaint.form)
    if forms:
        return f"It must be {' or '.join(forms)}."
    if error["type"] in MESSAGES:
        return MESSAGES[error["type"]].format_map(error.get("ctx", {}))

    message = str(error["msg"]).removeprefix("Value error, ")
    if message.startswith("Input should "):
        message = f"It must {message.removeprefix('Input should ')}."
    return storable(message)
