"""Counts the operations of scikit-learn's estimators."""

import math
from itertools import pairwise

import numpy as np

from foldwise.core.models.libraries.adapter import Params
from foldwise.core.models.libraries.work import FitSize, Work, of_family

# A network that has not converged by then mostly stops for lack of progress.
USUAL_EPOCHS = 300
BATCH_ROWS = 200


def iterative(size: FitSize) -> Work:
    """Count the work of a linear model's solver. The prices hold the usual number of iterations."""
    return of_family(
        "iterative",
        fit=1,
        weight=size.columns * size.outputs,
        row=size.rows * size.outputs,
        cell=size.cells,
        cell_of_output=size.cells * size.outputs,
    )


def network(params: Params, size: FitSize) -> Work:
    hidden = np.ravel(params["hidden_layer_sizes"]).tolist()
    layers = [size.columns * size.density, *hidden, size.outputs]
    weights = sum(inputs * units for inputs, units in pairwise(layers))

    has_batches = params["solver"] != "lbfgs"
    epochs = min(params["max_iter"], USUAL_EPOCHS) if has_batches else params["max_iter"]
    batch_rows = BATCH_ROWS if params["batch_size"] == "auto" else params["batch_size"]
    updates = epochs * math.ceil(size.rows / batch_rows) if has_batches else epochs
    return of_family(
        "network" if has_batches else "network_lbfgs",
        fit=1,
        layer_update=updates * len(layers),
        weight_update=updates * weights,
        row_unit=epochs * size.rows * sum(hidden),
        row_of_class=epochs * size.rows * size.classes,
        row_weight=epochs * size.rows * weights,
    )


def kernel_machine(params: Params, size: FitSize) -> Work:
    # Probabilities are calibrated by a five-fold cross-validation.
    fits = 4 if params.get("probability") is True else 1
    pairs = fits * size.rows * (size.rows + size.predicted)
    # The solver takes longer with a weaker penalty, and once the kernel no longer fits its cache.
    passes = math.sqrt(min(params.get("C", 1), 1000)) * (1 + size.rows / 10_000)
    return of_family(
        "kernel_classes" if size.predicts_classes else "kernel_numbers",
        fit=fits,
        pair=pairs,
        pair_column=pairs * size.columns * size.density,
        pair_pass=pairs * passes,
    )


def exact_trees(params: Params, size: FitSize, *, trees: float, family: str = "sorted_trees") -> Work:
    """Count the work of trees that look at every row of a node."""
    leaves = size.rows / _count(params.get("min_samples_leaf") or 1, of=size.rows)
    most_depth = min(params.get("max_depth") or 40, 40)
    most_leaves = params.get("max_leaf_nodes") or leaves
    leaves = min(leaves, most_leaves, 2**most_depth)
    depth = min(params.get("max_depth") or math.inf, 1.3 * math.log2(leaves + 1))

    share = _columns_tried(params.get("max_features"), size.columns) / max(size.columns, 1)
    row_levels = trees * size.rows * depth
    return of_family(
        family,
        fit=1,
        tree=trees,
        # A tree of classes ends at nodes that are pure, and so has far fewer.
        leaf_of_number=trees * leaves * (not size.predicts_classes),
        leaf_class=trees * leaves * size.classes,
        row_level=row_levels,
        cell_level=row_levels * size.columns * share * math.sqrt(size.density),
        sorted_cell=row_levels * size.continuous * share * math.log2(size.rows + 1),
    )


def _columns_tried(max_features: object, columns: float) -> float:
    if isinstance(max_features, str):
        return math.sqrt(columns)
    if isinstance(max_features, int | float):
        return min(_count(max_features, of=columns), columns)
    return columns


def _count(number: float, *, of: float) -> float:
    """Read a parameter that is a count if it is whole, and otherwise a share."""
    return max(number * of if isinstance(number, float) else number, 1)
