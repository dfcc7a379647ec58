"""Times a backtest of the 304 series of tourism.csv against mlforecast's, and checks that the forecasts agree.

mlforecast needs an older pandas, so it is installed in an environment of its own, outside the project.
"""

import argparse
import json
import subprocess
import sys
import time
import venv
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.measuring import deployed, print_table, real_table
from foldwise.core.evaluate import evaluate
from foldwise_client.client import Client
from foldwise_client.schemas.requests import EvaluationRequest
from tests.support import offline

PEER = "mlforecast==1.1.0"
SERIES = ["Region", "State", "Purpose"]
LAGS = {"steps": [1, 2, 3, 4, 8], "means": [4]}
FOLDS = 5
HORIZON = 8
ESTIMATORS = {"LinearRegression": {}, "HistGradientBoostingRegressor": {"early_stopping": False}}
LARGEST_DIFFERENCE = 1e-6


def peer_python(folder):
    """Make the environment, unless the folder has it already. Both sides get the same scikit-learn."""
    python = folder / "bin" / "python"
    if not python.exists():
        venv.create(folder, with_pip=True)
    wanted = [PEER, f"scikit-learn=={version('scikit-learn')}"]
    subprocess.run([python, "-m", "pip", "install", "-q", *wanted], check=True, stdout=sys.stderr)
    return python


def run_peer(python, table, estimator, runs, folder):
    """Give mlforecast's times, and its forecast for each row of the table that it tests."""
    long_table = pd.DataFrame(
        {
            "unique_id": table.groupby(SERIES).ngroup(),
            "ds": pd.PeriodIndex(table.Quarter.str.replace(" ", ""), freq="Q").to_timestamp().astype(str),
            "y": table.Trips,
        }
    )
    long_table.to_csv(folder / "table.csv", index=False)
    job = {"estimator": estimator, "params": ESTIMATORS[estimator], "lags": LAGS}
    job |= {"folds": FOLDS, "horizon": HORIZON, "runs": runs}
    script = Path(__file__).with_name("backtest_peer.py")
    command = [python, script, folder / "table.csv", folder / "forecasts.csv", json.dumps(job)]
    times = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    forecasts = pd.read_csv(folder / "forecasts.csv")
    by_row = long_table.reset_index().merge(forecasts, on=["unique_id", "ds"])
    return times, by_row.set_index("index").prediction


def request_of(estimator):
    return {
        "target": "Trips",
        "time": "Quarter",
        "series": SERIES,
        "features": [],
        "cv": {"folds": FOLDS, "horizon": HORIZON},
        "models": [{"estimator": estimator, "params": ESTIMATORS[estimator], "lags": LAGS}],
        "reuse": False,
    }


def timed_runs(action, runs):
    """Give the median time and processor time after one run to warm up, and the last answer."""
    answer = action()
    seconds = []
    processor_seconds = []
    for _ in range(runs):
        started = time.perf_counter()
        started_processor = time.process_time()
        answer = action()
        seconds.append(time.perf_counter() - started)
        processor_seconds.append(time.process_time() - started_processor)
    return median(seconds), median(processor_seconds), answer


def compare(estimator, python, client, runs, folder):
    path = real_table("tourism.csv")
    table = pd.read_csv(path)
    peer_times, peer_forecasts = run_peer(python, table, estimator, runs, folder)

    stored = offline.upload(path).table
    request = EvaluationRequest(dataset_id="", **request_of(estimator))
    seconds, processor_seconds, evaluated = timed_runs(lambda: evaluate(stored, request), runs)

    rows, _ = evaluated.predictions.tested
    forecasts = evaluated.predictions.fits(0).outputs.prediction
    assert len(peer_forecasts) == len(rows)
    difference = np.abs(forecasts - peer_forecasts[rows].to_numpy()).max()

    through_service = ""
    if client is not None:
        dataset = client.upload(path)
        service_seconds, _, _ = timed_runs(lambda: client.evaluate(dataset, **request_of(estimator)), runs)
        through_service = f"{service_seconds:.3f}"

    peer = f"{median(peer_times['seconds']):.3f} ({median(peer_times['processor']):.3f})"
    return [estimator, peer, f"{seconds:.3f} ({processor_seconds:.3f})", through_service, f"{difference:.1e}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--environment", type=Path, help="where to keep mlforecast; default: a temporary folder")
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--no-service", action="store_true", help="time only the evaluation in this process")
    arguments = parser.parse_args()

    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        python = peer_python(arguments.environment or folder / "environment")
        client = None
        if not arguments.no_service:
            client = stack.enter_context(Client(stack.enter_context(deployed()).url))
        rows = [compare(estimator, python, client, arguments.runs, folder) for estimator in ESTIMATORS]

    print(f"Median seconds of {arguments.runs} runs, with processor seconds in brackets. {PEER}.\n")
    print_table(["Model", "mlforecast", "Foldwise, in one process", "Through the service", "Largest difference"], rows)
    if max(float(row[-1]) for row in rows) > LARGEST_DIFFERENCE:
        raise SystemExit("The forecasts differ.")


if __name__ == "__main__":
    main()
