"""CatBoost."""

from typing import ClassVar

from foldwise.core.data.parameters import BY_LABEL, COLUMNS, NUMBERS, SETTING, number, one_of
from foldwise.core.models.libraries.adapter import Adapter, Params, adapts, aliases_of
from foldwise.core.models.libraries.boosting import (
    AMOUNT,
    CHECKED_BY_LIBRARY,
    COUNT,
    SHARE,
    SHARED,
)
from foldwise.core.models.libraries.estimator import Estimator
from foldwise.core.models.libraries.work import MANY_VALUES, FitSize, Work, of_family

DEFAULT_ROUNDS = 1000
PASSED_ON = [
    "approx_on_full_history",
    "boost_from_average",
    "counter_calc_method",
    "custom_metric",
    "diffusion_temperature",
    "eval_metric",
    "feature_border_type",
    "fold_len_multiplier",
    "fold_permutation_block",
    "has_time",
    "langevin",
    "leaf_estimation_backtracking",
    "leaf_estimation_iterations",
    "leaf_estimation_method",
    "max_ctr_complexity",
    "metric_period",
    "model_shrink_mode",
    "model_shrink_rate",
    "model_size_reg",
    "mvs_reg",
    "nan_mode",
    "posterior_sampling",
    "sampling_frequency",
    "score_function",
]
PARAMETERS = {
    "n_estimators": SHARED["n_estimators"],
    "learning_rate": SHARED["learning_rate"],
    "random_state": SHARED["random_state"],
    "subsample": SHARE,
    "depth": [number(1, 16, whole=True)],
    "border_count": [number(1, 65535, whole=True)],
    "l2_leaf_reg": AMOUNT,
    "random_strength": AMOUNT,
    "bagging_temperature": AMOUNT,
    "min_data_in_leaf": COUNT,
    "one_hot_max_size": COUNT,
    "max_leaves": COUNT,
    "rsm": SHARE,
    "grow_policy": [one_of("SymmetricTree", "Depthwise", "Lossguide")],
    "boosting_type": [one_of("Plain", "Ordered")],
    "bootstrap_type": [one_of("Bayesian", "Bernoulli", "MVS", "No")],
    "task_type": [one_of("CPU")],
    "cat_features": [COLUMNS],
    "ignored_features": [COLUMNS],
    **dict.fromkeys(PASSED_ON, CHECKED_BY_LIBRARY),
}
CLASSIFIER_PARAMETERS = {
    "loss_function": [one_of("Logloss", "CrossEntropy", "MultiClass", "MultiClassOneVsAll")],
    "auto_class_weights": [one_of("Balanced", "SqrtBalanced")],
    "class_weights": [NUMBERS, BY_LABEL],
    "scale_pos_weight": AMOUNT,
}
# A loss carries its own parameters, as in `Quantile:alpha=0.9`.
REGRESSOR_PARAMETERS = {"loss_function": [SETTING]}
# Left alone, CatBoost writes logs into the working directory and takes every core.
FIXED = {"allow_writing_files": False, "logging_level": "Silent", "thread_count": 1}
ESTIMATORS = [
    Estimator(
        "CatBoostClassifier", "catboost", "catboost", constraints=PARAMETERS | CLASSIFIER_PARAMETERS, fixed=FIXED
    ),
    Estimator("CatBoostRegressor", "catboost", "catboost", constraints=PARAMETERS | REGRESSOR_PARAMETERS, fixed=FIXED),
]


@adapts("catboost")
class CatBoost(Adapter):
    has_default_seed = True
    positive_params = ("scale_pos_weight",)
    aliases: ClassVar = aliases_of(
        n_estimators=["iterations", "num_boost_round", "num_trees"],
        learning_rate=["eta"],
        random_state=["random_seed"],
        depth=["max_depth"],
        l2_leaf_reg=["reg_lambda"],
        rsm=["colsample_bylevel"],
        border_count=["max_bin"],
        min_data_in_leaf=["min_child_samples"],
        max_leaves=["num_leaves"],
        loss_function=["objective"],
    )

    def work(self, params: Params, size: FitSize) -> Work:
        trees = params.get("n_estimators") or DEFAULT_ROUNDS
        depth = params.get("depth") or 6
        bins = size.bins(params.get("border_count") or MANY_VALUES)
        share = params.get("rsm") or 1
        # One tree serves every class, with a value for each in every leaf.
        return of_family(
            "catboost",
            fit=1,
            binned_cell=size.cells,
            tree=trees,
            leaf_bin=trees * 2**depth * bins * share * size.outputs,
            row_of_class=trees * size.rows * size.classes,
            row_level=trees * size.rows * depth,
            cell_level=trees * size.cells * depth * share * size.outputs,
        )

    def default_rounds(self, params: Params) -> int:
        return 1 if params.get("n_estimators") else DEFAULT_ROUNDS
