"""Finds one number that a column spells in several ways. Each function takes the column's different texts."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from foldwise.core.reading.columns.missing import blanked
from foldwise.core.reading.columns.numbers import bare, count_matches, parse_numbers
from foldwise_client.schemas.reading import DecimalMark


def spelled_twice(spellings: pa.Array, mark: DecimalMark, *, fractions_only: bool) -> list[str]:
    """Find two texts that are the same number, such as the codes 250.1 and 250.10. The list is empty if none are."""
    texts = pc.unique(pc.utf8_trim_whitespace(spellings))
    values = parse_numbers(bare(texts), mark)

    # Zero never counts: it may be written -0.0.
    ignored = pc.floor(values) if fractions_only else 0
    is_compared = pc.and_(pc.is_finite(values), pc.not_equal(values, ignored))
    shared_values = repeated(values.filter(is_compared))
    if not len(shared_values):
        return []
    is_twin = pc.equal(values, shared_values[0])
    twins: list[str] = texts.filter(is_twin).to_pylist()
    return twins[:2]


def repeated(values: pa.Array) -> pa.Array:
    """Give each value that occurs more than once."""
    distinct_values, counts = pc.value_counts(values).flatten()
    return distinct_values.filter(pc.greater(counts, 1))


def mixes_booleans_and_digits(spellings: pa.Array, markers: Sequence[str]) -> bool:
    """Whether the column holds true or false, 1 or 0, and nothing else."""
    texts = blanked(spellings, markers).drop_null()
    booleans = count_matches(texts, r"(?i)^(true|false)$")
    digits = count_matches(texts, r"^[01](\.0*)?$")
    holds_both = booleans > 0 and digits > 0
    return holds_both and booleans + digits == len(texts)


def booleans_as_digits(cells: pa.Array) -> pa.Array:
    cells = pc.ascii_lower(cells)
    cells = pc.replace_substring(cells, "true", "1")
    return pc.replace_substring(cells, "false", "0")
