"""scikit-learn's estimators."""

from typing import Any, ClassVar

from foldwise.core.data.arrays import Array
from foldwise.core.libraries.adapter import Adapter, Params, Validation
from foldwise.core.libraries.estimator import Estimator
from foldwise.core.libraries.tree import FromTraining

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


class Dummy(Adapter, families="dummy"):
    ignores_features = True
    label_params = ("constant",)
    conditions: ClassVar = {
        "constant": (lambda given: given.get("strategy") == "constant", "Set strategy to constant.")
    }


class Iterative(Adapter, families="linear neural"):
    def validation(self, params: Params, rows: int) -> Validation:
        return "own" if params.get("early_stopping") is True else "none"


class Kernel(Adapter, families="svm"):
    conditions: ClassVar = {
        "degree": (lambda given: given.get("kernel") == "poly", "Set kernel to poly."),
        "gamma": (lambda given: given.get("kernel") != "linear", "Set kernel to rbf."),
    }


class Neighbours(Adapter, families="neighbours"):
    needs_exact_scaling = True

    def follows_single_rows(self, params: Params) -> bool:
        return True


class Tree(Adapter, families="tree"):
    def follows_single_rows(self, params: Params) -> bool:
        return all(params.get(name, free) == free for name, free in UNPRUNED.items())


class Forest(Adapter, families="forest"):
    uses_threads = True


class Boosting(Adapter, families="boosting"):
    def validation(self, params: Params, rows: int) -> Validation:
        return "none" if params.get("n_iter_no_change") is None else "own"

    def rounds_parameter(self, params: Params) -> str | None:
        # Of this family only gradient boosting subsamples. AdaBoost's stages are not its shorter runs to the bit.
        return "n_estimators" if "subsample" in params else None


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
