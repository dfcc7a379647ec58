"""Reads the outcome of a survival table: how long each row was followed, and whether that ended in the event."""

import numpy as np

from foldwise.core.data import role_columns
from foldwise.core.data.arrays import Bools, Floats, Ints
from foldwise.core.data.table import Table
from foldwise_client.errors import Invalid, listed, quoted
from foldwise_client.events import was_seen


def read_events(table: Table, name: str, rows: Ints) -> Bools:
    """Mark the rows whose event was seen.

    Other values than yes and no are refused, since any reading of them is a guess: R often writes a death as 2 and a
    censored row as 1.
    """
    values = role_columns.complete(table, name, rows, field="event")
    codes, distinct_values = values.codes()
    labels = [values.spell(value) for value in distinct_values]
    meanings = [was_seen(label) for label in labels]
    if None not in meanings:
        return np.array(meanings, dtype=bool)[codes]

    message = f"Event column {quoted(name)} holds {listed(labels)}, and not only 1 and 0."
    remedy = "Write 1 or true where the event was seen, and 0 or false where the row is censored."
    if len(labels) > 2:
        remedy += " Of several kinds of event, choose one, and write the others as 0."
    raise Invalid("invalid_event", message, remedy=remedy, field="event")


def require_durations(name: str, durations: Floats, rows: Ints) -> None:
    """Refuse a duration below zero. One of zero is an event, or a loss to follow-up, at the very start."""
    negative_rows = rows[durations < 0]
    if negative_rows.size:
        raise Invalid(
            "invalid_duration",
            f"The duration {quoted(name)} is negative in row {negative_rows[0]} ({negative_rows.size} in all).",
            remedy="Correct those cells or remove their rows. Only `event` says that a row is censored, not the sign.",
            field="target",
        )
