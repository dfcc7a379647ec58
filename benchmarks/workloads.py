"""Each job twice: as a request, and as a scikit-learn user would write it."""

import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import expit
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    RepeatedStratifiedKFold,
    StratifiedKFold,
    cross_validate,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from benchmarks.measuring import real_table
from foldwise.operations.catalog import build_catalog
from foldwise_client.pipelines import tree_of
from foldwise_client.schemas.limits import Limits
from tests.support import referee
from tests.support.api import model

SIX_METRICS = ["roc_auc", "accuracy", "balanced_accuracy", "f1", "log_loss", "brier"]


@dataclass
class Workload:
    title: str
    table: object
    request: dict
    peer: Callable
    """From `outer` and `inner` n_jobs to fold scores by model and metric."""
    settings: tuple = ({"outer": 1}, {"outer": 2})
    peer_name: str = "`cross_validate`"
    tolerance: float | None = None
    """Where the peer searches on other inner folds, only the best mean score must agree, to this share of it."""


def peer_scores(estimator, features, target, cv, metrics, outer):
    results = cross_validate(estimator, features, target, cv=cv, scoring=referee.scoring(metrics), n_jobs=outer)
    return {metric: referee.fold_scores(results, metric) for metric in metrics}


def _three_models(title, file, target, positive, exclude):
    peers = {
        "linear": (LogisticRegression, {"max_iter": 1000}, True),
        "tree": (DecisionTreeClassifier, {"max_depth": 4, "random_state": 0}, False),
        "bayes": (GaussianNB, {}, False),
    }
    frame = pd.read_csv(real_table(file), na_values=[" "]).drop(columns=exclude)
    truth, cv = (frame.pop(target) == positive).astype(int), RepeatedStratifiedKFold(n_repeats=10, random_state=0)

    def peer(outer):
        return {
            name: peer_scores(referee.pipeline(frame, cls(**params), scale=scale), frame, truth, cv, SIX_METRICS, outer)
            for name, (cls, params, scale) in peers.items()
        }

    models = [model(cls.__name__, name, **params) for name, (cls, params, _) in peers.items()]
    request = {"target": target, "exclude": exclude, "models": models, "metrics": SIX_METRICS}
    return Workload(title, real_table(file), request, peer)


def titanic():
    exclude = ["name", "ticket", "cabin"]
    return _three_models("Titanic, three models, 5 by 10", "titanic.csv", "survived", 1, exclude)


def telco():
    return _three_models("Telco, three models, 5 by 10", "telco_churn.csv", "Churn", "Yes", ["customerID"])


def telco_pipelines():
    """The same job, sent as the user's own objects."""
    frame = pd.read_csv(real_table("telco_churn.csv"), na_values=[" "]).drop(columns="customerID")
    table, truth = frame.to_parquet(), (frame.pop("Churn") == "Yes").astype(int)
    columns = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), make_column_selector(dtype_exclude="number")),
    )
    lasts = [LogisticRegression(max_iter=1000), DecisionTreeClassifier(max_depth=4, random_state=0), GaussianNB()]
    pipelines = {type(last).__name__: make_pipeline(columns, last) for last in lasts}
    cv, catalog = RepeatedStratifiedKFold(n_repeats=10, random_state=0), build_catalog(Limits())

    def peer(outer):
        return {name: peer_scores(one, frame, truth, cv, SIX_METRICS, outer) for name, one in pipelines.items()}

    models = [{"name": name, "pipeline": tree_of(one, catalog)} for name, one in pipelines.items()]
    request = {"target": "Churn", "models": models, "metrics": SIX_METRICS}
    return Workload("Telco, three pipelines behind one ColumnTransformer, 5 by 10", table, request, peer)


def telco_importance():
    """Each column is shuffled once in each of 15 folds. The fold scores are checked, since the shuffles differ."""
    frame = pd.read_csv(real_table("telco_churn.csv"), na_values=[" "]).drop(columns="customerID")
    truth, cv = (frame.pop("Churn") == "Yes").astype(int), RepeatedStratifiedKFold(n_repeats=3, random_state=0)
    pipeline = referee.pipeline(frame, LogisticRegression(max_iter=1000), scale=True)

    def one_fold(train, test, inner):
        fitted = clone(pipeline).fit(frame.iloc[train], truth[train])
        permutation_importance(fitted, frame.iloc[test], truth[test], scoring="roc_auc", n_repeats=1, n_jobs=inner)
        return roc_auc_score(truth[test], fitted.decision_function(frame.iloc[test]))

    def peer(outer, inner=1):
        scores = Parallel(outer)(delayed(one_fold)(*rows, inner) for rows in cv.split(frame, truth))
        return {"linear": {"roc_auc": scores}}

    request = {"target": "Churn", "exclude": ["customerID"], "metrics": ["roc_auc"], "cv": {"repeats": 3}}
    request |= {"models": [model("LogisticRegression", "linear", max_iter=1000)], "analyses": {"importance": {}}}
    title, settings = "Telco, permutation importance, 5 by 3", ({"outer": 2}, {"outer": 1, "inner": 2})
    return Workload(title, real_table("telco_churn.csv"), request, peer, settings, "`permutation_importance`")


def _one_model(title, table, frame, target, estimator, cv, request, **more):
    features, truth = frame.drop(columns=target).to_numpy(), frame[target].to_numpy()

    def peer(outer, **inner):
        return {"model": peer_scores(estimator(**inner), features, truth, cv, request["metrics"], outer)}

    return Workload(title, table, {"target": target, **request}, peer, **more)


def forest_grid():
    grid, file = {"n_estimators": [25, 50, 100, 150, 200]}, real_table("pima_diabetes.csv")
    folds = StratifiedKFold(5, shuffle=True, random_state=0)

    def search(inner=1):
        return GridSearchCV(RandomForestClassifier(random_state=0), grid, cv=folds, scoring="roc_auc", n_jobs=inner)

    forest = model("RandomForestClassifier", "model", random_state=0) | {"tune": {"grid": grid}}
    request = {"models": [forest], "cv": {"repeats": 1}, "metrics": ["roc_auc"]}
    title, settings = "Pima, forest tuned over five sizes, 5 by 1", ({"outer": 2}, {"outer": 1, "inner": 2})
    return _one_model(
        title, file, pd.read_csv(file), "Outcome", search, folds, request, settings=settings, peer_name="`GridSearchCV`"
    )


def numbers(rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 30)), columns=[f"x{one}" for one in range(30)])
    frame["y"] = (frame.x0 * frame.x1 + np.sin(frame.x2) + frame.x3 + rng.normal(size=rows) > 0).astype(int)
    return frame


def boosting():
    frame, cv = numbers(100_000), RepeatedStratifiedKFold(n_repeats=2, random_state=0)
    boosted = model("HistGradientBoostingClassifier", "model", random_state=0)
    request = {"models": [boosted], "cv": {"repeats": 2}, "metrics": ["roc_auc"]}
    title, table = "100,000 by 30, histogram boosting, 5 by 2", frame.to_parquet()
    return _one_model(title, table, frame, "y", lambda: HistGradientBoostingClassifier(random_state=0), cv, request)


def auc_of_columns(rows=1_000_000):
    """The peer gives ten bare scores. The service adds their intervals and 45 tests, and may take 3 times as long."""
    rng = np.random.default_rng(0)
    signal = rng.normal(size=rows)
    names = [f"p{number}" for number in range(10)]
    frame = pd.DataFrame({"y": (signal + rng.normal(size=rows) > 1).astype(int)})
    for number, name in enumerate(names):
        frame[name] = expit(signal - 1 + rng.normal(scale=0.5 + number / 500, size=rows))
    parquet = frame.to_parquet()

    def peer(outer):
        table = pd.read_parquet(io.BytesIO(parquet))
        return {name: {"roc_auc": [roc_auc_score(table.y, table[name])]} for name in names}

    models = [{"name": name, "columns": {"probability": name}} for name in names]
    request = {"target": "y", "models": models, "metrics": ["roc_auc"]}
    title = f"{rows:,} rows, AUC of ten models from columns"
    return Workload(title, parquet, request, peer, ({"outer": 1},), "`read_parquet` and `roc_auc_score`")


WORKLOADS = (titanic, telco, telco_pipelines, telco_importance, forest_grid, boosting, auc_of_columns)
