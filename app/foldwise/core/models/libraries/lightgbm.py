"""LightGBM."""

from collections.abc import Collection
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit
from sklearn.base import is_classifier

from foldwise.core.data.arrays import Array
from foldwise.core.data.parameters import BOOLEAN, BY_LABEL, NULL, number, one_of
from foldwise.core.models.libraries.adapter import Bins, Params
from foldwise.core.models.libraries.boosting import AMOUNT, SHARED, BoostingLibrary, aliases_of, tree_seconds
from foldwise.core.models.libraries.estimator import Estimator
from foldwise.core.models.libraries.tree import FromTraining

METRICS = "auc average_precision binary_logloss binary_error multi_logloss multi_error l1 l2 mae mse rmse mape quantile"
OBJECTIVES = "regression regression_l2 l2 mse rmse regression_l1 l1 mae huber fair quantile mape poisson gamma tweedie"
PARAMETERS = SHARED | {
    "boosting_type": [one_of("gbdt", "dart", "goss")],
    "data_sample_strategy": [one_of("bagging", "goss")],
    "metric": [one_of(*METRICS.split())],
    "importance_type": [one_of("split", "gain")],
    "monotone_constraints_method": [one_of("basic", "intermediate", "advanced")],
    "num_leaves": [number(2, 131072, whole=True)],
    "max_depth": [number(-1, whole=True)],
    **{name: [number(0, whole=True)] for name in ("min_child_samples", "subsample_freq")},
    **dict.fromkeys(("min_split_gain", "cat_smooth", "cat_l2", "path_smooth", "max_delta_step", "drop_rate"), AMOUNT),
    **{name: [BOOLEAN] for name in ("extra_trees", "linear_tree", "boost_from_average")},
    "min_data_per_group": [number(1, whole=True)],
}
BY_TASK = {
    "LGBMClassifier": {
        "objective": [one_of("binary", "multiclass", "cross_entropy"), NULL],
        "num_class": [number(1, 10_000, whole=True)],
        "class_weight": [BY_LABEL, one_of("balanced"), NULL],
        "scale_pos_weight": AMOUNT,
        "is_unbalance": [BOOLEAN],
    },
    "LGBMRegressor": {"objective": [one_of(*OBJECTIVES.split()), NULL], "alpha": [number(0, above=True)]},
}
# Left alone, LightGBM picks its histogram layout by timing both, so two runs could differ.
FIXED = {"verbose": -1, "deterministic": True, "force_col_wise": True}
BINNED_BY = ("max_bin", "min_child_samples", "random_state")
ESTIMATORS = [
    Estimator(name, "lightgbm", "lightgbm", native=True, derives="label", constraints=PARAMETERS | own, fixed=FIXED)
    for name, own in BY_TASK.items()
]


class _Booster:
    """Predicts as LightGBM's scikit-learn classes do, which cannot be given bins."""

    def __init__(self, booster: Any, classes: int) -> None:
        self._booster, self._classes = booster, classes
        self._latest: tuple[object, object, Array] | None = None

    def decision_function(self, matrix: Array, **options: Any) -> Array:
        """The latest answer is kept, since the probabilities are asked for next."""
        if self._latest is None or self._latest[0] is not matrix or self._latest[1] != options:
            self._latest = matrix, options, self._booster.predict(matrix, raw_score=True, num_threads=1, **options)
        return self._latest[2]

    def predict(self, matrix: Array, **options: Any) -> Array:
        if self._classes == 2:
            return np.column_stack([1 - (later := expit(self.decision_function(matrix, **options))), later])
        return np.asarray(self._booster.predict(matrix, num_threads=1, **options))

    predict_proba = predict


def _is_dart(params: Params) -> bool:
    return params.get("boosting_type") == "dart"


class LightGBM(BoostingLibrary, families="lightgbm"):
    binary_params = ("is_unbalance",)
    aliases: ClassVar = aliases_of(
        n_estimators="num_iterations num_iteration num_boost_round num_round num_rounds num_trees max_iter",
        learning_rate="eta shrinkage_rate",
        boosting_type="boosting",
        num_leaves="max_leaves max_leaf_nodes",
        colsample_bytree="feature_fraction sub_feature",
        colsample_bynode="feature_fraction_bynode",
        subsample="bagging_fraction sub_row",
        subsample_freq="bagging_freq",
        min_child_samples="min_data_in_leaf min_data min_samples_leaf",
        min_child_weight="min_sum_hessian_in_leaf",
        min_split_gain="min_gain_to_split",
        reg_alpha="lambda_l1 l1_regularization",
        reg_lambda="lambda_l2 l2_regularization",
        early_stopping_rounds="early_stopping_round early_stopping n_iter_no_change",
        random_state="seed random_seed",
        is_unbalance="unbalance",
        monotone_constraints="monotone_constraint monotonic_cst",
        device="device_type",
    )
    conditions: ClassVar = {
        "subsample": (lambda given: given["subsample"] == 1 or given.get("subsample_freq"), "Set subsample_freq to 1."),
        "early_stopping_rounds": (
            lambda given: not _is_dart(given),
            "DART cannot stop early: set boosting_type to gbdt.",
        ),
    }

    def category_arguments(self) -> tuple[Params, Params]:
        return {}, {"categorical_feature": FromTraining("category_positions", ())}

    def validation_arguments(self, model: Any, matrix: Array, y: Array, weight: Array | None) -> Params:
        return {"eval_X": matrix, "eval_y": y, "eval_sample_weight": None if weight is None else [weight]}

    def without_early_stopping(self, model: Any) -> Params:
        return {"n_estimators": int(model.best_iteration_ or model.n_estimators), "early_stopping_rounds": None}

    def as_params(self, fit_params: Params) -> Params:
        # Under its usual name, LightGBM ignores it as a parameter.
        return {"categorical_column": own} if (own := fit_params.get("categorical_feature")) else {}

    def fit_on_bins(self, model: Any, matrix: Array, y: Array, arguments: Params, bins: Bins) -> Any:
        import lightgbm

        params, classes = model.get_params(), int(y.max()) + 1 if is_classifier(model) else 0
        if (
            params.pop("class_weight")
            or params.get("linear_tree")
            or (classes == 2 and params["objective"] == "multiclass")
        ):
            return super().fit_on_bins(model, matrix, y, arguments, bins)
        rounds, _ = params.pop("n_estimators"), params.pop("importance_type")
        usual = "multiclass" if classes > 2 else "binary" if classes else "regression"
        params |= {"objective": params["objective"] or usual, "num_threads": params.pop("n_jobs")}
        params |= {"num_class": classes} if classes > 2 else {}
        weight, categories = arguments.get("sample_weight"), arguments.get("categorical_feature", "auto")
        rows = bins(
            tuple(params.get(name) for name in BINNED_BY),
            lambda: lightgbm.Dataset(
                matrix, y, weight=weight, categorical_feature=categories, params=params, free_raw_data=False
            ),
        )
        return _Booster(lightgbm.train(params, rows, rounds, keep_training_booster=True), classes)

    def seconds(self, params: Params, rows: float, columns: int, outputs: int) -> float:
        leaves = min(params["num_leaves"], rows / max(params["min_child_samples"], 1))
        return tree_seconds(params["n_estimators"] * outputs, leaves, rows, columns)

    def rounds_parameter(self, params: Params) -> str | None:
        # DART reweights its earlier trees.
        return None if _is_dart(params) else super().rounds_parameter(params)

    def stages(self, model: Any, method: str, matrix: Array, rounds: Collection[int]) -> list[Array]:
        return [getattr(model, method)(matrix, num_iteration=done) for done in rounds]
