"""Reads the few calls that stand in a pipeline in place of a function, such as `itemgetter(["age"])`.

A model that is taken away is made of them, and it may be sent back. `methodcaller` could call any method of a data
frame, `to_csv` and `eval` among them, so each allowed form is spelled out here and all others are refused.
"""

from typing import Any

from foldwise.core.data.parameters import as_python
from foldwise.core.models.libraries.catalog import functions
from foldwise.core.models.libraries.tree import Importable, Node
from foldwise.core.models.preprocessing import DATE_PARTS
from foldwise_client.errors import Invalid, quoted

METHODCALLER = Importable("operator", "methodcaller")
# Others, such as `out` and `copy`, would write into rows that several models share.
FUNCTION_ARGUMENTS = ("a_min", "a_max", "min", "max", "nan", "posinf", "neginf", "axis", "keepdims")
SCORE_ARGUMENTS = ("random_state", "n_neighbors", "discrete_features", "center", "force_finite")


def read_call(call: dict[str, Any], where: str) -> Node:
    """Read `{"call": NAME, "args": [...], "params": {...}}`."""
    args = call.get("args", [])
    params = call.get("params", {})
    node = None
    if isinstance(args, list) and isinstance(params, dict):
        node = _allowed_call(call["call"], args, params, where)
    if node is None:
        message = f"A pipeline cannot hold this call of {quoted(call['call'])}."
        remedy = "Train the model yourself, as a foldwise.External."
        raise Invalid("unknown_function", message, remedy=remedy, field=where)
    return node


def _allowed_call(name: object, args: list[Any], params: dict[str, Any], where: str) -> Node | None:
    match name, args:
        case "itemgetter", [str() | list() as columns] if not params and all(isinstance(name, str) for name in columns):
            return Importable("operator", "itemgetter")(columns)
        case "attrgetter", [str(attribute)] if not params and attribute in [f"dt.{part}" for part in DATE_PARTS]:
            return Importable("operator", "attrgetter")(attribute)
        case "partial", [{"function": str(function)}] if function in functions():
            if params.keys() <= {*FUNCTION_ARGUMENTS, *SCORE_ARGUMENTS}:
                keywords = {keyword: as_python(value) for keyword, value in params.items()}
                return Importable("functools", "partial")(functions()[function], **keywords)
        case "Timestamp", [int(nanoseconds)] if params in ({}, {"tz": "UTC"}):
            return Importable("pandas", "Timestamp")(nanoseconds, **params)
        case "Timedelta", [int(nanoseconds)] if not params:
            return Importable("pandas", "Timedelta")(nanoseconds)
        case "methodcaller", [method, *method_args]:
            return _allowed_method(method, method_args, params, where)
    return None


def _allowed_method(method: object, args: list[Any], params: dict[str, Any], where: str) -> Node | None:
    match method, args:
        case "astype", ["float64" | "str"] if not params:
            return METHODCALLER(method, *args)
        case "fillna", [str() | int() | float()] if not params:
            return METHODCALLER(method, *args)
        case "map", [dict()] if not params:
            return METHODCALLER(method, *args)
        case "replace", [dict()] | [str(), _] if params in ({}, {"regex": True}):
            return METHODCALLER(method, *map(as_python, args), **params)
        case "apply", [{"function": "to_datetime"}] if params.keys() <= {"utc", "format"}:
            return METHODCALLER(method, functions()["to_datetime"], **params)
        case "apply", [{"call": "attrgetter" | "methodcaller"} as function] if not params:
            return METHODCALLER(method, read_call(function, where))
        case "sub" | "div", [{"call": "Timestamp" | "Timedelta"} as operand] if not params:
            return METHODCALLER(method, read_call(operand, where))
    return None
