"""Finds labels that are one thing spelled in several ways, and amounts that hide in labels."""

import pyarrow as pa
import pyarrow.compute as pc

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.reading.cells.chunks import Reading
from foldwise.core.reading.columns.numbers import matches
from foldwise.core.reading.columns.plans import MIXED
from foldwise_client.errors import listed, quoted

MERGED = finding_kind("labels_merged", "warning", "Labels that differ only in case or spacing were read as one.")
APART = finding_kind("similar_labels", "warning", "Labels that differ only in case or spacing were kept apart.")

_MANY_AMOUNTS = 10
_AMOUNT = r"^[-+]?\d[\d.,]*(?P<unit> ?[^\d\s.,][^\d]{0,11})?$"


def respellings(name: str, levels: pa.Table, reading: Reading) -> dict[str, str]:
    """Each rarer spelling of a label, with the commonest. `levels` has the columns `label` and `rows`."""
    if reading.options.merge_labels is False:
        return {}
    keys = pc.utf8_lower(pc.utf8_normalize(levels["label"], "NFKC"))
    # A space between two digits is kept, since "1 23" is not "12 3".
    keys = pc.replace_substring_regex(keys, r"(\d)\s+(\d)", "\\1\x01\\2")
    keys = pc.replace_substring_regex(keys, r"\s+|([^\d\s.])\.$", r"\1")
    counts = pc.value_counts(keys)
    shared = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
    if not len(shared):
        return {}
    variants = levels.append_column("key", keys).filter(pc.is_in(keys, shared))
    commonest: dict[str, str] = {}
    changes, rows = {}, 0
    for level in variants.sort_by([("rows", "descending"), ("label", "ascending")]).to_pylist():
        if (kept := commonest.setdefault(level["key"], level["label"])) != level["label"]:
            changes[level["label"]] = kept
            rows += level["rows"]
    if not reading.read_as.merge_labels:
        message = (
            f"In column {quoted(name)}, labels such as {listed(next(iter(changes.items())))} differ only in case, "
        )
        remedy = "If they are one thing, set merge_labels=true. If not, set merge_labels=false."
        reading.findings.append(
            APART(f"{message}spacing or a final period. All were kept.", remedy=remedy, column=name)
        )
        return {}
    shown = "; ".join(f"{quoted(old)} as {quoted(new)}" for old, new in list(changes.items())[:3])
    message = f"In column {quoted(name)}, labels that differ only in case, spacing or a final period were merged: "
    message += f"{shown}{'; and more' if len(changes) > 3 else ''}."
    remedy = "If they are different things, set merge_labels=false."
    reading.findings.append(MERGED(message, remedy=remedy, column=name, rows=rows, spellings=len(changes)))
    return changes


def warn_of_amounts(name: str, levels: pa.Table, reading: Reading) -> None:
    """Warns of a category column that holds amounts, such as "12 kg", or numbers among a few words."""
    labels = levels["label"].combine_chunks()
    if len(labels) < _MANY_AMOUNTS or (amounts := matches(labels, _AMOUNT)) < max(_MANY_AMOUNTS, 0.9 * len(labels)):
        return
    units = pc.extract_regex(labels, _AMOUNT).flatten()[0]
    if pc.count_distinct(units).as_py() > 2 or pc.equal(units, "").true_count == len(labels):
        return
    odd = pc.is_null(units) if amounts < len(labels) else pc.not_equal(units, "")
    message = f"Column {quoted(name)} looks like numbers but was read as categories, "
    message += f"because of values such as {quoted(labels.filter(odd)[0].as_py())}."
    remedy = f"Remove units, and list markers in missing_values. If they are labels, set types={name}:category."
    reading.findings.append(MIXED(message, remedy=remedy, column=name, line=None))
