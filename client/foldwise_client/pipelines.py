"""Writes a scikit-learn object as the tree that a model's `pipeline` takes. Only names and parameters travel."""

import math
import sys
from collections.abc import Mapping
from functools import partial
from inspect import Parameter, signature
from operator import attrgetter, itemgetter, methodcaller
from typing import Any

from foldwise_client.errors import Invalid, quoted
from foldwise_client.schemas.catalog import Catalog
from foldwise_client.schemas.requests import spell_label

# These change how a fit runs, never what it predicts.
SET_BY_SERVICE = frozenset(
    {
        *("n_jobs", "nthread", "num_threads", "thread_count"),
        *("verbose", "verbosity", "silent", "logging_level"),
        *("warm_start", "copy", "copy_X", "copy_x", "memory"),
        *("allow_writing_files", "train_dir", "use_label_encoder"),
        *("deterministic", "force_col_wise", "force_row_wise"),
    }
)
STEP_LISTS = ("steps", "transformers", "transformer_list", "estimators")
RUN_IT_HERE = "Wrap the model in foldwise.External(...) to train it in this process, on the service's folds."


def library_of(thing: Any) -> str:
    """Name the top-level package that a class or function comes from."""
    module = str(getattr(thing, "__module__", None) or "")
    package, _, _ = module.partition(".")
    return package


def changed_params(estimator: Any) -> dict[str, Any]:
    """Give the parameters that differ from the class's defaults."""
    declared = signature(type(estimator)).parameters
    defaults = {name: parameter.default for name, parameter in declared.items()}
    if hasattr(estimator, "get_params"):
        params = estimator.get_params(deep=False)
        if any(parameter.kind == Parameter.VAR_KEYWORD for parameter in declared.values()):
            # The signature lacks the parameters that the class takes as **kwargs, so a new instance is asked.
            with_defaults = type(estimator)()
            defaults |= with_defaults.get_params(deep=False)
    else:
        # A repeated splitter keeps its other parameters in `cvargs`.
        attributes = vars(estimator) | getattr(estimator, "cvargs", {})
        params = {name: attributes[name] for name in declared}

    changed = {}
    for name, value in params.items():
        # By repr, which also compares NaN and arrays, and tells 1 from 1.0.
        default = defaults.get(name, Parameter.empty)
        is_default = type(value) is type(default) and repr(value) == repr(default)
        if not is_default and name not in SET_BY_SERVICE:
            changed[name] = value
    return changed


def tree_of(value: Any, catalog: Catalog, step: str = "") -> Any:
    """Write any value as JSON. `step` is its place, as `set_params` would name it."""
    if hasattr(value, "tolist") and not isinstance(value, type):
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value

    if isinstance(value, Mapping):
        return {_key(key, catalog, step): tree_of(item, catalog, step) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        value = sorted(value)
    if isinstance(value, list | tuple | range):
        return [tree_of(item, catalog, step) for item in value]
    if isinstance(value, slice):
        return {"slice": tree_of([value.start, value.stop, value.step], catalog, step)}

    call = _as_call(value)
    if call is not None:
        name, args, params = call
        return {"call": name, "args": tree_of(args, catalog, step), "params": tree_of(params, catalog, step)}
    if library_of(type(value)) == "numpy" and hasattr(value, "itemsize"):
        # A dtype, such as np.dtype("float32").
        return _function(value.type, catalog, step)
    if hasattr(value, "__name__"):
        return _function(value, catalog, step)
    return _object(value, catalog, step)


def _key(key: Any, catalog: Catalog, step: str) -> str:
    return str(spell_label(tree_of(key, catalog, step)))


def _as_call(value: Any) -> tuple[str, tuple[Any, ...], dict[str, Any]] | None:
    """Give the name and arguments of the call that made a value, such as `itemgetter("age")`. Others give None."""
    name = type(value).__name__
    if type(value) is partial:
        return name, (value.func, *value.args), value.keywords
    if type(value) in (itemgetter, attrgetter, methodcaller):
        # These show their arguments only in the recipe by which they are copied.
        maker, args = value.__reduce__()
        if isinstance(maker, partial):
            return name, (*maker.args, *args), maker.keywords
        return name, args, {}
    if library_of(type(value)) == "pandas" and name in ("Timestamp", "Timedelta"):
        zone = getattr(value, "tz", None)
        params = {} if zone is None else {"tz": str(zone)}
        return name, (value.value,), params
    return None


def _function(function: Any, catalog: Catalog, step: str) -> dict[str, str]:
    """Write a function by its name, or refuse one that the service does not have."""
    name = function.__name__
    library = library_of(function)
    if (name, library) == ("bool", "numpy"):
        name = "bool_"
    if not library and type(function).__name__ == "ufunc":
        # scipy's compiled functions do not say which module they are from.
        library = "scipy"

    if catalog.functions.get(name) == library:
        return {"function": name}
    if name in catalog.classes:
        raise Invalid("unknown_estimator", f"{name} is a class.", remedy=f"Give {name}().", field="models")
    message = f"{place_of(step)} is the function {quoted(name)}, which the service does not have."
    raise Invalid("not_sendable", message, remedy=RUN_IT_HERE, field="models")


def _object(thing: Any, catalog: Catalog, step: str) -> dict[str, Any]:
    """Write an estimator or splitter as its class and the parameters that were changed."""
    name = type(thing).__name__
    _require_listed(name, library_of(type(thing)), catalog, step)

    prefix = f"{step}__" if step else ""
    params = {}
    for parameter, value in changed_params(thing).items():
        if parameter in STEP_LISTS:
            params[parameter] = [[label, *tree_of(rest, catalog, prefix + label)] for label, *rest in value]
        else:
            params[parameter] = tree_of(value, catalog, prefix + parameter)

    tree = {"class": name, "params": params}
    # A Pipeline hands the setting to its steps, which carry it themselves.
    if name != "Pipeline" and _gives_frames(thing):
        tree["output"] = "pandas"
    return tree


def _require_listed(name: str, library: str, catalog: Catalog, step: str) -> None:
    # The library must match too, or a subclass would run as its parent.
    if catalog.classes.get(name) == library or (name, library) == ("Pipeline", "imblearn"):
        return

    remedy = RUN_IT_HERE
    if "ThresholdClassifier" in name:
        remedy = f"Send the model inside it, with a `threshold`. Or: {RUN_IT_HERE}"
    message = f"{place_of(step)} is {name} from {library}, which is not in the service's catalogue."
    raise Invalid("unknown_estimator", message, remedy=remedy, field="models")


def _gives_frames(transformer: Any) -> bool:
    if not hasattr(transformer, "set_output"):
        return False
    global_setting = sys.modules["sklearn"].get_config()["transform_output"]
    own_settings = getattr(transformer, "_sklearn_output_config", {})
    output = own_settings.get("transform", global_setting)
    return bool(output != "default")


def place_of(step: str) -> str:
    return f"The step {quoted(step)}" if step else "The model"
