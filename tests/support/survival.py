"""Seeded tables of survival, and the requests on which scikit-survival's answers were recorded."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

RECORDED = Path(__file__).with_name("survival_referee.json")
SEEDS = range(12)
TIMES = [3, 4, 6, 9]
METRICS = ["concordance", "concordance_ipcw", "auc_at(time=5)", "brier_at(time=4)", "integrated_brier"]

ROTTERDAM_FEATURES = ["year", "age", "meno", "size", "grade", "nodes", "pgr", "er", "hormon", "chemo"]
ROTTERDAM_TIMES = [500, 1000, 1825, 2500, 3500]
ROTTERDAM_METRICS = ["concordance", "concordance_ipcw", "auc_at(time=1825)", "brier_at(time=1825)", "integrated_brier"]


def patients(rows=150, seed=0):
    """The durations `y` are whole numbers from 0 and the risks have one decimal, so both tie often."""
    # numpy keeps the numbers of this generator the same in every release.
    random = np.random.RandomState(seed)
    x = random.normal(size=rows).round(1)
    arm = random.choice(["a", "b", "c"], rows)
    until_event = random.exponential(12 * np.exp(-x - (arm == "c") / 2))
    until_censored = random.exponential(25, rows)
    duration = np.floor(np.minimum(until_event, until_censored))
    return pd.DataFrame({"x": x, "arm": arm, "y": duration, "event": (until_event <= until_censored).astype(int)})


def survival_at(table, times):
    """What a model that knows only `x` predicts for each row (rows) and time (columns)."""
    return np.exp(-np.outer(np.exp(table.x), times) / 12)


def recorded():
    return json.loads(RECORDED.read_text())
