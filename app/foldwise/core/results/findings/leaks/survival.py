"""Judges whether one column gives away a survival table's outcome, in the ways that a regression's cannot be."""

import numpy as np

from foldwise.core.data.row_data import RowData
from foldwise.core.data.table import Values
from foldwise.core.results.findings.leaks.classification import SampledLabels
from foldwise.core.results.findings.leaks.target import Suspicion

# A column is suspect if it equals the duration this much more often than chance would have it.
SHARE_OF_COPIES = 0.25


def suspect_outcome(values: Values, outcome: RowData) -> Suspicion | None:
    """Judge one column of the sampled rows."""
    of_event = None
    if np.ptp(outcome.events.astype(int)):
        of_event = SampledLabels(outcome.events.astype(np.int64), classes=2).suspect(values)
    if of_event:
        return Suspicion(of_event.strength, "alone tells almost exactly which rows had the event")
    return _copies_duration(values, outcome)


def _copies_duration(values: Values, outcome: RowData) -> Suspicion | None:
    """The time to another event, such as a relapse, equals the duration in the rows where neither was seen."""
    if values.type != "number":
        return None
    share = float(np.mean(values.data == outcome.y))
    shuffled_durations = np.random.default_rng(0).permutation(outcome.y)
    by_chance = float(np.mean(values.data == shuffled_durations))
    if share - by_chance < SHARE_OF_COPIES:
        return None
    return Suspicion(share, f"equals the duration in {share:.0%} of the rows, as the time to another outcome would")
