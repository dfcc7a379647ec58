"""Turns a GridSearchCV or RandomizedSearchCV into `tune`, with the same candidates, inner folds and scorer."""

import math
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from foldwise_client.errors import Invalid, quoted
from foldwise_client.pipelines import RUN_IT_HERE, library_of, tree_of
from foldwise_client.schemas.catalog import Catalog
from foldwise_client.schemas.requests import ESTIMATORS_SCORE

# scikit-learn's names for the metrics that have shorter ones here.
SCORERS = {
    "brier_score": "brier",
    "matthews_corrcoef": "mcc",
    "mean_squared_error": "mse",
    "root_mean_squared_error": "rmse",
    "mean_absolute_error": "mae",
    "mean_absolute_percentage_error": "mape",
}
GROUP_SPLITTERS = ("GroupKFold", "StratifiedGroupKFold")
DEFAULT_FOLDS = 5


def is_search(model: object) -> bool:
    cls = type(model)
    return library_of(cls) == "sklearn" and cls.__name__ in ("GridSearchCV", "RandomizedSearchCV")


def tune_of(search: Any, catalog: Catalog, request: Mapping[str, Any]) -> dict[str, Any]:
    """Describe a search. `request` is the rest of the evaluation, whose groups and time the inner folds follow."""
    from sklearn.base import is_classifier

    grids = []
    for grid in _grids(search):
        grids.append({name: tree_of(values, catalog, name) for name, values in grid.items()})

    grid_or_grids = grids[0] if len(grids) == 1 else grids
    tune = {"grid": grid_or_grids, "scoring": _scoring(search, catalog)}
    tune |= _inner_folds(search.cv, is_classifier(search.estimator), catalog, request)
    if search.error_score == "raise" or not math.isnan(search.error_score):
        tune["error_score"] = tree_of(search.error_score, catalog)
    return tune


def _grids(search: Any) -> list[Mapping[str, Any]]:
    from sklearn.model_selection import ParameterSampler

    if hasattr(search, "param_grid"):
        return [search.param_grid] if isinstance(search.param_grid, Mapping) else list(search.param_grid)

    # Drawn here, since a distribution is an object that cannot be sent. The copy leaves a generator's state alone.
    seed = 0 if search.random_state is None else deepcopy(search.random_state)
    grids: list[Mapping[str, Any]] = []
    for point in ParameterSampler(search.param_distributions, search.n_iter, random_state=seed):
        grids.append({name: [value] for name, value in point.items()})
    return grids


def _inner_folds(cv: Any, classifies: bool, catalog: Catalog, request: Mapping[str, Any]) -> dict[str, Any]:
    """Describe a search's `cv` as fields of `tune`."""
    if cv is None or isinstance(cv, int):
        return {"folds": cv or DEFAULT_FOLDS, "shuffle": False, "stratify": classifies}

    name = type(cv).__name__
    if library_of(type(cv)) != "sklearn" or name not in catalog.classes:
        raise _refusal(f"The search's cv is a {name}, which the service cannot run inside a fold.")
    if name in GROUP_SPLITTERS and not request.get("group"):
        message = f"The search's cv is a {name}, but the evaluation has no `group`."
        raise Invalid("missing_field", message, remedy="Set it: inner folds then follow it.", field="group")
    if name == "TimeSeriesSplit" and _follows_time(request) and (cv.gap or cv.test_size or cv.max_train_size):
        message = "Inner folds take their gap, horizon and window from the evaluation's `cv`."
        raise Invalid("not_sendable", message, remedy="Set them there, and not on the TimeSeriesSplit.", field="models")

    seed = getattr(cv, "random_state", None)
    is_stratified = "Stratified" in name
    folds = {
        "folds": cv.cvargs["n_splits"] if name.startswith("Repeated") else cv.n_splits,
        "shuffle": getattr(cv, "shuffle", name != "TimeSeriesSplit"),
        "seed": None if seed is None else tree_of(seed, catalog, "cv__random_state"),
        "stratify": is_stratified,
    }
    # These fields give exactly the folds of plain k-fold. Any other splitter goes along, and the service runs it.
    is_plain_k_fold = name == "KFold" or (name == "StratifiedKFold" and classifies)
    if not is_plain_k_fold and name not in GROUP_SPLITTERS:
        folds["splitter"] = tree_of(cv, catalog, "cv")
    return folds


def _follows_time(request: Mapping[str, Any]) -> bool:
    cv = dict(request.get("cv") or {})
    return bool(request.get("time")) or cv.get("scheme") == "time_series"


def _scoring(search: Any, catalog: Catalog) -> str | dict[str, Any]:
    """Describe the one scorer by which the search chooses."""
    if callable(search.refit):
        raise _refusal("The search chooses by a function in `refit`, which cannot be sent.")

    scoring = search.scoring
    if isinstance(scoring, Mapping | list | tuple | set):
        if not isinstance(search.refit, str) or search.refit not in scoring:
            raise _refusal("The search has several scorers, and its `refit` names none of them.")
        scoring = scoring[search.refit] if isinstance(scoring, Mapping) else search.refit

    if scoring is None:
        return ESTIMATORS_SCORE
    if isinstance(scoring, str):
        return scoring
    return _made_scorer(scoring, catalog)


def _made_scorer(scorer: Any, catalog: Catalog) -> dict[str, Any]:
    """Describe what `make_scorer` has made of one of scikit-learn's metrics."""
    function = getattr(scorer, "_score_func", None)
    if function is None or library_of(type(scorer)) != "sklearn" or library_of(function) != "sklearn":
        raise _refusal(f"The search chooses by {quoted(scorer)}, and only scikit-learn's own metrics can be sent.")
    return {
        "function": function.__name__,
        "params": tree_of(scorer._kwargs, catalog, "scoring"),
        "greater_is_better": scorer._sign > 0,
        "response_method": tree_of(scorer._response_method, catalog, "scoring"),
    }


def _refusal(message: str) -> Invalid:
    return Invalid("not_sendable", message, remedy=RUN_IT_HERE, field="models")
