"""When two models count as the same."""

from functools import cache
from importlib import import_module
from importlib.metadata import version
from typing import Any

from foldwise.core.fitting.catalog import estimators
from foldwise.core.setup import digest, roles_of
from foldwise.schemas.filled import FilledModel, FilledRequest

ALWAYS = ("foldwise", "scikit-learn", "numpy", "scipy")


@cache
def _versions_of(module: str) -> dict[str, str]:
    own = {name: version(name) for name in ALWAYS}
    package = module.partition(".")[0]
    if package != "sklearn":
        own[package] = str(getattr(import_module(package), "__version__", "unknown"))
    return own


def model_versions(model: FilledModel) -> dict[str, str]:
    return _versions_of(estimators()[model.estimator].module if model.estimator else "sklearn")


def versions(request: FilledRequest) -> dict[str, str]:
    return {name: number for model in request.models for name, number in model_versions(model).items()}


def lineage(content: str, request: FilledRequest, model: FilledModel) -> str:
    """Equal for the same model on the same data and kind of folds, whatever the seed and number of repeats."""
    folds = request.cv.model_dump(exclude={"seed", "repeats", "until"})
    own: dict[str, Any] = model.model_dump(exclude={"features"} if model.external else {"name", "features"})
    if not model.external:
        own["features"] = model.features or request.features
    if model.tune:
        own["tuned_for"] = [request.metrics[0], request.positive_label]
    return digest(content, roles_of(request), folds, own)


def fit_key(content: str, request: FilledRequest, model: FilledModel) -> str:
    """With a fold's rows, this determines the fit."""
    return digest(lineage(content, request, model), request.cv.seed, model_versions(model))
