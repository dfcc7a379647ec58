"""Shorten names to fit a picture, keeping the part that tells them apart. Widths are in ems."""

from collections.abc import Iterable
from os.path import commonprefix
from unicodedata import east_asian_width

from foldwise_client.terminal import printable

WIDE_CHARACTERS = "mwMW@%…"
ELLIPSIS_WIDTH = 1
# The room for a number such as "12. " before a name.
NUMBER_WIDTH = 2
# How many characters are kept beside the place where a name starts to differ from the others.
CONTEXT = 2


def width(text: str) -> float:
    """Estimate the width of a text. It cannot be measured, since the browser chooses the font."""
    return sum(_character_width(character) for character in text)


def shortened(names: Iterable[str], ems: float) -> dict[str, str]:
    """Map each name to a label that is at most `ems` wide. If two labels would be the same, all are numbered."""
    texts = {name: printable(name) for name in names}
    labels = {name: _shorten(text, texts.values(), ems) for name, text in texts.items()}
    distinct_labels = set(labels.values())
    if len(distinct_labels) == len(labels):
        return labels

    for number, name in enumerate(texts, start=1):
        label = _shorten(texts[name], texts.values(), ems - NUMBER_WIDTH)
        labels[name] = f"{number}. {label}"
    return labels


def _shorten(text: str, all_texts: Iterable[str], ems: float) -> str:
    """Cut a text down to `ems`, so that it still shows where it starts to differ from the most similar text."""
    if width(text) <= ems:
        return text

    shared_starts = [commonprefix([text, other]) for other in all_texts if other != text]  # noqa: RUF071
    first_difference = max(map(len, shared_starts), default=0)

    # Cutting out the middle is best, unless that is where the difference is.
    head = _start_of(text, ems / 3)
    room_after_head = ems - width(head)
    tail = _end_of(text, room_after_head - ELLIPSIS_WIDTH)
    tail_start = len(text) - len(tail)
    if first_difference < len(head) or first_difference >= tail_start:
        return f"{head}…{tail}"

    # Next best is cutting off the end.
    long_head = _start_of(text, ems - ELLIPSIS_WIDTH)
    if len(long_head) > first_difference + CONTEXT:
        return f"{long_head}…"

    from_difference = text[first_difference - CONTEXT :]
    middle = _start_of(from_difference, room_after_head - 2 * ELLIPSIS_WIDTH)
    return f"{head}…{middle}…"


def _start_of(text: str, ems: float) -> str:
    """Take as much of the start of a text as fits."""
    used = 0.0
    for length, character in enumerate(text):
        used += _character_width(character)
        if used > ems:
            return text[:length]
    return text


def _end_of(text: str, ems: float) -> str:
    """Take as much of the end of a text as fits."""
    backwards = _start_of(text[::-1], ems)
    return backwards[::-1]


def _character_width(character: str) -> float:
    is_full_width = east_asian_width(character) in ("W", "F")
    if is_full_width or character in WIDE_CHARACTERS:
        return 1
    return 0.72 if character.isupper() else 0.58
