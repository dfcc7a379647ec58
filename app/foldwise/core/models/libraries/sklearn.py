"""scikit-learn's estimators, and the adapters of their families."""

import math
from typing import Any, ClassVar

import numpy as np

from foldwise.core.data.arrays import Array
from foldwise.core.models.libraries.adapter import Adapter, Condition, Params, Validation, adapts
from foldwise.core.models.libraries.boosting import tree_seconds
from foldwise.core.models.libraries.estimator import entries
from foldwise.core.models.libraries.tree import FromTraining

# Above this many rows, histogram boosting stops early by default.
AUTOMATIC_ROWS = 10_000
UNPRUNED = {"max_depth": None, "max_leaf_nodes": None, "min_samples_leaf": 1, "min_samples_split": 2, "ccp_alpha": 0}

LINEAR_MODELS = [
    "RidgeClassifier",
    "SGDClassifier",
    "Perceptron",
    "LinearRegression",
    "Ridge",
    "Lasso",
    "ElasticNet",
    "BayesianRidge",
    "HuberRegressor",
    "QuantileRegressor",
    "PoissonRegressor",
    "GammaRegressor",
    "TweedieRegressor",
    "SGDRegressor",
]
DISCRIMINANTS = ["LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"]
NAIVE_BAYES = ["GaussianNB", "BernoulliNB", "MultinomialNB", "ComplementNB"]
NEIGHBOURS = ["KNeighborsClassifier", "KNeighborsRegressor"]
FORESTS = ["RandomForestClassifier", "RandomForestRegressor", "ExtraTreesClassifier", "ExtraTreesRegressor"]
BOOSTERS = ["GradientBoostingClassifier", "GradientBoostingRegressor", "AdaBoostClassifier", "AdaBoostRegressor"]
HISTOGRAM_BOOSTERS = ["HistGradientBoostingClassifier", "HistGradientBoostingRegressor"]
ESTIMATORS = [
    *entries("dummy", "sklearn.dummy", ["DummyClassifier", "DummyRegressor"]),
    *entries("linear", "sklearn.linear_model", ["LogisticRegression"], scaled=True, derives="probability"),
    *entries("linear", "sklearn.linear_model", LINEAR_MODELS, scaled=True),
    *entries("discriminant", "sklearn.discriminant_analysis", DISCRIMINANTS, scaled=True, derives="label"),
    *entries("naive_bayes", "sklearn.naive_bayes", NAIVE_BAYES, derives="label"),
    *entries("neighbours", "sklearn.neighbors", NEIGHBOURS, scaled=True, derives="label"),
    *entries("centroid", "sklearn.neighbors", ["NearestCentroid"], scaled=True),
    *entries("svm", "sklearn.svm", ["SVC", "SVR", "NuSVC", "NuSVR", "LinearSVC", "LinearSVR"], scaled=True),
    *entries("tree", "sklearn.tree", ["DecisionTreeClassifier", "DecisionTreeRegressor"], derives="label"),
    *entries("forest", "sklearn.ensemble", FORESTS, derives="label"),
    *entries("boosting", "sklearn.ensemble", BOOSTERS),
    *entries("histogram_boosting", "sklearn.ensemble", HISTOGRAM_BOOSTERS, derives="probability"),
    *entries("neural", "sklearn.neural_network", ["MLPClassifier", "MLPRegressor"], scaled=True, derives="label"),
    *entries("pls", "sklearn.cross_decomposition", ["PLSRegression"], scaled=True),
]


def _exact_tree_seconds(params: Params, rows: float, columns: float) -> float:
    """Guess the time to grow one tree that sorts its rows at each node."""
    columns_tried = params.get("max_features") or columns
    if isinstance(columns_tried, str):
        columns_tried = math.sqrt(columns)
    elif isinstance(params.get("max_features"), float):
        columns_tried *= columns

    unlimited_depth = 1.3 * math.log2(rows + 1)
    depth = min(params.get("max_depth") or 99, unlimited_depth)
    return float(2e-4 + 2e-8 * rows * columns_tried * depth)


@adapts("dummy")
class Dummy(Adapter):
    ignores_features = True
    conditions: ClassVar = {
        "constant": Condition(
            lambda params: params.get("strategy") == "constant", "Set strategy to constant.", {"strategy": "constant"}
        )
    }


@adapts("linear", "neural")
class Iterative(Adapter):
    def validation(self, params: Params, rows: int) -> Validation:
        stops_early = params.get("early_stopping") is True
        return "own" if stops_early else "none"

    def seconds(self, params: Params, rows: float, columns: int, outputs: int) -> float:
        if "hidden_layer_sizes" not in params:
            return super().seconds(params, rows, columns, outputs)
        units = float(np.sum(params["hidden_layer_sizes"]))
        epochs = min(params["max_iter"], 200)
        seconds_per_row = 2e-6 + 3e-10 * units * (columns + units / 4)
        return float(epochs * rows * seconds_per_row)


@adapts("svm")
class SupportVectors(Adapter):
    conditions: ClassVar = {
        "degree": Condition(lambda params: params.get("kernel") == "poly", "Set kernel to poly.", {"kernel": "poly"}),
        "gamma": Condition(lambda params: params.get("kernel") != "linear", "Set kernel to rbf.", {"kernel": "rbf"}),
    }

    def seconds(self, params: Params, rows: float, columns: int, outputs: int) -> float:
        seconds = super().seconds(params, rows, columns, outputs)
        if "kernel" in params:
            # Probabilities are calibrated by a five-fold cross-validation.
            fits = 5 if params.get("probability") is True else 1
            seconds_per_fit = 1e-9 * rows**2 * (columns + 20)
            seconds += seconds_per_fit * fits
        return seconds


@adapts("neighbours")
class Neighbours(Adapter):
    needs_exact_scaling = True

    def follows_single_rows(self, params: Params) -> bool:
        return True


@adapts("tree")
class Tree(Adapter):
    def follows_single_rows(self, params: Params) -> bool:
        return all(params.get(name, unpruned) == unpruned for name, unpruned in UNPRUNED.items())

    def seconds(self, params: Params, rows: float, columns: int, outputs: int) -> float:
        return 0.001 + _exact_tree_seconds(params, rows, columns)


@adapts("forest")
class Forest(Adapter):
    uses_threads = True

    def seconds(self, params: Params, rows: float, columns: int, outputs: int) -> float:
        return float(params["n_estimators"] * _exact_tree_seconds(params, rows, columns))


@adapts("boosting")
class Boosting(Adapter):
    def validation(self, params: Params, rows: int) -> Validation:
        return "none" if params.get("n_iter_no_change") is None else "own"

    def rounds_parameter(self, params: Params) -> str | None:
        # AdaBoost's stages are not its shorter runs to the bit.
        is_gradient_boosting = "subsample" in params
        return "n_estimators" if is_gradient_boosting else None

    def seconds(self, params: Params, rows: float, columns: int, outputs: int) -> float:
        # AdaBoost has no `max_depth`. It grows stumps.
        seconds_per_tree = 5e-4 + _exact_tree_seconds({"max_depth": 1, **params}, rows, columns)
        return float(params["n_estimators"] * outputs * seconds_per_tree)


@adapts("histogram_boosting")
class HistogramBoosting(Adapter):
    weighs_class_numbers = True
    takes_categories = True
    uses_threads = True
    limits: ClassVar = {"max_iter": "max_estimators"}

    def takes_categorical_dtype(self, params: Params) -> bool:
        return True

    def category_arguments(self) -> tuple[Params, Params]:
        return {"categorical_features": FromTraining("category_positions", ())}, {}

    def validation(self, params: Params, rows: int) -> Validation:
        stops_early = params["early_stopping"]
        if stops_early == "auto":
            stops_early = rows > AUTOMATIC_ROWS
        holds_rows_out = params["validation_fraction"] is not None
        return "either" if stops_early and holds_rows_out else "none"

    def validation_arguments(self, model: Any, matrix: Array, y: Array, weight: Array | None) -> Params:
        # With fewer rows left to fit on, "auto" might no longer stop early.
        model.early_stopping = True
        return {"X_val": matrix, "y_val": y, "sample_weight_val": weight}

    def without_early_stopping(self, model: Any) -> Params:
        return {"max_iter": int(model.n_iter_), "early_stopping": False}

    def rounds_parameter(self, params: Params) -> str | None:
        return "max_iter"

    def seconds(self, params: Params, rows: float, columns: int, outputs: int) -> float:
        allowed_leaves = params["max_leaf_nodes"] or rows
        possible_leaves = rows / params["min_samples_leaf"]
        leaves = min(allowed_leaves, possible_leaves)
        trees = params["max_iter"] * outputs
        return 3 * tree_seconds(trees, leaves, rows, columns)
