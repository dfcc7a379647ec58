"""Gives every column a name of its own, and matches a caller's names to them."""

import unicodedata
from collections.abc import Sequence

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.reading.cells.reading import Reading
from foldwise_client.errors import quoted, unknown
from foldwise_client.schemas.common import UNSTORABLE
from foldwise_client.schemas.reading import ColumnType

RENAMED = finding_kind("column_renamed", "warning", "A column's name was missing, repeated or too long.")
SIMILAR = finding_kind("similar_column_names", "warning", "Two column names differ only in case or spacing.")

_LONGEST_NAME = 200


def tidy(name: str) -> str:
    """Remove invisible characters and padding, compose accents, and make each run of white space one space."""
    visible = UNSTORABLE.sub("", name).replace("\ufeff", "").replace("\u200b", "")
    words = unicodedata.normalize("NFC", visible).split()
    return " ".join(words)


def unique_names(given: Sequence[str]) -> list[str]:
    """Tidy the names. A missing one becomes `column_N`, and a repeated one gets a suffix."""
    originals = [tidy(name) for name in given]
    # A name that is made up must not take the place of one that a later column has.
    reserved = set(originals)
    taken = set()
    names = []
    for number, original in enumerate(originals, start=1):
        stem = original[:_LONGEST_NAME].rstrip() or f"column_{number}"
        name = stem
        copy_number = 1
        while name in taken or (name != original and name in reserved):
            copy_number += 1
            name = f"{stem}_{copy_number}"
        taken.add(name)
        names.append(name)
    return names


def name_columns(given: Sequence[str], reading: Reading) -> list[str]:
    """Give the `unique_names`, and report those that changed or are nearly the same."""
    names = unique_names(given)
    first_by_key: dict[str, str] = {}
    for position, name in enumerate(names):
        original = tidy(given[position])
        if name != original and reading.read_as.header is not False:
            _report_renaming(position + 1, original, name, reading)
            continue
        twin = first_by_key.setdefault(_without_case_or_spacing(name), name)
        if twin != name:
            message = f"Columns {quoted(twin)} and {quoted(name)} differ only in case or spacing. Both were kept."
            remedy = "If they are one column, spell it one way."
            reading.report(SIMILAR(message, remedy=remedy, column=name, other=twin))
    return names


def stated_types(names: Sequence[str], reading: Reading) -> dict[str, ColumnType]:
    """Give the types that the `types` option states. A column that the table lacks is refused."""
    stated = {tidy(name): column_type for name, column_type in reading.options.column_types().items()}
    known_names = set(names)
    for name in stated:
        if name not in known_names:
            raise unknown("column", name, names, field="types")
    return stated


def _report_renaming(number: int, original: str, name: str, reading: Reading) -> None:
    cause = f"has a repeated or overlong name, {quoted(original)}," if original else "has no name"
    message = f"Column {number} {cause} and is called {quoted(name)}."
    remedy = "Give it a name of its own. If the header is on another line, set skip_rows."
    reading.report(RENAMED(message, remedy=remedy, column=name))


def _without_case_or_spacing(name: str) -> str:
    words = unicodedata.normalize("NFKC", name).casefold().split()
    return "".join(words)
