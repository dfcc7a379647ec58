"""How often tests on folds in time call equal models different, and whether they find a real difference."""

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.signal import lfilter

from benchmarks.measuring import print_table
from benchmarks.populations import seoul
from foldwise.core.inference.comparisons import TestOptions, compare_all
from tests.support.api import model
from tests.support.offline import fit_all, predictions_of

DRAWS, TESTS = 1000, ("corrected_t", "row_t")
# Rows, the correlation of each value with the one before, and the number of series that share the timestamps.
SCENARIOS = [(rows, memory, 1) for rows in (150, 600, 3000) for memory in (0, 0.5, 0.9)]
SCENARIOS += [(600, 0.98, 1), (3000, 0.98, 1), (600, 0.9, 4)]


def compared(frame, **request):
    experiment, fits = fit_all(frame, task="regression", metrics=["mae"], **request)
    predictions = predictions_of(experiment, fits)
    pair = [predictions.fold_scores(position, "row_t")["mae"] for position in (0, 1)]
    return [compare_all([pair], TestOptions(experiment.primary, experiment.resampling, test))[0] for test in TESTS]


def verdicts(seed, rows, memory, series, *, weaker=1):
    """The target is the sum of three series. Each model sees one of the first two, so they are equally good."""
    shocks = np.random.default_rng(seed).normal(size=(3, rows + 300, 1 + series))
    paths = lfilter([1], [1, -memory], shocks[..., :1] + shocks[..., 1:], axis=1)[:, 300:].reshape(3, -1)
    frame = pd.DataFrame({"a": paths[0], "b": paths[1], "y": [1, weaker, 1] @ paths})
    models = [model("Ridge", name) | {"features": [name]} for name in "ab"]
    found = compared(frame.assign(day=np.repeat(range(rows), series)), time="day", models=models)
    return [one.significant for one in found]


def main():
    def rates(scenario, draws, **options):
        found = Parallel(-1, batch_size=50)(delayed(verdicts)(seed, *scenario, **options) for seed in range(draws))
        return [f"{rate:.1%}" for rate in np.mean(found, axis=0)]

    header = [
        "Timestamps",
        "Autocorrelation",
        "Series",
        *(f"{what}: `{one}`" for what in ("False", "Power") for one in TESTS),
    ]
    print_table(header, ([*one, *rates(one, DRAWS), *rates(one, DRAWS // 4, weaker=0.7)] for one in SCENARIOS))
    bikes = seoul().assign(Date=lambda frame: pd.to_datetime(frame.Date, dayfirst=True))
    models = [model("HistGradientBoostingRegressor", "boosting"), model("DummyRegressor", "dummy")]
    for one in compared(bikes, time="Date", models=models):
        print(f"Seoul bikes, {one.test}: {one.summary}")


if __name__ == "__main__":
    main()
