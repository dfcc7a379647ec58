"""Turns the ways to name a model into the request's `models`. Only names and parameters travel, never objects."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from pydantic import BaseModel

from foldwise_client.errors import Invalid, quoted
from foldwise_client.external import External
from foldwise_client.pipelines import RUN_IT_HERE, tree_of
from foldwise_client.schemas.catalog import Catalog
from foldwise_client.schemas.requests import Model, spell_label
from foldwise_client.searches import is_search, tune_of


class EstimatorObject(Protocol):
    def get_params(self, deep: bool = ...) -> dict[str, Any]: ...


OneModel = str | EstimatorObject | External | Model | Mapping[str, Any]
Models = Sequence[OneModel] | Mapping[str, OneModel]


def named(models: Models) -> list[tuple[str | None, OneModel]]:
    if isinstance(models, Mapping):
        return list(models.items())
    if isinstance(models, str) or not isinstance(models, Sequence):
        remedy = "Put even a single model in a list."
        raise Invalid("invalid_request", "`models` is a list, or a dict by name.", remedy=remedy, field="models")
    return [(None, model) for model in models]


def external_of(model: OneModel) -> External | None:
    inner = model.get("estimator") if isinstance(model, Mapping) else model
    return inner if isinstance(inner, External) else None


def describe(
    name: str | None, model: OneModel, catalog: Callable[[], Catalog], request: Mapping[str, Any]
) -> dict[str, Any]:
    spec: dict[str, Any]
    if isinstance(model, External):
        spec = {"external": True}
    elif isinstance(model, Model | Mapping):
        spec = model.model_dump(exclude_unset=True) if isinstance(model, Model) else dict(model)
    else:
        spec = {"estimator": model}
    if isinstance(spec.get("estimator"), External):
        spec = {key: value for key, value in spec.items() if key != "estimator"} | {"external": True}
    for field, as_json in (("estimator", str), ("pipeline", Mapping)):
        if not isinstance(spec.get(field), as_json | None):
            spec = _with_object(spec, field, catalog(), request)
    if "pipeline" in spec and isinstance(tune := spec.get("tune"), Mapping):
        # Its candidates may be steps.
        spec["tune"] = tree_of({key: plain(one) if key == "random" else one for key, one in tune.items()}, catalog())
    return spec if name is None else spec | {"name": name}


def plain(value: Any) -> Any:
    """Turns numpy values, tuples and ranges into the numbers and lists that JSON can carry."""
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", exclude_unset=True)
    if isinstance(value, Mapping):
        return {str(spell_label(plain(key))): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and value - value == 0):
        return value
    remedy = "Requests hold only text, finite numbers, lists and dicts. A model that needs more can be an External."
    raise Invalid("not_sendable", f"{quoted(value)} cannot be sent.", remedy=remedy)


def _with_object(spec: dict[str, Any], field: str, catalog: Catalog, request: Mapping[str, Any]) -> dict[str, Any]:
    """A bare estimator is sent by name, and gets default preprocessing. Anything else is sent as a pipeline."""
    spec = dict(spec)
    if is_search(model := spec.pop(field)):
        spec["tune"], model = tune_of(model, catalog, request), model.estimator
    # A service of the first release lists only its estimators.
    listed = {one.name: one.library for one in catalog.estimators}
    tree = tree_of(model, catalog.model_copy(update={"classes": listed | catalog.classes}))
    if not isinstance(tree, dict) or "class" not in tree:
        raise Invalid("unknown_estimator", f"{quoted(model)} is not a model.", remedy=RUN_IT_HERE, field="models")
    takes = next((one.parameters["properties"] for one in catalog.estimators if one.name == tree["class"]), None)
    if field == "estimator" and takes is not None and all(name in takes for name in tree["params"]):
        return spec | {"estimator": tree["class"], "params": tree["params"] | spec.get("params", {})}
    return spec | {"pipeline": tree}
