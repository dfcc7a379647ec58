"""XGBoost."""

from collections.abc import Collection
from typing import Any, ClassVar

from foldwise.core.data.arrays import Array
from foldwise.core.data.parameters import BOOLEAN, number, one_of
from foldwise.core.models.libraries.adapter import Bins, Params
from foldwise.core.models.libraries.boosting import AMOUNT, SHARE, SHARED, BoostingLibrary, aliases_of, tree_seconds
from foldwise.core.models.libraries.estimator import Estimator
from foldwise.core.models.libraries.tree import FromTraining

METRICS = "auc aucpr logloss error mlogloss merror rmse rmsle mae mape quantile"
OBJECTIVES = "squarederror squaredlogerror absoluteerror pseudohubererror quantileerror logistic gamma tweedie"
PARAMETERS = SHARED | {
    "max_depth": [number(0, 64, whole=True)],
    "max_leaves": [number(0, whole=True)],
    "grow_policy": [one_of("depthwise", "lossguide")],
    **dict.fromkeys(("gamma", "max_delta_step"), AMOUNT),
    "colsample_bylevel": SHARE,
    **{name: [number(1, whole=True)] for name in ("max_cat_to_onehot", "max_cat_threshold")},
    "enable_categorical": [BOOLEAN],
    "booster": [one_of("gbtree")],
    "tree_method": [one_of("auto", "hist", "approx", "exact")],
    "eval_metric": [one_of(*METRICS.split())],
    "importance_type": [one_of("gain", "weight", "cover", "total_gain", "total_cover")],
    "base_score": [number(-1e100)],
}
BY_TASK = {
    "XGBClassifier": {
        "objective": [one_of("binary:logistic", "multi:softprob", "multi:softmax")],
        "num_class": [number(2, 10_000, whole=True)],
        "scale_pos_weight": AMOUNT,
    },
    "XGBRegressor": {
        "objective": [one_of("count:poisson", *(f"reg:{name}" for name in OBJECTIVES.split()))],
        "quantile_alpha": SHARE,
        "huber_slope": AMOUNT,
    },
}
FIXED = {"verbosity": 0}
ESTIMATORS = [
    Estimator(name, "xgboost", "xgboost", native=True, derives="label", constraints=PARAMETERS | own, fixed=FIXED)
    for name, own in BY_TASK.items()
]


class XGBoost(BoostingLibrary, families="xgboost"):
    needs_class_numbers = True
    aliases: ClassVar = aliases_of(
        learning_rate="eta", gamma="min_split_loss", reg_alpha="alpha", reg_lambda="lambda", random_state="seed"
    )

    def category_arguments(self) -> tuple[Params, Params]:
        return {"feature_types": FromTraining("per_column", ("q", "c")), "enable_categorical": True}, {}

    def validation_arguments(self, model: Any, matrix: Array, y: Array, weight: Array | None) -> Params:
        weights = None if weight is None else [weight]
        return {"eval_set": [(matrix, y)], "sample_weight_eval_set": weights, "verbose": False}

    def without_early_stopping(self, model: Any) -> Params:
        return {"n_estimators": int(model.best_iteration) + 1, "early_stopping_rounds": None}

    def fit_on_bins(self, model: Any, matrix: Array, y: Array, arguments: Params, bins: Bins) -> Any:
        # The hook is private. On a version without it, each fit simply makes its own bins.
        if create := getattr(model, "_create_dmatrix", None):
            settings = (model.max_bin, model.tree_method, repr(model.feature_types))
            model._create_dmatrix = lambda **given: bins(settings, lambda: create(**given))
        model.fit(matrix, y, **arguments)
        vars(model).pop("_create_dmatrix", None)
        return model

    def seconds(self, params: Params, rows: float, columns: int, outputs: int) -> float:
        leaves = min(2 ** (params["max_depth"] or 6), rows / 20)
        return 0.01 + tree_seconds((params["n_estimators"] or 100) * outputs, leaves, rows, columns)

    def stages(self, model: Any, method: str, matrix: Array, rounds: Collection[int]) -> list[Array]:
        return [getattr(model, method)(matrix, iteration_range=(0, done)) for done in rounds]
