"""How often a wrapper, such as `BaggingClassifier`, fits what it holds, and on how many of the rows."""

from typing import Any, NamedTuple

from foldwise.core.models.libraries.adapter import Params
from foldwise.core.models.libraries.catalog import classes, params_in_effect
from foldwise.core.models.libraries.tree import FromTraining, Node, children
from foldwise.core.models.libraries.work import FitSize

DEFAULT_FOLDS = 5
# These wrappers stop once they have converged, which they mostly do by then.
USUAL_IMPUTATION_ROUNDS = 10
USUAL_RANSAC_TRIALS = 100


class InnerFit(NamedTuple):
    """Fits of one estimator that a wrapper holds."""

    node: Node
    times: float
    size: FitSize


def inner_fits(wrapper: Node, size: FitSize) -> list[InnerFit]:
    """List the fits that one fit of the wrapper makes. A class that holds nothing makes none."""
    params = params_in_effect(wrapper)
    name = wrapper.cls.name
    if name.startswith("Stacking"):
        return _of_stacking(wrapper, params, size)
    if name == "ColumnTransformer":
        return _of_columns(wrapper, size)

    held = _held(wrapper) or _default_held(name, size)
    times, inner_size = _repeats(name, params, size)
    return [InnerFit(node, times, inner_size) for node in held]


def _repeats(name: str, params: Params, size: FitSize) -> tuple[float, FitSize]:
    """Give how often each held estimator is fitted, and on what."""
    folds = _folds(params.get("cv"))
    on_folds = size._replace(rows=size.rows * (folds - 1) / folds)
    two_classes = size._replace(classes=2)

    match name:
        case "CalibratedClassifierCV":
            refits = params["ensemble"] is False
            return folds + refits, on_folds
        case "OneVsRestClassifier":
            return size.outputs, two_classes
        case "OneVsOneClassifier":
            pairs = size.classes * (size.classes - 1) / 2
            return max(pairs, 1), two_classes._replace(rows=2 * size.rows / max(size.classes, 2))
        case "RFE":
            kept = _amount(params["n_features_to_select"], of=size.columns, default=size.columns / 2)
            return _eliminations(params, size, kept), size.with_columns((size.columns + kept) / 2)
        case "RFECV":
            eliminations = _eliminations(params, size, params["min_features_to_select"])
            return (folds + 1) * eliminations, on_folds.with_columns(size.columns / 2)
        case "SequentialFeatureSelector":
            return folds * _selection_trials(params, size), on_folds.with_columns(size.columns / 2)
        case "IterativeImputer":
            rounds = min(params["max_iter"], USUAL_IMPUTATION_ROUNDS)
            return rounds * size.columns, size._replace(predicts_classes=False, classes=0)
        case "RANSACRegressor":
            return min(params["max_trials"], USUAL_RANSAC_TRIALS), size._replace(rows=size.columns + 1)

    if "n_estimators" in params:
        rows = _amount(params.get("max_samples"), of=size.rows, default=size.rows)
        return params["n_estimators"] or 1, size._replace(rows=rows)
    return 1, size


def _of_stacking(wrapper: Node, params: Params, size: FitSize) -> list[InnerFit]:
    """The members are cross-validated and then fitted again. The final estimator learns from their predictions."""
    members = _held(wrapper.params.get("estimators"))
    fits = [InnerFit(member, _folds(params["cv"]) + 1, size) for member in members]
    predictions = size.with_columns(len(members) * size.outputs)
    return fits + [InnerFit(final, 1, predictions) for final in _held([wrapper.params.get("final_estimator")])]


def _of_columns(wrapper: Node, size: FitSize) -> list[InnerFit]:
    """Each transformer gets the columns that it lists, or else an equal share."""
    transformers = wrapper.params["transformers"]
    fits = []
    for _, step, selection in transformers:
        columns = len(selection) if isinstance(selection, list) else size.columns / len(transformers)
        fits += [InnerFit(node, 1, size.with_columns(columns)) for node in _held([step])]
    return fits + [InnerFit(node, 1, size) for node in _held([wrapper.params.get("remainder")])]


def _held(value: Any) -> list[Node]:
    """List the estimators that a value holds directly, or in its lists. Splitters and kernels are not fitted."""
    held = []
    for child in children(value):
        if not isinstance(child, Node):
            held += _held(child)
        elif child.cls.name in classes() and hasattr(classes()[child.cls.name].cls, "fit"):
            held.append(child)
    return held


def _default_held(name: str, size: FitSize) -> list[Node]:
    """Give what a wrapper fits if it is given no estimator, or one of about the same cost."""
    tree = "DecisionTreeClassifier" if size.predicts_classes else "DecisionTreeRegressor"
    defaults = {
        "BaggingClassifier": tree,
        "BaggingRegressor": tree,
        "BalancedBaggingClassifier": tree,
        "BalancedRandomForestClassifier": tree,
        "EasyEnsembleClassifier": "AdaBoostClassifier",
        "CalibratedClassifierCV": "LinearSVC",
        "IterativeImputer": "BayesianRidge",
        "RANSACRegressor": "LinearRegression",
    }
    return [Node(classes()[defaults[name]].path)] if name in defaults else []


def _folds(cv: object) -> int:
    """Count the splits of a wrapper's `cv`, which is a number, a splitter or left out."""
    if isinstance(cv, FromTraining) and cv.args:
        return _folds(cv.args[0])
    if isinstance(cv, Node):
        params = params_in_effect(cv)
        return max(int(params.get("n_splits", DEFAULT_FOLDS) * params.get("n_repeats", 1)), 2)
    return cv if isinstance(cv, int) else DEFAULT_FOLDS


def _amount(value: object, *, of: float, default: float) -> float:
    """Read a parameter that is a count if it is whole, and a share if it is a fraction."""
    if isinstance(value, float):
        return value * of
    return min(value, of) if isinstance(value, int) else default


def _eliminations(params: Params, size: FitSize, kept: float) -> float:
    step = params["step"]
    dropped_at_once = max(step * size.columns if step < 1 else step, 1)
    return float(1 + max(size.columns - kept, 0) / dropped_at_once)


def _selection_trials(params: Params, size: FitSize) -> float:
    """Count the sets of columns that are tried: at each step, one for every column that is left."""
    kept = _amount(params["n_features_to_select"], of=size.columns, default=size.columns / 2)
    steps = kept if params["direction"] == "forward" else size.columns - kept
    if params["tol"] is not None:
        # It may stop after any step.
        steps = min(steps, 1)
    return max(steps * (size.columns - (steps - 1) / 2), 1)
