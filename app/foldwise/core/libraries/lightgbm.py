"""LightGBM."""

from collections.abc import Collection
from typing import Any, ClassVar

from foldwise.core.data.arrays import Array
from foldwise.core.libraries.adapter import Params
from foldwise.core.libraries.boosting import AMOUNT, SHARED, BoostingLibrary
from foldwise.core.libraries.estimator import Estimator
from foldwise.core.libraries.parameters import BOOLEAN, BY_LABEL, NULL, number, one_of
from foldwise.core.libraries.tree import FromTraining

PARAMETERS = SHARED | {
    "boosting_type": [one_of("gbdt", "dart")],
    "num_leaves": [number(2, 131072, whole=True)],
    "max_depth": [number(-1, whole=True)],
    **{name: [number(0, whole=True)] for name in ("min_child_samples", "subsample_freq")},
    **dict.fromkeys(("min_split_gain", "cat_smooth", "cat_l2"), AMOUNT),
    "extra_trees": [BOOLEAN],
    "min_data_per_group": [number(1, whole=True)],
}
BY_TASK = {
    "LGBMClassifier": {"class_weight": [BY_LABEL, one_of("balanced"), NULL], "scale_pos_weight": AMOUNT},
    "LGBMRegressor": {"objective": [one_of("regression", "regression_l1", "huber", "poisson", "gamma", "tweedie")]},
}
# Left alone, LightGBM picks its histogram layout by timing both, so two runs could differ.
FIXED = {"verbose": -1, "deterministic": True, "force_col_wise": True}
ESTIMATORS = [
    Estimator(name, "lightgbm", "lightgbm", native=True, derives="label", constraints=PARAMETERS | own, fixed=FIXED)
    for name, own in BY_TASK.items()
]


def _is_dart(params: Params) -> bool:
    return params.get("boosting_type") == "dart"


class LightGBM(BoostingLibrary, families="lightgbm"):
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

    def rounds_parameter(self, params: Params) -> str | None:
        # DART reweights its earlier trees.
        return None if _is_dart(params) else super().rounds_parameter(params)

    def stages(self, model: Any, method: str, matrix: Array, rounds: Collection[int]) -> list[Array]:
        return [getattr(model, method)(matrix, num_iteration=done) for done in rounds]
