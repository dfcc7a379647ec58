"""Finds labels that are one thing spelled in several ways, such as `New York` and `NEW YORK`.

A column's `levels` are a table of each different `label` and the number of `rows` that hold it.
"""

import pyarrow as pa
import pyarrow.compute as pc

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.reading.cells.reading import Reading
from foldwise.core.reading.columns.spellings import repeated
from foldwise_client.errors import listed, quoted

MERGED = finding_kind("labels_merged", "warning", "Labels that differ only in case or spacing were read as one.")
KEPT_APART = finding_kind("similar_labels", "warning", "Labels that differ only in case or spacing were kept apart.")

# A word, or about a word's worth of a script that is written without spaces.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = rf"[{_UNSPACED}]{{1,3}}|[^\s{_UNSPACED}]+"
_WORDS_IN_PHRASE = 3
_WORDS_IN_SENTENCE = 6
# A questionnaire's answers may be sentences, but there are not more of them than this.
_MOST_FIXED_ANSWERS = 20


def respellings(name: str, levels: pa.Table, reading: Reading) -> dict[str, str]:
    """Give each rarer spelling of a label with the commonest, which is to replace it. Free text is left alone."""
    caller_declined = reading.options.merge_labels is False
    if caller_declined:
        return {}
    keys = comparison_keys(levels["label"])
    shared_keys = repeated(keys)
    if not len(shared_keys):
        return {}
    rows = pc.sum(levels["rows"]).as_py()
    if is_free_text(levels["label"], rows=rows):
        return {}

    variants = levels.append_column("key", keys).filter(pc.is_in(keys, shared_keys))
    commonest_first = variants.sort_by([("rows", "descending"), ("label", "ascending")])
    commonest_by_key: dict[str, str] = {}
    changes = {}
    changed_rows = 0
    for level in commonest_first.to_pylist():
        commonest = commonest_by_key.setdefault(level["key"], level["label"])
        if level["label"] != commonest:
            changes[level["label"]] = commonest
            changed_rows += level["rows"]

    # A typed file, such as Parquet, is not merged unless the caller asks for that.
    if not reading.read_as.merge_labels:
        _warn_of_similar_labels(name, changes, reading)
        return {}
    _warn_of_merging(name, changes, changed_rows, reading)
    return changes


def comparison_keys(labels: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Give each label a key. Labels that differ only in case, spacing, width or a final period share one."""
    keys = pc.utf8_lower(pc.utf8_normalize(labels, "NFKC"))
    # A space between two digits is kept, since "1 23" is not "12 3".
    keys = pc.replace_substring_regex(keys, r"(\d)\s+(\d)", "\\1\x01\\2")
    return pc.replace_substring_regex(keys, r"\s+|([^\d\s.])\.$", r"\1")


def is_free_text(labels: pa.Array | pa.ChunkedArray, *, rows: int) -> bool:
    """Whether a column's different labels are what people wrote, in which case and punctuation carry meaning.

    They are if they are phrases that seldom repeat, or if they are many different sentences.
    """
    words = pc.count_substring_regex(labels, _WORD)
    mean_words = pc.mean(words).as_py() or 0
    if mean_words < _WORDS_IN_PHRASE:
        return False
    different = pc.count_distinct(comparison_keys(labels)).as_py()
    seldom_repeat = 2 * different > rows
    are_many_sentences = mean_words >= _WORDS_IN_SENTENCE and different > _MOST_FIXED_ANSWERS
    return bool(seldom_repeat or are_many_sentences)


def _warn_of_similar_labels(name: str, changes: dict[str, str], reading: Reading) -> None:
    first_pair = next(iter(changes.items()))
    message = f"In column {quoted(name)}, labels such as {listed(first_pair)} differ only in case, "
    message += "spacing or a final period. All were kept."
    remedy = "If they are one thing, set merge_labels=true. If not, set merge_labels=false."
    reading.report(KEPT_APART(message, remedy=remedy, column=name))


def _warn_of_merging(name: str, changes: dict[str, str], rows: int, reading: Reading) -> None:
    first_changes = list(changes.items())[:3]
    examples = [f"{quoted(old)} as {quoted(new)}" for old, new in first_changes]
    if len(changes) > len(examples):
        examples.append("and more")
    message = f"In column {quoted(name)}, labels that differ only in case, spacing or a final period were merged: "
    message += f"{'; '.join(examples)}."
    remedy = "If they are different things, set merge_labels=false."
    reading.report(MERGED(message, remedy=remedy, column=name, rows=rows, spellings=len(changes)))
