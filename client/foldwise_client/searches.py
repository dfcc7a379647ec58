"""Turns a GridSearchCV or RandomizedSearchCV into `tune`, with the same candidates, inner folds and metric."""

from collections.abc import Mapping
from typing import Any

from foldwise_client.errors import Invalid, quoted
from foldwise_client.pipelines import RUN_IT_HERE, library_of, tree_of
from foldwise_client.schemas.catalog import Catalog

# scikit-learn's names for the metrics that have shorter ones here.
SCORERS = {
    "brier_score": "brier",
    "matthews_corrcoef": "mcc",
    "mean_squared_error": "mse",
    "root_mean_squared_error": "rmse",
    "mean_absolute_error": "mae",
    "mean_absolute_percentage_error": "mape",
}
# Inner folds take groups and time order from the evaluation, so these splitters need it to have them.
NEEDS = {"GroupKFold": "group", "StratifiedGroupKFold": "group", "TimeSeriesSplit": "time"}


def is_search(model: object) -> bool:
    return library_of(type(model)) == "sklearn" and type(model).__name__ in ("GridSearchCV", "RandomizedSearchCV")


def tune_of(search: Any, catalog: Catalog, request: Mapping[str, Any]) -> dict[str, Any]:
    from sklearn.base import is_classifier
    from sklearn.model_selection import ParameterSampler

    if hasattr(search, "param_grid"):
        grids = [search.param_grid] if isinstance(search.param_grid, Mapping) else search.param_grid
    else:
        # Drawn here, since a distribution is an object that cannot be sent.
        seed = 0 if search.random_state is None else search.random_state
        points = ParameterSampler(search.param_distributions, search.n_iter, random_state=seed)
        grids = [{name: [value] for name, value in point.items()} for point in points]
    grid = [{name: tree_of(values, catalog, name) for name, values in one.items()} for one in grids]
    classifies = is_classifier(search.estimator)
    folds = _folds(search.cv, classifies, request)
    return {"grid": grid[0] if len(grid) == 1 else grid, **folds, "metric": _metric(search, classifies)}


def _folds(cv: Any, classifies: bool, request: Mapping[str, Any]) -> dict[str, Any]:
    if cv is None or isinstance(cv, int):
        return {"folds": cv or 5, "shuffle": False, "stratify": classifies}
    name = type(cv).__name__
    if library_of(type(cv)) != "sklearn" or name not in ("KFold", "StratifiedKFold", *NEEDS):
        raise _refusal(f"The search's cv is a {name}, and inner folds are k-fold or forward.")
    is_forward = (dict(request.get("cv") or {})).get("scheme") == "time_series"
    if name in NEEDS and not request.get(NEEDS[name]) and not (is_forward and NEEDS[name] == "time"):
        message = f"The search's cv is a {name}, but the evaluation has no `{NEEDS[name]}`."
        raise Invalid("missing_field", message, remedy="Set it: inner folds then follow it.", field=NEEDS[name])
    if any(getattr(cv, option, None) for option in ("gap", "test_size", "max_train_size")):
        message = "Inner folds take their gap, horizon and window from the evaluation's `cv`."
        raise Invalid("not_sendable", message, remedy="Set them there, and not on the TimeSeriesSplit.", field="models")
    seed = getattr(cv, "random_state", None)
    shuffled = {"shuffle": getattr(cv, "shuffle", False), "seed": seed if isinstance(seed, int) else None}
    return {"folds": cv.n_splits, **shuffled, "stratify": name.startswith("Stratified")}


def _metric(search: Any, classifies: bool) -> str:
    scoring = search.scoring
    if isinstance(scoring, Mapping | list | tuple | set):
        scoring = scoring.get(search.refit, ...) if isinstance(scoring, Mapping) else search.refit
    if callable(search.refit) or not isinstance(scoring, str | None):
        raise _refusal(f"The search chooses by {quoted(search.scoring)}, and only one metric's name can be sent.")
    name = (scoring or ("accuracy" if classifies else "r2")).removeprefix("neg_")
    return SCORERS.get(name, name)


def _refusal(message: str) -> Invalid:
    return Invalid("not_sendable", message, remedy=RUN_IT_HERE, field="models")
