"""Finds a caller's own column that copies the target from inside the horizon, where it would not be known yet."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.table import Table, with_column
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.future import future_steps
from foldwise.core.results.advice.changes import as_sentence, dropping_features, without_features
from foldwise_client.errors import quoted
from foldwise_client.schemas.common import Finding

SAMPLED_ROWS = 200
FEWEST_ROWS = 10
# The share of rows on which a copy must agree. Its maker may have filled some cells by other means.
AGREEMENT = 0.9
# Lags beyond the horizon are tried too, since a slow target resembles itself at every short lag.
LAGS_BEYOND = 60
LONGEST_LAG = 400
LONGEST_LEAD = 7
LONGEST_WINDOW = 60

lag_inside_horizon = finding_kind(
    "lag_inside_horizon",
    "warning",
    "A column copies the target from inside the horizon, so it would not be known when the forecast is made.",
    voids_scores=True,
)


def own_lag_findings(table: Table, experiment: Experiment) -> Iterator[Finding]:
    """Check each feature that is a number. Without a horizon, a caller may well mean to look one step ahead."""
    request = experiment.request
    looks_ahead = request.cv.horizon is not None or experiment.forecasts
    if not looks_ahead or table.columns[request.target].type != "number":
        return

    reach = future_steps(experiment)
    past = _Past(experiment, table.values(request.target).take(experiment.targets.rows).data, reach)
    for name in experiment.features or request.features:
        if table.columns[name].type != "number":
            continue
        column = table.values(name).take(experiment.targets.rows).data
        lag = past.lag_of(column)
        if lag is not None and lag < reach and lag != 0:
            yield _finding(experiment, name, reach, lag=lag)
        window = past.window_of(column) if lag is None and reach > 1 else None
        if window is not None:
            yield _finding(experiment, name, reach, lag=1, window=window)


def _finding(experiment: Experiment, name: str, reach: int, *, lag: int, window: int | None = None) -> Finding:
    periods = f"{abs(lag)} period{'s' if abs(lag) > 1 else ''}"
    content = f"the target of {periods} {'earlier' if lag > 0 else 'later'}"
    lags = f'{{"steps": [{lag}]}}'
    if window is not None:
        content = f"the mean of the target over the {window} periods before"
        lags = f'{{"means": [{window}]}}'

    remedy = as_sentence(without_features(experiment, [name]))
    consequence = "No forecast could know that"
    if lag > 0:
        remedy += f" To use it without the leak, give the model `lags`: {lags}."
        consequence = f"The folds forecast up to {reach} periods ahead, and beyond step {lag} it would not be known yet"
    return lag_inside_horizon(
        f"{quoted(name)} holds {content}. {consequence}, so models that use it score better than they will in use.",
        remedy=remedy,
        change=dropping_features(experiment, [name]),
        column=name,
        lag=lag,
        window=window,
    )


class _Past:
    """The target by series and time, to be matched against columns."""

    def __init__(self, experiment: Experiment, y: Floats, reach: int) -> None:
        targets = experiment.targets
        self.y = y
        self.series = np.zeros(targets.size, dtype=int) if targets.timeline is None else targets.timeline.series
        self.has_one_row_each = targets.timeline is None or targets.timeline.repeated_pair() is None
        self.lags = np.arange(-LONGEST_LEAD, min(reach + LAGS_BEYOND, LONGEST_LAG) + 1)

        # A caller may have shifted by the calendar, or by the rows of each series.
        self.order = np.lexsort((targets.period, self.series))
        self.clocks = [targets.period]
        if self.has_one_row_each:
            self.clocks.append(np.argsort(self.order))

    @cached_property
    def _values(self) -> tuple[Array, float]:
        """The target's distinct values, and the commonest."""
        distinct, counts = np.unique(_rounded(self.y), return_counts=True)
        return distinct, distinct[counts.argmax()]

    @cached_property
    def _known_hashes(self) -> list[Array]:
        return [np.sort(_hashes(self.series, clock, _rounded(self.y))) for clock in self.clocks]

    def _telling_rows(self, column: Floats) -> Ints:
        """Sample the rows that could tell a copy from chance.

        The target's commonest value, such as 0, agrees at any lag. The column's own may fill the rows with no past.
        """
        _, commonest = self._values
        values = _rounded(column)
        rows = np.flatnonzero(np.isfinite(values) & (values != commonest))
        distinct, counts = np.unique(values[rows], return_counts=True)
        if len(distinct) > 1:
            rows = rows[values[rows] != distinct[counts.argmax()]]
        return np.random.default_rng(0).choice(rows, min(len(rows), SAMPLED_ROWS), replace=False)

    def lag_of(self, column: Floats) -> int | None:
        """Find the lag at which the column repeats the target. Of several that fit equally well, give the longest."""
        rows = self._telling_rows(column)
        values = _rounded(column[rows])
        distinct, _ = self._values
        if len(rows) < FEWEST_ROWS or _is_among(values, distinct).mean() < AGREEMENT:
            return None

        agreement = np.zeros(len(self.lags))
        for clock, known_hashes in zip(self.clocks, self._known_hashes, strict=True):
            times = clock[rows] - self.lags[:, np.newaxis]
            matches = _is_among(_hashes(self.series[rows], times, values), known_hashes)
            agreement = np.maximum(agreement, matches.mean(axis=1))

        # Among many series that are not told apart, a small count is some series' value at every lag.
        stands_out = agreement.max() >= AGREEMENT > np.median(agreement)
        return int(self.lags[agreement == agreement.max()][-1]) if stands_out else None

    def window_of(self, column: Floats) -> int | None:
        """Find the number of earlier rows of the series whose mean target the column holds."""
        rows = self._telling_rows(column)
        if len(rows) < FEWEST_ROWS or not self.has_one_row_each:
            return None

        windows = np.arange(1, LONGEST_WINDOW + 1)
        places = self.clocks[-1][rows, np.newaxis] - windows
        earlier_rows = self.order[np.maximum(places, 0)]
        in_series = (places >= 0) & (self.series[earlier_rows] == self.series[rows, np.newaxis])
        means = np.cumsum(self.y[earlier_rows] * in_series, axis=1) / np.cumsum(in_series, axis=1)

        agreement = np.isclose(means, column[rows, np.newaxis], rtol=1e-5, atol=0).mean(axis=0)
        stands_out = agreement.max() >= AGREEMENT > np.median(agreement)
        return int(windows[agreement.argmax()]) if stands_out else None


def _rounded(values: Floats) -> Array:
    """Round to single precision, in which a copy may have been kept."""
    return values.astype(np.float32).astype(float)


def _hashes(series: Ints, times: Ints, values: Floats) -> Array:
    hashes = np.zeros(times.shape, dtype=np.uint64)
    for part in (series, times, values):
        hashes = with_column(hashes, part)
    return hashes


def _is_among(wanted: Array, in_order: Array) -> Array:
    places = np.minimum(np.searchsorted(in_order, wanted), len(in_order) - 1)
    return np.asarray(in_order[places] == wanted)
