"""What the boosting libraries share. They accept any keyword, file paths included, so we list their parameters."""

import re
from collections.abc import Iterable
from typing import Any

from foldwise.core.data.parameters import BOOLEAN, NULL, SETTING, Allowed, number, one_of
from foldwise.core.models.libraries.adapter import Adapter, Params, Validation


def signs_of(constraints: str | Iterable[int] | dict[str, int]) -> tuple[int, ...]:
    """Read monotone constraints in any of the forms that the libraries take, such as `"(1,0,-1)"`."""
    if isinstance(constraints, str):
        return tuple(int(sign) for sign in re.findall(r"-?\d{1,9}", constraints))
    if isinstance(constraints, dict):
        return tuple(constraints.values())
    return tuple(constraints)


def _are_signs(value: Any) -> bool:
    if isinstance(value, str) and not re.fullmatch(r"[-+01,()\[\] ]*", value):
        return False
    if not isinstance(value, list | dict | str):
        return False
    return all(sign in (-1, 0, 1) for sign in signs_of(value))


AMOUNT = [number(0)]
COUNT = [number(0, whole=True)]
SHARE = [number(0, 1, above=True)]
SWITCH = [BOOLEAN]
SIGNS = Allowed(
    "-1, 0 or 1 for each feature, as a list or by name", {"type": ["array", "object", "string"]}, _are_signs
)
CHECKED_BY_LIBRARY = [SETTING, BOOLEAN]
SHARED = {
    "n_estimators": [number(1, whole=True)],
    "learning_rate": [number(0, above=True)],
    "subsample": SHARE,
    "colsample_bytree": SHARE,
    "colsample_bynode": SHARE,
    "min_child_weight": AMOUNT,
    "reg_alpha": AMOUNT,
    "reg_lambda": AMOUNT,
    "monotone_constraints": [SIGNS, NULL],
    "tweedie_variance_power": [number(1, 2)],
    "device": [one_of("cpu")],
    "max_bin": [number(2, 4096, whole=True)],
    "early_stopping_rounds": [number(1, whole=True), NULL],
    "random_state": [number(0, 2**31 - 1, whole=True), NULL],
}


class BoostingLibrary(Adapter):
    """What LightGBM's and XGBoost's adapters share."""

    uses_threads = True
    has_default_seed = True
    positive_params: tuple[str, ...] = ("scale_pos_weight",)

    def from_json(self, params: Params) -> dict[str, Any]:
        restored = dict(params)
        for name, value in params.items():
            # XGBoost takes a tuple, but not a list.
            if self.usual_name(name) == "monotone_constraints" and isinstance(value, list | str):
                restored[name] = signs_of(value)
        return restored

    def validation(self, params: Params, rows: int) -> Validation:
        return "none" if params.get("early_stopping_rounds") is None else "given"

    def rounds_parameter(self, params: Params) -> str | None:
        return None if params.get("early_stopping_rounds") else "n_estimators"
