"""Turns the ways to name a model into the request's `models`. Only names and parameters travel, never objects."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from pydantic import BaseModel

from foldwise_client.errors import Invalid, quoted
from foldwise_client.external import External
from foldwise_client.pipelines import RUN_IT_HERE, tree_of
from foldwise_client.routing import check_routing
from foldwise_client.schemas.catalog import Catalog
from foldwise_client.schemas.requests import Model, spell_label
from foldwise_client.searches import is_search, tune_of


class EstimatorObject(Protocol):
    def get_params(self, deep: bool = ...) -> dict[str, Any]: ...


OneModel = str | EstimatorObject | External | Model | Mapping[str, Any]
Models = Sequence[OneModel] | Mapping[str, OneModel]


def named(models: Models) -> list[tuple[str | None, OneModel]]:
    """Pair each model with its key in a dict, or with None in a list."""
    if isinstance(models, Mapping):
        return list(models.items())
    if isinstance(models, str) or not isinstance(models, Sequence):
        remedy = "Put even a single model in a list."
        raise Invalid("invalid_request", "`models` is a list, or a dict by name.", remedy=remedy, field="models")
    return [(None, model) for model in models]


def external_of(model: OneModel) -> External | None:
    """Find the `External` that a model is, or that it holds as its `estimator`."""
    estimator = model.get("estimator") if isinstance(model, Mapping) else model
    return estimator if isinstance(estimator, External) else None


def describe(
    name: str | None, model: OneModel, catalog: Callable[[], Catalog], request: Mapping[str, Any]
) -> dict[str, Any]:
    """Write one entry of the request's `models`. The catalogue is fetched only if the model holds an object."""
    if isinstance(model, Model):
        fields = model.model_dump(exclude_unset=True)
    elif isinstance(model, Mapping):
        fields = dict(model)
    elif isinstance(model, str) and request.get("task") == "scores":
        # In a table of scores, a model is picked by its name.
        fields = {"name": model}
    else:
        fields = {"estimator": model}

    if isinstance(fields.get("estimator"), External):
        del fields["estimator"]
        fields["external"] = True
    if not isinstance(fields.get("estimator"), str | None):
        fields = _with_object(fields, "estimator", catalog(), request)
    if not isinstance(fields.get("pipeline"), Mapping | None):
        fields = _with_object(fields, "pipeline", catalog(), request)

    if "pipeline" in fields and isinstance(fields.get("tune"), Mapping):
        fields["tune"] = _tune_with_objects(fields["tune"], catalog())
    if name is not None:
        fields["name"] = name
    return fields


def plain(value: Any) -> Any:
    """Turn numpy values, tuples and ranges into the numbers and lists that JSON can carry."""
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", exclude_unset=True)
    if isinstance(value, Mapping):
        return {_plain_key(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist())

    is_finite_float = isinstance(value, float) and math.isfinite(value)
    if value is None or isinstance(value, str | int) or is_finite_float:
        return value
    remedy = "Requests hold only text, finite numbers, lists and dicts. A model that needs more can be an External."
    raise Invalid("not_sendable", f"{quoted(value)} cannot be sent.", remedy=remedy)


def _plain_key(key: Any) -> str:
    """Spell a dict's key, such as a label in `class_weight`, as text."""
    return str(spell_label(plain(key)))


def _tune_with_objects(tune: Mapping[str, Any], catalog: Catalog) -> Any:
    """Write the `tune` of a pipeline, whose candidates may be steps."""
    fields = dict(tune)
    if "random" in fields:
        fields["random"] = plain(fields["random"])
    return tree_of(fields, catalog)


def _with_object(fields: dict[str, Any], key: str, catalog: Catalog, request: Mapping[str, Any]) -> dict[str, Any]:
    """Replace the object under `key` by its description. A bare estimator goes by name, and all else as a pipeline."""
    fields = dict(fields)
    model = fields.pop(key)
    tuned_names: set[str] = set()
    if is_search(model):
        tune = tune_of(model, catalog, request)
        grids = tune["grid"] if isinstance(tune["grid"], list) else [tune["grid"]]
        for grid in grids:
            tuned_names.update(grid)
        # The caller may add options of the service's own, such as `race`.
        added_options = plain(fields.get("tune") or {})
        fields["tune"] = tune | added_options
        model = model.estimator

    # A service of the first release lists only its estimators.
    libraries = {entry.name: entry.library for entry in catalog.estimators} | catalog.classes
    tree = tree_of(model, catalog.model_copy(update={"classes": libraries}))
    if not isinstance(tree, dict) or "class" not in tree:
        raise Invalid("unknown_estimator", f"{quoted(model)} is not a model.", remedy=RUN_IT_HERE, field="models")
    has_weight = bool(request.get("weight") or request.get("exposure"))
    check_routing(model, has_weight=has_weight)

    if key == "pipeline" or not _is_bare_estimator(tree, tuned_names, catalog):
        return fields | {"pipeline": tree}
    fields["estimator"] = tree["class"]
    fields["params"] = tree["params"] | fields.get("params", {})
    # A service that lists no scorers is older than this field.
    if catalog.scorers:
        fields.setdefault("as_written", True)
    return fields


def _is_bare_estimator(tree: dict[str, Any], tuned_names: set[str], catalog: Catalog) -> bool:
    """Say whether the object is a listed estimator, with only such parameters as a model's `params` may hold."""
    for entry in catalog.estimators:
        if entry.name == tree["class"]:
            params = tree["params"]
            listed_names = entry.parameters["properties"].keys()
            are_listed = {*params, *tuned_names} <= listed_names
            has_code = any(_is_code(value) for value in params.values())
            return are_listed and not has_code
    return False


def _is_code(value: Any) -> bool:
    """Say whether a value of a tree stands for an object or a function, and is not a dict of weights by label."""
    if not isinstance(value, dict):
        return False
    return any(isinstance(value.get(key), str) for key in ("class", "function", "call"))
