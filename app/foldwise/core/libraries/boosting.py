"""What the boosting libraries share. They accept any keyword, file paths included, so we list their parameters."""

from foldwise.core.libraries.adapter import Adapter, Params, Validation
from foldwise.core.libraries.parameters import NULL, number

AMOUNT = [number(0)]
SHARE = [number(0, 1, above=True)]
SHARED = {
    "n_estimators": [number(1, whole=True)],
    "learning_rate": [number(0, above=True)],
    **dict.fromkeys(("subsample", "colsample_bytree", "colsample_bynode"), SHARE),
    **dict.fromkeys(("min_child_weight", "reg_alpha", "reg_lambda"), AMOUNT),
    "max_bin": [number(2, 4096, whole=True)],
    "early_stopping_rounds": [number(1, whole=True), NULL],
    "random_state": [number(0, 2**31 - 1, whole=True), NULL],
}


class BoostingLibrary(Adapter):
    uses_threads = True
    positive_params: tuple[str, ...] = ("scale_pos_weight",)

    def validation(self, params: Params, rows: int) -> Validation:
        return "none" if params.get("early_stopping_rounds") is None else "given"

    def rounds_parameter(self, params: Params) -> str | None:
        return None if params.get("early_stopping_rounds") else "n_estimators"
