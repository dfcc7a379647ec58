"""Reads a caller's `pipeline` into a tree. Every class and function comes from the catalogue, by its name alone.

The parameters stay as the caller wrote them. Only what JSON cannot carry is restored: tuples, functions, and the
types of labels.
"""

from dataclasses import replace
from typing import Any

from foldwise.core.data.parameters import as_python
from foldwise.core.models.calls import call_of, reproducible, with_model_classes
from foldwise.core.models.frame_calls import FUNCTION_ARGUMENTS, read_call
from foldwise.core.models.libraries.catalog import classes, family_of, functions, how_to_get
from foldwise.core.models.libraries.estimator import Estimator
from foldwise.core.models.libraries.tree import FromTraining, Importable, Node
from foldwise.core.models.steps import (
    ENSEMBLES_THAT_NUMBER_CLASSES,
    SAMPLING_PIPELINE,
    STEP_LISTS,
    is_sampler,
    listed_steps,
    malformed,
)
from foldwise_client.errors import Invalid, nearest, quoted, unknown

# scikit-learn's defaults. Until a stack has one, it does not say that it can predict.
FINAL_ESTIMATORS = {"StackingClassifier": "LogisticRegression", "StackingRegressor": "RidgeCV"}


def read_node(tree: Any, where: str, *, in_ensemble: bool = False) -> Node:
    """Read `{"class": NAME, "params": {...}}`. `where` is its path in the request, for a refusal.

    `in_ensemble` says that the object is inside an ensemble that numbers the classes for it.
    """
    entry = _check_form(tree, where)
    written = dict(tree.get("params", {}))
    if entry.name in FINAL_ESTIMATORS and written.get("final_estimator") is None:
        written["final_estimator"] = {"class": FINAL_ESTIMATORS[entry.name]}

    members_in_ensemble = in_ensemble or entry.family in ENSEMBLES_THAT_NUMBER_CLASSES
    params = {}
    for name, value in written.items():
        params[name] = _read_parameter(entry, name, value, f"{where}.params.{name}", members_in_ensemble)
    require_one_name_each(entry, params, f"{where}.params")

    params = with_model_classes(entry, entry.adapter.from_json(params), as_written=True, in_ensemble=in_ensemble)
    call = call_of(entry, params, as_written=True)
    node = replace(call, gives_frames="output" in tree, where=where)
    if any(is_sampler(step) for step in listed_steps(node, "steps")):
        return replace(node, cls=SAMPLING_PIPELINE)
    return node


def require_one_name_each(entry: Estimator, params: dict[str, Any], where: str) -> None:
    """Refuse a parameter that is given under two of its names."""
    given_as: dict[str, str] = {}
    for name in params:
        first_name = given_as.setdefault(entry.adapter.usual_name(name), name)
        if first_name != name:
            message = f"{first_name} and {name} are two names for one parameter."
            raise Invalid("conflicting_fields", message, remedy="Give one of them.", field=f"{where}.{name}")


def listed_class(name: str, where: str) -> Estimator:
    """Look up a class that a pipeline may hold, or refuse its name."""
    if name in classes() and not classes()[name].adapter.takes_time:
        return classes()[name]

    similar = nearest(name, classes(), likeness=0.85)
    if name.endswith("SearchCV"):
        remedy = "Describe the search in the model's `tune`."
    elif similar:
        remedy = f"Did you mean {quoted(similar)}?"
    else:
        remedy = "See `classes` in /v1/catalog, or train the model yourself as a foldwise.External."
    message = f"A pipeline cannot hold {quoted(name)}."
    raise Invalid("unknown_estimator", message, remedy=how_to_get(name) or remedy, field=f"{where}.class")


def _check_form(tree: Any, where: str) -> Estimator:
    """Check that a tree is a call of a listed class with all that it needs, and return the class's entry."""
    if not isinstance(tree, dict) or not isinstance(tree.get("class"), str):
        raise malformed(f"{quoted(tree)} does not name a class.", where)

    params = tree.get("params", {})
    if tree.keys() - {"class", "params", "output"} or not isinstance(params, dict):
        raise malformed(f"{quoted(tree['class'])} may come with `params`, which is an object, and `output`.", where)

    entry = listed_class(tree["class"], where)
    if "output" in tree and (tree["output"] != "pandas" or not hasattr(entry.cls, "set_output")):
        raise malformed(f"{entry.name} cannot give that output.", f"{where}.output", "Give pandas, on a transformer.")
    for name in entry.required:
        if name not in params:
            raise malformed(f"{entry.name} needs {name}.", f"{where}.params", "Give it.")
    return entry


def _read_parameter(entry: Estimator, name: str, value: Any, where: str, in_ensemble: bool) -> Any:
    """Check one parameter of a class, and turn its JSON into the value that the class takes."""
    if entry.constraints is not None:
        # A library that accepts any value gets only listed ones. scikit-learn checks its own once they are built.
        entry.check_parameter(name, value, in_pipeline=True, field=where)
        return as_python(value)

    entry.require_parameter(name, in_pipeline=True, field=where)
    if name in STEP_LISTS:
        return _read_steps(value, STEP_LISTS[name], where, in_ensemble)
    if name in ("kw_args", "inv_kw_args") and isinstance(value, dict):
        _check_function_arguments(value, where)
    if name == "dtype" and isinstance(value, str):
        value = {"function": value}
    # The keys of these are the caller's own words, which may well be `class` or `function`.
    if isinstance(value, dict) and all(isinstance(item, int | float) for item in value.values()):
        return value

    parsed = _read_value(value, where, in_ensemble)
    if family_of(parsed) == "group_splitter":
        return FromTraining("folds_of", (parsed,))
    if name == "score_func" and isinstance(parsed, Importable):
        return reproducible(parsed)
    if isinstance(parsed, list) and isinstance(entry.defaults[name], tuple):
        return tuple(parsed)
    return parsed


def _check_function_arguments(arguments: dict[str, Any], where: str) -> None:
    for name in sorted(arguments):
        if name not in FUNCTION_ARGUMENTS:
            raise unknown("argument", name, FUNCTION_ARGUMENTS, field=where)


def _read_steps(steps: Any, form: tuple[str, ...], where: str, in_ensemble: bool) -> list[tuple[Any, ...]]:
    """Read a list of named steps. `form` names the parts of one step, as in `STEP_LISTS`."""
    remedy = f"Give a list of [{', '.join(form)}], each with a name of its own that has no double underscore."
    if not isinstance(steps, list) or not steps:
        raise malformed("There are no steps.", where, remedy)

    by_name: dict[str, tuple[Any, ...]] = {}
    for position, written in enumerate(steps):
        step_path = f"{where}.{position}"
        if not isinstance(written, list) or len(written) != len(form) or not isinstance(written[0], str):
            raise malformed(f"{quoted(written)} is not a step.", step_path, remedy)

        name, step, *columns = written
        if name in by_name or "__" in name:
            raise malformed(f"A step cannot be named {quoted(name)} here.", f"{step_path}.0", remedy)
        if step not in ("passthrough", "drop", None):
            step = read_node(step, f"{step_path}.1", in_ensemble=in_ensemble)
        columns = [_read_value(selection, f"{step_path}.2", in_ensemble) for selection in columns]
        by_name[name] = (name, step, *columns)
    return list(by_name.values())


def _read_value(value: Any, where: str, in_ensemble: bool) -> Any:
    match value:
        case {"class": _}:
            return read_node(value, where, in_ensemble=in_ensemble)
        case {"call": _}:
            return read_call(value, where)
        case {"function": name}:
            if not isinstance(name, str) or name not in functions():
                raise unknown("function", str(name), functions(), field=where)
            return functions()[name]
        case {"float": "nan" | "inf" | "-inf"}:
            return as_python(value)
        case {"slice": [_, _, _] as bounds} if all(isinstance(bound, int | str | None) for bound in bounds):
            return Importable("builtins", "slice")(*bounds)
        case dict():
            return {name: _read_value(item, f"{where}.{name}", in_ensemble) for name, item in value.items()}
        case list():
            return [_read_value(item, f"{where}.{position}", in_ensemble) for position, item in enumerate(value)]
    return value
