"""Findings about each feature by itself: what its profile shows, and the scale of its values."""

from collections.abc import Iterator

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.table import Table, Values
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.fitting.loading import EXTREME
from foldwise.core.models.preprocessing import MAX_ONE_HOT_LEVELS
from foldwise.core.models.spec import ModelSpec
from foldwise.core.results.advice.changes import as_sentence, dropping_features, in_models, without_features
from foldwise_client.errors import listed, quoted
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.reading import Column

NEARLY_EMPTY = 0.95
# A value is far out at this multiple of the usual size, which is the 90th percentile of the nonzero sizes.
FAR_OUT = 1e4
SAMPLED_SIZES = 2000
FEWEST_SIZES = 10
SMALLEST_SPAN = 2e-5
SMALLEST_RELATIVE_SPAN = 2e-6

more_columns_than_rows = finding_kind("more_columns_than_rows", "info", "There are more features than training rows.")
constant_column = finding_kind("constant_column", "info", "A feature has one value.")
nearly_empty_column = finding_kind("nearly_empty_column", "info", "A feature is at least 95% missing.")
many_levels = finding_kind("many_levels", "info", "A category has over 50 levels.")
date_feature = finding_kind("date_feature", "info", "A date is a feature, as a number of days.")
extreme_values = finding_kind("extreme_values", "warning", "A column holds values far beyond its usual range.")
tiny_differences = finding_kind(
    "tiny_differences", "warning", "A column's values are too close together for unscaled models."
)


def shape_findings(table: Table, experiment: Experiment) -> Iterator[Finding]:
    """Yield what the columns' profiles show, without reading the columns."""
    columns = [table.columns[name] for name in experiment.features]
    yield from _too_many_features(experiment)
    yield from _constant(columns, experiment)
    yield from _nearly_empty(columns, experiment, table.rows)
    yield from _many_levels(columns, experiment)
    yield from _dates(columns, experiment)


def scale_findings(name: str, values: Values, experiment: Experiment) -> Iterator[Finding]:
    """Yield what one feature's values show: that some are huge, or that all are very close."""
    if name in experiment.features:
        yield from extreme_value_findings(name, values, experiment)
    yield from _tiny_differences(name, values, experiment)


def extreme_value_findings(name: str, values: Values, experiment: Experiment) -> Iterator[Finding]:
    if values.type != "number" or values.missing.all():
        return

    position = np.nanargmax(np.abs(values.data))
    value = float(values.data[position])
    is_beyond_models = abs(value) > EXTREME
    if not is_beyond_models and abs(value) / FAR_OUT <= _usual_size(values.data):
        return

    row = int(experiment.targets.rows[position])
    message = f"{quoted(name)} holds {value:g} in row {row}, which can dominate a fit or score."
    if is_beyond_models and name != experiment.request.target:
        message += f" Models get this column rescaled or clipped to within {EXTREME:g}."
    yield extreme_values(
        message,
        remedy=f"If it means a missing value, upload the table again with missing_values={value!r}.",
        column=name,
        row=row,
        value=value,
    )


def _usual_size(numbers: Floats) -> float:
    """The 90th percentile of a sample of the nonzero sizes, or infinity if there are too few of them to say."""
    step = len(numbers) // SAMPLED_SIZES + 1
    sizes = np.abs(numbers[::step])
    sizes = np.sort(sizes[sizes > 0])
    if len(sizes) < FEWEST_SIZES:
        return np.inf
    percentile_90 = int(0.9 * (len(sizes) - 1))
    return float(sizes[percentile_90])


def _tiny_differences(name: str, values: Values, experiment: Experiment) -> Iterator[Finding]:
    present = values.data[~values.missing]
    if values.type == "category" or not present.size:
        return

    span = float(np.ptp(present))
    smallest_seen = max(SMALLEST_SPAN, SMALLEST_RELATIVE_SPAN * abs(present[0]))
    if span == 0 or span >= smallest_seen:
        return

    unscaled = [model for model, specs in experiment.candidates.items() if _gets_unscaled(specs[0], name)]
    if unscaled:
        yield tiny_differences(
            f"The values of {quoted(name)} all lie within {span:.1g}. Trees keep seven digits and ignore steps "
            f"below 1e-07, so these models may see a constant: {', '.join(unscaled)}.",
            remedy="Set their preprocessing.scale to standard.",
            change=in_models(experiment, unscaled, {"preprocessing.scale": "standard"}),
            column=name,
            span=span,
            models=unscaled,
        )


def _gets_unscaled(spec: ModelSpec, feature: str) -> bool:
    if feature not in spec.features or spec.estimator.adapter.ignores_features or not spec.default_preprocessing:
        return False
    _, scale, _ = spec.default_preprocessing
    return scale == "none"


def _too_many_features(experiment: Experiment) -> Iterator[Finding]:
    features = len(experiment.features)
    rows = int(experiment.plan.train_sizes.min())
    if features > rows:
        yield more_columns_than_rows(
            f"There are {features:,} features and as few as {rows:,} training rows.",
            remedy="Use a regularised model, or select features in a step.",
            features=features,
            rows=rows,
        )


def _constant(columns: list[Column], experiment: Experiment) -> Iterator[Finding]:
    names = [column.name for column in columns if _is_constant(column)]
    if names:
        yield constant_column(
            f"These features have one value, so they carry no information: {listed(names)}.",
            remedy=as_sentence(without_features(experiment, names)),
            change=dropping_features(experiment, names),
            columns=names,
        )


def _is_constant(column: Column) -> bool:
    # In a category, a missing value is a second level.
    has_missing_level = column.type == "category" and column.missing > 0
    return column.distinct == 1 and not has_missing_level


def _nearly_empty(columns: list[Column], experiment: Experiment, rows: int) -> Iterator[Finding]:
    names = [column.name for column in columns if column.missing >= NEARLY_EMPTY * rows]
    if names:
        yield nearly_empty_column(
            f"These features are almost all missing: {listed(names)}. A fold drops a column in which all its "
            "training rows are missing.",
            remedy=as_sentence(without_features(experiment, names)),
            change=dropping_features(experiment, names),
            columns=names,
        )


def _many_levels(columns: list[Column], experiment: Experiment) -> Iterator[Finding]:
    one_hot_encoded: set[str] = set()
    for spec in _preprocessed_specs(experiment):
        if spec.default_preprocessing and "target" not in spec.default_preprocessing:
            one_hot_encoded.update(spec.features)

    large = [column for column in columns if column.type == "category" and column.distinct > MAX_ONE_HOT_LEVELS]
    names = [column.name for column in large if column.name in one_hot_encoded]
    if names:
        yield many_levels(
            f"These features have over {MAX_ONE_HOT_LEVELS} levels, so one-hot encoding merges the rarest into one: "
            f"{listed(names)}.",
            remedy=f"If they are names or codes, {without_features(experiment, names)}. "
            "Otherwise, set preprocessing.encode to target.",
            change=dropping_features(experiment, names),
            columns=names,
        )


def _dates(columns: list[Column], experiment: Experiment) -> Iterator[Finding]:
    taken_as_days: set[str] = set()
    for spec in _preprocessed_specs(experiment):
        if not spec.date_parts:
            taken_as_days.update(spec.features)

    names = [column.name for column in columns if column.type == "datetime" and column.name in taken_as_days]
    if names:
        models = [model.name for model in experiment.fitted_models if model.preprocessing]
        yield date_feature(
            f"These features are dates, which models get as days since 1970: {listed(names)}.",
            remedy="If seasons matter, set preprocessing.dates to parts.",
            change=in_models(experiment, models, {"preprocessing.dates": "parts"}),
            columns=names,
        )


def _preprocessed_specs(experiment: Experiment) -> list[ModelSpec]:
    """The first candidate of each model that the service preprocesses. A caller's pipeline does its own."""
    first_candidates = [specs[0] for specs in experiment.candidates.values()]
    return [spec for spec in first_candidates if not spec.takes_frame]
