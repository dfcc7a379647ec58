"""How often 90% prediction intervals hold on the real regression tables, and on forecasts.

It exits with 1 if a table whose rows or groups are in no order of time is covered outside 88 to 93%.
"""

import sys

import pandas as pd

from benchmarks.measuring import print_table, real_table
from benchmarks.populations import TABLES, seoul
from tests.support import offline
from tests.support.api import model

NINETY = {"prediction_interval": {"coverage": 0.9}}
LOWEST = 0.88
HIGHEST = 0.93
# With fewer, the way they fall into folds moves the coverage by several points, so more repeats are averaged.
FEW_GROUPS = 100
MODELS = [
    model("Ridge", "ridge"),
    model("DecisionTreeRegressor", "tuned tree") | {"tune": {"grid": {"max_depth": [3, 8]}, "folds": 2}},
    model("LGBMRegressor", "boosting", n_estimators=30, learning_rate=0.2),
]
LAGS = {"lags": {"steps": [1, 2, 3, 4], "means": [4]}}
FORECASTERS = [
    model("SeasonalNaive", "seasonal naive", season_length=4),
    model("Ridge", "ridge on lags") | LAGS,
    model("LGBMRegressor", "boosting on lags", n_estimators=30, learning_rate=0.2) | LAGS,
]


def unordered_cases():
    """Each has a name, a table, and the fields of its request."""
    ames = pd.read_csv(real_table("ames_housing.csv"))
    ames = TABLES["ames"]().assign(neighbourhood=ames.Neighborhood)
    energy = TABLES["energy"]().rename(columns={"Y1": "y"})
    parkinsons = pd.read_csv(real_table("parkinsons_updrs.data"), sep="\t").drop(columns="motor_UPDRS")
    parkinsons = parkinsons.rename(columns={"total_UPDRS": "y", "subject#": "subject"})
    return [
        ("Ames", ames, {}),
        ("Ames, weighted by living area", ames.assign(area=ames.GrLivArea), {"weight": "area"}),
        ("Ames, grouped by neighbourhood", ames, {"group": "neighbourhood"}),
        ("Energy efficiency", energy, {}),
        ("Energy efficiency, grouped by shape", energy.assign(shape=energy.X1), {"group": "shape"}),
        ("Parkinson's", parkinsons, {"exclude": ["subject"]}),
        ("Parkinson's, grouped by subject", parkinsons, {"group": "subject"}),
        ("Seoul bikes", seoul(), {"exclude": ["Date"]}),
        ("Seoul bikes, grouped by day", seoul(), {"group": "Date"}),
        ("Wine quality", TABLES["wine"](), {}),
        ("Wine quality, grouped by copies", TABLES["wine"](), {"group_duplicates": True}),
    ]


def evaluated(table, models, **request):
    return offline.evaluate(table, task="regression", models=[entry | NINETY for entry in models], **request)


def coverages(evaluation):
    return [entry.scores["coverage"].mean for entry in evaluation.result.models]


def as_percent(shares):
    return [f"{share:.1%}" for share in shares]


def unordered_tables():
    """Print the table, and give every coverage in it."""
    rows = []
    measured = []
    for name, table, request in unordered_cases():
        has_few_groups = "group" in request and table[request["group"]].nunique() < FEW_GROUPS
        evaluation = evaluated(table, MODELS, cv={"repeats": 10 if has_few_groups else 2}, **request)
        measured += coverages(evaluation)
        groups = evaluation["plan"]["groups"]
        rows.append([name, f"{len(table):,}", f"{groups:,}" if groups else "", *as_percent(coverages(evaluation))])

    print(f"Five folds, repeated twice, or ten times with fewer than {FEW_GROUPS} groups.\n")
    print_table(["Table", "Rows", "Groups", *(entry["name"] for entry in MODELS)], rows)
    return measured


def tourism():
    table = pd.read_csv(real_table("tourism.csv")).rename(columns={"Trips": "y"})[["Quarter", "Region", "Purpose", "y"]]
    request = {"time": "Quarter", "series": ["Region", "Purpose"], "features": [], "cv": {"folds": 3, "horizon": 8}}
    evaluation = evaluated(table, FORECASTERS, **request)

    rows = []
    for entry in evaluation.result.models:
        predictions = offline.frame(evaluation, "predictions", entry.name)
        is_covered = predictions.actual.between(predictions.low, predictions.high)
        size_of_series = table.groupby(["Region", "Purpose"]).y.transform("mean")[predictions.row].to_numpy()
        by_size = is_covered.groupby(pd.qcut(size_of_series, 3, labels=False)).mean()
        by_step = [part.coverage for part in entry.prediction_interval.by_step]
        rows.append([entry.name, *as_percent([entry.scores["coverage"].mean, *by_step, *by_size])])

    print("Tourism: 304 quarterly series, three folds of eight quarters. The last columns are thirds of the series.\n")
    steps = [f"Step {step}" for step in range(1, 9)]
    print_table(["Model", "All", *steps, "Small", "Middle", "Large"], rows)


def bikes_in_time():
    table = seoul().assign(Date=lambda frame: pd.to_datetime(frame.Date, dayfirst=True))
    evaluation = evaluated(table, MODELS, time="Date")

    print("Seoul bikes in time: one year in five forward folds, so most folds test a season that they never saw.\n")
    print_table([entry["name"] for entry in MODELS], [as_percent(coverages(evaluation))])


def main():
    measured = unordered_tables()
    tourism()
    bikes_in_time()
    return 0 if all(LOWEST <= coverage <= HIGHEST for coverage in measured) else 1


if __name__ == "__main__":
    sys.exit(main())
