"""Findings about a long table of scores: empty scores, repeated tries, and the items that a model lacks."""

from collections.abc import Iterator
from operator import itemgetter

import numpy as np

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.long_table import LongTable
from foldwise.core.data.request import ResolvedRequest
from foldwise.core.data.table import Table
from foldwise_client.errors import in_words, listed, quoted
from foldwise_client.schemas.common import Finding

ITEMS_IN_MESSAGE = 5
MOST_LISTED = 100

missing_items = finding_kind(
    "missing_items", "warning", "A model has no score on some items.", tasks=["scores"], size=itemgetter("missing")
)
blank_scores = finding_kind("blank_scores", "warning", "Rows without a score were left out.", tasks=["scores"])
repeated_tries = finding_kind(
    "repeated_tries", "info", "Several rows for one model and item were averaged.", tasks=["scores"]
)


def item_findings(table: Table, request: ResolvedRequest) -> Iterator[Finding]:
    long_table = LongTable.read(table, request)
    yield from _blank_scores(table, request, long_table)

    most_tries = 0
    for model in request.models:
        try_counts = long_table.try_counts(model.name)
        most_tries = max(most_tries, int(try_counts.max()))
        lacking_items = np.flatnonzero(try_counts == 0).tolist()
        if lacking_items:
            yield _missing_items(model.name, lacking_items, long_table)

    if most_tries > 1:
        yield repeated_tries(
            f"A model has up to {most_tries:,} rows for one item. They count as repeated tries, and are averaged "
            "first, so that each item counts once.",
            remedy="If those rows are different items, add the column that tells them apart to `key`.",
            most_tries=most_tries,
        )


def _missing_items(model: str, lacking_items: list[int], long_table: LongTable) -> Finding:
    names = [long_table.item_name(item) for item in lacking_items[:MOST_LISTED]]
    shown = listed(names[:ITEMS_IN_MESSAGE])
    if len(lacking_items) > ITEMS_IN_MESSAGE:
        shown += f" and {len(lacking_items) - ITEMS_IN_MESSAGE:,} more"

    return missing_items(
        f"{model} lacks {len(lacking_items):,} of the {long_table.items:,} items: {shown}. Its mean covers the "
        "others, and each comparison covers the items that both models have.",
        remedy="Add the missing scores. If a model failed on an item, give it the score of a failure there.",
        model=model,
        missing=len(lacking_items),
        items=names,
    )


def _blank_scores(table: Table, request: ResolvedRequest, long_table: LongTable) -> Iterator[Finding]:
    blank_rows = np.setdiff1d(np.arange(table.rows), long_table.rows, assume_unique=True)
    if not blank_rows.size:
        return

    assert request.model_column is not None
    names = table.values(request.model_column).take(blank_rows)
    distinct_names = np.unique(names.data[~names.missing])
    named_in_blank_rows = [names.spell(value) for value in distinct_names]
    unscored_models = [name for name in named_in_blank_rows if name not in long_table.model_names]

    message = (
        f"{quoted(request.target)} is empty in {blank_rows.size:,} of {table.rows:,} rows, first in row "
        f"{blank_rows[0]}. Those rows are left out, and do not count as zero."
    )
    if unscored_models:
        message += f" That leaves no score for {in_words(unscored_models)}."
    yield blank_scores(
        message,
        remedy="If an empty cell means that the model failed, fill it with the score of a failure.",
        column=request.target,
        rows=int(blank_rows.size),
        first_rows=blank_rows[:MOST_LISTED].tolist(),
    )
