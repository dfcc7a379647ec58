"""The kinds of job that the soak mixes, and what each must give."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tests.support.api import model
from tests.support.predictions_tables import OLD_AND_NEW, SCORES, long_table, wide_table
from tests.support.tables import mixed_table
from tests.support.trials import TABLE

SEEDS = 3
BAYES = model("GaussianNB", "bayes") | {"preprocessing": {"scale": "standard"}}
CLASSIFIERS = [BAYES, model("LinearDiscriminantAnalysis")]
THREE_FOLDS = {"folds": 3, "repeats": 1}


@dataclass(frozen=True)
class Kind:
    table: pd.DataFrame
    request: dict
    count: int = 5
    """How many of it are in each round of the mix."""


def amounts():
    return mixed_table(classes=0, gaps=False).drop(columns="colour")


def claims():
    table = amounts().assign(years=np.linspace(0.5, 2, 120))
    return table.assign(y=np.random.default_rng(0).poisson(table.years * np.exp(table.a / 2)))


def durations():
    table = amounts()
    return table.assign(y=np.exp(table.y / 2).round(3), died=(np.arange(120) % 4 > 0).astype(int))


def sales():
    days = pd.date_range("2024-01-01", periods=60)
    table = pd.DataFrame({"day": np.tile(days, 2), "shop": np.repeat(["north", "south"], 60)})
    return table.assign(y=20 + table.day.dt.dayofweek + np.random.default_rng(0).normal(size=120).round(2))


KINDS = {
    "plain": Kind(TABLE, {"models": [BAYES], "cv": {"repeats": 1}}, count=54),
    "test set": Kind(wide_table(), {"models": OLD_AND_NEW, "analyses": {"segments": {"columns": ["region"]}}}),
    "scores": Kind(long_table({"small": 0, "large": 1}), SCORES),
    "rates": Kind(claims(), {"exposure": "years", "models": [model("PoissonRegressor")], "cv": THREE_FOLDS}),
    "race": Kind(TABLE, {"models": [*CLASSIFIERS, model("DummyClassifier")], "cv": {"repeats": 2, "race": True}}),
    "final fit": Kind(TABLE, {"models": [BAYES], "cv": THREE_FOLDS, "analyses": {"final_fit": {}}}),
    "survival": Kind(durations(), {"event": "died", "models": [model("CoxPH")], "cv": THREE_FOLDS}),
    "series": Kind(
        sales(),
        {
            "time": "day",
            "series": ["shop"],
            "frequency": "D",
            "models": [model("Ridge") | {"lags": {"steps": [1, 7]}}],
            "cv": {"folds": 3, "horizon": 3},
        },
    ),
    "prediction interval": Kind(
        amounts(), {"models": [model("Ridge") | {"prediction_interval": {"coverage": 0.8}}], "cv": THREE_FOLDS}
    ),
    "ensemble": Kind(TABLE, {"models": [*CLASSIFIERS, {"name": "both", "ensemble": {}}], "cv": THREE_FOLDS}),
    "auto": Kind(TABLE, {"auto": {"seconds": 2}}, count=1),
}
# The kinds take turns, so that even a short soak has them all.
_TURNS = sorted((turn / kind.count, name) for name, kind in KINDS.items() for turn in range(kind.count))
MIX = [name for _, name in _TURNS]


def job_of(number):
    """The kind and the seed of the job with this number."""
    return MIX[number % len(MIX)], number % SEEDS


def request_for(dataset, name, seed):
    request = {"dataset_id": dataset["id"], "target": "y", "reuse": False, **KINDS[name].request}
    if "cv" in request:
        request["cv"] = request["cv"] | {"seed": seed}
    return request


def figures_of(api, evaluation):
    """What must not depend on the faults: every fold's scores, every score with its interval, and every comparison."""
    result = evaluation["result"]
    return {
        "folds": [[fold["model"], fold["repeat"], fold["fold"], fold["scores"]] for fold in api.folds(evaluation)],
        "models": [[entry["name"], entry["rank"], entry["scores"]] for entry in result["models"]],
        "comparisons": [[entry["difference"], entry["p_value"], entry["verdict"]] for entry in result["comparisons"]],
    }
