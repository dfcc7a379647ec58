"""Reads a caller's `pipeline` into a tree. Every class and function comes from the catalogue, by its name alone."""

from dataclasses import replace
from typing import Any

from foldwise.core.data.parameters import check_parameter, require_parameter
from foldwise.core.models.libraries.catalog import classes, functions, missing_library
from foldwise.core.models.libraries.estimator import Estimator
from foldwise.core.models.libraries.tree import FromTraining, Name, Node
from foldwise.core.models.preprocessing import PIPELINE, reproducible, seeded, with_class_numbers
from foldwise_client.errors import Invalid, nearest, quoted, unknown

SAMPLING_PIPELINE = Name("imblearn.pipeline", "Pipeline", alias="SamplingPipeline")
# The parameters that list named steps, with the form of one step.
STEP_LISTS = {
    **dict.fromkeys(("steps", "transformer_list", "estimators"), ("name", "step")),
    "transformers": ("name", "step", "columns"),
}
# Others, such as `out` and `copy`, would write into rows that several models share.
FUNCTION_ARGUMENTS = ("a_min", "a_max", "min", "max", "nan", "posinf", "neginf", "axis", "keepdims")
# scikit-learn's defaults. Until a stack has one, it does not say that it can predict.
FINAL_ESTIMATORS = {"StackingClassifier": "LogisticRegression", "StackingRegressor": "RidgeCV"}
FORM = 'Write it as {"class": NAME, "params": {...}}.'


def malformed(message: str, where: str, remedy: str = FORM) -> Invalid:
    return Invalid("invalid_pipeline", message, remedy=remedy, field=where)


def entry_of(node: Node) -> Estimator | None:
    """None for the few calls that the service itself puts into a tree."""
    return classes().get(node.cls.name)


def is_sampler(step: object) -> bool:
    return isinstance(step, Node) and (entry := entry_of(step)) is not None and entry.family == "sampler"


def read_node(tree: Any, where: str) -> Node:
    if not isinstance(tree, dict) or not isinstance(name := tree.get("class"), str):
        raise malformed(f"{quoted(tree)} does not name a class.", where)
    params = tree.get("params", {})
    if tree.keys() - {"class", "params", "output"} or not isinstance(params, dict):
        raise malformed(f"{quoted(name)} may come with `params`, which is an object, and `output`.", where)
    entry = _listed(name, where)
    if "output" in tree and (tree["output"] != "pandas" or not hasattr(entry.cls, "set_output")):
        raise malformed(f"{name} cannot give that output.", f"{where}.output", "Give pandas, on a transformer.")
    if absent := [one for one in entry.required if one not in params]:
        raise malformed(f"{name} needs {absent[0]}.", f"{where}.params", "Give it.")
    if name in FINAL_ESTIMATORS and params.get("final_estimator") is None:
        params = params | {"final_estimator": {"class": FINAL_ESTIMATORS[name]}}
    read = {key: _parameter(entry, key, value, f"{where}.params.{key}") for key, value in params.items()}
    require_one_name_each(entry, read, f"{where}.params")
    node = seeded(entry, with_class_numbers(entry, entry.adapter.normalised(read)))
    cls = SAMPLING_PIPELINE if any(is_sampler(step) for _, step in read.get("steps", ())) else node.cls
    return replace(node, cls=cls, gives_frames="output" in tree, where=where)


def require_one_name_each(entry: Estimator, params: dict[str, Any], where: str) -> None:
    usual: dict[str, str] = {}
    for name in params:
        if (first := usual.setdefault(entry.adapter.aliases.get(name, name), name)) != name:
            message = f"{first} and {name} are two names for one parameter."
            raise Invalid("conflicting_fields", message, remedy="Give one of them.", field=f"{where}.{name}")


def flattened(root: Node) -> list[Node]:
    """The steps that the rows pass through in turn. The last one predicts."""
    if root.cls not in (PIPELINE, SAMPLING_PIPELINE):
        return [root]
    *before, last = [step for _, step in root.params["steps"]]
    if not isinstance(last, Node):
        raise malformed("The last step must be a model.", f"{root.where}.params.steps.{len(before)}")
    steps = [*(step for step in before if isinstance(step, Node)), *flattened(last)]
    return [replace(one, gives_frames=True) if root.gives_frames and _sets_output(one) else one for one in steps]


def with_parameter(tree: Any, name: str, value: Any, where: str) -> Any:
    """A copy of the caller's tree with one `step__parameter` set, as scikit-learn's `set_params` would set it."""
    if not isinstance(tree, dict) or "class" not in tree:
        raise malformed(f"{quoted(tree)} has no parameter {quoted(name)}.", where, "Name a parameter of a class.")
    params, (first, _, rest) = dict(tree.get("params", {})), name.partition("__")
    known = list(_listed(tree["class"], where).pipeline_parameters)
    for key in STEP_LISTS.keys() & params.keys():
        known += [step[0] for step in params[key]]
        for at, (own, step, *columns) in enumerate(params[key]):
            if own == first:
                changed = [own, with_parameter(step, rest, value, where) if rest else value, *columns]
                return tree | {"params": params | {key: [*params[key][:at], changed, *params[key][at + 1 :]]}}
    if first not in known:
        raise unknown("parameter", first, known, field=where)
    return tree | {"params": params | {first: with_parameter(params.get(first), rest, value, where) if rest else value}}


def owner_of(tree: Any, name: str) -> Estimator:
    """The class whose parameter a `step__parameter` names."""
    for part in name.split("__")[:-1]:
        params = tree.get("params", {})
        tree = ({step[0]: step[1] for key in STEP_LISTS for step in params.get(key, ())} | params)[part]
    return classes()[tree["class"]]


def _sets_output(node: Node) -> bool:
    return hasattr(node.cls.load(), "set_output")


def _listed(name: str, where: str) -> Estimator:
    if name in classes() and not classes()[name].adapter.takes_time:
        return classes()[name]
    remedy = "See `classes` in /v1/catalog, or train the model yourself as a foldwise.External."
    if library := missing_library(name):
        remedy = f"Have the operator install {library} on the service."
    elif name.endswith("SearchCV"):
        remedy = "Describe the search in the model's `tune`."
    elif near := nearest(name, classes(), likeness=0.85):
        remedy = f"Did you mean {quoted(near)}?"
    raise Invalid("unknown_estimator", f"A pipeline cannot hold {quoted(name)}.", remedy=remedy, field=f"{where}.class")


def _parameter(entry: Estimator, name: str, value: Any, where: str) -> Any:
    require_parameter(entry.name, entry.pipeline_parameters, name, field=where)
    if entry.constraints is not None:
        # A library that accepts any value gets only listed ones. scikit-learn checks its own once they are built.
        check_parameter(entry.name, entry.pipeline_parameters, name, value, field=where)
        return value
    if name in STEP_LISTS:
        return _steps(value, STEP_LISTS[name], where)
    if name.endswith("kw_args") and isinstance(value, dict) and (others := value.keys() - set(FUNCTION_ARGUMENTS)):
        raise unknown("argument", min(others), FUNCTION_ARGUMENTS, field=where)
    if name == "dtype" and isinstance(value, str):
        value = {"function": value}
    # The keys of these are the caller's own words, which may well be `class` or `function`.
    if isinstance(value, dict) and all(isinstance(one, int | float) for one in value.values()):
        return value
    read = _value(value, where)
    if isinstance(read, Node) and (own := entry_of(read)) and own.family == "group_splitter":
        return FromTraining("folds_of", (read,))
    if name == "score_func" and isinstance(read, Name):
        return reproducible(read)
    return tuple(read) if isinstance(read, list) and isinstance(entry.defaults[name], tuple) else read


def _steps(steps: Any, form: tuple[str, ...], where: str) -> list[tuple[Any, ...]]:
    remedy = f"Give a list of [{', '.join(form)}], each with a name of its own that has no double underscore."
    if not isinstance(steps, list) or not steps:
        raise malformed("There are no steps.", where, remedy)
    read: dict[str, tuple[Any, ...]] = {}
    for at, one in enumerate(steps):
        if not isinstance(one, list) or len(one) != len(form) or not isinstance(one[0], str):
            raise malformed(f"{quoted(one)} is not a step.", f"{where}.{at}", remedy)
        name, step, *columns = one
        if name in read or "__" in name:
            raise malformed(f"A step cannot be named {quoted(name)} here.", f"{where}.{at}.0", remedy)
        step = step if step in ("passthrough", "drop", None) else read_node(step, f"{where}.{at}.1")
        read[name] = (name, step, *(_value(chosen, f"{where}.{at}.2") for chosen in columns))
    return list(read.values())


def _value(value: Any, where: str) -> Any:
    match value:
        case {"class": _}:
            return read_node(value, where)
        case {"function": name}:
            if not isinstance(name, str) or name not in functions():
                raise unknown("function", str(name), functions(), field=where)
            return functions()[name]
        case {"float": "nan" | "inf" | "-inf"}:
            return float(value["float"])
        case {"slice": [start, stop, step]} if all(isinstance(one, int | str | None) for one in (start, stop, step)):
            return Name("builtins", "slice")(start, stop, step)
        case dict():
            return {name: _value(item, f"{where}.{name}") for name, item in value.items()}
        case list():
            return [_value(item, f"{where}.{at}") for at, item in enumerate(value)]
    return value
