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
    """Warn of each feature that is a lag or a rolling mean of the target, and that a forecast could not know.

    Nothing is checked without a horizon, since the caller may well mean to look one step ahead.
    """
    request = experiment.request
    looks_ahead = request.cv.horizon is not None or experiment.forecasts
    if not looks_ahead or table.columns[request.target].type != "number":
        return

    rows = experiment.targets.rows
    steps_ahead = future_steps(experiment)
    y = table.values(request.target).take(rows).data
    past = _Past(experiment, y, steps_ahead)

    for name in experiment.features or request.features:
        if table.columns[name].type != "number":
            continue
        column = table.values(name).take(rows).data
        lag = past.lag_of(column)
        if lag is not None:
            if lag < steps_ahead and lag != 0:
                yield _finding(experiment, name, steps_ahead, lag=lag)
        elif steps_ahead > 1:
            window = past.window_of(column)
            if window is not None:
                yield _finding(experiment, name, steps_ahead, lag=1, window=window)


def _finding(experiment: Experiment, name: str, steps_ahead: int, *, lag: int, window: int | None = None) -> Finding:
    """Word the warning about one column. A negative lag is a value from the future."""
    if window is None:
        periods = "periods" if abs(lag) > 1 else "period"
        direction = "earlier" if lag > 0 else "later"
        content = f"the target of {abs(lag)} {periods} {direction}"
        lags = f'{{"steps": [{lag}]}}'
    else:
        content = f"the mean of the target over the {window} periods before"
        lags = f'{{"means": [{window}]}}'

    remedy = as_sentence(without_features(experiment, [name]))
    consequence = "No forecast could know that"
    if lag > 0:
        remedy += f" To use it without the leak, give the model `lags`: {lags}."
        consequence = (
            f"The folds forecast up to {steps_ahead} periods ahead, and beyond step {lag} it would not be known yet"
        )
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

    def __init__(self, experiment: Experiment, y: Floats, steps_ahead: int) -> None:
        targets = experiment.targets
        self.y = y
        self.series = np.zeros(targets.size, dtype=int) if targets.timeline is None else targets.timeline.series
        self.has_one_row_each = targets.timeline is None or targets.timeline.repeated_pair() is None
        longest_lag = min(steps_ahead + LAGS_BEYOND, LONGEST_LAG)
        self.lags = np.arange(-LONGEST_LEAD, longest_lag + 1)

        # `order` sorts the rows by series and then by time. A row's place is its position in that order.
        self.order = np.lexsort((targets.period, self.series))
        self.place = np.argsort(self.order)

        # A clock gives each row's time. A caller may have shifted by the calendar, or by the rows of each series.
        self.clocks = [targets.period]
        if self.has_one_row_each:
            self.clocks.append(self.place)

    @cached_property
    def _target_values(self) -> tuple[Array, float]:
        """The target's distinct values, and the commonest."""
        distinct, counts = np.unique(_rounded(self.y), return_counts=True)
        return distinct, distinct[counts.argmax()]

    @cached_property
    def _known_hashes(self) -> list[Array]:
        """For each clock, the sorted hashes of every row's series, time and target."""
        y = _rounded(self.y)
        return [np.sort(_hashes(self.series, clock, y)) for clock in self.clocks]

    def _telling_rows(self, column: Floats) -> Ints:
        """Sample the rows that could tell a copy from chance.

        The target's commonest value, such as 0, agrees at any lag. The column's own may fill the rows with no past.
        """
        _, commonest_target = self._target_values
        values = _rounded(column)
        rows = np.flatnonzero(np.isfinite(values) & (values != commonest_target))

        distinct, counts = np.unique(values[rows], return_counts=True)
        if len(distinct) > 1:
            commonest_in_column = distinct[counts.argmax()]
            rows = rows[values[rows] != commonest_in_column]

        sample_size = min(len(rows), SAMPLED_ROWS)
        return np.random.default_rng(0).choice(rows, sample_size, replace=False)

    def lag_of(self, column: Floats) -> int | None:
        """Find the lag at which the column repeats the target. Of several that fit equally well, give the longest."""
        rows = self._telling_rows(column)
        values = _rounded(column[rows])
        target_values, _ = self._target_values
        if len(rows) < FEWEST_ROWS or _is_among(values, target_values).mean() < AGREEMENT:
            return None

        agreement = np.zeros(len(self.lags))
        for clock, known_hashes in zip(self.clocks, self._known_hashes, strict=True):
            # These have a row for each lag. A match means that the series had this value at that time.
            times = clock[rows] - self.lags[:, np.newaxis]
            hashes = _hashes(self.series[rows], times, values)
            matches = _is_among(hashes, known_hashes)
            agreement = np.maximum(agreement, matches.mean(axis=1))

        if not _best_stands_out(agreement):
            return None
        best_lags = self.lags[agreement == agreement.max()]
        return int(best_lags[-1])

    def window_of(self, column: Floats) -> int | None:
        """Find the number of earlier rows of the series whose mean target the column holds."""
        rows = self._telling_rows(column)
        if len(rows) < FEWEST_ROWS or not self.has_one_row_each:
            return None

        # The arrays below have a row for each sampled row, and a column for each window.
        windows = np.arange(1, LONGEST_WINDOW + 1)
        places = self.place[rows, np.newaxis] - windows
        earlier_rows = self.order[np.maximum(places, 0)]
        is_same_series = self.series[earlier_rows] == self.series[rows, np.newaxis]
        is_counted = (places >= 0) & is_same_series

        sums = np.cumsum(self.y[earlier_rows] * is_counted, axis=1)
        counts = np.cumsum(is_counted, axis=1)
        matches = np.isclose(sums / counts, column[rows, np.newaxis], rtol=1e-5, atol=0)

        agreement = matches.mean(axis=0)
        if not _best_stands_out(agreement):
            return None
        return int(windows[agreement.argmax()])


def _best_stands_out(agreement: Floats) -> bool:
    """Say whether some lag or window agrees with the column, while most do not.

    Among many series that are not told apart, a small count is some series' value at every lag.
    """
    return bool(agreement.max() >= AGREEMENT and np.median(agreement) < AGREEMENT)


def _rounded(values: Floats) -> Array:
    """Round to single precision, in which a copy may have been kept."""
    return values.astype(np.float32).astype(float)


def _hashes(series: Ints, times: Ints, values: Floats) -> Array:
    hashes = np.zeros(times.shape, dtype=np.uint64)
    for part in (series, times, values):
        hashes = with_column(hashes, part)
    return hashes


def _is_among(wanted: Array, sorted_values: Array) -> Array:
    """Do as `np.isin` does, without sorting the values again."""
    places = np.searchsorted(sorted_values, wanted)
    places = np.minimum(places, len(sorted_values) - 1)
    return np.asarray(sorted_values[places] == wanted)
