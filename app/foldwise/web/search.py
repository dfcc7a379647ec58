"""Matches a word of a search in either case, and with or without accents, on SQLite and on Postgres alike."""

import re
import unicodedata
from collections import defaultdict
from functools import cache
from itertools import chain

from sqlalchemy import ColumnElement, SQLColumnExpression

# Some systems, such as macOS in file names, write an accent as a character of its own after the letter.
ACCENTS = "[\u0300-\u036f]*"
# The Latin, Greek and Cyrillic letters.
LETTER_RANGES = (range(0x41, 0x530), range(0x1E00, 0x2000))
# Unicode does not take these for a plain letter with an accent.
OTHER_VARIANTS = {"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "ς": "\u03c3"}


def holds_word(column: SQLColumnExpression[str], word: str) -> ColumnElement[bool]:
    composed = unicodedata.normalize("NFC", word)
    pattern = "".join(_pattern_of(character) for character in composed)
    return column.regexp_match(pattern)


def _pattern_of(character: str) -> str:
    variants = _variants().get(_plain(character))
    if variants:
        return f"[{variants}]{ACCENTS}"

    spellings = {character, character.lower(), character.upper(), unicodedata.normalize("NFD", character)}
    return f"({'|'.join(re.escape(spelling) for spelling in sorted(spellings))})"


@cache
def _variants() -> dict[str, str]:
    """For each plain letter, gather its capital and its forms with accents."""
    variants: dict[str, str] = defaultdict(str)
    for letter in map(chr, chain(*LETTER_RANGES)):
        if letter.isalpha():
            variants[_plain(letter)] += letter
    return dict(variants)


def _plain(letter: str) -> str:
    without_accents = re.sub(ACCENTS, "", unicodedata.normalize("NFD", letter.lower()))
    return OTHER_VARIANTS.get(without_accents, without_accents)
