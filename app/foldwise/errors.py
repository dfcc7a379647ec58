"""Every refusal the service can give: a stable code, the cause, and what to do next."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import ClassVar


class FoldwiseError(Exception):
    status: ClassVar[int] = 500

    def __init__(self, code: str, message: str, *, remedy: str, field: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.remedy = remedy
        self.field = field


class Unauthorized(FoldwiseError):
    status = 401


class Forbidden(FoldwiseError):
    status = 403


class NotFound(FoldwiseError):
    status = 404


class Conflict(FoldwiseError):
    status = 409


class TooLarge(FoldwiseError):
    status = 413


class Invalid(FoldwiseError):
    status = 422


class TooMany(FoldwiseError):
    status = 429


class Unavailable(FoldwiseError):
    status = 503


class StorageFull(FoldwiseError):
    status = 507


def quoted(value: object) -> str:
    """A caller's value for use in a message: escaped, and cut short so that errors stay small."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def suggest(name: str, valid: Iterable[str]) -> str:
    """A remedy that offers the nearest valid name, or else a few of them."""
    by_spelling = {candidate.casefold(): candidate for candidate in valid}
    if nearest := get_close_matches(name[:200].casefold(), by_spelling, n=1, cutoff=0.5):
        return f"Did you mean {quoted(by_spelling[nearest[0]])}?"
    if not by_spelling:
        return "Leave it out."
    shown = ", ".join(quoted(candidate) for candidate in list(by_spelling.values())[:12])
    return f"Choose from {shown}{', ...' if len(by_spelling) > 12 else '.'}"


def unknown(kind: str, name: str, valid: Iterable[str], *, field: str) -> Invalid:
    return Invalid(f"unknown_{kind}", f"There is no {kind} {quoted(name)}.", remedy=suggest(name, valid), field=field)
