"""Workloads whose cost is fitting: searches, and a crowd of models. Each has the fastest peer that we know."""

from itertools import product

import lightgbm
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn import ensemble, linear_model
from sklearn.model_selection import GridSearchCV, KFold, RepeatedKFold, RepeatedStratifiedKFold, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBRegressor

from benchmarks.measuring import real_table
from benchmarks.workloads import Workload, peer_scores
from tests.support import referee
from tests.support.api import model

QUICK = {"inner": "shared", "race": True}
LIGHTGBM_GRID = {"learning_rate": [0.02, 0.05, 0.1, 0.3], "num_leaves": [4, 8, 16, 48], "reg_lambda": [0, 20]}
XGBOOST_GRID = {"learning_rate": [0.02, 0.05, 0.1, 0.3], "max_depth": [2, 4, 6], "reg_lambda": [1, 20]}
EITHER_LEVEL = ({"outer": 2}, {"outer": 1, "inner": 2})


def _telco():
    """Its file, features, target, the start of a request, and the kind of folds."""
    frame = pd.read_csv(file := real_table("telco_churn.csv"), na_values=[" "]).drop(columns="customerID")
    truth = (frame.pop("Churn") == "Yes").astype(int)
    return file, frame, truth, {"target": "Churn", "exclude": ["customerID"], "metrics": ["log_loss"]}, StratifiedKFold


def _wine():
    frame = pd.read_csv(file := real_table("winequality_white.csv"), sep=";")
    truth = frame.pop("quality")
    return file, frame, truth, {"target": "quality", "task": "regression", "metrics": ["mse"]}, KFold


def _boosting_search(title, table, estimator, grid):
    file, frame, truth, request, kind = table
    # Encoded once, outside the timing: the peer pays for no preprocessing.
    words = [at for at, name in enumerate(frame) if frame[name].dtype == "str"]
    matrix = frame.assign(
        **{frame.columns[at]: pd.factorize(frame.iloc[:, at], sort=True)[0] for at in words}
    ).to_numpy()
    folds, (metric,) = kind(5, shuffle=True, random_state=0), request["metrics"]
    estimator = estimator.set_params(categorical_column=words) if words else estimator

    def peer(outer, inner=1):
        search = GridSearchCV(estimator, grid, cv=folds, scoring=referee.SCORERS[metric], n_jobs=inner)
        return {"model": peer_scores(search, matrix, truth, folds, [metric], outer)}

    request |= {"models": [model(type(estimator).__name__, "model") | {"tune": {"grid": grid, **QUICK}}]}
    return Workload(title, file, request | {"cv": {"repeats": 1}}, peer, EITHER_LEVEL, "`GridSearchCV`", 0.01)


def telco_lightgbm():
    title, estimator = "Telco, LightGBM over 32 candidates, 5 by 1, shared and raced", lightgbm.LGBMClassifier
    return _boosting_search(title, _telco(), estimator(n_jobs=1, verbose=-1), LIGHTGBM_GRID)


def wine_lightgbm():
    estimator = lightgbm.LGBMRegressor(n_jobs=1, verbose=-1)
    return _boosting_search("White wine, the same search", _wine(), estimator, LIGHTGBM_GRID)


def wine_lightgbm_cv():
    _, frame, truth, _, _ = _wine()
    points = [dict(zip(LIGHTGBM_GRID, one, strict=True)) for one in product(*LIGHTGBM_GRID.values())]
    folds, fixed = KFold(5, shuffle=True, random_state=0), {"objective": "l2", "verbose": -1, "num_threads": 1}
    splits, matrix, truth = list(folds.split(frame)), frame.to_numpy(), truth.to_numpy()

    def inner_score(train, point):
        rows = lightgbm.Dataset(matrix[train], truth[train])
        return lightgbm.cv(fixed | point, rows, folds=list(folds.split(train)))["valid l2-mean"][-1]

    def outer_score(train, test, point):
        booster = lightgbm.train(fixed | point, lightgbm.Dataset(matrix[train], truth[train]))
        return np.mean((booster.predict(matrix[test], num_threads=1) - truth[test]) ** 2)

    def peer(outer):
        inner = Parallel(outer)(delayed(inner_score)(train, point) for train, _ in splits for point in points)
        best = np.reshape(inner, (len(splits), -1)).argmin(axis=1)
        scores = Parallel(outer)(delayed(outer_score)(*rows, points[at]) for rows, at in zip(splits, best, strict=True))
        return {"model": {"mse": scores}}

    same = wine_lightgbm()
    return Workload(same.title, same.table, same.request, peer, ({"outer": 2},), "`lightgbm.cv`", 0.01)


def wine_xgboost():
    title = "White wine, XGBoost over 24 candidates, 5 by 1, shared and raced"
    return _boosting_search(title, _wine(), XGBRegressor(n_jobs=1), XGBOOST_GRID)


def crowd_of_models():
    """Each with whether it needs scaling."""
    seeded = {"random_state": 0}
    return [
        *((linear_model.LogisticRegression, {"C": c, "max_iter": 1000}, True) for c in (0.001, 0.01, 0.1, 1, 10, 100)),
        *((DecisionTreeClassifier, {"max_depth": depth, **seeded}, False) for depth in (2, 3, 4, 6, 8, 12)),
        *((KNeighborsClassifier, {"n_neighbors": k}, True) for k in (5, 10, 20, 40, 80, 160)),
        *(
            (ensemble.RandomForestClassifier, {"max_depth": depth, "min_samples_leaf": leaf, **seeded}, False)
            for depth, leaf in product((4, 8, None), (1, 10))
        ),
        *(
            (
                ensemble.HistGradientBoostingClassifier,
                {"learning_rate": rate, "max_leaf_nodes": leaves, **seeded},
                False,
            )
            for rate, leaves in product((0.03, 0.1, 0.3), (4, 31))
        ),
    ]


def telco_crowd():
    file, frame, truth, request, _ = _telco()
    cv, crowd = RepeatedStratifiedKFold(n_repeats=10, random_state=0), dict(enumerate(crowd_of_models()))

    def peer(outer):
        pipelines = {at: referee.pipeline(frame, cls(**own), scale=scale) for at, (cls, own, scale) in crowd.items()}
        return {f"m{at}": peer_scores(one, frame, truth, cv, ["roc_auc"], outer) for at, one in pipelines.items()}

    encoded = {"preprocessing": {"encode": "one_hot"}}
    models = [model(cls.__name__, f"m{at}", **params) | encoded for at, (cls, params, _) in crowd.items()]
    request |= {"models": models, "metrics": ["roc_auc"], "cv": {"race": True}}
    title = "Telco, 30 models of five families, 5 by 10, raced"
    return Workload(title, file, request, peer, ({"outer": 2},), "`cross_validate` on each", 0.001)


def _path(title, table, estimator, name, values, search, scaled):
    file, frame, truth, request, kind = table
    cv = (RepeatedKFold if kind is KFold else RepeatedStratifiedKFold)(n_repeats=10, random_state=0)

    def peer(outer):
        return {"model": peer_scores(scaled(search), frame, truth, cv, request["metrics"], outer)}

    request |= {"models": [model(estimator, "model") | {"tune": {"grid": {name: values}}}]}
    return Workload(title, file, request, peer, peer_name=f"`{type(search).__name__}`", tolerance=0.002)


def _wine_path(title, estimator, alphas, search):
    file, frame, *rest = _wine()
    table = (file, frame.to_numpy(), *rest)
    return _path(title, table, estimator, "alpha", alphas, search, lambda last: make_pipeline(StandardScaler(), last))


def lasso_grid():
    search = linear_model.LassoCV(
        alphas=(alphas := np.logspace(-4, 0, 50).tolist()), cv=KFold(5, shuffle=True, random_state=0)
    )
    return _wine_path("White wine, lasso over 50 alphas, 5 by 10", "Lasso", alphas, search)


def ridge_grid():
    search = linear_model.RidgeCV(alphas := np.logspace(-3, 3, 20).tolist())
    return _wine_path("White wine, ridge over 20 alphas, 5 by 10", "Ridge", alphas, search)


def logistic_grid():
    table, values, folds = _telco(), np.logspace(-3, 2, 10).tolist(), StratifiedKFold(5, shuffle=True, random_state=0)
    # Newton's method is the library's fastest solver on this table.
    search = linear_model.LogisticRegressionCV(
        Cs=values,
        cv=folds,
        solver="newton-cholesky",
        scoring="neg_log_loss",
        l1_ratios=(0,),
        use_legacy_attributes=False,
    )
    title = "Telco, logistic regression over 10 values of C, 5 by 10"
    return _path(
        title,
        table,
        "LogisticRegression",
        "C",
        values,
        search,
        lambda last: referee.pipeline(table[1], last, scale=True),
    )


def ridge_leave_one_out():
    file, frame, truth, request, _ = _wine()

    def peer(outer):
        fitted = linear_model.RidgeCV([1.0], store_cv_results=True).fit(StandardScaler().fit_transform(frame), truth)
        return {"model": {"mse": fitted.cv_results_.ravel()}}

    request |= {"models": [model("Ridge", "model")], "cv": {"scheme": "leave_one_out"}}
    return Workload("White wine, ridge, leave-one-out", file, request, peer, ({"outer": 1},), "`RidgeCV`", 0.001)


WORKLOADS = (
    *(telco_lightgbm, wine_lightgbm, wine_lightgbm_cv, wine_xgboost, telco_crowd),
    *(lasso_grid, ridge_grid, logistic_grid, ridge_leave_one_out),
)
