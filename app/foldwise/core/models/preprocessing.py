"""The options of `preprocessing`, each as the scikit-learn step that it stands for. A new one is an entry here."""

from collections.abc import Mapping
from functools import cache
from itertools import product
from typing import Any

from foldwise.core.data.parameters import number, one_of
from foldwise.core.models.libraries.estimator import Estimator
from foldwise.core.models.libraries.tree import FromTraining, Name, Node
from foldwise_client.schemas.requests import Task, spell_label

MAX_ONE_HOT_LEVELS = 50
MAX_NATIVE_LEVELS = 255
# For a model that cannot take a sparse matrix.
MAX_DENSE_WORDS = 300
# Each with whether it repeats in a short cycle, which a linear model needs one-hot encoded.
DATE_PARTS = {"month": True, "day": False, "day_of_week": True, "hour": True}

PIPELINE = Name("sklearn.pipeline", "Pipeline")
SEED = FromTraining("seed")
BY_LABEL = {"class_weight": "class_weight", "sampling_strategy": "by_class"}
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
        "target": _step("TargetEncoder", target_type=FromTraining("target_type", ()), random_state=SEED),
    },
    "dates": {"days": "as days since 1970", "parts": "also as month, day, weekday and hour"},
    "target": {"none": "passthrough", "log1p": "fitted as log(1 + y)"},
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
def columns_step(
    impute: str, scale: str, encode: str, dates: str = "days", texts: int = 0, sparse: bool = False
) -> Node:
    """The first step of default preprocessing. `sparse` says whether the model takes a sparse matrix."""
    numbers, encoder = (
        [("impute", OPTIONS["impute"][impute]), ("scale", OPTIONS["scale"][scale])],
        OPTIONS["encode"][encode],
    )
    parts = [
        ("numbers", PIPELINE(numbers), FromTraining("numbers")),
        ("categories", encoder, FromTraining("categories")),
    ]
    for part, is_cycle in DATE_PARTS.items() if dates == "parts" else ():
        each = Name("operator", "methodcaller")("apply", Name("operator", "attrgetter")(f"dt.{part}"))
        taken = ("part", _step("FunctionTransformer", func=each))
        parts.append((part, PIPELINE([taken, *numbers]), FromTraining("dates")))
        if is_cycle and encode == "one_hot":
            parts.append((f"{part}_levels", PIPELINE([taken, ("encode", encoder)]), FromTraining("dates")))
    words = Name("sklearn.feature_extraction.text", "TfidfVectorizer")(max_features=None if sparse else MAX_DENSE_WORDS)
    parts += [(f"text_{place}", words, FromTraining("text", (place,))) for place in range(texts)]
    return Name("sklearn.compose", "ColumnTransformer")(parts, sparse_threshold=int(sparse))


def options_of(step: Node) -> tuple[str, ...] | None:
    """The `impute`, `scale` and `encode` that give this step, if any do. Shortcuts recognise a step by it."""
    return _all_steps().get(step.key)


@cache
def _all_steps() -> dict[str, tuple[str, ...]]:
    return {columns_step(*options).key: options for options in product(*list(OPTIONS.values())[:3])}


def seeded(entry: Estimator, params: Mapping[str, Any]) -> Node:
    """Parameters that have their default value are left out, so that equal models have equal trees."""
    own = {name: value for name, value in params.items() if repr(value) != repr(entry.defaults.get(name, ...))}
    # A splitter that does not shuffle refuses a seed.
    is_random = "random_state" in entry.parameters and not (
        entry.family.endswith("splitter") and not own.get("shuffle")
    )
    if is_random and own.get("random_state") is None:
        own["random_state"] = SEED
    return Node(entry.path, {**entry.fixed, **own})


def reproducible(function: Name) -> Name | Node:
    is_random = function.name.startswith("mutual_info")
    return Name("functools", "partial")(function, random_state=SEED) if is_random else function


def further_step(name: str, params: Mapping[str, Any], task: Task) -> Node:
    if "score_func" in STEPS[name].parameters:
        # scikit-learn's default is for classes even when the target is a number.
        function = Name(_SELECTION, params.get("score_func", SCORE_FUNCTIONS[task][0]))
        params = {**params, "score_func": reproducible(function)}
    return seeded(STEPS[name], params)


def with_class_numbers(entry: Estimator, params: Mapping[str, Any]) -> dict[str, Any]:
    """A caller names classes by their labels, and a model knows them by number."""
    changed = dict(params)
    for name, value in params.items():
        if name in BY_LABEL and isinstance(value, dict):
            changed[name] = FromTraining(BY_LABEL[name], (value,))
        elif name in entry.adapter.label_params and value is not None and entry.task == "classification":
            changed[name] = FromTraining("class_number", (spell_label(value),))
    return changed
