"""When two models count as the same.

The hashes come from the model's spec and leave out whatever has its default value, so a new field changes none.
"""

import sys
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel

from foldwise.core.data.request import ResolvedModel
from foldwise.core.experiment.experiment import Experiment, digest, roles_of
from foldwise.core.models.libraries.tree import Name, walk
from foldwise.core.models.spec import spec_of
from foldwise_client.schemas.requests import as_list

# Raise it when a release changes what a fit gives, so that no earlier fit is reused.
FITS_VERSION = 2


@dataclass(frozen=True)
class Identity:
    lineage: str
    """Equal for the same model on the same data and kind of folds, whatever the seed and the number of repeats."""
    fit_key: str
    """With a split's rows, this determines the fit."""


@cache
def _version(library: str) -> str:
    installed = {"sklearn": "scikit-learn", "numpy": "numpy", "scipy": "scipy", "pandas": "pandas"}.get(library)
    return version(installed) if installed else str(getattr(import_module(library), "__version__", "unknown"))


def library_versions(experiment: Experiment, model: ResolvedModel) -> dict[str, str]:
    tree = [spec.pipeline for spec in experiment.candidates.get(model.name, [])]
    used = {one.library for one in walk(tree if model.pipeline else tree[:1]) if isinstance(one, Name)}
    used = (used - sys.stdlib_module_names) | ({"pandas"} if model.pipeline else set())
    return {
        "scikit-learn" if one == "sklearn" else one: _version(one)
        for one in ["sklearn", "numpy", "scipy", *sorted(used)]
    }


def versions(experiment: Experiment) -> dict[str, str]:
    libraries = (library_versions(experiment, model).items() for model in experiment.request.models)
    return {"foldwise": version("foldwise")} | {name: number for own in libraries for name, number in own}


def identity_of(content: str, experiment: Experiment, model: ResolvedModel, types: str = "") -> Identity:
    """Hashes the model's spec with its data and folds. `content` hashes the table's values, and `types` its file."""
    request = experiment.request
    folds = request.cv.model_dump(exclude={"seed", "repeats", "until", "race"}, exclude_defaults=True)
    own = {"external": model.name} if model.external else {"spec": spec_of(model, request).key}
    if used := sorted(set(as_list(request.text)) & set(request.features_of(model))):
        own["text"] = digest(used)
    if model.pipeline:
        # The same values may be stored as whole numbers or as a categorical, which a pipeline can tell apart.
        own["types"] = types
    if model.threshold is not None:
        own["threshold"] = digest(model.threshold_metric or model.threshold, request.positive_label)
    if "cost" in (model.threshold_metric, model.tune and experiment.tuning_metric(model).name):
        own["costs"] = digest(experiment.costs)
    # Parameters that the model ignores may count for some candidate.
    search = model.tune and [
        model.tune.model_dump(exclude_defaults=True),
        model.params,
        experiment.tuning_metric(model).name,
    ]
    depends_on_positive = model.tune or any(spec.positive_is_one for spec in experiment.candidates.get(model.name, []))
    lineage = digest(
        FITS_VERSION, content, roles_of(request), folds, own, search, depends_on_positive and request.positive_label
    )
    return Identity(lineage, digest(lineage, request.cv.seed, library_versions(experiment, model)))


def first_release_identity(content: str, experiment: Experiment, model: ResolvedModel) -> Identity | None:
    """The hashes that release 3d47bfe gave the model. None where its fits were faulty."""
    request = experiment.request
    if request.text:
        return None
    for spec in experiment.candidates.get(model.name, []):
        if (spec.positive_is_one and not experiment.targets.positive) or "early_stopping_rounds" in spec.ignored:
            return None
    folds = _dumped(request.cv, "scheme folds shuffle test_fraction gap window column", "seed repeats until race")
    own = _dumped(model, "estimator params preprocessing tune external", "name features")
    own |= {"name": model.name} if model.external else {"features": model.features or request.features}
    if model.preprocessing:
        own["preprocessing"] = _dumped(model.preprocessing, "impute scale encode steps")
    if model.tune:
        own["tune"] = _dumped(model.tune, "grid random candidates folds")
        own["tuned_for"] = [request.metrics[0], request.positive_label]
    lineage = digest(content, roles_of(request), folds, own)
    return Identity(
        lineage, digest(lineage, request.cv.seed, {"foldwise": "0.1.0"} | library_versions(experiment, model))
    )


def _dumped(part: BaseModel, fields: str, without: str = "") -> dict[str, Any]:
    """The first release's fields. A later field that is set comes too, and so matches nothing."""
    return part.model_dump(exclude=set(without.split()), exclude_defaults=True) | part.model_dump(
        include=set(fields.split())
    )
