"""CatBoost."""

from typing import ClassVar

from foldwise.core.data.parameters import COLUMNS, number, one_of
from foldwise.core.models.libraries.adapter import Adapter, Params
from foldwise.core.models.libraries.boosting import AMOUNT, SHARE, SHARED, aliases_of, tree_seconds
from foldwise.core.models.libraries.estimator import Estimator

PARAMETERS = {
    **{name: SHARED[name] for name in ("n_estimators", "learning_rate", "random_state", "subsample")},
    "depth": [number(1, 16, whole=True)],
    "border_count": [number(1, 65535, whole=True)],
    **dict.fromkeys(("l2_leaf_reg", "random_strength", "bagging_temperature"), AMOUNT),
    **{name: [number(0, whole=True)] for name in ("min_data_in_leaf", "one_hot_max_size", "max_leaves")},
    "rsm": SHARE,
    "grow_policy": [one_of("SymmetricTree", "Depthwise", "Lossguide")],
    "boosting_type": [one_of("Plain", "Ordered")],
    "bootstrap_type": [one_of("Bayesian", "Bernoulli", "MVS", "No")],
    "task_type": [one_of("CPU")],
    "cat_features": [COLUMNS],
}
BY_TASK = {
    "CatBoostClassifier": {
        "loss_function": [one_of("Logloss", "MultiClass")],
        "auto_class_weights": [one_of("Balanced", "SqrtBalanced")],
        "scale_pos_weight": AMOUNT,
    },
    "CatBoostRegressor": {"loss_function": [one_of("RMSE", "MAE", "MAPE", "Poisson")]},
}
# Left alone, CatBoost writes logs into the working directory and takes every core.
FIXED = {"allow_writing_files": False, "logging_level": "Silent", "thread_count": 1}
ESTIMATORS = [
    Estimator(name, "catboost", "catboost", constraints=PARAMETERS | own, fixed=FIXED) for name, own in BY_TASK.items()
]


class CatBoost(Adapter, families="catboost"):
    positive_params = ("scale_pos_weight",)
    aliases: ClassVar = aliases_of(
        n_estimators="iterations num_boost_round num_trees",
        learning_rate="eta",
        random_state="random_seed",
        depth="max_depth",
        l2_leaf_reg="reg_lambda",
        rsm="colsample_bylevel",
        border_count="max_bin",
        min_data_in_leaf="min_child_samples",
        loss_function="objective",
    )

    def seconds(self, params: Params, rows: float, columns: int, outputs: int) -> float:
        return tree_seconds(
            (params.get("n_estimators") or 1000) * outputs, 2 ** (params.get("depth") or 6), rows, columns
        )
