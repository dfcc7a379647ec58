"""Hashes that say when two models count as the same.

They come from the model's spec, and leave out whatever has its default value, so a new field changes none.
"""

import sys
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.metadata import version
from typing import Any

import numpy as np
from pydantic import BaseModel

from foldwise.core.data.request import ResolvedModel
from foldwise.core.experiment.experiment import Experiment, digest, roles_of
from foldwise.core.fitting.searches.search import is_zero_where_undefined
from foldwise.core.models.libraries.tree import FromTraining, Importable, walk
from foldwise.core.models.sources import source_of
from foldwise.core.models.spec import spec_of
from foldwise.core.scoring.catalog import METRICS
from foldwise_client.schemas.requests import ChosenThreshold, as_list

# Raise it when a release changes what every fit gives, so that no earlier fit is reused.
FITS_VERSION = 2
DISTRIBUTIONS = {
    "sklearn": "scikit-learn",
    "numpy": "numpy",
    "scipy": "scipy",
    "pandas": "pandas",
    "statsmodels": "statsmodels",
}
# These change how many splits there are, or which rows they hold, but not what kind of folds they are.
NOT_IN_LINEAGE = {"seed", "repeats", "until", "race"}


@dataclass(frozen=True)
class Identity:
    lineage: str
    """Equal for the same model on the same data and kind of folds, whatever the seed and the number of repeats."""
    fit_key: str
    """With a split's rows, this determines the fit."""


def identity_of(content: str, experiment: Experiment, model: ResolvedModel, types: str = "") -> Identity:
    """Hash the model's spec with its data and folds. `content` hashes the table's values, and `types` its file."""
    request = experiment.request
    folds = request.cv.model_dump(exclude=NOT_IN_LINEAGE, exclude_defaults=True)
    specs = experiment.candidates.get(model.name, [])
    depends_on_positive_label = model.tune or model.ensemble or any(spec.weighs_class_one for spec in specs)

    lineage = digest(
        FITS_VERSION,
        content,
        roles_of(request),
        folds,
        _describe_model(content, experiment, model, types),
        _describe_search(experiment, model),
        depends_on_positive_label and request.positive_label,
    )
    fit_key = digest(lineage, request.cv.seed, library_versions(experiment, model))
    return Identity(lineage, fit_key)


def _describe_model(content: str, experiment: Experiment, model: ResolvedModel, types: str) -> dict[str, str]:
    request = experiment.request
    description = {}
    if source_of(model).is_supplied:
        description["external"] = model.name
    elif source_of(model).is_in_table:
        description["columns"] = _describe_columns(experiment, model)
    elif model.ensemble:
        members = experiment.members_of(model).values()
        lineages = [identity_of(content, experiment, member, types).lineage for member in members]
        description["ensemble"] = digest(lineages, model.ensemble.metric)
    else:
        description["spec"] = spec_of(model, request).key

    text_features = set(as_list(request.text)) & set(request.features_of(model))
    if text_features:
        description["text"] = digest(sorted(text_features))
    if model.pipeline:
        # The same values may be stored as whole numbers or as a categorical, which a pipeline can tell apart.
        description["types"] = types
    if model.pipeline or model.as_written:
        description["target_type"] = experiment.targets.uploaded_type
    if experiment.targets.task.predicted_times:
        description["times"] = digest(experiment.targets.task.predicted_times)
    if model.prediction_interval is not None:
        description["prediction_interval"] = repr(experiment.interval_rule(model))
    if model.threshold is not None:
        description["threshold"] = digest(_describe_threshold(model.threshold), request.positive_label)

    choosing_names = [*model.threshold_metrics, *as_list(_tuning_metric_name(experiment, model))]
    choosing_metrics = [METRICS[name] for name in choosing_names]
    if any(metric.needs_costs for metric in choosing_metrics):
        description["costs"] = digest(experiment.costs)
    if _was_shifted_by_blanks(experiment, model):
        description["periods"] = "corrected"
    if any(metric.plugin for metric in choosing_metrics):
        description["plugins"] = digest([metric.plugin for metric in choosing_metrics])
    return description


def _describe_columns(experiment: Experiment, model: ResolvedModel) -> str:
    """In a long table a model is known by its name. Otherwise it is known by its columns, and how they are read."""
    if experiment.targets.task.has_long_table:
        return model.name

    assert model.columns is not None
    return digest(model.columns.model_dump(exclude_none=True), experiment.request.positive_label)


def _describe_threshold(threshold: float | ChosenThreshold) -> object:
    if not isinstance(threshold, ChosenThreshold):
        return threshold
    if threshold.bounded_metrics or threshold.by_expected_cost:
        return threshold.model_dump(exclude_defaults=True)
    return threshold.metric


def _describe_search(experiment: Experiment, model: ResolvedModel) -> list[Any] | None:
    if model.tune is None:
        return None
    # Parameters that the model ignores may count for some candidate.
    description = [model.tune.model_dump(exclude_defaults=True), model.params, _tuning_metric_name(experiment, model)]
    if _earlier_fits_were_wrong(experiment, model):
        description.append("corrected")
    return description


def _tuning_metric_name(experiment: Experiment, model: ResolvedModel) -> str | None:
    metric = experiment.tuning_metric(model) if model.tune or model.ensemble else None
    return metric.name if metric else None


def _earlier_fits_were_wrong(experiment: Experiment, model: ResolvedModel) -> bool:
    """Say whether releases up to cfeb24b could fit this model wrongly, in a way that its request does not show.

    They never chose a candidate whose precision was undefined on a fold, and they put monotone constraints on the
    later label.
    """
    metric = experiment.tuning_metric(model) if model.tune else None
    if metric is not None and is_zero_where_undefined(metric, experiment.targets):
        return True

    trees = [spec.model for spec in experiment.candidates.get(model.name, [])]
    has_signs = any(isinstance(part, FromTraining) and part.name == "signs" for part in walk(trees))
    return has_signs and experiment.targets.positive == 0


def _was_shifted_by_blanks(experiment: Experiment, model: ResolvedModel) -> bool:
    """Say whether releases up to cfeb24b miscounted this model's seasons, by skipping timestamps without a target."""
    targets = experiment.targets
    ranks = np.arange(targets.size) if targets.time is None else targets.time
    if np.ptp(targets.period - ranks) == 0:
        return False

    metric = experiment.tuning_metric(model) if model.tune else None
    specs = experiment.candidates.get(model.name, [])
    is_seasonal = any(spec.estimator.adapter.takes_time for spec in specs)
    return is_seasonal or (metric is not None and metric.needs_one_series)


def library_versions(experiment: Experiment, model: ResolvedModel) -> dict[str, str]:
    """Give the version of each library that the model's fits use."""
    if model.ensemble:
        of_members: dict[str, str] = {}
        for member in experiment.members_of(model).values():
            of_members |= library_versions(experiment, member)
        return of_members

    specs = experiment.candidates.get(model.name, [])
    # Only a pipeline's candidates can differ in their libraries.
    if not model.pipeline:
        specs = specs[:1]

    trees = [spec.pipeline for spec in specs]
    imported = {part.library for part in walk(trees) if isinstance(part, Importable)}
    imported |= {spec.estimator.library for spec in specs}
    used = imported - sys.stdlib_module_names
    if model.pipeline:
        used.add("pandas")

    libraries = ["sklearn", "numpy", "scipy", *sorted(used)]
    return {DISTRIBUTIONS.get(library, library): _version(library) for library in libraries}


def versions(experiment: Experiment) -> dict[str, str]:
    """Give the version of Foldwise, and of each library that any model uses."""
    libraries: dict[str, str] = {}
    for model in experiment.request.models:
        libraries |= library_versions(experiment, model)

    # A model that uses one of our own classes lists Foldwise too, without a version, so that its fits stay reusable.
    libraries.pop("foldwise", None)
    return {"foldwise": version("foldwise")} | libraries


@cache
def _version(library: str) -> str:
    if library in DISTRIBUTIONS:
        return version(DISTRIBUTIONS[library])
    module = import_module(library)
    return str(getattr(module, "__version__", "unknown"))


# Release 3d47bfe hashed the request itself. These are its fields.
FIRST_CV_FIELDS = {"scheme", "folds", "shuffle", "test_fraction", "gap", "window", "column"}
FIRST_MODEL_FIELDS = {"estimator", "params", "preprocessing", "tune", "external"}
FIRST_PREPROCESSING_FIELDS = {"impute", "scale", "encode", "steps"}
FIRST_TUNE_FIELDS = {"grid", "random", "candidates", "folds"}


def first_release_identity(content: str, experiment: Experiment, model: ResolvedModel) -> Identity | None:
    """Give the hashes that release 3d47bfe gave the model, or None where its fits were faulty."""
    request = experiment.request
    if model.ensemble or model.prediction_interval:
        return None
    if request.text or experiment.is_one_test_set or _earlier_fits_were_wrong(experiment, model):
        return None
    if _was_shifted_by_blanks(experiment, model):
        return None
    for spec in experiment.candidates.get(model.name, []):
        weighed_wrong_class = spec.weighs_class_one and experiment.targets.positive == 0
        if weighed_wrong_class or "early_stopping_rounds" in spec.ignored:
            return None

    description = _as_first_release(model, FIRST_MODEL_FIELDS, exclude={"name", "features"})
    if source_of(model).is_supplied:
        description["name"] = model.name
    else:
        description["features"] = model.features or request.features
    if model.preprocessing:
        description["preprocessing"] = _as_first_release(model.preprocessing, FIRST_PREPROCESSING_FIELDS)
    if model.tune:
        description["tune"] = _as_first_release(model.tune, FIRST_TUNE_FIELDS)
        description["tuned_for"] = [request.metrics[0], request.positive_label]

    folds = _as_first_release(request.cv, FIRST_CV_FIELDS, exclude=NOT_IN_LINEAGE)
    lineage = digest(content, roles_of(request), folds, description)
    libraries = {"foldwise": "0.1.0"} | library_versions(experiment, model)
    return Identity(lineage, digest(lineage, request.cv.seed, libraries))


def _as_first_release(part: BaseModel, fields: set[str], exclude: set[str] | None = None) -> dict[str, Any]:
    """Dump the first release's fields. A later field that is set comes too, and so matches nothing."""
    changed = part.model_dump(exclude=exclude, exclude_defaults=True)
    return changed | part.model_dump(include=fields)
