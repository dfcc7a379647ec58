"""XGBoost."""

from collections.abc import Collection
from typing import Any

from foldwise.core.data.arrays import Array
from foldwise.core.libraries.adapter import Params
from foldwise.core.libraries.boosting import AMOUNT, SHARE, SHARED, BoostingLibrary
from foldwise.core.libraries.estimator import Estimator
from foldwise.core.libraries.parameters import number, one_of
from foldwise.core.libraries.tree import FromTraining

PARAMETERS = SHARED | {
    "max_depth": [number(0, 64, whole=True)],
    "max_leaves": [number(0, whole=True)],
    "grow_policy": [one_of("depthwise", "lossguide")],
    **dict.fromkeys(("gamma", "max_delta_step"), AMOUNT),
    "colsample_bylevel": SHARE,
    "max_cat_to_onehot": [number(1, whole=True)],
}
BY_TASK = {
    "XGBClassifier": {"scale_pos_weight": AMOUNT},
    "XGBRegressor": {
        "objective": [one_of("reg:squarederror", "reg:absoluteerror", "count:poisson", "reg:gamma", "reg:tweedie")]
    },
}
FIXED = {"verbosity": 0}
ESTIMATORS = [
    Estimator(name, "xgboost", "xgboost", native=True, derives="label", constraints=PARAMETERS | own, fixed=FIXED)
    for name, own in BY_TASK.items()
]


class XGBoost(BoostingLibrary, families="xgboost"):
    def category_arguments(self) -> tuple[Params, Params]:
        return {"feature_types": FromTraining("per_column", ("q", "c")), "enable_categorical": True}, {}

    def validation_arguments(self, model: Any, matrix: Array, y: Array, weight: Array | None) -> Params:
        weights = None if weight is None else [weight]
        return {"eval_set": [(matrix, y)], "sample_weight_eval_set": weights, "verbose": False}

    def stages(self, model: Any, method: str, matrix: Array, rounds: Collection[int]) -> list[Array]:
        return [getattr(model, method)(matrix, iteration_range=(0, done)) for done in rounds]
