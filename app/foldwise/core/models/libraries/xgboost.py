"""XGBoost."""

from collections.abc import Collection
from typing import Any, ClassVar

from foldwise.core.data.arrays import Array
from foldwise.core.data.parameters import COLUMNS, NULL, SETTING, Allowed, number, one_of
from foldwise.core.models.libraries.adapter import Bins, Params, adapts, aliases_of
from foldwise.core.models.libraries.boosting import (
    AMOUNT,
    CHECKED_BY_LIBRARY,
    COUNT,
    SHARE,
    SHARED,
    SWITCH,
    BoostingLibrary,
)
from foldwise.core.models.libraries.estimator import Estimator
from foldwise.core.models.libraries.tree import FromTraining
from foldwise.core.models.libraries.work import MANY_VALUES, FitSize, Work, binned_trees, rounds_run

DEFAULT_ROUNDS = 100
PASSED_ON = [
    "feature_weights",
    "interaction_constraints",
    "normalize_type",
    "one_drop",
    "rate_drop",
    "sample_type",
    "skip_drop",
    "validate_parameters",
]
ANY_NUMBER = Allowed("a number", {"type": "number"}, lambda value: isinstance(value, int | float))
PARAMETERS = SHARED | {
    "max_depth": [number(0, 64, whole=True), NULL],
    "max_leaves": COUNT,
    "grow_policy": [one_of("depthwise", "lossguide")],
    "gamma": AMOUNT,
    "max_delta_step": AMOUNT,
    "colsample_bylevel": SHARE,
    "max_cat_to_onehot": [number(1, whole=True)],
    "max_cat_threshold": [number(1, whole=True)],
    "num_parallel_tree": [number(1, whole=True)],
    "enable_categorical": SWITCH,
    "feature_types": [COLUMNS],
    "missing": [ANY_NUMBER],
    "booster": [one_of("gbtree", "dart")],
    "tree_method": [one_of("auto", "hist", "approx", "exact")],
    "sampling_method": [one_of("uniform")],
    "eval_metric": [SETTING],
    "importance_type": [one_of("gain", "weight", "cover", "total_gain", "total_cover")],
    "base_score": [number(-1e100)],
    **dict.fromkeys(PASSED_ON, CHECKED_BY_LIBRARY),
}
CLASSIFIER_PARAMETERS = {
    "objective": [one_of("binary:logistic", "multi:softprob", "multi:softmax")],
    "num_class": [number(2, 10_000, whole=True)],
    "scale_pos_weight": AMOUNT,
}
REGRESSION_OBJECTIVES = [
    "count:poisson",
    "reg:squarederror",
    "reg:squaredlogerror",
    "reg:absoluteerror",
    "reg:pseudohubererror",
    "reg:quantileerror",
    "reg:logistic",
    "reg:gamma",
    "reg:tweedie",
]
REGRESSOR_PARAMETERS = {"objective": [one_of(*REGRESSION_OBJECTIVES)], "quantile_alpha": SHARE, "huber_slope": AMOUNT}
FIXED = {"verbosity": 0}
ESTIMATORS = [
    Estimator(name, "xgboost", "xgboost", native=True, derives="label", constraints=PARAMETERS | more, fixed=FIXED)
    for name, more in [("XGBClassifier", CLASSIFIER_PARAMETERS), ("XGBRegressor", REGRESSOR_PARAMETERS)]
]


@adapts("xgboost")
class XGBoost(BoostingLibrary):
    needs_class_numbers = True
    aliases: ClassVar = aliases_of(
        learning_rate=["eta"],
        gamma=["min_split_loss"],
        reg_alpha=["alpha"],
        reg_lambda=["lambda"],
        random_state=["seed"],
    )
    limits: ClassVar = {"n_estimators": "max_estimators", "num_parallel_tree": "max_estimators"}

    def work(self, params: Params, size: FitSize) -> Work:
        limit = params.get("n_estimators") or DEFAULT_ROUNDS
        rounds = rounds_run(limit, params.get("early_stopping_rounds"), params.get("learning_rate") or 0.3)
        trees = rounds * size.outputs * (params.get("num_parallel_tree") or 1)
        # A leaf needs `min_child_weight`, to which a row of a class adds far less than the 1 of a number.
        rows_in_leaf = 60 if size.predicts_classes else 10
        leaves = min(2 ** (params.get("max_depth") or 6), 1 + size.rows / rows_in_leaf)

        bins = size.bins(params.get("max_bin") or MANY_VALUES)
        share = params.get("colsample_bytree") or 1
        return binned_trees("xgboost", size, trees=trees, leaves=leaves, bins=bins, share=share)

    def default_rounds(self, params: Params) -> int:
        return 1 if params.get("n_estimators") else DEFAULT_ROUNDS

    def takes_categorical_dtype(self, params: Params) -> bool:
        return bool(params.get("enable_categorical"))

    def can_split_categories(self, params: Params) -> bool:
        return params.get("tree_method") != "exact"

    def category_arguments(self) -> tuple[Params, Params]:
        return {"feature_types": FromTraining("per_column", ("q", "c")), "enable_categorical": True}, {}

    def validation_arguments(self, model: Any, matrix: Array, y: Array, weight: Array | None) -> Params:
        weights = None if weight is None else [weight]
        return {"eval_set": [(matrix, y)], "sample_weight_eval_set": weights, "verbose": False}

    def without_early_stopping(self, model: Any) -> Params:
        return {"n_estimators": int(model.best_iteration) + 1, "early_stopping_rounds": None}

    def fit_on_bins(self, model: Any, matrix: Array, y: Array, arguments: Params, bins: Bins) -> Any:
        # The hook is private. On a version without it, each fit simply makes its own bins.
        bin_rows = getattr(model, "_create_dmatrix", None)
        if bin_rows is None:
            return super().fit_on_bins(model, matrix, y, arguments, bins)

        settings = (model.max_bin, model.tree_method, repr(model.feature_types), repr(model.missing))

        def shared_bins(**options: Any) -> Any:
            return bins(settings, lambda: bin_rows(**options))

        model._create_dmatrix = shared_bins
        model.fit(matrix, y, **arguments)
        del model._create_dmatrix
        return model

    def rounds_parameter(self, params: Params) -> str | None:
        # DART reweights its earlier trees.
        if params.get("booster") == "dart":
            return None
        return super().rounds_parameter(params)

    def stages(self, model: Any, method: str, matrix: Array, rounds: Collection[int]) -> list[Array]:
        predict = getattr(model, method)
        return [predict(matrix, iteration_range=(0, wanted)) for wanted in rounds]
