"""What release cfeb24b added, as calls of its client: scikit-learn objects, and the new options of a request.

A case is a table and the keyword arguments of `Client.evaluate`. Its target is always `y`.
"""

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from imblearn.under_sampling import EditedNearestNeighbours
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.stats import loguniform
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier, StackingClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, RandomizedSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from foldwise import External
from tests.releases.spread import CV, LINEAR, ONCE, prepared, table, tuned
from tests.support.api import model

COMPLETE_COLUMNS = ["a", "count", "w"]


def numbers(classes):
    """The columns that a model can take with no preprocessing."""
    return table(classes)[[*COMPLETE_COLUMNS, "y"]]


def mixed(classes):
    return table(classes)[["a", "colour", "b", "count", "y"]]


def held_out_table():
    """Rows that `mixed(2)` lacks, for the final fit to predict."""
    rows = mixed(2).head(40)
    return rows.assign(a=(rows.a + 0.1).round(4))


def reviews():
    rows = numbers(2)
    praise = np.where((rows.y == "yes") ^ (rows["count"] == 2), "good", "poor")
    return rows.assign(review=[f"a {word} stay in room {room}" for room, word in enumerate(praise)])


def daily():
    days = np.arange(90)
    sales = 20 + 5 * np.sin(days * 2 * np.pi / 7) + np.random.default_rng(0).normal(size=90)
    start = pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D")
    return pd.DataFrame({"day": start, "known": start + pd.Timedelta(days=2), "t": days, "y": sales.round(3)})


def by_type(estimator):
    for_numbers = make_pipeline(SimpleImputer(), StandardScaler())
    for_labels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_pipeline(make_column_transformer((for_numbers, ["a", "b"]), (for_labels, ["colour"])), estimator)


def small_tree():
    return DecisionTreeClassifier(max_depth=2, random_state=0)


BY_COST = {"threshold": {"metric": "cost"}}
SHARED_RACE = {"inner": "shared", "race": True}
RACED = [model("LogisticRegression"), model("GaussianNB"), model("DummyClassifier"), model("KNeighborsClassifier")]

# Right answers, which no later release may change.
CASES = {
    "pipelines": (
        mixed(2),
        {
            "cv": ONCE,
            "models": {
                "by type": by_type(LogisticRegression(C=0.5)),
                "vote": by_type(VotingClassifier([("bayes", GaussianNB()), ("tree", small_tree())], voting="soft")),
                "stack": by_type(StackingClassifier([("bayes", GaussianNB()), ("tree", small_tree())], cv=2)),
            },
        },
    ),
    "sampler": (
        numbers(3).query("y != 'class 0' or count > 2").reset_index(drop=True),
        {"cv": ONCE, "models": [make_sampling_pipeline(SMOTE(k_neighbors=2, random_state=0), GaussianNB())]},
    ),
    "transformed target": (
        numbers(0),
        {
            "cv": ONCE,
            "models": [
                make_pipeline(
                    FunctionTransformer(np.cbrt), TransformedTargetRegressor(Ridge(), transformer=StandardScaler())
                )
            ],
        },
    ),
    "search objects": (
        numbers(2),
        {
            "cv": ONCE,
            "models": {
                "grid": GridSearchCV(
                    make_pipeline(StandardScaler(), PCA(), LogisticRegression()),
                    {"pca__n_components": [1, 3]},
                    cv=3,
                    scoring="neg_log_loss",
                ),
                "random": RandomizedSearchCV(
                    make_pipeline(StandardScaler(), LogisticRegression()),
                    {"logisticregression__C": loguniform(0.001, 1)},
                    n_iter=3,
                    cv=2,
                    random_state=0,
                ),
            },
        },
    ),
    "search by group": (
        table(0)[["a", "count", "site", "y"]],
        {
            "cv": ONCE,
            "group": "site",
            "models": [
                GridSearchCV(make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [0.1, 900]}, cv=GroupKFold(3))
            ],
        },
    ),
    "bare estimators": (
        mixed(2),
        {
            "cv": ONCE,
            "models": [
                LogisticRegression(C=0.3, class_weight={"yes": 2}),
                RandomForestClassifier(n_estimators=4, n_jobs=2),
                LGBMClassifier(n_estimators=4, min_child_samples=5),
                CatBoostClassifier(iterations=3, depth=2),
            ],
        },
    ),
    "external object": (numbers(2), {"cv": ONCE, "models": {"here": "GaussianNB", "mine": External(small_tree())}}),
    "race": (mixed(2), {"cv": {"folds": 3, "repeats": 4, "race": True}, "metrics": ["roc_auc"], "models": RACED}),
    "raced search": (
        mixed(2),
        {
            "cv": {"folds": 4, "repeats": 1},
            "models": [model("LogisticRegression") | {"tune": {"grid": {"C": [1e-4, 0.1, 10]}, **SHARED_RACE}}],
        },
    ),
    "decision": (
        mixed(2),
        {
            "cv": ONCE,
            "costs": {"false_negative": 3, "false_positive": 1},
            "metrics": ["cost", "fbeta(beta=2)", "precision_at(k=10)", "recall_at(precision=0.7)"],
            "models": [
                tuned(model("LogisticRegression"), C=[0.1, 10]) | BY_COST,
                model("GaussianNB") | {"threshold": 0.4},
            ],
            "analyses": {"importance": {}, "final_fit": {"model": "LogisticRegression"}},
        },
    ),
    "dropped columns": (
        numbers(0),
        {"cv": CV, "models": ["Ridge"], "analyses": {"importance": {"method": "drop", "repeats": 1}}},
    ),
    "text and keys": (
        reviews().assign(id=[f"p{row // 3}_{row}" for row in range(150)], serial=range(150)),
        {"cv": ONCE, "text": "review", "group": "id", "group_pattern": "^[^_]+", "key": "serial", "models": LINEAR[:1]},
    ),
    "forecast": (
        daily().drop(columns="known"),
        {
            "time": "day",
            "cv": {"folds": 3, "horizon": 7},
            "metrics": ["mae", "wape", "mase(season=7)", "pinball(quantile=0.9)"],
            "models": [
                model("SeasonalNaive", season_length=7),
                prepared("Ridge", "parts", dates="parts", target="log1p") | {"features": ["day", "t"]},
            ],
        },
    ),
    "purged": (
        daily(),
        {"time": "day", "cv": {"scheme": "purged_kfold", "folds": 3, "gap": 1, "end": "known"}, "models": ["Ridge"]},
    ),
}


def rare_twos():
    rows = numbers(0)
    return rows.assign(y=np.where(rows.y > rows.y.quantile(0.7), 2, 1))


def mostly_ones():
    """Every tenth row is a zero, whatever its features."""
    return numbers(0).assign(y=(np.arange(150) % 10 > 0).astype(int))


def churn():
    rows = numbers(2)
    return rows.assign(y=rows.y.map({"yes": "churn", "no": "stay"}))


# Release cfeb24b fitted another model than the one that these ask for.
MISTRANSLATED = {
    "float32 behind a selector": (
        numbers(2).astype({"a": "float32"}),
        {
            "models": [
                make_pipeline(
                    make_column_transformer((StandardScaler(), make_column_selector(dtype_include=float))), GaussianNB()
                )
            ]
        },
    ),
    "recall of labels 1 and 2": (
        rare_twos(),
        {
            "models": [
                GridSearchCV(
                    make_pipeline(StandardScaler(), LogisticRegression()),
                    {"logisticregression__class_weight": [{1: 1, 2: 20}, {1: 2, 2: 1}]},
                    scoring="recall",
                    cv=3,
                )
            ]
        },
    ),
    "search round a bare estimator": (
        numbers(2).assign(w=lambda rows: rows.w * 100),
        {"models": [GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [3, 9]}, cv=3)]},
    ),
    "sampler that removes a class": (
        mostly_ones(),
        {"models": [make_sampling_pipeline(EditedNearestNeighbours(sampling_strategy="all"), small_tree())]},
    ),
    "alias in a booster object": (numbers(0), {"models": [LGBMRegressor(n_estimators=5, eta=0.5)]}),
    "class weight in a vote": (
        rare_twos(),
        {
            "models": [
                VotingClassifier(
                    [("linear", LogisticRegression(class_weight={1: 5})), ("bayes", GaussianNB())], voting="soft"
                )
            ]
        },
    ),
    "monotone in the positive label": (
        churn(),
        {
            "positive_label": "churn",
            "models": [model("XGBClassifier", n_estimators=5, monotone_constraints={"a": 1})],
        },
    ),
}
for _, options in MISTRANSLATED.values():
    options["cv"] = ONCE


def slow_boosting(trees):
    return GradientBoostingClassifier(n_estimators=trees, random_state=0)


# Slow enough to be caught half done, each with another kind of unit in the queue.
SLOW_CASES = {
    "race": (
        mixed(2),
        {
            "cv": {"folds": 5, "repeats": 6, "race": True},
            "models": {"long": by_type(slow_boosting(150)), "short": slow_boosting(100), "none": "DummyClassifier"},
        },
    ),
    "search": (
        mixed(2),
        {
            "cv": {"folds": 5, "repeats": 1},
            "models": [{"estimator": slow_boosting(150), "tune": {"grid": {"max_depth": [1, 2, 3, 4]}, **SHARED_RACE}}],
        },
    ),
    "analyses": (
        mixed(2),
        {
            "cv": CV,
            "models": [by_type(slow_boosting(150))],
            "analyses": {"importance": {"method": "drop"}, "learning_curve": {"fractions": [0.5, 1]}, "final_fit": {}},
        },
    ),
}


def with_test_table(client, options):
    """The options, with a newly uploaded test table if they ask for a final fit."""
    analyses = options.get("analyses", {})
    if "final_fit" not in analyses:
        return options
    final_fit = analyses["final_fit"] | {"test_dataset_id": client.upload(held_out_table()).id}
    return options | {"analyses": analyses | {"final_fit": final_fit}}


def evaluate(client, case):
    """Run a case through a client of any release, and return the evaluation as the API sent it."""
    rows, options = case
    return client.evaluate(rows, "y", **with_test_table(client, options)).model_dump(mode="json")


def submit(client, case):
    rows, options = case
    return client.submit(rows, "y", **with_test_table(client, options), reuse=False).model_dump(mode="json")


def figures_of(api, evaluation):
    """The numbers of a finished evaluation, without the sentences round them."""
    result = evaluation["result"]
    analyses = result["analyses"]
    figures = {
        "folds": [
            [fold["model"], fold["scores"], fold["best_params"], fold["threshold"]] for fold in api.folds(evaluation)
        ],
        "ranks": [[entry["name"], entry["rank"], entry["dropped_after"]] for entry in result["models"]],
        "p_values": [comparison["p_adjusted"] for comparison in result["comparisons"]],
        "analyses": {name: analyses.get(name) for name in ("importance", "learning_curve", "steps_ahead")},
    }
    final_fit = analyses["final_fit"]
    if final_fit:
        figures["final_fit"] = {name: final_fit[name] for name in ("model", "params", "threshold", "test_rows")}
        figures["test_scores"] = {metric: score["value"] for metric, score in final_fit["scores"].items()}
        figures["test_predictions"] = api.frame(evaluation, "final/predictions").to_dict("list")
    return without_reasons(figures)


def without_reasons(value):
    if isinstance(value, dict):
        return {name: without_reasons(part) for name, part in value.items() if name != "reasons"}
    if isinstance(value, list):
        return [without_reasons(part) for part in value]
    return value
