"""Uses two private parts of scikit-learn: its checks of parameters, and its compiled builder of trees.

Private modules can change in any release, so they are used only on the versions listed here. On another version,
values are checked by the fit, and forests are grown by their own `fit`.
"""

from collections.abc import Iterator, Mapping
from numbers import Integral, Real
from typing import Any, Protocol

import numpy as np
import sklearn

from foldwise.core.data.arrays import Array, Floats
from foldwise.core.data.parameters import BOOLEAN, BY_LABEL, NULL, NUMBERS, Allowed

KNOWN_VERSION = sklearn.__version__.startswith(("1.8.", "1.9."))

MAX_INT32 = np.iinfo(np.int32).max
# The parameters of a forest that `grow_trees` honours. All others must have their defaults.
TREE_PARAMETERS = {
    "bootstrap",
    "criterion",
    "max_depth",
    "max_features",
    "min_impurity_decrease",
    "min_samples_leaf",
    "min_samples_split",
    "n_estimators",
    "random_state",
}
TREE_CRITERIA = ("gini", "entropy", "log_loss", "squared_error")
# The JSON schema for each of scikit-learn's simple constraints.
_SCHEMAS: dict[object, Mapping[str, Any]] = {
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


class CompiledTree(Protocol):
    """What a fitted decision tree holds as its `tree_`."""

    def predict(self, matrix: Array, /) -> Floats:
        """Give each row of a float32 matrix its leaf's class shares, or its leaf's mean as a single column."""


def declared_constraints(cls: type) -> Mapping[str, Any]:
    """Give the values that a class allows for each parameter, in scikit-learn's notation."""
    return getattr(cls, "_parameter_constraints", {})


def validate(made: Any) -> None:
    """Have an estimator check its own parameters, as its `fit` would. It raises ValueError for a wrong one."""
    if KNOWN_VERSION and declared_constraints(type(made)):
        made._validate_params()


def allowed_by(constraints: object) -> list[Allowed] | None:
    """Translate one parameter's constraints from scikit-learn's notation. The list may hold some in ours already.

    Give None if the parameter has no list of constraints, or if this version's notation is not known.
    """
    if not isinstance(constraints, list):
        return None

    allowed = []
    for constraint in constraints:
        if isinstance(constraint, Allowed):
            allowed.append(constraint)
        elif KNOWN_VERSION:
            allowed.append(_translate(constraint))
        else:
            return None
    return allowed


def _translate(constraint: object) -> Allowed:
    from sklearn.utils._param_validation import make_constraint

    checker = make_constraint(constraint)

    def is_satisfied_by(value: object) -> bool:
        try:
            return bool(checker.is_satisfied_by(value))
        except (TypeError, OverflowError):
            return False

    return Allowed(str(checker), _json_schema(constraint), is_satisfied_by)


def _json_schema(constraint: object) -> dict[str, Any]:
    """Describe a constraint as a JSON schema, which is empty if JSON cannot carry such a value."""
    from sklearn.utils._param_validation import Interval, Options

    if isinstance(constraint, Interval):
        return _interval_schema(constraint)
    if isinstance(constraint, Options):
        options = [option for option in constraint.options if isinstance(option, str | int) and option != "precomputed"]
        return {"enum": sorted(options)} if options else {}
    return dict(_SCHEMAS.get(constraint, {}))


def _interval_schema(interval: Any) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": "integer" if interval.type is Integral else "number"}

    # A bound may be one of numpy's numbers, which `item` turns into Python's.
    if interval.left is not None and np.isfinite(interval.left):
        keyword = "minimum" if interval.closed in ("left", "both") else "exclusiveMinimum"
        schema[keyword] = np.array(interval.left).item()
    if interval.right is not None and np.isfinite(interval.right):
        keyword = "maximum" if interval.closed in ("right", "both") else "exclusiveMaximum"
        schema[keyword] = np.array(interval.right).item()
    return schema


def can_grow_trees(params: Mapping[str, Any], defaults: Mapping[str, Any]) -> bool:
    """Say whether `grow_trees` gives the trees of a forest with these parameters.

    It does not prune, and takes no limit that is given as a fraction of the rows or as a number of leaves.
    """
    if not KNOWN_VERSION:
        return False
    for name, value in params.items():
        if name not in TREE_PARAMETERS and value != defaults[name]:
            return False

    limits_are_counts = isinstance(params["min_samples_leaf"], int) and isinstance(params["min_samples_split"], int)
    return limits_are_counts and params["criterion"] in TREE_CRITERIA


def grow_trees(
    matrix: Array, y: Array, classes: int, params: Mapping[str, Any], *, splitter: str
) -> Iterator[CompiledTree]:
    """Grow a forest's trees with scikit-learn's compiled builder, from the seeds that the forest would give them.

    On a small table, three quarters of a forest's time goes to cloning and validating each tree, which this skips.
    `classes` is the number of classes in `y`, which is 0 for a regression forest.
    """
    from sklearn.tree import _classes as sklearn_trees

    rows, columns = matrix.shape
    # The builder can learn several targets at once, so it takes `y` as a matrix, and a count of classes for each.
    target_count = 1
    targets = np.ascontiguousarray(y[:, np.newaxis], dtype=float)
    class_counts = np.array([max(classes, 1)], dtype=np.intp)

    criterion_name = params["criterion"]
    if criterion_name in sklearn_trees.CRITERIA_CLF:
        criterion = sklearn_trees.CRITERIA_CLF[criterion_name](target_count, class_counts)
    else:
        criterion = sklearn_trees.CRITERIA_REG[criterion_name](target_count, rows)

    splitter_class = sklearn_trees.DENSE_SPLITTERS[splitter]
    max_features = _features_per_split(params["max_features"], columns)
    max_depth = params["max_depth"] or MAX_INT32
    min_samples_leaf = params["min_samples_leaf"]
    min_samples_split = max(params["min_samples_split"], 2 * min_samples_leaf)
    min_weight_leaf = 0.0
    min_impurity_decrease = params["min_impurity_decrease"]
    monotonic_constraints = None
    missing_value_mask = None

    forest_random = np.random.RandomState(params["random_state"])
    # This is seeded again for each use, which is quicker than making a new one.
    tree_random = np.random.RandomState(0)
    for _ in range(params["n_estimators"]):
        seed = forest_random.randint(MAX_INT32)

        # A bootstrap sample is given as weights: how often each row was drawn.
        sample_weight = None
        if params["bootstrap"]:
            tree_random.seed(seed)
            drawn_rows = tree_random.randint(0, rows, size=rows)
            sample_weight = np.bincount(drawn_rows, minlength=rows).astype(float)

        tree_random.seed(seed)
        node_splitter = splitter_class(
            criterion, max_features, min_samples_leaf, min_weight_leaf, tree_random, monotonic_constraints
        )
        builder = sklearn_trees.DepthFirstTreeBuilder(
            node_splitter, min_samples_split, min_samples_leaf, min_weight_leaf, max_depth, min_impurity_decrease
        )
        tree = sklearn_trees.Tree(columns, class_counts, target_count)
        builder.build(tree, matrix, targets, sample_weight, missing_value_mask)
        yield tree


def _features_per_split(max_features: str | float | None, columns: int) -> int:
    """Turn a forest's `max_features` into a number of columns, as scikit-learn does."""
    if max_features is None:
        return columns
    if isinstance(max_features, int):
        return max_features

    if max_features == "sqrt":
        count = np.sqrt(columns)
    elif max_features == "log2":
        count = np.log2(columns)
    else:
        count = float(max_features) * columns
    return max(int(count), 1)
