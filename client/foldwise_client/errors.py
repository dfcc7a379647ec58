"""The refusals that the service can give, and the wording that they share.

A refusal has a stable code, a message that gives the cause, and a remedy that says what to do next.
"""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import partial
from typing import Any, ClassVar

LONGEST_QUOTE = 80
LONGEST_NAME_COMPARED = 200
# Choices that take more characters than this are not spelled out in a remedy.
LONGEST_CHOICES = 1500
EXAMPLES = 5

CATALOG = "GET /v1/catalog"
DATASET = "The dataset's `columns`"
# Where a caller can look up each kind of name.
LISTINGS = {
    "column": DATASET,
    "field": "/docs",
    "function": CATALOG,
    "label": "A preview's `plan.labels`",
    "metric": CATALOG,
    "model": "The request's `models`",
    "parameter": CATALOG,
    "scheme": CATALOG,
    "sheet": "The workbook",
    "test": CATALOG,
    "transformer": CATALOG,
}


class FoldwiseError(Exception):
    """A refusal. Each subclass stands for one HTTP status, and `field` names the part of the request at fault."""

    status: ClassVar[int] = 500

    def __init__(self, code: str, message: str, *, remedy: str, field: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.remedy = remedy
        self.field = field

    def __reduce__(self) -> tuple[Any, ...]:
        """Let the error cross from one process to another, as in a process pool."""
        constructor = partial(type(self), remedy=self.remedy)
        return constructor, (self.code, self.message), self.__dict__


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
    """Write a caller's value for a message. It is escaped, and cut short so that errors stay small."""
    text = repr(value)
    if len(text) <= LONGEST_QUOTE:
        return text
    return f"{text[: LONGEST_QUOTE - 3]}..."


def listed(values: Sequence[object], most: int = 8) -> str:
    """Write the first few of a caller's values for a message. To offer names to choose from, use `choices`."""
    hidden = len(values) - most
    # A last value takes no more room than "and 1 more".
    if hidden <= 1:
        return ", ".join(map(quoted, values))

    shown = ", ".join(map(quoted, values[:most]))
    return f"{shown} and {hidden:,} more"


def in_words(names: Sequence[str], most: int = 5) -> str:
    """Join names as a sentence does: a, b and c."""
    if len(names) > most:
        shown = names[: most - 1]
        names = [*shown, f"{len(names) - len(shown):,} others"]

    *first, last = names
    if not first:
        return last
    return f"{', '.join(first)} and {last}"


def nearest(name: str, valid: Iterable[str], *, likeness: float = 0.7) -> str | None:
    """Find the valid name that this one misspells or is a part of, if there is one."""
    spelling = name[:LONGEST_NAME_COMPARED].casefold()
    by_spelling = {candidate.casefold(): candidate for candidate in valid}

    similar = get_close_matches(spelling, by_spelling, n=1, cutoff=likeness)
    if similar:
        return by_spelling[similar[0]]

    longer = [candidate for candidate in by_spelling if spelling in candidate]
    if len(spelling) > 2 and len(longer) == 1:
        return by_spelling[longer[0]]
    return None


def choices(valid: Iterable[str], *, listed_in: str = CATALOG) -> str:
    """Write a remedy that gives every valid name, or says where they are listed if there are too many."""
    names = [quoted(name) for name in dict.fromkeys(valid)]
    if not names:
        return "Leave it out."

    all_names = ", ".join(names)
    if len(all_names) <= LONGEST_CHOICES:
        return f"Choose from {all_names}."

    examples = ", ".join(names[:EXAMPLES])
    return f"Choose from {len(names):,} names, such as {examples}. {listed_in} lists them all."


def suggest(name: str, valid: Iterable[str], *, likeness: float = 0.7, listed_in: str = CATALOG) -> str:
    """Write a remedy that offers the nearest valid name, or else the choices."""
    names = list(valid)
    meant = nearest(name, names, likeness=likeness)
    if meant:
        return f"Did you mean {quoted(meant)}?"
    return choices(names, listed_in=listed_in)


def unknown(kind: str, name: str, valid: Iterable[str], *, field: str) -> Invalid:
    """Refuse a name that does not exist. `kind` says what it should have named, such as a column."""
    remedy = suggest(name, valid, listed_in=LISTINGS.get(kind, "/docs"))
    return Invalid(f"unknown_{kind}", f"There is no {kind} {quoted(name)}.", remedy=remedy, field=field)
