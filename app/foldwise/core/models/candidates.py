"""The candidates of a search: the parameters of each, and its spec."""

import math
from typing import Any

import numpy as np
from scipy import stats

from foldwise.core.data.parameters import Allowed, accepts
from foldwise.core.data.request import ResolvedModel, ResolvedRequest
from foldwise.core.models.libraries.catalog import estimators
from foldwise.core.models.libraries.estimator import Estimator
from foldwise.core.models.pipelines import read_node
from foldwise.core.models.preprocessing import further_steps
from foldwise.core.models.set_params import owner_of, with_parameter
from foldwise.core.models.sources import source_of
from foldwise.core.models.spec import ModelSpec, spec_of
from foldwise_client.schemas.requests import Preprocessing, Range, Tune

PREPROCESSING = "preprocessing."
DEFAULT_CANDIDATES = 20

Point = dict[str, Any]
"""The parameters that one candidate sets."""


def candidates_of(model: ResolvedModel, request: ResolvedRequest) -> list[ModelSpec]:
    """Make the spec of each candidate. A model without a search has one, and one that is not fitted here has none."""
    if not source_of(model).can_fit:
        return []
    points = search_points(model, request.cv.seed)
    return [spec_of(model_at(model, point), request) for point in points]


def space_size(tune: Tune) -> float:
    """Count the combinations of values. A range makes that infinite."""
    size = 0
    for space in tune.spaces:
        if any(isinstance(values, Range) for values in space.values()):
            return math.inf
        size += math.prod(len(values) for values in space.values())
    return size


def count_candidates(tune: Tune) -> int:
    """Count the candidates without drawing any, so that an oversized search costs nothing to refuse."""
    if tune.grid:
        return int(space_size(tune))
    wanted = tune.candidates or DEFAULT_CANDIDATES
    return int(min(space_size(tune), wanted))


def search_points(model: ResolvedModel, seed: int) -> list[Point]:
    """List the candidates in the order of scikit-learn's GridSearchCV or RandomizedSearchCV, which settles ties."""
    from sklearn.model_selection import ParameterGrid, ParameterSampler

    if model.tune is None:
        return [{}]
    if model.tune.grid is not None:
        return list(ParameterGrid(model.tune.grid))

    assert model.tune.random is not None
    space = {}
    for name, values in model.tune.random.items():
        if isinstance(values, Range):
            space[name] = _distribution(values, _allowed(model, name))
        else:
            space[name] = values
    sampler = ParameterSampler(space, count_candidates(model.tune), random_state=seed)
    return [_without_numpy(point) for point in sampler]


def _without_numpy(point: Point) -> Point:
    plain_point = dict(point)
    for name, value in point.items():
        if isinstance(value, np.generic):
            plain_point[name] = value.item()
    return plain_point


def model_at(model: ResolvedModel, point: Point, field: str = "tune") -> ResolvedModel:
    """Copy the model with the parameters of one candidate filled in."""
    if not point:
        return model
    if model.pipeline is not None:
        return model.model_copy(update={"pipeline": _pipeline_at(model.pipeline, point, field)})

    assert model.preprocessing is not None
    params = dict(model.params)
    preprocessing = model.preprocessing.model_dump()
    for name, value in point.items():
        if name.startswith(PREPROCESSING):
            _set_preprocessing(preprocessing, name.removeprefix(PREPROCESSING), value)
        else:
            params[name] = value
    return model.model_copy(update={"params": params, "preprocessing": Preprocessing.model_validate(preprocessing)})


def _pipeline_at(tree: dict[str, Any], point: Point, field: str) -> dict[str, Any]:
    # A step is replaced before its parameters are set.
    for name in sorted(point, key=lambda name: name.count("__")):
        tree = with_parameter(tree, name, point[name], f"{field}.{name}")
        if isinstance(point[name], dict | list):
            # The next name may lead into the new value, so that must be well formed.
            read_node(tree, f"{field}.{name}")
    return tree


def _set_preprocessing(preprocessing: dict[str, Any], name: str, value: Any) -> None:
    """Set an option, such as `scale`, or a step's parameter, such as `PCA.n_components`."""
    if "." not in name:
        preprocessing[name] = value
        return
    transformer, parameter = name.split(".", 1)
    step = next(step for step in preprocessing["steps"] if step["transformer"] == transformer)
    step["params"][parameter] = value


def tunable(model: ResolvedModel) -> dict[str, tuple[Estimator, str]]:
    """Give, for each name that the search of an `estimator` may use, the class and parameter that it sets."""
    assert model.estimator and model.preprocessing
    entry = estimators()[model.estimator]
    owners = {name: (entry, name) for name in entry.parameters}
    for step in model.preprocessing.steps:
        transformer = further_steps()[step.transformer]
        for name in transformer.parameters:
            owners[f"{PREPROCESSING}{transformer.name}.{name}"] = (transformer, name)
    return owners


def _allowed(model: ResolvedModel, name: str) -> list[Allowed] | None:
    """Find the kinds of value that a searched parameter takes, or None if its class does not say."""
    if model.pipeline is None:
        owner, parameter = tunable(model)[name]
        return owner.parameters[parameter]
    parameter = name.split("__")[-1]
    return owner_of(model.pipeline, name).pipeline_parameters.get(parameter)


def _distribution(span: Range, allowed: list[Allowed] | None) -> Any:
    """Choose what to draw from. Whole bounds draw whole numbers, unless the parameter takes the fractions between."""
    takes_fractions = bool(allowed) and accepts(allowed, span.high - 0.5)
    if isinstance(span.low, int) and isinstance(span.high, int) and not takes_fractions:
        if span.log:
            return _WholeLogUniform(span.low, span.high)
        return stats.randint(span.low, span.high + 1)

    if span.log:
        return stats.loguniform(span.low, span.high)
    return stats.uniform(span.low, span.high - span.low)


class _WholeLogUniform:
    """Whole numbers from `low` to `high`, evenly on a log scale. scipy has no such distribution."""

    def __init__(self, low: int, high: int) -> None:
        self._continuous = stats.loguniform(low, high + 1)

    def rvs(self, random_state: np.random.RandomState) -> int:
        return int(self._continuous.rvs(random_state=random_state))
