"""Where a model's predictions come from: the service fits the model, the caller uploads them, or the table has them.

This is the one file of the service that works out which source a model has. Other code asks the source what it can do.

A new source is an entry here, a case in `source_of`, and the one step that makes its predictions. If they exist before
any fit, as in columns of the table, `experiment/scoring.py` has `score_supplied` for them. An ensemble is no source of
its own: like a search, it is a procedure that the service can run on any rows.

Scores, comparisons and findings read stored predictions, whatever their source.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Protocol


@dataclass(frozen=True, kw_only=True)
class Source:
    """One origin of predictions, and what follows from it."""

    can_fit: bool
    """The service can fit the model on any rows: further folds, fewer rows, shuffled columns or the whole table."""
    is_supplied: bool
    """The caller sends its predictions once the folds are known."""
    is_in_table: bool = False
    """Its predictions are columns of the table, and are stored with the request."""
    first_status: Literal["pending", "awaiting"]
    """The model's status until its predictions exist."""
    external: bool
    """The value of the `external` field in requests, replies and the database."""


FITTED = Source(can_fit=True, is_supplied=False, first_status="pending", external=False)
SUPPLIED = Source(can_fit=False, is_supplied=True, first_status="awaiting", external=True)
IN_TABLE = Source(can_fit=False, is_supplied=False, is_in_table=True, first_status="pending", external=False)


class DescribedModel(Protocol):
    """A model of a request, of a result or of the database."""

    @property
    def external(self) -> bool: ...

    @property
    def columns(self) -> object: ...


def source_of(model: DescribedModel) -> Source:
    if model.columns is not None:
        return IN_TABLE
    return SUPPLIED if model.external else FITTED


def source_of_stored(model: Mapping[str, object]) -> Source:
    """Give the source of a model in a request that is still the JSON that the database holds."""
    if model.get("columns") is not None:
        return IN_TABLE
    return SUPPLIED if model["external"] else FITTED
