"""Times mlforecast's `cross_validation`. `backtest.py` runs this file in an environment that has mlforecast."""

import json
import sys
import time
from importlib.metadata import version

import pandas as pd
from mlforecast import MLForecast
from mlforecast.lag_transforms import RollingMean
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression

ESTIMATORS = {estimator.__name__: estimator for estimator in (LinearRegression, HistGradientBoostingRegressor)}


def main(table_path, forecasts_path, job_json):
    job = json.loads(job_json)
    table = pd.read_csv(table_path, parse_dates=["ds"], float_precision="round_trip")
    means = [RollingMean(window) for window in job["lags"]["means"]]

    seconds = []
    processor_seconds = []
    for _ in range(job["runs"] + 1):
        forecaster = MLForecast(
            {"prediction": ESTIMATORS[job["estimator"]](**job["params"])},
            freq="QS",
            lags=job["lags"]["steps"],
            lag_transforms={1: means},
        )
        started = time.perf_counter()
        started_processor = time.process_time()
        forecasts = forecaster.cross_validation(table, n_windows=job["folds"], h=job["horizon"])
        seconds.append(time.perf_counter() - started)
        processor_seconds.append(time.process_time() - started_processor)

    forecasts.to_csv(forecasts_path, index=False)
    # The first run warms up.
    print(json.dumps({"seconds": seconds[1:], "processor": processor_seconds[1:], "version": version("mlforecast")}))


if __name__ == "__main__":
    main(*sys.argv[1:])
