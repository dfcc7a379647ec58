"""Counts the work of one fit of a model spec: its preprocessing, its estimator, and all that wrappers fit inside."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from foldwise.core.data.column_sizes import ColumnSize
from foldwise.core.models.libraries.catalog import entry_of, family_of, params_in_effect
from foldwise.core.models.libraries.tree import Node, nodes
from foldwise.core.models.libraries.work import MANY_VALUES, FitSize, Work, of_family
from foldwise.core.models.preprocessing import DATE_PARTS, MAX_DENSE_WORDS, MAX_ONE_HOT_LEVELS
from foldwise.core.models.spec import ModelSpec
from foldwise.core.models.steps import is_pipeline, listed_steps
from foldwise.core.models.wrappers import inner_fits
from foldwise.core.tasks.task import Task

# A column of which nothing is known.
UNKNOWN = ColumnSize("number", MANY_VALUES)
# In a column of text that the request does not mark as such.
USUAL_WORDS = 30
# Counts stop growing here, so that they stay finite however deep the nesting is.
HUGE = 1e30
# The months, the days of the week and the hours, where dates are one-hot encoded.
DATE_LEVELS = 12 + 7 + 24
# Each part of a date has a pipeline of its own.
SMALL_FITS_FOR_DATE_PARTS = 15
# These solve a system with a column for each row, about this many times.
SOLVES_OF_A_KERNEL = {"KernelRidge": 1, "GaussianProcessRegressor": 20, "GaussianProcessClassifier": 40}


@dataclass
class Tally:
    """What has been counted so far."""

    operations: Counter[str] = field(default_factory=Counter)
    fits: float = 0
    """Calls of `fit`, at every depth."""

    def add(self, work: Work, times: float = 1) -> None:
        for operation, count in work.items():
            self.operations[operation] += count * times  # type: ignore[assignment]


def count_fit(
    spec: ModelSpec, column_sizes: Mapping[str, ColumnSize], *, rows: float, predicted: float, task: Task
) -> Tally:
    """Count one fit on this many rows, with its predictions."""
    columns = [column_sizes.get(name, UNKNOWN) for name in spec.features]
    steps = [step for _, step in spec.transformers]
    reading_steps = [spec.pipeline] if spec.takes_frame else steps[:1]
    without_columns = FitSize(rows, 0, 0, task.predicts_classes, len(task.labels), predicted)
    size = _encoded(columns, nodes(reading_steps), without_columns)

    tally = Tally()
    if spec.date_parts:
        dates = sum(column.type == "datetime" for column in columns)
        is_one_hot = any(step.cls.name == "OneHotEncoder" for step in nodes(reading_steps))
        size = size._replace(columns=size.columns + dates * (len(DATE_PARTS) + is_one_hot * DATE_LEVELS))
        tally.add(of_family("direct", fit=SMALL_FITS_FOR_DATE_PARTS))
    tally.add(_preprocessing(spec, columns, size))
    further_steps = steps if spec.takes_frame else steps[1:]
    _count_steps([*further_steps, spec.model], size, 1, tally)
    return tally


def _encoded(columns: list[ColumnSize], steps: list[Node], size: FitSize) -> FitSize:
    """Give the size of the matrix that these steps make of the table's columns."""
    by_class = {step.cls.name: step for step in steps}
    vectorizer = next((step for step in steps if family_of(step) == "text_vectorizer"), None)

    width = 0.0
    continuous = 0.0
    stored = 0.0
    for column in columns:
        if vectorizer is not None and (column.words or len(columns) == 1):
            words = column.words or USUAL_WORDS
            vocabulary = _vocabulary(vectorizer, words * size.rows)
            width += vocabulary
            is_dense = vocabulary == MAX_DENSE_WORDS
            stored += vocabulary if is_dense else min(words, vocabulary)
            continue

        made = 1
        if column.type == "category" and "OneHotEncoder" in by_class:
            most_levels = by_class["OneHotEncoder"].params.get("max_categories") or 20 * MAX_ONE_HOT_LEVELS
            made = min(column.distinct, most_levels)
        else:
            if column.type == "category" and "TargetEncoder" in by_class:
                made = size.outputs
            continuous += made * min(column.distinct / MANY_VALUES, 1)
        width += made
        stored += made

    width = max(width, 1)
    return size._replace(columns=width, continuous=continuous, density=max(stored, 1) / width)


def _vocabulary(vectorizer: Node, words: float) -> float:
    """Guess how many different words there are among so many, by Heaps's law."""
    different = min(words, 20 * math.sqrt(words))
    return min(different, vectorizer.params.get("max_features") or different)


def _preprocessing(spec: ModelSpec, columns: list[ColumnSize], size: FitSize) -> Work:
    """Count the default preprocessing, or the making of a pipeline's data frame."""
    rows = size.rows + size.predicted
    categories = sum(column.type == "category" for column in columns)
    words = sum(column.words for column in columns)
    options = spec.default_preprocessing
    if options is not None and options.encode in ("one_hot", "native") and options.impute in ("median", "none"):
        # These options run in numpy, and far quicker than in a ColumnTransformer.
        return of_family("prepared", fit=1, category=categories, cell=rows * size.columns)

    return of_family(
        "transformed",
        fit=1,
        category=categories,
        cell=rows * size.columns * size.density,
        category_cell=rows * categories,
        word=rows * words,
    )


def _count_steps(steps: list[Node], size: FitSize, times: float, tally: Tally) -> None:
    for step in steps:
        _count_node(step, size, times, tally)
        size = _size_after(step, size)


def _count_node(node: Node, size: FitSize, times: float, tally: Tally) -> None:
    if is_pipeline(node):
        _count_steps(listed_steps(node, "steps"), size, times, tally)
        return

    entry = entry_of(node)
    if entry is None:
        return
    inside = inner_fits(node, size)
    tally.fits += times
    if inside:
        tally.add(of_family("direct", fit=1, cell=size.cells), times)
    elif entry.name in SOLVES_OF_A_KERNEL:
        kernel = size._replace(columns=size.rows, density=1.0)
        tally.add(entry.adapter.work({}, kernel), times * SOLVES_OF_A_KERNEL[entry.name])
    elif hasattr(entry.cls, "predict"):
        tally.add(entry.adapter.work(params_in_effect(node), size), times)
    else:
        tally.add(_transformer(node, size), times)

    if entry.family == "forest" and times > 1:
        # Inside a wrapper no shortcut grows its trees, and scikit-learn sets each one up as half a small fit.
        tally.add(of_family("direct", fit=params_in_effect(node)["n_estimators"] / 2), times)

    for inner in inside:
        _count_node(inner.node, inner.size, min(times * inner.times, HUGE), tally)


def _transformer(node: Node, size: FitSize) -> Work:
    """Count a step by the cells that it reads and writes. One that mixes columns also multiplies matrices."""
    after = _size_after(node, size)
    rows = size.rows + size.predicted
    mixes_columns = "n_components" in params_in_effect(node)
    products = rows * after.columns * (size.columns * size.density + after.columns) if mixes_columns else 0
    return of_family(
        "step",
        fit=1,
        cell=size.cells + after.cells,
        product=products,
        decomposition=after.columns**3 if mixes_columns else 0,
    )


def _size_after(step: Node, size: FitSize) -> FitSize:
    """Give the size of what a transformer makes. Most keep it."""
    params = params_in_effect(step)
    match step.cls.name, params:
        case "PolynomialFeatures", {"degree": int(degree)}:
            counted_degree = min(degree, 20)
            terms = math.comb(round(size.columns) + counted_degree, counted_degree)
            return size.with_columns(min(terms, HUGE))
        case "SplineTransformer", {"n_knots": int(knots), "degree": int(degree)}:
            return size.with_columns(size.columns * (knots + degree - 1))
        case "SelectKBest", {"k": int(kept)}:
            return size.with_columns(min(kept, size.columns))._replace(density=1.0)
        case "SelectPercentile", {"percentile": percentile}:
            return size.with_columns(size.columns * percentile / 100)
        case _, {"n_components": int(components)}:
            made = min(components, size.rows)
            return size._replace(columns=made, continuous=made, density=1.0)
    return size
