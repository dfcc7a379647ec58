"""The options of `preprocessing`, each as the scikit-learn step that it stands for. A new one is an entry here."""

from collections.abc import Mapping
from functools import cache
from itertools import product
from typing import Any, NamedTuple

from foldwise.core.data.parameters import as_python, number, one_of
from foldwise.core.models.calls import SEED, call_of, reproducible
from foldwise.core.models.libraries.catalog import classes
from foldwise.core.models.libraries.estimator import Estimator, entries
from foldwise.core.models.libraries.plugins import plugins
from foldwise.core.models.libraries.tree import FromTraining, Importable, Node
from foldwise.core.models.steps import FUNCTION_TRANSFORMER, PIPELINE
from foldwise.core.tasks.task import TaskName

MAX_ONE_HOT_LEVELS = 50
MAX_NATIVE_LEVELS = 255
# For a model that cannot take a sparse matrix.
MAX_DENSE_WORDS = 300
DATE_PARTS = ("month", "day", "day_of_week", "hour")
# These repeat in a short cycle, which a linear model needs one-hot encoded.
CYCLIC_DATE_PARTS = ("month", "day_of_week", "hour")

IMPUTER = Importable("sklearn.impute", "SimpleImputer")
SELECTION = "sklearn.feature_selection"
_COLUMN_TRANSFORMER = Importable("sklearn.compose", "ColumnTransformer")
_TFIDF = Importable("sklearn.feature_extraction.text", "TfidfVectorizer")
_ATTRGETTER = Importable("operator", "attrgetter")
_METHODCALLER = Importable("operator", "methodcaller")


def _preprocessor(name: str, **params: Any) -> Node:
    return Node(Importable("sklearn.preprocessing", name), params)


OPTIONS: dict[str, dict[str, Node | str]] = {
    "impute": {
        "median": IMPUTER(strategy="median"),
        "mean": IMPUTER(strategy="mean"),
        "most_frequent": IMPUTER(strategy="most_frequent"),
        "zero": IMPUTER(strategy="constant", fill_value=0),
        "none": "passthrough",
    },
    "scale": {
        "standard": _preprocessor("StandardScaler"),
        "minmax": _preprocessor("MinMaxScaler"),
        "robust": _preprocessor("RobustScaler"),
        "none": "passthrough",
    },
    "encode": {
        "one_hot": _preprocessor(
            "OneHotEncoder", handle_unknown="ignore", max_categories=MAX_ONE_HOT_LEVELS, sparse_output=False
        ),
        "ordinal": _preprocessor(
            "OrdinalEncoder", handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
        ),
        "native": _preprocessor(
            "OrdinalEncoder",
            handle_unknown="use_encoded_value",
            unknown_value=float("nan"),
            max_categories=MAX_NATIVE_LEVELS,
        ),
        "target": _preprocessor("TargetEncoder", target_type=FromTraining("target_type", ()), random_state=SEED),
    },
    "dates": {"days": "as days since 1970", "parts": "also as month, day, weekday and hour"},
    "target": {
        "none": "passthrough",
        "log1p": "fitted as log(1 + y)",
        "arcsinh": "fitted as arcsinh(y), which is like a logarithm but takes any sign",
        "standard": "fitted with mean 0 and variance 1",
    },
}


class ColumnOptions(NamedTuple):
    """The options that decide what happens to numbers and categories."""

    impute: str
    scale: str
    encode: str


@cache
def columns_step(
    impute: str, scale: str, encode: str, dates: str = "days", texts: int = 0, sparse: bool = False
) -> Node:
    """Make the first step of default preprocessing, a ColumnTransformer.

    `texts` is the number of columns of free text, and `sparse` says whether the model takes a sparse matrix.
    """
    imputer = OPTIONS["impute"][impute]
    scaler = OPTIONS["scale"][scale]
    encoder = OPTIONS["encode"][encode]
    number_steps = [("impute", imputer), ("scale", scaler)]
    transformers = [
        ("numbers", PIPELINE(number_steps), FromTraining("numbers")),
        ("categories", encoder, FromTraining("categories")),
    ]

    if dates == "parts":
        for part in DATE_PARTS:
            take_part = ("part", _date_part(part))
            as_number = PIPELINE([take_part, *number_steps])
            transformers.append((part, as_number, FromTraining("dates")))
            if part in CYCLIC_DATE_PARTS and encode == "one_hot":
                as_levels = PIPELINE([take_part, ("encode", encoder)])
                transformers.append((f"{part}_levels", as_levels, FromTraining("dates")))

    for place in range(texts):
        text_column = FromTraining("text", (place,))
        transformers.append((f"text_{place}", _vectorizer(place, sparse), text_column))
    return _COLUMN_TRANSFORMER(transformers, sparse_threshold=int(sparse))


def _date_part(part: str) -> Node:
    """Make the step that takes one part, such as the month, of each column of dates."""
    of_one_column = _ATTRGETTER(f"dt.{part}")
    of_each_column = _METHODCALLER("apply", of_one_column)
    return FUNCTION_TRANSFORMER(func=of_each_column)


def _vectorizer(place: int, sparse: bool) -> Node:
    return _TFIDF(
        max_features=None if sparse else MAX_DENSE_WORDS,
        token_pattern=FromTraining("token_pattern", (place,)),
        ngram_range=FromTraining("ngram_range", (place,)),
    )


def options_of(step: Node) -> ColumnOptions | None:
    """Find the options that give this step, if any do. Shortcuts recognise a step by them."""
    return _options_by_step().get(step.key)


@cache
def _options_by_step() -> dict[str, ColumnOptions]:
    combinations = product(OPTIONS["impute"], OPTIONS["scale"], OPTIONS["encode"])
    return {columns_step(*options).key: ColumnOptions(*options) for options in combinations}


# The further `steps`, which come after the columns.

SCORE_FUNCTIONS = {
    "classification": ("f_classif", "mutual_info_classif", "chi2"),
    "regression": ("f_regression", "mutual_info_regression"),
}
_SCORE_FUNC = {"score_func": [one_of(*SCORE_FUNCTIONS["classification"], *SCORE_FUNCTIONS["regression"])]}
_BUILT_IN_STEPS = [
    Estimator(
        "SelectKBest", SELECTION, "step", constraints=_SCORE_FUNC | {"k": [one_of("all"), number(0, whole=True)]}
    ),
    Estimator("SelectPercentile", SELECTION, "step", constraints=_SCORE_FUNC | {"percentile": [number(0, 100)]}),
    Estimator("VarianceThreshold", SELECTION, "step"),
    Estimator("PCA", "sklearn.decomposition", "step"),
    Estimator("Nystroem", "sklearn.kernel_approximation", "step"),
    *entries(
        "step",
        "sklearn.preprocessing",
        ["PolynomialFeatures", "PowerTransformer", "QuantileTransformer", "SplineTransformer", "StandardScaler"],
    ),
]


@cache
def further_steps() -> dict[str, Estimator]:
    """List the transformers that `preprocessing.steps` may name. The operator's plug-ins are among them."""
    added = [entry for entry in plugins().transformers if classes()[entry.name] is entry]
    return {entry.name: entry for entry in [*_BUILT_IN_STEPS, *added]}


def further_step(name: str, params: Mapping[str, Any], task: TaskName) -> Node:
    """Make one entry of `preprocessing.steps`."""
    entry = further_steps()[name]
    params = {parameter: as_python(value) for parameter, value in params.items()}
    if entry.module == SELECTION and "score_func" in entry.parameters:
        # scikit-learn's default is for classes even when the target is a number.
        default_function = SCORE_FUNCTIONS[task][0]
        function_name = params.get("score_func", default_function)
        params["score_func"] = reproducible(Importable(SELECTION, function_name))
    return call_of(entry, params)
