"""scikit-learn's estimators."""

import math
from typing import Any, ClassVar

import numpy as np

from foldwise.core.data.arrays import Array
from foldwise.core.models.libraries.adapter import Adapter, Params, Validation
from foldwise.core.models.libraries.boosting import tree_seconds
from foldwise.core.models.libraries.estimator import Estimator
from foldwise.core.models.libraries.tree import FromTraining

# Above this many rows, histogram boosting stops early by default.
AUTOMATIC_ROWS = 10_000
UNPRUNED = {"max_depth": None, "max_leaf_nodes": None, "min_samples_leaf": 1, "min_samples_split": 2, "ccp_alpha": 0}


def _family(family: str, module: str, names: str, **traits: Any) -> list[Estimator]:
    return [Estimator(name, f"sklearn.{module}", family, **traits) for name in names.split()]


ESTIMATORS = [
    *_family("dummy", "dummy", "DummyClassifier DummyRegressor"),
    *_family("linear", "linear_model", "LogisticRegression", scaled=True, derives="probability"),
    *_family(
        "linear",
        "linear_model",
        "RidgeClassifier SGDClassifier Perceptron LinearRegression Ridge Lasso ElasticNet BayesianRidge "
        "HuberRegressor QuantileRegressor PoissonRegressor GammaRegressor TweedieRegressor SGDRegressor",
        scaled=True,
    ),
    *_family(
        "discriminant",
        "discriminant_analysis",
        "LinearDiscriminantAnalysis QuadraticDiscriminantAnalysis",
        scaled=True,
        derives="label",
    ),
    *_family("naive_bayes", "naive_bayes", "GaussianNB BernoulliNB MultinomialNB ComplementNB", derives="label"),
    *_family("neighbours", "neighbors", "KNeighborsClassifier KNeighborsRegressor", scaled=True, derives="label"),
    *_family("centroid", "neighbors", "NearestCentroid", scaled=True),
    *_family("svm", "svm", "SVC SVR NuSVC NuSVR LinearSVC LinearSVR", scaled=True),
    *_family("tree", "tree", "DecisionTreeClassifier DecisionTreeRegressor", derives="label"),
    *_family(
        "forest",
        "ensemble",
        "RandomForestClassifier RandomForestRegressor ExtraTreesClassifier ExtraTreesRegressor",
        derives="label",
    ),
    *_family(
        "boosting",
        "ensemble",
        "GradientBoostingClassifier GradientBoostingRegressor AdaBoostClassifier AdaBoostRegressor",
    ),
    *_family(
        "histogram_boosting",
        "ensemble",
        "HistGradientBoostingClassifier HistGradientBoostingRegressor",
        derives="probability",
    ),
    *_family("neural", "neural_network", "MLPClassifier MLPRegressor", scaled=True, derives="label"),
    *_family("pls", "cross_decomposition", "PLSRegression", scaled=True),
]


def _exact_tree_seconds(params: Params, rows: float, columns: float) -> float:
    """A rough guess for one tree that sorts its rows at each node."""
    share = params.get("max_features")
    tried = math.sqrt(columns) if isinstance(share, str) else share * columns if isinstance(share, float) else share
    return 2e-4 + 2e-8 * rows * (tried or columns) * min(params.get("max_depth") or 99, 1.3 * math.log2(rows + 1))


class Dummy(Adapter, families="dummy"):
    ignores_features = True
    label_params = ("constant",)
    conditions: ClassVar = {
        "constant": (lambda given: given.get("strategy") == "constant", "Set strategy to constant.")
    }


class Iterative(Adapter, families="linear neural"):
    def validation(self, params: Params, rows: int) -> Validation:
        return "own" if params.get("early_stopping") is True else "none"

    def seconds(self, params: Params, rows: float, columns: int, outputs: int) -> float:
        if "hidden_layer_sizes" not in params:
            return super().seconds(params, rows, columns, outputs)
        units = float(np.sum(params["hidden_layer_sizes"]))
        return float(min(params["max_iter"], 200) * rows * (2e-6 + 3e-10 * units * (columns + units / 4)))


class Kernel(Adapter, families="svm"):
    conditions: ClassVar = {
        "degree": (lambda given: given.get("kernel") == "poly", "Set kernel to poly."),
        "gamma": (lambda given: given.get("kernel") != "linear", "Set kernel to rbf."),
    }

    def seconds(self, params: Params, rows: float, columns: int, outputs: int) -> float:
        kernel = 1e-9 * rows**2 * (columns + 20) * (5 if params.get("probability") is True else 1)
        return super().seconds(params, rows, columns, outputs) + kernel * ("kernel" in params)


class Neighbours(Adapter, families="neighbours"):
    needs_exact_scaling = True

    def follows_single_rows(self, params: Params) -> bool:
        return True


class Tree(Adapter, families="tree"):
    def follows_single_rows(self, params: Params) -> bool:
        return all(params.get(name, free) == free for name, free in UNPRUNED.items())

    def seconds(self, params: Params, rows: float, columns: int, outputs: int) -> float:
        return 0.001 + _exact_tree_seconds(params, rows, columns)


class Forest(Adapter, families="forest"):
    uses_threads = True

    def seconds(self, params: Params, rows: float, columns: int, outputs: int) -> float:
        return float(params["n_estimators"] * _exact_tree_seconds(params, rows, columns))


class Boosting(Adapter, families="boosting"):
    def validation(self, params: Params, rows: int) -> Validation:
        return "none" if params.get("n_iter_no_change") is None else "own"

    def rounds_parameter(self, params: Params) -> str | None:
        # Of this family only gradient boosting subsamples. AdaBoost's stages are not its shorter runs to the bit.
        return "n_estimators" if "subsample" in params else None

    def seconds(self, params: Params, rows: float, columns: int, outputs: int) -> float:
        return float(
            params["n_estimators"] * outputs * (5e-4 + _exact_tree_seconds({"max_depth": 1, **params}, rows, columns))
        )


class HistogramBoosting(Adapter, families="histogram_boosting"):
    takes_categories = uses_threads = True
    limits: ClassVar = {"max_iter": "max_estimators"}

    def category_arguments(self) -> tuple[Params, Params]:
        return {"categorical_features": FromTraining("category_positions", ())}, {}

    def validation(self, params: Params, rows: int) -> Validation:
        stops = rows > AUTOMATIC_ROWS if params["early_stopping"] == "auto" else params["early_stopping"]
        return "either" if stops and params["validation_fraction"] is not None else "none"

    def validation_arguments(self, model: Any, matrix: Array, y: Array, weight: Array | None) -> Params:
        model.early_stopping = True
        return {"X_val": matrix, "y_val": y, "sample_weight_val": weight}

    def without_early_stopping(self, model: Any) -> Params:
        return {"max_iter": int(model.n_iter_), "early_stopping": False}

    def rounds_parameter(self, params: Params) -> str | None:
        return "max_iter"

    def seconds(self, params: Params, rows: float, columns: int, outputs: int) -> float:
        leaves = min(params["max_leaf_nodes"] or rows, rows / params["min_samples_leaf"])
        return 3 * tree_seconds(params["max_iter"] * outputs, leaves, rows, columns)
