"""All use of scikit-learn's private modules.

On a version that is not listed here it steps aside: values are then checked by the fit, and forests use `fit`.
"""

from collections.abc import Iterator, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import sklearn

from foldwise.core.data.arrays import Array
from foldwise.core.data.parameters import BOOLEAN, BY_LABEL, NULL, NUMBERS, Allowed

KNOWN_VERSION = sklearn.__version__.startswith(("1.8.", "1.9."))

LARGEST = np.iinfo(np.int32).max
TREE_PARAMETERS = {
    *("n_estimators", "criterion", "max_depth", "max_features", "bootstrap", "random_state"),
    *("min_samples_leaf", "min_samples_split", "min_impurity_decrease"),
}
_SCHEMAS: dict[Any, Mapping[str, Any]] = {
    None: NULL.schema,
    "boolean": BOOLEAN.schema,
    bool: BOOLEAN.schema,
    "array-like": NUMBERS.schema,
    "random_state": {"type": ["integer", "null"], "minimum": 0, "maximum": 2**32 - 1},
    dict: BY_LABEL.schema,
    str: {"type": "string"},
    Integral: {"type": "integer"},
    Real: {"type": "number"},
}


def declared_constraints(cls: type) -> Mapping[str, Any]:
    return getattr(cls, "_parameter_constraints", {})


def validate(made: Any) -> None:
    """Has an object check its own parameters, as its `fit` would. It raises ValueError."""
    if KNOWN_VERSION and declared_constraints(type(made)):
        made._validate_params()


def allowed_by(constraints: Any) -> list[Allowed] | None:
    """From scikit-learn's notation, which a list may mix with ours."""
    if not isinstance(constraints, list) or not (KNOWN_VERSION or all(isinstance(one, Allowed) for one in constraints)):
        return None
    return [one if isinstance(one, Allowed) else _allowed(one) for one in constraints]


def _allowed(constraint: Any) -> Allowed:
    from sklearn.utils._param_validation import Interval, Options, make_constraint

    made = make_constraint(constraint)
    schema: dict[str, Any]
    if isinstance(constraint, Interval):
        schema = {"type": "integer" if constraint.type is Integral else "number"}
        for side, name in (("left", "minimum"), ("right", "maximum")):
            if (bound := getattr(constraint, side)) is not None and np.isfinite(bound):
                schema[name if constraint.closed in (side, "both") else f"exclusive{name.title()}"] = np.array(
                    bound
                ).item()
    elif isinstance(constraint, Options):
        options = [one for one in constraint.options if isinstance(one, str | int) and one != "precomputed"]
        schema = {"enum": sorted(options)} if options else {}
    else:
        schema = dict(_SCHEMAS.get(constraint, {}))

    def test(value: Any) -> bool:
        try:
            return bool(made.is_satisfied_by(value))
        except (TypeError, OverflowError):
            return False

    return Allowed(str(made), schema, test)


def can_grow_trees(params: Mapping[str, Any], defaults: Mapping[str, Any]) -> bool:
    """Not with pruning, or with limits that are given as fractions or as a number of leaves."""
    return (
        KNOWN_VERSION
        and all(name in TREE_PARAMETERS or value == defaults[name] for name, value in params.items())
        and params["criterion"] in ("gini", "entropy", "log_loss", "squared_error")
        and isinstance(params["min_samples_leaf"] + params["min_samples_split"], int)
    )


def grow_trees(matrix: Array, y: Array, classes: int, params: Mapping[str, Any], *, splitter: str) -> Iterator[Any]:
    """A forest's trees straight from the compiled builder, with the seeds that the forest would give them.

    On a small table, three quarters of a forest's time goes to cloning and validating each tree.
    """
    from sklearn.tree import _classes as trees

    y, sizes = np.ascontiguousarray(y[:, None], dtype=float), np.array([classes or 1], dtype=np.intp)
    (rows, width), leaf, wanted = matrix.shape, params["min_samples_leaf"], params["max_features"]
    criterion = (trees.CRITERIA_CLF if classes else trees.CRITERIA_REG)[params["criterion"]](
        1, sizes if classes else rows
    )
    if isinstance(wanted, str):
        wanted = max(int(np.sqrt(width) if wanted == "sqrt" else np.log2(width)), 1)
    features = max(int(wanted * width), 1) if isinstance(wanted, float) else wanted or width
    limits = max(params["min_samples_split"], 2 * leaf), leaf, 0.0, params["max_depth"] or LARGEST
    seeds, state = np.random.RandomState(params["random_state"]), np.random.RandomState(0)
    for _ in range(params["n_estimators"]):
        seed, drawn = seeds.randint(LARGEST), None
        if params["bootstrap"]:
            state.seed(seed)
            drawn = np.bincount(state.randint(0, rows, rows), minlength=rows).astype(float)
        state.seed(seed)
        splits = trees.DENSE_SPLITTERS[splitter](criterion, features, leaf, 0.0, state, None)
        tree = trees.Tree(width, sizes, 1)
        trees.DepthFirstTreeBuilder(splits, *limits, params["min_impurity_decrease"]).build(
            tree, matrix, y, drawn, None
        )
        yield tree
