"""Every estimator that a request may name."""

from functools import cache
from importlib.metadata import entry_points
from typing import Any

from foldwise.core.fitting.boosting import boosting_libraries
from foldwise.core.fitting.estimator import Estimator

ENTRY_POINTS = "foldwise.estimators"


def _family(family: str, module: str, names: str, **traits: Any) -> list[Estimator]:
    return [Estimator(name, f"sklearn.{module}", family, **traits) for name in names.split()]


BUILT_IN = [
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


@cache
def estimators() -> dict[str, Estimator]:
    """The built-in ones, the installed boosting libraries, and those that the operator's packages register."""
    added = [_registered(entry.load()) for entry in entry_points(group=ENTRY_POINTS)]
    return {estimator.name: estimator for estimator in [*added, *BUILT_IN, *boosting_libraries()]}


def _registered(target: Any) -> Estimator:
    if isinstance(target, Estimator):
        return target
    return Estimator(target.__name__, target.__module__, "plugin", scaled=True)
