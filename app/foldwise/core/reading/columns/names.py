"""Gives every column a name of its own, and matches a caller's names to them."""

import unicodedata
from collections.abc import Sequence

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.reading.cells.chunks import Reading
from foldwise_client.errors import quoted, unknown
from foldwise_client.schemas.common import UNSTORABLE
from foldwise_client.schemas.reading import ColumnType

RENAMED = finding_kind("column_renamed", "warning", "A column's name was missing, repeated or too long.")
SIMILAR = finding_kind("similar_column_names", "warning", "Two column names differ only in case or spacing.")

_LONGEST_NAME = 200


def tidy(name: str) -> str:
    visible = UNSTORABLE.sub("", name).replace("\ufeff", "").replace("\u200b", "")
    return " ".join(unicodedata.normalize("NFC", visible).split())


def unique_names(given: Sequence[str]) -> list[str]:
    written = [tidy(name) for name in given]
    reserved = set(written)
    names: dict[str, None] = {}
    for number, original in enumerate(written, start=1):
        name = stem = original[:_LONGEST_NAME].rstrip() or f"column_{number}"
        copy = 1
        while name in names or (name != original and name in reserved):
            copy += 1
            name = f"{stem}_{copy}"
        names[name] = None
    return list(names)


def name_columns(given: Sequence[str], reading: Reading) -> list[str]:
    names = unique_names(given)
    by_key: dict[str, str] = {}
    for number, (name, original) in enumerate(zip(names, map(tidy, given), strict=True), start=1):
        if name != original and reading.read_as.header is not False:
            cause = "has no name" if not original else f"has a repeated or overlong name, {quoted(original)},"
            message = f"Column {number} {cause} and is called {quoted(name)}."
            remedy = "Give it a name of its own. If the header is on another line, set skip_rows."
            reading.findings.append(RENAMED(message, remedy=remedy, column=name))
        elif (twin := by_key.setdefault(_key(name), name)) != name:
            message = f"Columns {quoted(twin)} and {quoted(name)} differ only in case or spacing. Both were kept."
            remedy = "If they are one column, spell it one way."
            reading.findings.append(SIMILAR(message, remedy=remedy, column=name, other=twin))
    return names


def stated_types(names: Sequence[str], reading: Reading) -> dict[str, ColumnType]:
    stated = {tidy(name): kind for name, kind in reading.options.column_types().items()}
    for name in stated.keys() - names:
        raise unknown("column", name, names, field="types")
    return stated


def _key(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())
