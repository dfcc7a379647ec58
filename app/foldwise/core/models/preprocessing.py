"""The options of `preprocessing`, each as the scikit-learn step that it stands for. A new one is an entry here."""

from collections.abc import Mapping
from functools import cache
from itertools import product
from typing import Any

from foldwise.core.libraries.estimator import Estimator
from foldwise.core.libraries.parameters import number, one_of
from foldwise.core.libraries.tree import FromTraining, Name, Node
from foldwise_client.schemas.requests import Task

MAX_ONE_HOT_LEVELS = 50
MAX_NATIVE_LEVELS = 255

PIPELINE = Name("sklearn.pipeline", "Pipeline")
SEED = FromTraining("seed")
_IMPUTER = Name("sklearn.impute", "SimpleImputer")


def _step(name: str, **params: Any) -> Node:
    return Node(Name("sklearn.preprocessing", name), params)


OPTIONS: dict[str, dict[str, Node | str]] = {
    "impute": {
        **{strategy: _IMPUTER(strategy=strategy) for strategy in ("median", "mean", "most_frequent")},
        "zero": _IMPUTER(strategy="constant", fill_value=0),
        "none": "passthrough",
    },
    "scale": {
        "standard": _step("StandardScaler"),
        "minmax": _step("MinMaxScaler"),
        "robust": _step("RobustScaler"),
        "none": "passthrough",
    },
    "encode": {
        "one_hot": _step(
            "OneHotEncoder", handle_unknown="ignore", max_categories=MAX_ONE_HOT_LEVELS, sparse_output=False
        ),
        "ordinal": _step(
            "OrdinalEncoder", handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
        ),
        "native": _step(
            "OrdinalEncoder",
            handle_unknown="use_encoded_value",
            unknown_value=float("nan"),
            max_categories=MAX_NATIVE_LEVELS,
        ),
    },
}

SCORE_FUNCTIONS = {
    "classification": ("f_classif", "mutual_info_classif", "chi2"),
    "regression": ("f_regression", "mutual_info_regression"),
}
_SCORED = {"score_func": [one_of(*SCORE_FUNCTIONS["classification"], *SCORE_FUNCTIONS["regression"])]}
_SELECTION = "sklearn.feature_selection"
STEPS = {
    step.name: step
    for step in [
        Estimator(
            "SelectKBest", _SELECTION, "step", constraints=_SCORED | {"k": [one_of("all"), number(0, whole=True)]}
        ),
        Estimator("SelectPercentile", _SELECTION, "step", constraints=_SCORED | {"percentile": [number(0, 100)]}),
        Estimator("VarianceThreshold", _SELECTION, "step"),
        Estimator("PCA", "sklearn.decomposition", "step"),
        *(
            Estimator(name, "sklearn.preprocessing", "step")
            for name in ("PolynomialFeatures", "PowerTransformer", "QuantileTransformer", "StandardScaler")
        ),
    ]
}


@cache
def columns_step(impute: str, scale: str, encode: str) -> Node:
    numbers = PIPELINE([("impute", OPTIONS["impute"][impute]), ("scale", OPTIONS["scale"][scale])])
    parts = {"numbers": numbers, "categories": OPTIONS["encode"][encode]}
    transformers = [(kind, step, FromTraining(kind)) for kind, step in parts.items()]
    return Name("sklearn.compose", "ColumnTransformer")(transformers, sparse_threshold=0)


def options_of(step: Node) -> tuple[str, ...] | None:
    """The `impute`, `scale` and `encode` that give this step, if any do. Shortcuts recognise a step by it."""
    return _all_steps().get(step.key)


@cache
def _all_steps() -> dict[str, tuple[str, ...]]:
    return {columns_step(*options).key: options for options in product(*OPTIONS.values())}


def seeded(entry: Estimator, params: Mapping[str, Any]) -> Node:
    """Parameters that have their default value are left out, so that equal models have equal trees."""
    own = {name: value for name, value in params.items() if repr(value) != repr(entry.defaults.get(name, ...))}
    if "random_state" in entry.parameters and own.get("random_state") is None:
        own["random_state"] = SEED
    return Node(entry.path, {**entry.fixed, **own})


def further_step(name: str, params: Mapping[str, Any], task: Task) -> Node:
    if "score_func" in STEPS[name].parameters:
        # scikit-learn's default is for classes even when the target is a number.
        function = Name(_SELECTION, params.get("score_func", SCORE_FUNCTIONS[task][0]))
        is_random = function.name.startswith("mutual_info")
        params = {
            **params,
            "score_func": Name("functools", "partial")(function, random_state=SEED) if is_random else function,
        }
    return seeded(STEPS[name], params)
