"""Every refusal the service can give: a stable code, the cause, and what to do next."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import partial
from typing import Any, ClassVar


class FoldwiseError(Exception):
    status: ClassVar[int] = 500

    def __init__(self, code: str, message: str, *, remedy: str, field: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.remedy = remedy
        self.field = field

    def __reduce__(self) -> tuple[Any, ...]:
        """Lets the error cross from one process to another, as in a process pool."""
        return partial(type(self), remedy=self.remedy), (self.code, self.message), self.__dict__


class Unauthorized(FoldwiseError):
    status = 401


class Forbidden(FoldwiseError):
    status = 403


class NotFound(FoldwiseError):
    status = 404


class TimedOut(FoldwiseError):
    status = 408


class Conflict(FoldwiseError):
    status = 409


class Gone(FoldwiseError):
    status = 410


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


def listed(values: Sequence[object], most: int = 8) -> str:
    """The first few of a caller's values, for use in a message."""
    return ", ".join(map(quoted, values[:most])) + (f" and {len(values) - most:,} more" if len(values) > most else "")


def in_words(names: Sequence[str], most: int = 5) -> str:
    """Names as a sentence lists them: a, b and c."""
    *first, last = names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1:,} others"]
    return f"{', '.join(first)} and {last}" if first else last


def nearest(name: str, valid: Iterable[str], *, likeness: float = 0.7) -> str | None:
    """The valid name that this one misspells or is a part of, if there is one."""
    by_spelling, name = {candidate.casefold(): candidate for candidate in valid}, name[:200].casefold()
    longer = [spelling for spelling in by_spelling if len(name) > 2 and name in spelling]
    found = get_close_matches(name, by_spelling, n=1, cutoff=likeness) or (longer if len(longer) == 1 else [])
    return by_spelling[found[0]] if found else None


def suggest(name: str, valid: Iterable[str], *, likeness: float = 0.7) -> str:
    """A remedy that offers the nearest valid name, or else a few of them."""
    names = list(dict.fromkeys(valid))
    if found := nearest(name, names, likeness=likeness):
        return f"Did you mean {quoted(found)}?"
    return f"Choose from {listed(names, 12)}." if names else "Leave it out."


def unknown(kind: str, name: str, valid: Iterable[str], *, field: str) -> Invalid:
    return Invalid(f"unknown_{kind}", f"There is no {kind} {quoted(name)}.", remedy=suggest(name, valid), field=field)
