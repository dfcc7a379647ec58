"""Follows a name such as `model__C` through a caller's `pipeline`, as scikit-learn's `set_params` would."""

from typing import Any

from foldwise.core.models.libraries.catalog import classes
from foldwise.core.models.libraries.estimator import Estimator
from foldwise.core.models.pipelines import listed_class
from foldwise.core.models.steps import STEP_LISTS, malformed
from foldwise_client.errors import quoted, unknown


def with_parameter(tree: Any, name: str, value: Any, where: str) -> dict[str, Any]:
    """Copy the caller's JSON tree, with one parameter or step set to a new value."""
    if not isinstance(tree, dict) or "class" not in tree:
        raise malformed(f"{quoted(tree)} has no parameter {quoted(name)}.", where, "Name a parameter of a class.")

    first_name, _, rest_of_name = name.partition("__")
    params = dict(tree.get("params", {}))
    valid_names = list(listed_class(tree["class"], where).pipeline_parameters)

    def changed(current: Any) -> Any:
        return with_parameter(current, rest_of_name, value, where) if rest_of_name else value

    for list_name in STEP_LISTS.keys() & params.keys():
        steps = list(params[list_name])
        for position, (step_name, step, *columns) in enumerate(steps):
            valid_names.append(step_name)
            if step_name == first_name:
                steps[position] = [step_name, changed(step), *columns]
                params[list_name] = steps
                return tree | {"params": params}

    if first_name not in valid_names:
        raise unknown("parameter", first_name, valid_names, field=where)
    params[first_name] = changed(params.get(first_name))
    return tree | {"params": params}


def owner_of(tree: Any, name: str) -> Estimator:
    """Find the class whose parameter the name ends in."""
    *path, _ = name.split("__")
    for part in path:
        params = tree.get("params", {})
        steps_by_name: dict[str, Any] = {}
        for list_name in STEP_LISTS:
            for step_name, step, *_ in params.get(list_name, ()):
                steps_by_name[step_name] = step
        tree = params[part] if part in params else steps_by_name[part]
    return classes()[tree["class"]]
