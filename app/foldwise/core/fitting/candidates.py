"""A model's settings spelled out: one candidate, or one for each point of its search."""

import math
from dataclasses import dataclass
from typing import Any

from scipy import stats
from sklearn.model_selection import ParameterGrid, ParameterSampler

from foldwise.core.fitting.catalog import estimators
from foldwise.core.fitting.estimator import Estimator
from foldwise.core.fitting.parameters import accepts
from foldwise.core.fitting.recipe import Recipe
from foldwise.core.fitting.steps import STEPS
from foldwise.schemas.filled import FilledModel, FilledRequest
from foldwise.schemas.requests import Preprocessing, Range, Tune

PREPROCESSING = "preprocessing."
CANDIDATES = 20


@dataclass(frozen=True)
class Candidate:
    estimator: Estimator
    params: dict[str, Any]
    recipe: Recipe


def space_size(tune: Tune) -> float:
    """Infinite if any parameter has a range."""
    space = tune.grid or tune.random or {}
    sizes = [len(values) for values in space.values() if not isinstance(values, Range)]
    return math.prod(sizes) if len(sizes) == len(space) else math.inf


def count_candidates(tune: Tune) -> int:
    """Without drawing any, so that an oversized search costs nothing to refuse."""
    return int(space_size(tune) if tune.grid else min(space_size(tune), tune.candidates or CANDIDATES))


def search_points(model: FilledModel, seed: int) -> list[dict[str, Any]]:
    """In the order of scikit-learn's GridSearchCV and RandomizedSearchCV, which settles ties."""
    if model.tune is None:
        return [{}]
    if model.tune.grid is not None:
        return list(ParameterGrid(model.tune.grid))
    assert model.tune.random is not None
    space = {
        name: _distribution(values, _constraints(model, name)) if isinstance(values, Range) else values
        for name, values in model.tune.random.items()
    }
    drawn = ParameterSampler(space, count_candidates(model.tune), random_state=seed)
    return [{name: value.item() if hasattr(value, "item") else value for name, value in one.items()} for one in drawn]


def settings_at(model: FilledModel, point: dict[str, Any]) -> tuple[dict[str, Any], Preprocessing]:
    assert model.preprocessing is not None
    params, preprocessing = dict(model.params), model.preprocessing.model_dump()
    for name, value in point.items():
        owner, _, parameter = name.removeprefix(PREPROCESSING).partition(".")
        if not name.startswith(PREPROCESSING):
            params[name] = value
        elif not parameter:
            preprocessing[owner] = value
        else:
            next(step for step in preprocessing["steps"] if step["transformer"] == owner)["params"][parameter] = value
    return params, Preprocessing.model_validate(preprocessing)


def candidates_of(model: FilledModel, request: FilledRequest) -> list[Candidate]:
    assert model.estimator is not None
    estimator, features = estimators()[model.estimator], model.features or request.features
    return [
        Candidate(estimator, params, Recipe.of(features, preprocessing, to_the_bit=estimator.family == "neighbours"))
        for params, preprocessing in (settings_at(model, point) for point in search_points(model, request.cv.seed))
    ]


def _constraints(model: FilledModel, name: str) -> list[Any] | None:
    assert model.estimator is not None
    if name.startswith(PREPROCESSING):
        owner, _, parameter = name.removeprefix(PREPROCESSING).partition(".")
        return STEPS[owner].parameters[parameter]
    return estimators()[model.estimator].parameters[name]


class _WholeLogUniform:
    def __init__(self, low: int, high: int) -> None:
        self._spread = stats.loguniform(low, high + 1)

    def rvs(self, random_state: Any) -> int:
        return int(self._spread.rvs(random_state=random_state))


def _distribution(span: Range, constraints: list[Any] | None) -> Any:
    low, high = span.low, span.high
    if isinstance(low, int) and isinstance(high, int) and not (constraints and accepts(constraints, high - 0.5)):
        return _WholeLogUniform(low, high) if span.log else stats.randint(low, high + 1)
    return stats.loguniform(low, high) if span.log else stats.uniform(low, high - low)
