"""Gives a test table's labels the training table's spellings."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.core.reading.as_training.numbers import mark_of
from foldwise.core.reading.as_training.pair import TablePair
from foldwise.core.reading.cells.reading import declares_types
from foldwise.core.reading.columns.conversion import to_labels
from foldwise.core.reading.columns.declared import without_markers
from foldwise.core.reading.columns.labels import comparison_keys, is_free_text
from foldwise.core.reading.columns.numbers import bare, parse_numbers
from foldwise.core.reading.columns.spellings import booleans_as_digits
from foldwise_client.errors import listed, quoted
from foldwise_client.schemas.reading import DecimalMark

_BOOLEANS = {"true": Decimal(1), "false": Decimal(0)}


def labels_as_in_training(pair: TablePair, name: str) -> pa.Array:
    """Read a column of the test table as labels, spelled as in the training table wherever they mean the same."""
    levels = pair.training.values(name).levels
    labels = _own_labels(pair, name, levels)
    if declares_types(pair.training.read_as):
        labels = without_markers(labels, pair.training_markers)
    else:
        labels = to_labels(labels, pair.training_markers)
    return _in_training_spellings(pair, name, labels, levels)


def _own_labels(pair: TablePair, name: str, levels: Sequence[str]) -> pa.Array:
    """Give the column as text, without those guesses of its reader that the training table contradicts."""
    test = pair.test
    test_type = test.columns[name].type
    # Such as NA for Namibia.
    markers = set(test.read_as.missing_values)
    markers_that_are_labels: set[str] = set()
    if not pair.test_states("missing_values"):
        markers_that_are_labels = markers.intersection(levels)

    text = test.kept_text(name)
    if text is not None:
        labels = to_labels(text, list(markers - markers_that_are_labels))
        # Labels that training never saw, such as new groups, stay merged if training's were.
        stays_merged = pair.test_states("merge_labels") or _merges_spellings(pair, name, levels)
        if test_type == "category" and stays_merged:
            return pc.coalesce(test.cells(name), labels)
        return labels

    _warn_of_lost_text(pair, name, sorted(markers_that_are_labels))
    if test_type == "category":
        return test.cells(name)
    if not test.columns[name].distinct:
        return pa.nulls(test.rows, pa.string())
    if test_type == "number":
        return _numbers_as_labels(pair, name, levels)
    raise pair.wrong_type(name)


def _merges_spellings(pair: TablePair, name: str, levels: Sequence[str]) -> bool:
    return pair.training.read_as.merge_labels and not _is_free_text(pair, name, levels)


def _is_free_text(pair: TablePair, name: str, levels: Sequence[str]) -> bool:
    rows = pair.training.rows - pair.training.columns[name].missing
    return is_free_text(pa.array(levels, pa.string()), rows=rows)


def _warn_of_lost_text(pair: TablePair, name: str, markers_that_are_labels: list[str]) -> None:
    """Warn of what cannot be undone, since the column's text was not kept."""
    column = pair.test.columns[name]
    # A category that held a marker would have kept its text, unless an earlier release read it.
    may_have_held_markers = column.type != "category" or pair.test.read_as.text_kept is None
    if markers_that_are_labels and column.missing and may_have_held_markers:
        pair.warn(
            f"In {quoted(name)}, the training table has {listed(markers_that_are_labels)} among its labels, "
            "but in the test table that was read as a missing value.",
            remedy="Upload the test table again with the training table's `missing_values`.",
            option="missing_values",
            column=name,
        )

    were_merged_by_default = pair.test_finding("labels_merged", name) and not pair.test_states("merge_labels")
    if were_merged_by_default and not pair.training.read_as.merge_labels:
        pair.warn(
            f"In {quoted(name)}, similar labels were merged in the test table, but not in the training table.",
            remedy="Upload the test table again with merge_labels=false.",
            option="merge_labels",
            column=name,
        )


def _numbers_as_labels(pair: TablePair, name: str, levels: Sequence[str]) -> pa.Array:
    """Spell each number as the training level that would have been read as it, such as 007 for 7."""
    mark = mark_of(pair.test.read_as)
    levels_by_number = _levels_by_number(levels, mark)
    if not levels_by_number:
        raise pair.wrong_type(name)

    values = pair.test.values(name)
    codes, distinct_numbers = values.codes()
    labels: list[str | None] = []
    twins: list[str] = []
    for number in distinct_numbers:
        matching_levels = levels_by_number.get(number, [])
        if len(matching_levels) == 1:
            labels.append(matching_levels[0])
            continue
        label = None if np.isnan(number) else values.spell(number)
        labels.append(label)
        # Leading zeros would have made the column a category, but trailing ones are lost.
        if any(mark in level for level in matching_levels):
            twins = matching_levels

    if twins and not declares_types(pair.test.read_as):
        pair.warn(
            f"The test table's {quoted(name)} was read as numbers, so {listed(twins)} cannot be told apart there.",
            remedy=f"Upload the test table again with types={name}:category.",
            option="types",
            column=name,
        )
    return pa.array(labels, pa.string()).take(codes)


def _levels_by_number(levels: Sequence[str], mark: DecimalMark) -> dict[float, list[str]]:
    """Group the levels by the number that each would be read as. Those that are no number are left out."""
    texts = pa.array(levels, pa.string())
    texts = pc.utf8_trim_whitespace(texts)
    texts = bare(booleans_as_digits(texts))
    numbers = parse_numbers(texts, mark).to_pylist()

    levels_by_number = defaultdict(list)
    for level, number in zip(levels, numbers, strict=True):
        if number is not None:
            levels_by_number[number].append(level)
    return levels_by_number


def _in_training_spellings(pair: TablePair, name: str, labels: pa.Array, levels: Sequence[str]) -> pa.Array:
    """Replace each label that training never saw by the one level that means the same, if there is just one."""
    coded = labels.dictionary_encode()
    known_levels = set(levels)
    distinct_labels = coded.dictionary.to_pylist()
    if known_levels.issuperset(distinct_labels):
        return labels

    read_as = pair.training.read_as
    keeps_spellings_apart = "merge_labels" in read_as.stated and not read_as.merge_labels
    ignore_spelling = not keeps_spellings_apart and not _is_free_text(pair, name, levels)
    levels_by_meaning = defaultdict(list)
    for level, meaning in zip(levels, _meanings(levels, ignore_spelling=ignore_spelling), strict=True):
        levels_by_meaning[meaning].append(level)

    respelled = []
    meanings = _meanings(distinct_labels, ignore_spelling=ignore_spelling)
    for label, meaning in zip(distinct_labels, meanings, strict=True):
        matching_levels = levels_by_meaning.get(meaning, [])
        if len(matching_levels) == 1:
            respelled.append(matching_levels[0])
        else:
            respelled.append(label)
    return pa.array(respelled, pa.string()).take(coded.indices)


def _meanings(labels: Sequence[str], *, ignore_spelling: bool) -> list[Decimal | str]:
    """Give each label a key, which is equal for True, true and 1, and for 007 and 7."""
    keys = labels
    if ignore_spelling:
        texts = pa.array(labels, pa.string())
        keys = comparison_keys(texts).to_pylist()

    meanings: list[Decimal | str] = []
    for label, key in zip(labels, keys, strict=True):
        number = _as_number(label)
        meanings.append(key if number is None else number)
    return meanings


def _as_number(label: str) -> Decimal | None:
    # A float would take two long codes for one.
    with suppress(InvalidOperation):
        number = Decimal(label)
        return number if number.is_finite() else None
    return _BOOLEANS.get(label.strip().casefold())
