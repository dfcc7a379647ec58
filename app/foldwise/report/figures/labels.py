"""Shortens names to fit a picture, keeping the part that tells them apart."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate
from os.path import commonprefix
from unicodedata import east_asian_width

from foldwise_client.terminal import printable


def width(text: str) -> float:
    """In ems, roughly, since the browser chooses the font."""
    return sum(
        1 if east_asian_width(one) in "WF" or one in "mwMW@%…" else 0.72 if one.isupper() else 0.58 for one in text
    )


def shortened(names: Iterable[str], ems: float) -> dict[str, str]:
    texts = {name: printable(name) for name in names}
    labels = {name: _fitted(text, texts.values(), ems) for name, text in texts.items()}
    if max(Counter(labels.values()).values(), default=1) == 1:
        return labels
    return {name: f"{at}. {_fitted(text, texts.values(), ems - 2)}" for at, (name, text) in enumerate(texts.items(), 1)}


def _fitted(text: str, others: Iterable[str], ems: float) -> str:
    if width(text) <= ems:
        return text
    shared = max((len(commonprefix([text, other])) for other in others if other != text), default=0)  # noqa: RUF071
    head = _front(text, ems / 3)
    tail = _front(text[::-1], ems - width(head) - 1)[::-1]
    if not len(head) <= shared < len(text) - len(tail):
        return f"{head}…{tail}"
    if len(start := _front(text, ems - 1)) > shared + 2:
        return f"{start}…"
    return f"{head}…{_front(text[shared - 2 :], ems - width(head) - 2)}…"


def _front(text: str, ems: float) -> str:
    return text[: bisect_right(list(accumulate(map(width, text[:200]))), ems)]
