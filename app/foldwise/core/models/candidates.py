"""The candidates of a search: a spec for each of its points."""

import math
from typing import Any

from scipy import stats
from sklearn.model_selection import ParameterGrid, ParameterSampler

from foldwise.core.data.parameters import Allowed, accepts
from foldwise.core.data.request import ResolvedModel, ResolvedRequest
from foldwise.core.models.libraries.catalog import estimators
from foldwise.core.models.libraries.estimator import Estimator
from foldwise.core.models.pipelines import owner_of, read_node, with_parameter
from foldwise.core.models.preprocessing import STEPS
from foldwise.core.models.spec import ModelSpec, spec_of
from foldwise_client.schemas.requests import Preprocessing, Range, Tune

PREPROCESSING = "preprocessing."
CANDIDATES = 20


def space_size(tune: Tune) -> float:
    """Infinite if any parameter has a range."""
    if any(isinstance(values, Range) for space in tune.spaces for values in space.values()):
        return math.inf
    return sum(math.prod(map(len, space.values())) for space in tune.spaces)


def count_candidates(tune: Tune) -> int:
    """Without drawing any, so that an oversized search costs nothing to refuse."""
    return int(space_size(tune) if tune.grid else min(space_size(tune), tune.candidates or CANDIDATES))


def search_points(model: ResolvedModel, seed: int) -> list[dict[str, Any]]:
    """In the order of scikit-learn's GridSearchCV and RandomizedSearchCV, which settles ties."""
    if model.tune is None:
        return [{}]
    if model.tune.grid is not None:
        return list(ParameterGrid(model.tune.grid))
    assert model.tune.random is not None
    space = {
        name: _distribution(values, _allowed(model, name)) if isinstance(values, Range) else values
        for name, values in model.tune.random.items()
    }
    drawn = ParameterSampler(space, count_candidates(model.tune), random_state=seed)
    return [{name: value.item() if hasattr(value, "item") else value for name, value in one.items()} for one in drawn]


def model_at(model: ResolvedModel, point: dict[str, Any], field: str = "tune") -> ResolvedModel:
    """The model with one point of its search filled in."""
    if not point:
        return model
    if (tree := model.pipeline) is not None:
        # A step is replaced before its parameters are set.
        for name in sorted(point, key=lambda name: name.count("__")):
            tree = with_parameter(tree, name, point[name], f"{field}.{name}")
            if isinstance(point[name], dict | list):
                read_node(tree, f"{field}.{name}")
        return model.model_copy(update={"pipeline": tree})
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
    return model.model_copy(update={"params": params, "preprocessing": Preprocessing.model_validate(preprocessing)})


def candidates_of(model: ResolvedModel, request: ResolvedRequest) -> list[ModelSpec]:
    """One for a model that is not tuned, and none for an external one."""
    points = [] if model.external else search_points(model, request.cv.seed)
    return [spec_of(model_at(model, point), request) for point in points]


def tunable(model: ResolvedModel) -> dict[str, tuple[Estimator, str]]:
    """For each name that a search may use, the class and parameter that it sets."""
    assert model.estimator and model.preprocessing
    entry = estimators()[model.estimator]
    owners = {name: (entry, name) for name in entry.parameters}
    for step in (STEPS[step.transformer] for step in model.preprocessing.steps):
        owners |= {f"{PREPROCESSING}{step.name}.{name}": (step, name) for name in step.parameters}
    return owners


class _WholeLogUniform:
    def __init__(self, low: int, high: int) -> None:
        self._spread = stats.loguniform(low, high + 1)

    def rvs(self, random_state: Any) -> int:
        return int(self._spread.rvs(random_state=random_state))


def _allowed(model: ResolvedModel, name: str) -> list[Allowed] | None:
    if model.pipeline is None:
        owner, parameter = tunable(model)[name]
        return owner.parameters[parameter]
    parameter = name.rpartition("__")[2]
    return owner_of(model.pipeline, name).pipeline_parameters.get(parameter)


def _distribution(span: Range, allowed: list[Allowed] | None) -> Any:
    low, high = span.low, span.high
    if isinstance(low, int) and isinstance(high, int) and not (allowed and accepts(allowed, high - 0.5)):
        return _WholeLogUniform(low, high) if span.log else stats.randint(low, high + 1)
    return stats.loguniform(low, high) if span.log else stats.uniform(low, high - low)
