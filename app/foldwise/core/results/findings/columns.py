"""What the target and the feature columns show on their own."""

import json
from collections.abc import Iterator, Mapping

import numpy as np

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.table import Table, Values
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.fitting.features import EXTREME
from foldwise.core.models.preprocessing import MAX_ONE_HOT_LEVELS
from foldwise.core.reading.columns.missing import USUAL_MARKERS
from foldwise_client.errors import listed, quoted
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.requests import as_list

NEARLY_EMPTY = 0.95
# As a multiple of the 90th percentile of the nonzero sizes.
FAR_OUT = 1e4
SMALLEST_SPAN, SMALLEST_RELATIVE_SPAN = 2e-5, 2e-6
SMALLEST_SPREAD, SMALLEST_WEIGHT = 1e-3, 0.1

no_target = finding_kind("rows_without_target", "warning", "Rows without a target were left out.")
constant = finding_kind("constant_column", "info", "A feature has one value.")
nearly_empty = finding_kind("nearly_empty_column", "info", "A feature is at least 95% missing.")
many_levels = finding_kind("many_levels", "info", "A category has over 50 levels.")
dated = finding_kind("date_feature", "info", "A date is a feature, as a number of days.")
extreme = finding_kind("extreme_values", "warning", "A column holds values far beyond its usual range.")
tiny = finding_kind("tiny_differences", "warning", "A column's values are too close together for unscaled models.")
blank_class = finding_kind("missing_value_as_class", "warning", "A label such as NA or the empty string is a class.")
small_units = finding_kind("small_units", "warning", "The target or the weights are so small that models fit less.")
wide = finding_kind("more_columns_than_rows", "info", "There are more features than training rows.")

NOTES = {
    constant: ("have one value, so they carry no information", "Exclude them."),
    nearly_empty: (
        "are almost all missing",
        "Exclude them. A fold whose training rows are all missing drops the column.",
    ),
    many_levels: (
        f"have over {MAX_ONE_HOT_LEVELS} levels, so one-hot encoding merges the rarest into one",
        "Exclude them if they are names or codes, or set preprocessing.encode to target.",
    ),
    dated: ("are dates, which models get as days since 1970", "If seasons matter, set preprocessing.dates to parts."),
}


def reading_findings(table: Table, experiment: Experiment) -> Iterator[Finding]:
    """Repeats the upload's warnings about the columns in use, since the result's reader may not have seen them."""
    request = experiment.request
    roles = (request.target, request.weight, request.group, request.time, request.cv.column, request.key)
    used = {*experiment.features, *(name for role in roles for name in as_list(role))}
    for finding in table.findings:
        if finding.severity == "warning" and finding.evidence.get("column", request.target) in used:
            yield finding


def target_findings(table: Table, experiment: Experiment) -> Iterator[Finding]:
    targets, column = experiment.targets, table.columns[experiment.request.target]
    if left_out := table.rows - targets.size:
        yield no_target(
            f"{left_out:,} of {table.rows:,} rows have no {quoted(column.name)} and are left out.",
            remedy="Check that they are not missing for a reason tied to the outcome. Row numbers are unchanged.",
            rows=left_out,
            first_rows=np.setdiff1d(np.arange(table.rows), targets.rows, assume_unique=True)[:20].tolist(),
        )
    if not targets.classes and experiment.fitted_models and 0 < (spread := float(np.std(targets.y))) < SMALLEST_SPREAD:
        yield small_units(
            f"The target's standard deviation is {spread:.1g}. Trees and boosting ignore gains this small.",
            remedy="Multiply the target by a power of ten, so that it varies by about 1.",
            column=column.name,
        )
    if targets.weight is not None and experiment.fitted_models and (mean := targets.weight.mean()) < SMALLEST_WEIGHT:
        yield small_units(
            f"The mean weight is {mean:.1g}. A model takes that for little data, so its penalties count far more.",
            remedy="Divide the weights by their mean.",
            column=experiment.request.weight,
        )
    if blanks := [label for label in targets.labels if label.strip() in ("", *USUAL_MARKERS)]:
        yield blank_class(
            f"{quoted(column.name)} has labels that may mean a missing value, and each is a class: {listed(blanks)}.",
            remedy=f"If they do, upload the table again with missing_values={json.dumps(blanks)}.",
            labels=blanks,
        )
    if not targets.classes:
        yield from extreme_values(column.name, Values("number", targets.y), experiment)
    if (features := len(experiment.features)) > (rows := int(experiment.plan.train_sizes.min())):
        message = f"There are {features:,} features and as few as {rows:,} training rows."
        yield wide(
            message, remedy="Use a regularised model, or select features in a step.", features=features, rows=rows
        )


def shape_findings(table: Table, experiment: Experiment) -> Iterator[Finding]:
    columns = [table.columns[name] for name in experiment.features]
    specs = [own[0] for own in experiment.candidates.values() if not own[0].takes_frame]
    as_days = {name for spec in specs if not spec.date_parts for name in spec.features}
    merged = {
        name for spec in specs if "target" not in (spec.default_preprocessing or ["target"]) for name in spec.features
    }
    found: Mapping[object, list[str]] = {
        constant: [one.name for one in columns if one.distinct == 1 and (one.type != "category" or not one.missing)],
        nearly_empty: [one.name for one in columns if one.missing >= NEARLY_EMPTY * table.rows],
        many_levels: [
            one.name
            for one in columns
            if one.name in merged and one.type == "category" and one.distinct > MAX_ONE_HOT_LEVELS
        ],
        dated: [one.name for one in columns if one.name in as_days and one.type == "datetime"],
    }
    for kind, (message, remedy) in NOTES.items():
        if names := found[kind]:
            yield kind(f"These features {message}: {listed(names)}.", remedy=remedy, columns=names)


def scale_findings(name: str, values: Values, experiment: Experiment) -> Iterator[Finding]:
    yield from extreme_values(name, values, experiment)
    known = values.data[~values.missing]
    if values.type == "category" or not known.size or not (span := float(np.ptp(known))):
        return
    if span >= max(SMALLEST_SPAN, SMALLEST_RELATIVE_SPAN * abs(known[0])):
        return
    unscaled = [
        model
        for model, (spec, *_) in experiment.candidates.items()
        if name in spec.features and not spec.estimator.adapter.ignores_features
        if spec.default_preprocessing and spec.default_preprocessing[1] == "none"
    ]
    if unscaled:
        yield tiny(
            f"The values of {quoted(name)} all lie within {span:.1g}. Trees keep seven digits and ignore steps "
            f"below 1e-07, so these models may see a constant: {', '.join(unscaled)}.",
            remedy="Set their preprocessing.scale to standard.",
            column=name,
            span=span,
            models=unscaled,
        )


def extreme_values(name: str, values: Values, experiment: Experiment) -> Iterator[Finding]:
    if values.type != "number" or values.missing.all() or name not in (experiment.request.target, *experiment.features):
        return
    row = int(np.nanargmax(np.abs(values.data)))
    value = float(values.data[row])
    usual = np.sort(np.abs(values.data[:: len(values.data) // 2000 + 1]))
    usual = usual[usual > 0]
    if abs(value) > EXTREME or (len(usual) >= 10 and abs(value) / FAR_OUT > usual[int(0.9 * (len(usual) - 1))]):
        tamed = abs(value) > EXTREME and name != experiment.request.target
        yield extreme(
            f"{quoted(name)} holds {value:g} in row {experiment.targets.rows[row]}, which can dominate a fit or score."
            + (f" Models get this column rescaled or clipped to within {EXTREME:g}." if tamed else ""),
            remedy=f"If it means a missing value, upload the table again with missing_values={value!r}.",
            column=name,
            row=int(experiment.targets.rows[row]),
            value=value,
        )
