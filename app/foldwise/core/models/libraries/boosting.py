"""What the boosting libraries share. They accept any keyword, file paths included, so we list their parameters."""

import math
import re
from typing import Any

from foldwise.core.data.parameters import NULL, Allowed, number, one_of
from foldwise.core.models.libraries.adapter import Adapter, Params, Validation

AMOUNT = [number(0)]
SHARE = [number(0, 1, above=True)]
SIGNS = Allowed(
    "-1, 0 or 1 for each feature, as a list or by name",
    {"type": ["array", "object", "string"]},
    lambda value: isinstance(value, list | dict | str) and all(one in (-1, 0, 1) for one in _signs(value)),
)
SHARED = {
    "n_estimators": [number(1, whole=True)],
    "learning_rate": [number(0, above=True)],
    **dict.fromkeys(("subsample", "colsample_bytree", "colsample_bynode"), SHARE),
    **dict.fromkeys(("min_child_weight", "reg_alpha", "reg_lambda"), AMOUNT),
    "monotone_constraints": [SIGNS, NULL],
    "tweedie_variance_power": [number(1, 2)],
    "device": [one_of("cpu")],
    "max_bin": [number(2, 4096, whole=True)],
    "early_stopping_rounds": [number(1, whole=True), NULL],
    "random_state": [number(0, 2**31 - 1, whole=True), NULL],
}


def aliases_of(**others: str) -> dict[str, str]:
    return {alias: name for name, aliases in others.items() for alias in aliases.split()}


def tree_seconds(trees: float, leaves: float, rows: float, columns: int) -> float:
    """A rough guess for trees that are grown on binned rows."""
    return 0.003 + trees * (leaves * (5e-6 + 6e-7 * columns) + 8e-10 * rows * (columns + 10) * math.log2(leaves + 1))


def _signs(constraints: Any) -> tuple[Any, ...]:
    if isinstance(constraints, str):
        return tuple(int(one) for one in re.findall(r"-?\d{1,9}", constraints))
    return tuple(constraints.values() if isinstance(constraints, dict) else constraints)


class BoostingLibrary(Adapter):
    uses_threads = True
    positive_params: tuple[str, ...] = ("scale_pos_weight",)

    def normalised(self, params: Params) -> dict[str, Any]:
        params = super().normalised(params)
        if isinstance(params.get("monotone_constraints"), list | str):
            params["monotone_constraints"] = _signs(params["monotone_constraints"])
        return params

    def validation(self, params: Params, rows: int) -> Validation:
        return "none" if params.get("early_stopping_rounds") is None else "given"

    def rounds_parameter(self, params: Params) -> str | None:
        return None if params.get("early_stopping_rounds") else "n_estimators"
