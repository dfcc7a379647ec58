"""A spread of requests whose fold scores no later release may change."""

import numpy as np
import pandas as pd

from tests.support.api import model
from tests.support.tables import mixed_table

CV = {"folds": 3, "repeats": 2}
ONCE = {"folds": 3, "repeats": 1, "seed": 7}


def table(classes):
    rng = np.random.default_rng(classes)
    frame = mixed_table(classes, 150, classes=classes)
    return frame.assign(
        site=[f"s{one}" for one in rng.integers(20, size=150)],
        many=[f"m{one}" for one in rng.integers(90, size=150)],
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(150) // 2, "D"),
        flag=rng.random(150) < 0.4,
        lone=[2.5] + [np.nan] * 149,
        w=rng.uniform(0.2, 3, 150).round(1),
        part=np.arange(150) % 4,
    )


def prepared(estimator, name, params=None, **preprocessing):
    return model(estimator, name, **params or {}) | {"preprocessing": preprocessing}


def tuned(one, **grid):
    return one | {"tune": {"grid": grid, "folds": 3}}


def step(transformer, **params):
    return {"transformer": transformer, "params": params}


LINEAR = [model("LogisticRegression"), model("GaussianNB")]
BOOSTING = [
    model("LGBMClassifier", n_estimators=6, min_child_samples=4, min_data_per_group=4),
    model("XGBClassifier", n_estimators=6, subsample=0.8),
    prepared("HistGradientBoostingClassifier", "histogram", {"max_iter": 5}, encode="native", impute="none"),
]
STOPPING = [
    model("LGBMRegressor", n_estimators=30, min_child_samples=4, early_stopping_rounds=2),
    model("XGBRegressor", n_estimators=30, early_stopping_rounds=2),
    model("HistGradientBoostingRegressor", max_iter=30, early_stopping=True, n_iter_no_change=2),
]
RANDOM = {"random": {"alpha": {"low": 0.1, "high": 100, "log": True}, "fit_intercept": [True, False]}, "candidates": 4}

# By name: the number of classes, and the request.
REQUESTS = {
    "line-up": (2, {"cv": ONCE}),
    "line-up for numbers": (0, {"cv": ONCE}),
    "families": (
        3,
        {
            "cv": CV,
            "metrics": ["accuracy", "f1_macro", "mcc"],
            "models": [
                *map(model, ["SVC", "KNeighborsClassifier", "LinearDiscriminantAnalysis", "RidgeClassifier"]),
                model("RandomForestClassifier", n_estimators=5),
                model("ExtraTreesClassifier", n_estimators=5, class_weight={"class 1": 3}),
                model("GradientBoostingClassifier", n_estimators=4, subsample=0.7),
                model("MLPClassifier", hidden_layer_sizes=[4], max_iter=8),
                model("DummyClassifier", strategy="constant", constant="class 2"),
            ],
        },
    ),
    "preprocessing": (
        2,
        {
            "cv": ONCE,
            "positive_label": "no",
            "metrics": ["log_loss", "average_precision", "recall"],
            "models": [
                prepared("LogisticRegression", "mean", impute="mean", scale="robust", encode="ordinal"),
                prepared("LogisticRegression", "zero", impute="zero", scale="minmax"),
                prepared("DecisionTreeClassifier", "none", {"max_depth": 3}, impute="none"),
                prepared("GaussianNB", "steps", steps=[step("SelectKBest", k=6), step("PCA", n_components=3)]),
                prepared("GaussianNB", "mutual", steps=[step("SelectKBest", k=3, score_func="mutual_info_classif")]),
                model("LogisticRegression", "few", class_weight={"yes": 2}) | {"features": ["colour", "a"]},
                model("LogisticRegression", "empty") | {"features": ["lone"]},
            ],
        },
    ),
    "boosting": (2, {"cv": ONCE, "models": BOOSTING}),
    "weighted boosting": (3, {"cv": ONCE, "weight": "w", "models": BOOSTING}),
    "early stopping by group": (0, {"cv": ONCE, "group": "site", "weight": "w", "models": STOPPING}),
    "early stopping in time": (0, {"cv": {"folds": 2}, "time": "day", "models": STOPPING}),
    "searches": (
        2,
        {
            "cv": ONCE,
            "group": "site",
            "models": [
                tuned(model("LogisticRegression"), **{"C": [0.01, 1], "preprocessing.scale": ["standard", "minmax"]}),
                tuned(model("RandomForestClassifier"), n_estimators=[2, 6], max_depth=[2, None]),
                tuned(model("KNeighborsClassifier"), n_neighbors=[3, 9]),
                tuned(BOOSTING[0], n_estimators=[2, 9]),
                tuned(
                    prepared("GaussianNB", "steps", steps=[step("SelectKBest")]),
                    **{"preprocessing.SelectKBest.k": [2, 5]},
                ),
            ],
        },
    ),
    "ridge": (0, {"cv": CV, "weight": "w", "models": [model("Ridge") | {"tune": RANDOM}, model("Lasso", alpha=0.1)]}),
    "leave one out": (0, {"cv": {"scheme": "leave_one_out"}, "features": ["a", "count"], "models": [model("Ridge")]}),
    "holdout": (2, {"cv": {"scheme": "holdout", "repeats": 3}, "models": LINEAR}),
    "5x2": (2, {"cv": {"scheme": "5x2"}, "models": LINEAR}),
    "predefined": (2, {"cv": {"scheme": "predefined", "column": "part"}, "models": LINEAR}),
    "window": (2, {"cv": {"folds": 3, "gap": 2, "window": 25}, "time": "day", "models": LINEAR}),
    "strata of numbers": (0, {"cv": CV | {"scheme": "stratified_kfold"}, "models": [model("LinearRegression")]}),
    "until": (2, {"cv": CV | {"until": {"margin": 1e-5, "max_repeats": 4}}, "models": LINEAR}),
    "analyses": (
        2,
        {
            "cv": CV,
            "models": LINEAR,
            "compare": {"test": "half_sample_t"},
            "analyses": {
                "learning_curve": {"fractions": [0.5, 1]},
                "permutation_test": {"permutations": 3},
                "selection_bias": {"bootstraps": 20},
                "segments": {"columns": ["colour"]},
            },
        },
    ),
}


def numbers_of(api, evaluation):
    """The fold scores and chosen parameters, and the figures that follow from them."""
    result = evaluation["result"]
    return {
        "folds": [[fold["model"], fold["scores"], fold["best_params"]] for fold in api.folds(evaluation)],
        "intervals": [[one["interval"] for one in entry["scores"].values()] for entry in result["models"]],
        "p_values": [one["p_adjusted"] for one in result["comparisons"]],
        "curve": result["analyses"]["learning_curve"],
        "permutations": result["analyses"]["permutation_test"],
        "selection": result["analyses"]["selection_bias"],
    }
