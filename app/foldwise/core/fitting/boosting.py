"""LightGBM and XGBoost, where installed. Both accept any keyword, file paths included, so the allow-list is ours."""

from importlib.util import find_spec
from numbers import Integral, Real
from typing import Any

from sklearn.utils._param_validation import Interval, StrOptions

from foldwise.core.fitting.estimator import Estimator

LIBRARY_ESTIMATORS = {"lightgbm": ("LGBMClassifier", "LGBMRegressor"), "xgboost": ("XGBClassifier", "XGBRegressor")}


def _whole(low: int, high: int | None = None) -> list[Any]:
    return [Interval(Integral, low, high, closed="left" if high is None else "both")]


_AMOUNT = [Interval(Real, 0, None, closed="left")]
_SHARE = [Interval(Real, 0, 1, closed="right")]

_SHARED = {
    "n_estimators": _whole(1),
    "learning_rate": [Interval(Real, 0, None, closed="neither")],
    "subsample": _SHARE,
    "colsample_bytree": _SHARE,
    "colsample_bynode": _SHARE,
    "min_child_weight": _AMOUNT,
    "reg_alpha": _AMOUNT,
    "reg_lambda": _AMOUNT,
    "max_bin": _whole(2, 4096),
    "early_stopping_rounds": [*_whole(1), None],
    "random_state": [*_whole(0, 2**31 - 1), None],
}
_LIGHTGBM = _SHARED | {
    "boosting_type": [StrOptions({"gbdt", "dart"})],
    "num_leaves": _whole(2, 131072),
    "max_depth": _whole(-1),
    "min_child_samples": _whole(0),
    "min_split_gain": _AMOUNT,
    "subsample_freq": _whole(0),
    "extra_trees": ["boolean"],
    "cat_smooth": _AMOUNT,
    "cat_l2": _AMOUNT,
    "min_data_per_group": _whole(1),
}
_XGBOOST = _SHARED | {
    "max_depth": _whole(0, 64),
    "max_leaves": _whole(0),
    "grow_policy": [StrOptions({"depthwise", "lossguide"})],
    "gamma": _AMOUNT,
    "max_delta_step": _AMOUNT,
    "colsample_bylevel": _SHARE,
    "max_cat_to_onehot": _whole(1),
}
_CONSTRAINTS = {
    "LGBMClassifier": _LIGHTGBM | {"class_weight": [dict, StrOptions({"balanced"}), None], "scale_pos_weight": _AMOUNT},
    "LGBMRegressor": _LIGHTGBM
    | {"objective": [StrOptions({"regression", "regression_l1", "huber", "poisson", "gamma", "tweedie"})]},
    "XGBClassifier": _XGBOOST | {"scale_pos_weight": _AMOUNT},
    "XGBRegressor": _XGBOOST
    | {
        "objective": [
            StrOptions({"reg:squarederror", "reg:absoluteerror", "count:poisson", "reg:gamma", "reg:tweedie"})
        ]
    },
}
_FIXED: dict[str, dict[str, Any]] = {
    # Left alone, LightGBM picks its histogram layout by timing both, so two runs could differ.
    "lightgbm": {"verbose": -1, "deterministic": True, "force_col_wise": True},
    "xgboost": {"verbosity": 0},
}


def boosting_libraries() -> list[Estimator]:
    return [
        Estimator(
            name, module, module, native=True, derives="label", constraints=_CONSTRAINTS[name], fixed=_FIXED[module]
        )
        for module, names in LIBRARY_ESTIMATORS.items()
        if find_spec(module)
        for name in names
    ]
