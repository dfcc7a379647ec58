"""Finds one value that a column spells in several ways."""

import pyarrow as pa
import pyarrow.compute as pc

from foldwise.core.reading.columns.numbers import bare, matches, parse_numbers
from foldwise_client.schemas.reading import DecimalMark


def spelled_twice(spellings: pa.Array, mark: DecimalMark, *, fractions_only: bool) -> list[str]:
    """Two texts that are the same number, such as the codes 250.1 and 250.10. Zero does not count: it may be -0.0."""
    texts = pc.unique(pc.utf8_trim_whitespace(spellings))
    values = parse_numbers(bare(texts), mark)
    counts = pc.value_counts(
        values.filter(pc.and_(pc.is_finite(values), pc.not_equal(values, pc.floor(values) if fractions_only else 0)))
    )
    shared = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
    return list(texts.filter(pc.equal(values, shared[0])).to_pylist()[:2]) if len(shared) else []


def mixes_booleans_and_digits(spellings: pa.Array, markers: list[str]) -> bool:
    texts = pc.utf8_trim_whitespace(spellings)
    texts = texts.filter(pc.invert(pc.is_in(texts, pa.array(["", *markers]))))
    words, digits = matches(texts, r"(?i)^(true|false)$"), matches(texts, r"^[01](\.0*)?$")
    return words > 0 and digits > 0 and words + digits == len(texts)


def as_digits(cells: pa.Array) -> pa.Array:
    return pc.replace_substring(pc.replace_substring(pc.ascii_lower(cells), "true", "1"), "false", "0")
