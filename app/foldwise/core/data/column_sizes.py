"""What the time of a fit depends on, besides the rows: how many values each column has, and how long its text is."""

from typing import NamedTuple

import pyarrow.compute as pc

from foldwise.core.data.table import Table
from foldwise_client.schemas.reading import ColumnType
from foldwise_client.schemas.requests import EvaluationRequest, as_list

# With the space after it.
LETTERS_IN_WORD = 6


class ColumnSize(NamedTuple):
    type: ColumnType
    distinct: int
    words: float = 0
    """About how many words a row has, in a column that the request marks as free text."""


def column_sizes(table: Table, request: EvaluationRequest) -> dict[str, ColumnSize]:
    sizes = {name: ColumnSize(column.type, column.distinct) for name, column in table.columns.items()}
    for name in as_list(request.text):
        letters = pc.sum(pc.binary_length(table.cells(name))).as_py() or 0
        words = max(letters / table.rows / LETTERS_IN_WORD, 1)
        sizes[name] = sizes[name]._replace(words=words)
    return sizes
