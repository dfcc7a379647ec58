"""Writes a scikit-learn object as the tree that a model's `pipeline` takes. Only names and parameters travel."""

import math
import sys
from collections.abc import Mapping
from inspect import signature
from typing import Any

from foldwise_client.errors import Invalid, quoted
from foldwise_client.schemas.catalog import Catalog
from foldwise_client.schemas.requests import spell_label

# They change how a fit runs, never what it predicts.
SET_BY_SERVICE = (
    *("n_jobs", "nthread", "num_threads", "thread_count", "verbose", "verbosity", "silent", "logging_level"),
    *("warm_start", "copy", "copy_X", "copy_x", "memory", "allow_writing_files", "train_dir", "use_label_encoder"),
    *("deterministic", "force_col_wise", "force_row_wise"),
)
RUN_IT_HERE = "Wrap the model in foldwise.External(...) to train it in this process, on the service's folds."
_STEP_LISTS = ("steps", "transformers", "transformer_list", "estimators")
_BUILT_IN_TYPES = {object: "object_", float: "float64", int: "int64", bool: "bool_"}


def library_of(thing: Any) -> str:
    return str(getattr(thing, "__module__", None) or "").partition(".")[0]


def changed_params(estimator: Any) -> dict[str, Any]:
    """The parameters that differ from the class's defaults."""
    declared = signature(type(estimator)).parameters
    defaults = {name: one.default for name, one in declared.items()}
    if not hasattr(estimator, "get_params"):
        params = {name: getattr(estimator, name) for name in declared}
    else:
        params = estimator.get_params(deep=False)
        if any(one.kind == one.VAR_KEYWORD for one in declared.values()):
            defaults |= type(estimator)().get_params(deep=False)
    # By repr, which also compares NaN and arrays, and tells 1 from 1.0.
    return {
        name: value
        for name, value in params.items()
        if name not in SET_BY_SERVICE and (name not in defaults or repr(value) != repr(defaults[name]))
    }


def tree_of(value: Any, catalog: Catalog, step: str = "") -> Any:
    """`step` is the value's place, as `set_params` would name it."""
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(float(value))}
    if hasattr(value, "tolist") and not isinstance(value, type):
        return tree_of(value.tolist(), catalog, step)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        keys = (str(spell_label(tree_of(key, catalog, step))) for key in value)
        return dict(zip(keys, (tree_of(item, catalog, step) for item in value.values()), strict=True))
    if isinstance(value, list | tuple | range | set | frozenset):
        return [
            tree_of(item, catalog, step) for item in (sorted(value) if isinstance(value, set | frozenset) else value)
        ]
    if isinstance(value, slice):
        return {"slice": tree_of([value.start, value.stop, value.step], catalog, step)}
    if hasattr(value, "__name__"):
        return _function(value, catalog, step)
    return _object(value, catalog, step)


def _function(function: Any, catalog: Catalog, step: str) -> dict[str, str]:
    if function in _BUILT_IN_TYPES:
        return {"function": _BUILT_IN_TYPES[function]}
    name = {"bool": "bool_"}.get(function.__name__, function.__name__)
    # scipy's compiled functions do not say which module they are from.
    library = library_of(function) or ("scipy" if type(function).__name__ == "ufunc" else "")
    if catalog.functions.get(name) != library:
        if name in catalog.classes:
            raise Invalid("unknown_estimator", f"{name} is a class.", remedy=f"Give {name}().", field="models")
        message = f"{_place(step)} is the function {quoted(name)}, which the service does not have."
        raise Invalid("not_sendable", message, remedy=RUN_IT_HERE, field="models")
    return {"function": name}


def _object(thing: Any, catalog: Catalog, step: str) -> dict[str, Any]:
    name, library = type(thing).__name__, library_of(type(thing))
    # The library must match too, or a subclass would run as its parent.
    if catalog.classes.get(name) != library and (name, library) != ("Pipeline", "imblearn"):
        message = f"{_place(step)} is {name} from {library}, which is not in the service's catalogue."
        instead = "Send the model inside it, with a `threshold`. Or: " * ("ThresholdClassifier" in name)
        raise Invalid("unknown_estimator", message, remedy=instead + RUN_IT_HERE, field="models")
    inside, params = f"{step}__" if step else "", {}
    for key, value in changed_params(thing).items():
        if key in _STEP_LISTS:
            params[key] = [[own, *tree_of(rest, catalog, inside + own)] for own, *rest in value]
        else:
            params[key] = tree_of(value, catalog, inside + key)
    tree = {"class": name, "params": params}
    if hasattr(thing, "set_output") and name != "Pipeline":
        usual = sys.modules["sklearn"].get_config()["transform_output"]
        if getattr(thing, "_sklearn_output_config", {}).get("transform", usual) != "default":
            tree["output"] = "pandas"
    return tree


def _place(step: str) -> str:
    return f"The step {quoted(step)}" if step else "The model"
