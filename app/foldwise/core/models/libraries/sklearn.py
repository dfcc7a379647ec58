"""scikit-learn's estimators, and the adapters of their families."""

from typing import Any, ClassVar

from foldwise.core.data.arrays import Array
from foldwise.core.models.libraries import sklearn_work
from foldwise.core.models.libraries.adapter import Adapter, Condition, Params, Validation, adapts
from foldwise.core.models.libraries.estimator import entries
from foldwise.core.models.libraries.tree import FromTraining
from foldwise.core.models.libraries.work import FitSize, Work, binned_trees, of_family, rounds_run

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


@adapts("dummy")
class Dummy(Adapter):
    ignores_features = True
    conditions: ClassVar = {
        "constant": Condition(
            lambda params: params.get("strategy") == "constant", "Set strategy to constant.", {"strategy": "constant"}
        )
    }

    def work(self, params: Params, size: FitSize) -> Work:
        return of_family("direct", fit=1)


@adapts("linear", "neural")
class Iterative(Adapter):
    def validation(self, params: Params, rows: int) -> Validation:
        stops_early = params.get("early_stopping") is True
        return "own" if stops_early else "none"

    def work(self, params: Params, size: FitSize) -> Work:
        if "hidden_layer_sizes" in params:
            return sklearn_work.network(params, size)
        # Ridge has a `max_iter` too, of None, and solves its equations directly.
        if params.get("max_iter"):
            return sklearn_work.iterative(size)
        return super().work(params, size)


@adapts("svm")
class SupportVectors(Adapter):
    conditions: ClassVar = {
        "degree": Condition(lambda params: params.get("kernel") == "poly", "Set kernel to poly.", {"kernel": "poly"}),
        "gamma": Condition(lambda params: params.get("kernel") != "linear", "Set kernel to rbf.", {"kernel": "rbf"}),
    }

    def work(self, params: Params, size: FitSize) -> Work:
        if "kernel" in params:
            return sklearn_work.kernel_machine(params, size)
        return sklearn_work.iterative(size)


@adapts("neighbours")
class Neighbours(Adapter):
    needs_exact_scaling = True

    def follows_single_rows(self, params: Params) -> bool:
        return True

    def work(self, params: Params, size: FitSize) -> Work:
        pairs = size.rows * size.predicted
        return of_family("neighbours", fit=1, row=size.rows, pair=pairs, pair_column=pairs * size.columns)


@adapts("tree")
class Tree(Adapter):
    def follows_single_rows(self, params: Params) -> bool:
        return all(params.get(name, unpruned) == unpruned for name, unpruned in UNPRUNED.items())

    def work(self, params: Params, size: FitSize) -> Work:
        return sklearn_work.exact_trees(params, size, trees=1)


@adapts("forest")
class Forest(Adapter):
    uses_threads = True

    def work(self, params: Params, size: FitSize) -> Work:
        # A forest without the bootstrap is nearly always one of extra trees, which cut at random and sort nothing.
        if not params["bootstrap"]:
            return sklearn_work.exact_trees(params, size, trees=params["n_estimators"], family="random_trees")
        return sklearn_work.exact_trees(params, size, trees=params["n_estimators"])


@adapts("boosting")
class Boosting(Adapter):
    def validation(self, params: Params, rows: int) -> Validation:
        return "none" if params.get("n_iter_no_change") is None else "own"

    def rounds_parameter(self, params: Params) -> str | None:
        # AdaBoost's stages are not its shorter runs to the bit.
        is_gradient_boosting = "subsample" in params
        return "n_estimators" if is_gradient_boosting else None

    def work(self, params: Params, size: FitSize) -> Work:
        is_gradient_boosting = "subsample" in params
        if not is_gradient_boosting:
            # AdaBoost grows stumps for classes, and trees of three levels for numbers.
            tree = {"max_depth": 1 if size.predicts_classes else 3}
            return sklearn_work.exact_trees(tree, size, trees=params["n_estimators"], family="boosted_trees")

        rounds = rounds_run(params["n_estimators"], params["n_iter_no_change"], params["learning_rate"])
        sample = size._replace(rows=size.rows * params["subsample"])
        return sklearn_work.exact_trees(params, sample, trees=rounds * size.outputs, family="boosted_trees")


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

    def work(self, params: Params, size: FitSize) -> Work:
        stops_early = self.validation(params, round(size.rows)) != "none"
        patience = params["n_iter_no_change"] if stops_early else None
        trees = rounds_run(params["max_iter"], patience, params["learning_rate"]) * size.outputs

        possible_leaves = 1 + size.rows / (1.5 * params["min_samples_leaf"])
        leaves_at_depth = 2 ** min(params["max_depth"] or 20, 20)
        leaves = min(params["max_leaf_nodes"] or size.rows, possible_leaves, leaves_at_depth)
        return binned_trees("histograms", size, trees=trees, leaves=leaves, bins=size.bins(params["max_bins"]))
