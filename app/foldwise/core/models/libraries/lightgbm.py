"""LightGBM."""

from collections.abc import Collection
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit
from sklearn.base import is_classifier

from foldwise.core.data.arrays import Array
from foldwise.core.data.parameters import BY_LABEL, NULL, SETTING, number, one_of
from foldwise.core.models.libraries.adapter import Bins, Condition, Params, adapts, aliases_of
from foldwise.core.models.libraries.boosting import (
    AMOUNT,
    CHECKED_BY_LIBRARY,
    COUNT,
    SHARED,
    SWITCH,
    BoostingLibrary,
)
from foldwise.core.models.libraries.estimator import Estimator
from foldwise.core.models.libraries.tree import FromTraining
from foldwise.core.models.libraries.work import MANY_VALUES, FitSize, Work, binned_trees, rounds_run

PASSED_ON = [
    "bagging_seed",
    "categorical_column",
    "cegb_penalty_split",
    "cegb_tradeoff",
    "data_random_seed",
    "drop_seed",
    "early_stopping_min_delta",
    "enable_bundle",
    "extra_seed",
    "fair_c",
    "feature_contri",
    "feature_fraction_seed",
    "feature_pre_filter",
    "first_metric_only",
    "interaction_constraints",
    "linear_lambda",
    "max_cat_threshold",
    "max_cat_to_onehot",
    "max_drop",
    "min_data_in_bin",
    "monotone_penalty",
    "neg_bagging_fraction",
    "other_rate",
    "poisson_max_delta_step",
    "pos_bagging_fraction",
    "reg_sqrt",
    "sigmoid",
    "skip_drop",
    "top_rate",
    "uniform_drop",
    "use_missing",
    "xgboost_dart_mode",
    "zero_as_missing",
]
PARAMETERS = SHARED | {
    "boosting_type": [one_of("gbdt", "dart", "goss", "rf")],
    "data_sample_strategy": [one_of("bagging", "goss")],
    "metric": [SETTING],
    "importance_type": [one_of("split", "gain")],
    "monotone_constraints_method": [one_of("basic", "intermediate", "advanced")],
    "num_leaves": [number(2, 131072, whole=True)],
    "max_depth": [number(-1, whole=True)],
    "min_child_samples": COUNT,
    "subsample_freq": COUNT,
    "subsample_for_bin": [number(1, whole=True)],
    "min_split_gain": AMOUNT,
    "cat_smooth": AMOUNT,
    "cat_l2": AMOUNT,
    "path_smooth": AMOUNT,
    "max_delta_step": AMOUNT,
    "drop_rate": AMOUNT,
    "extra_trees": SWITCH,
    "linear_tree": SWITCH,
    "boost_from_average": SWITCH,
    "min_data_per_group": [number(1, whole=True)],
    **dict.fromkeys(PASSED_ON, CHECKED_BY_LIBRARY),
}
CLASSIFIER_PARAMETERS = {
    "objective": [one_of("binary", "multiclass", "multiclassova", "cross_entropy"), NULL],
    "num_class": [number(1, 10_000, whole=True)],
    "class_weight": [BY_LABEL, one_of("balanced"), NULL],
    "scale_pos_weight": AMOUNT,
    "is_unbalance": SWITCH,
}
SQUARED_ERROR = ["regression", "regression_l2", "l2", "mse", "rmse"]
ABSOLUTE_ERROR = ["regression_l1", "l1", "mae"]
OTHER_LOSSES = ["huber", "fair", "quantile", "mape", "poisson", "gamma", "tweedie"]
REGRESSOR_PARAMETERS = {
    "objective": [one_of(*SQUARED_ERROR, *ABSOLUTE_ERROR, *OTHER_LOSSES), NULL],
    "alpha": [number(0, above=True)],
}
# Left alone, LightGBM picks its histogram layout by timing both, so two runs could differ.
FIXED = {"verbose": -1, "deterministic": True, "force_col_wise": True}
ESTIMATORS = [
    Estimator(name, "lightgbm", "lightgbm", native=True, derives="label", constraints=PARAMETERS | more, fixed=FIXED)
    for name, more in [("LGBMClassifier", CLASSIFIER_PARAMETERS), ("LGBMRegressor", REGRESSOR_PARAMETERS)]
]

BINNED_BY = ("max_bin", "min_child_samples", "random_state", "subsample_for_bin")
# The scikit-learn classes always pass their own parameters on, set or not. Of several names for one parameter,
# LightGBM takes its main name, or else the shortest. So these aliases lose even to a default.
LOSING_ALIASES = {
    "eta",
    "shrinkage_rate",
    "num_leaf",
    "max_leaf",
    "max_leaves",
    "max_leaf_nodes",
    "min_data_per_leaf",
    "min_sum_hessian_per_leaf",
    "l1_regularization",
    "l2_regularization",
}


def _drops_trees(params: Params) -> bool:
    return params.get("boosting_type") == "dart"


def _subsample_counts(params: Params) -> bool:
    """Say whether `subsample` does what it says. Below 1, it does so only with `subsample_freq`."""
    return bool(params["subsample"] == 1 or params.get("subsample_freq"))


@adapts("lightgbm")
class LightGBM(BoostingLibrary):
    ranks_ordered_categories = True
    takes_every_core = True
    binary_params = ("is_unbalance",)
    aliases: ClassVar = aliases_of(
        n_estimators=[
            "num_iterations",
            "num_iteration",
            "num_boost_round",
            "num_round",
            "num_rounds",
            "num_trees",
            "max_iter",
        ],
        learning_rate=["eta", "shrinkage_rate"],
        boosting_type=["boosting"],
        num_leaves=["max_leaves", "max_leaf_nodes", "num_leaf", "max_leaf"],
        colsample_bytree=["feature_fraction", "sub_feature"],
        colsample_bynode=["feature_fraction_bynode"],
        subsample=["bagging_fraction", "sub_row"],
        subsample_freq=["bagging_freq"],
        min_child_samples=["min_data_in_leaf", "min_data", "min_samples_leaf", "min_data_per_leaf"],
        min_child_weight=["min_sum_hessian_in_leaf", "min_sum_hessian_per_leaf"],
        min_split_gain=["min_gain_to_split"],
        reg_alpha=["lambda_l1", "l1_regularization"],
        reg_lambda=["lambda_l2", "l2_regularization", "lambda"],
        early_stopping_rounds=["early_stopping_round", "early_stopping", "n_iter_no_change"],
        random_state=["seed", "random_seed"],
        is_unbalance=["unbalance"],
        monotone_constraints=["monotone_constraint", "monotonic_cst"],
        device=["device_type"],
    )
    conditions: ClassVar = {
        "subsample": Condition(_subsample_counts, "Set subsample_freq to 1.", {"subsample_freq": 1}),
        "early_stopping_rounds": Condition(
            lambda params: not _drops_trees(params),
            "DART cannot stop early: set boosting_type to gbdt.",
            {"boosting_type": "gbdt"},
        ),
    }

    def overridden(self, params: Params) -> dict[str, str]:
        return {name: self.usual_name(name) for name in params if name in LOSING_ALIASES}

    def ignored(self, params: Params, *, binary: bool) -> dict[str, str]:
        # One model for each class is a set of binary problems.
        is_one_against_rest = params.get("objective") == "multiclassova"
        return super().ignored(params, binary=binary or is_one_against_rest)

    def work(self, params: Params, size: FitSize) -> Work:
        rounds = rounds_run(params["n_estimators"], params.get("early_stopping_rounds"), params["learning_rate"])
        # A tree runs out of splits at about two thirds of the leaves that its rows could fill.
        possible_leaves = 1 + size.rows / (1.5 * max(params["min_child_samples"], 1))
        leaves = min(params["num_leaves"], possible_leaves)
        if params["max_depth"] > 0:
            leaves = min(leaves, 2 ** min(params["max_depth"], 20))

        bins = size.bins(params.get("max_bin", MANY_VALUES))
        trees = rounds * size.outputs
        return binned_trees("lightgbm", size, trees=trees, leaves=leaves, bins=bins, share=params["colsample_bytree"])

    def takes_categorical_dtype(self, params: Params) -> bool:
        return True

    def category_arguments(self) -> tuple[Params, Params]:
        return {}, {"categorical_feature": FromTraining("category_positions", ())}

    def as_params(self, fit_params: Params) -> Params:
        positions = fit_params.get("categorical_feature")
        # Under its usual name, LightGBM ignores it as a parameter.
        return {"categorical_column": positions} if positions else {}

    def validation_arguments(self, model: Any, matrix: Array, y: Array, weight: Array | None) -> Params:
        return {"eval_X": matrix, "eval_y": y, "eval_sample_weight": None if weight is None else [weight]}

    def without_early_stopping(self, model: Any) -> Params:
        return {"n_estimators": int(model.best_iteration_ or model.n_estimators), "early_stopping_rounds": None}

    def fit_on_bins(self, model: Any, matrix: Array, y: Array, arguments: Params, bins: Bins) -> Any:
        import lightgbm

        class_count = int(y.max()) + 1 if is_classifier(model) else 0
        if not _can_share_bins(model.get_params(), class_count):
            return super().fit_on_bins(model, matrix, y, arguments, bins)

        params = _native_params(model.get_params(), class_count)

        def bin_rows() -> lightgbm.Dataset:
            return lightgbm.Dataset(
                matrix,
                y,
                weight=arguments.get("sample_weight"),
                categorical_feature=arguments.get("categorical_feature", "auto"),
                params=params,
                free_raw_data=False,
            )

        binning_settings = tuple(params.get(name) for name in BINNED_BY)
        binned_rows = bins(binning_settings, bin_rows)
        booster = lightgbm.train(params, binned_rows, model.n_estimators, keep_training_booster=True)
        return _Predictor(booster, class_count)

    def rounds_parameter(self, params: Params) -> str | None:
        # DART reweights its earlier trees, and a forest averages them.
        if params.get("boosting_type") in ("dart", "rf"):
            return None
        return super().rounds_parameter(params)

    def stages(self, model: Any, method: str, matrix: Array, rounds: Collection[int]) -> list[Array]:
        predict = getattr(model, method)
        return [predict(matrix, num_iteration=wanted) for wanted in rounds]


def _can_share_bins(params: Params, class_count: int) -> bool:
    """Say whether `lightgbm.train` on shared bins is known to give what the scikit-learn class gives."""
    if params["class_weight"] or params.get("linear_tree") or any(name in params for name in PASSED_ON):
        return False
    if params["boosting_type"] == "rf":
        return False
    return class_count != 2 or params["objective"] not in ("multiclass", "multiclassova")


def _native_params(sklearn_params: Params, class_count: int) -> dict[str, Any]:
    """Turn the parameters of a scikit-learn class into those of `lightgbm.train`."""
    params = dict(sklearn_params)
    for name in ("class_weight", "n_estimators", "importance_type"):
        del params[name]
    params["num_threads"] = params.pop("n_jobs")

    if class_count > 2:
        params["num_class"] = class_count
    default_objective = {0: "regression", 2: "binary"}.get(class_count, "multiclass")
    params["objective"] = params["objective"] or default_objective
    return params


class _Predictor:
    """Predicts from a trained booster as LightGBM's scikit-learn classes do. Those cannot be given bins."""

    def __init__(self, booster: Any, class_count: int) -> None:
        self._booster = booster
        self._class_count = class_count
        self._latest_matrix: Array | None = None
        self._latest_options: dict[str, int] = {}
        self._latest_scores: Array = np.zeros(0)
        self.classes_ = np.arange(class_count)

    def decision_function(self, matrix: Array, **options: int) -> Array:
        # The latest answer is kept, since the probabilities are asked for next.
        if matrix is not self._latest_matrix or options != self._latest_options:
            self._latest_scores = self._booster.predict(matrix, raw_score=True, num_threads=1, **options)
            self._latest_matrix = matrix
            self._latest_options = options
        return self._latest_scores

    def predict_proba(self, matrix: Array, **options: int) -> Array:
        if self._class_count != 2:
            return np.asarray(self._booster.predict(matrix, num_threads=1, **options))
        later_class = expit(self.decision_function(matrix, **options))
        return np.column_stack([1 - later_class, later_class])

    def predict(self, matrix: Array, **options: int) -> Array:
        if self._class_count == 0:
            return np.asarray(self._booster.predict(matrix, num_threads=1, **options))
        return np.asarray(self.predict_proba(matrix, **options).argmax(axis=1))
