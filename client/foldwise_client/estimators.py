"""Turns the ways to name a model into the request's `models`. Only names and parameters travel, never objects."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from pydantic import BaseModel

from foldwise_client.errors import Invalid, quoted
from foldwise_client.external import External
from foldwise_client.schemas.catalog import Catalog
from foldwise_client.schemas.requests import Model, spell_label

# They change how a fit runs, never what it predicts.
SET_BY_SERVICE = ("n_jobs", "verbose", "verbosity", "warm_start", "copy", "copy_X")
RUN_IT_HERE = "Wrap it in foldwise.External(...) to train it in this process, on the service's folds."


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


def describe(name: str | None, model: OneModel, catalog: Callable[[], Catalog]) -> dict[str, Any]:
    spec: dict[str, Any]
    if isinstance(model, External):
        spec = {"external": True}
    elif isinstance(model, Model | Mapping):
        spec = model.model_dump(exclude_unset=True) if isinstance(model, Model) else dict(model)
    else:
        spec = {"estimator": model}
    if isinstance(spec.get("estimator"), External):
        spec = {key: value for key, value in spec.items() if key != "estimator"} | {"external": True}
    if not isinstance(estimator := spec.get("estimator"), str | None):
        spec |= {"estimator": _listed(estimator, catalog()), "params": _changed(estimator) | spec.get("params", {})}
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


def _listed(estimator: object, catalog: Catalog) -> str:
    """The estimator's name in the catalogue. Its library must match too, or a subclass would run as its parent."""
    if isinstance(estimator, type):
        message = f"{estimator.__name__} is a class."
        raise Invalid("unknown_estimator", message, remedy=f"Give {estimator.__name__}().", field="models")
    name, library = type(estimator).__name__, type(estimator).__module__.partition(".")[0]
    if not any((one.name, one.library) == (name, library) for one in catalog.estimators):
        message = f"{name} from {library} is not in the service's catalogue."
        raise Invalid("unknown_estimator", message, remedy=RUN_IT_HERE, field="models")
    return name


def _changed(estimator: Any) -> dict[str, Any]:
    defaults = type(estimator)().get_params(deep=False)
    # By repr, which also compares NaN and arrays, and tells 1 from 1.0.
    return {
        name: value
        for name, value in estimator.get_params(deep=False).items()
        if name not in SET_BY_SERVICE and (name not in defaults or repr(value) != repr(defaults[name]))
    }
