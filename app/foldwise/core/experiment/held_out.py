"""Checks the final fit's test table when it is submitted, and scores the predictions for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from foldwise.core.data.arrays import Array, Floats, Ints, finite
from foldwise.core.data.conforming import FIELD, open_test_table
from foldwise.core.data.role_columns import group_columns, joint_codes, time_columns, with_duplicates
from foldwise.core.data.row_data import RowData, read_cost_values, read_row_data, scored_rows
from foldwise.core.data.table import Table, Values, with_column
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.future import check_rows_to_forecast
from foldwise.core.inference.paired_rows import sample_interval
from foldwise.core.inference.row_sample import RowSample
from foldwise.core.reading.as_training.table import read_as_training
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.scoring.training_rows import TrainingRows
from foldwise.core.tasks.outputs import Outputs
from foldwise_client.errors import Invalid, choices, quoted
from foldwise_client.schemas.analyses import HeldOutScore
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.requests import as_list

NOT_APPLICABLE = Reason(code="not_applicable", message="This metric is not computed on a test table.")


@dataclass(frozen=True)
class ScoredRows:
    """The rows of a test table that have a target."""

    rows: Ints
    row_data: RowData


def checked_test_table(experiment: Experiment, training: Table, test: Table) -> bytes:
    """Make the file that the final fit will read. Whatever is wrong with the table is refused now."""
    request = experiment.request
    needed = list(experiment.features)
    if experiment.forecasts:
        needed = list(dict.fromkeys([*needed, *as_list(request.time), *as_list(request.series)]))
    if _has_target(experiment, training, test):
        needed += [*request.weight_columns, *request.cost_columns, *as_list(request.event)]
    decides_by_cost = any(
        model.decides_by_cost for model in request.models if request.analyses.final_fit_model in (None, model.name)
    )
    if decides_by_cost:
        needed += request.cost_columns
    optional = [request.target, *as_list(request.group)]

    content = read_as_training(test, training, needed=needed, optional=optional)
    conformed = open_test_table(pa.BufferReader(content))
    _scored_rows(experiment, conformed)
    if experiment.forecasts:
        with _blaming_test_table():
            check_rows_to_forecast(experiment, training, conformed)
    if decides_by_cost:
        with _blaming_test_table():
            read_cost_values(conformed, request, np.arange(conformed.rows))
    return content


def scores_on_test(experiment: Experiment, test: Table, outputs: Outputs) -> dict[str, HeldOutScore]:
    """Score the final fit's predictions by each metric, with the interval of `paired_rows`."""
    scored = _scored_rows(experiment, test)
    if not scored.rows.size:
        return {}

    request = experiment.request
    predicted = _as_one_part(experiment, scored, outputs)
    metrics = [METRICS[name] for name in request.metrics if not METRICS[name].needs_one_series]
    scores = {metric.name: _score(metric, predicted) for metric in metrics}

    try:
        groups = _groups(experiment, test, scored.rows)
    except Invalid as refusal:
        # Taking the rows as independent would give an interval that is too narrow.
        no_groups = Reason(code="no_interval", message=f"The test table's groups are unknown: {refusal.message}")
        for score in scores.values():
            score.reasons.setdefault("interval", no_groups)
    else:
        time = None
        if experiment.forecasts:
            time = joint_codes(time_columns(test, request, scored.rows))
            series = joint_codes([test.values(name).take(scored.rows) for name in as_list(request.series)])
            predicted = replace(predicted, row_data=replace(predicted.row_data, series=series))
        for metric in metrics:
            sample = RowSample(metric=metric, predicted=predicted, group=groups, time=time)
            _add_interval(scores[metric.name], sample, alpha=request.compare.alpha)

    return {name: scores.get(name) or _no_score(NOT_APPLICABLE) for name in request.metrics}


def outcomes_on_test(experiment: Experiment, test: Table) -> RowData:
    """Read what happened to the test table's rows that have a target."""
    return _scored_rows(experiment, test).row_data


def row_hashes(table: Table, names: list[str]) -> Array:
    """Hash each row's values in the named columns. Missing values count as equal."""
    hashes = np.zeros(table.rows, dtype=np.uint64)
    for name in names:
        values = np.nan_to_num(table.values(name).data, nan=np.inf)
        hashes = with_column(hashes, values)
    return hashes


def _has_target(experiment: Experiment, training: Table, test: Table) -> bool:
    """Whether any row has a target. That can depend on the training table's markers of a missing value."""
    name = experiment.request.target
    if name not in test.columns:
        return False
    content = read_as_training(test, training, needed=[name], optional=[])
    as_read = open_test_table(pa.BufferReader(content))
    return as_read.columns[name].distinct > 0


def _scored_rows(experiment: Experiment, test: Table) -> ScoredRows:
    request = experiment.request
    target = test.values(request.target) if request.target in test.columns else None
    if target is None or target.missing.all():
        return ScoredRows(np.zeros(0, dtype=int), RowData(y=np.zeros(0)))

    with _blaming_test_table():
        rows = scored_rows(test, request)
    y = _encoded_target(experiment, target.take(rows))
    weight = None if request.weight is None else _weights(test, request.weight, rows)
    with _blaming_test_table():
        return ScoredRows(rows, read_row_data(test, request, rows, y=y, weight=weight))


def _weights(test: Table, name: str, rows: Ints) -> Floats:
    weight: Floats = test.values(name).data[rows]
    if not (weight >= 0).all():
        message = f"The test table's {quoted(name)} is negative or missing in some rows."
        raise Invalid("invalid_weight", message, remedy="Give each row a weight of zero or more.", field=FIELD)
    return weight


@contextmanager
def _blaming_test_table() -> Iterator[None]:
    """Make a refusal of some column say that it is the test table's."""
    try:
        yield
    except Invalid as refusal:
        message = f"In the test table: {refusal.message}"
        raise Invalid(refusal.code, message, remedy=refusal.remedy, field=FIELD) from None


def _encoded_target(experiment: Experiment, target: Values) -> Array:
    """Give the test rows the `y` that training rows with the same target have."""
    try:
        return experiment.targets.task.encode(target)
    except KeyError as error:
        (label,) = error.args
        message = f"The test table's {quoted(experiment.request.target)} holds {quoted(label)}, "
        message += "which training never saw."
        remedy = choices(experiment.targets.labels, listed_in="The training table's target column")
        raise Invalid("unknown_label", message, remedy=remedy, field=FIELD) from None


def _as_one_part(experiment: Experiment, scored: ScoredRows, outputs: Outputs) -> PredictedRows:
    task = experiment.targets.task
    if experiment.request.costs is not None:
        # The range of a cost from a column is this table's own.
        task = task.with_costs(experiment.request.costs, scored.row_data.cost_values)
    predicted = PredictedRows.in_one_part(task, scored.row_data, outputs.take(scored.rows))
    all_rows = np.arange(experiment.targets.size)
    return replace(predicted, training=TrainingRows(experiment.targets, predicted.part, lambda _: all_rows))


def _groups(experiment: Experiment, test: Table, rows: Ints) -> Ints | None:
    """Number the groups of these test rows from 0, by the rules that made the training table's groups.

    None means that there are no groups. A `group_pattern` that does not match some value raises `Invalid`.
    """
    request = experiment.request
    names = [name for name in as_list(request.group) if name in test.columns]
    groups: Ints | None = None
    if names and request.group_pattern is None:
        hashes = row_hashes(test, names)[rows]
        _, groups = np.unique(hashes, return_inverse=True)
    elif names:
        groups = joint_codes(group_columns(test, request, rows))

    # The test table holds only those features that some model uses.
    with_used_features = request.model_copy(update={"features": experiment.features})
    return with_duplicates(test, with_used_features, rows, groups)


def _score(metric: Metric, predicted: PredictedRows) -> HeldOutScore:
    scores = metric.score(predicted)
    value = finite(scores[0])
    if value is None:
        return _no_score(metric.explain(predicted, scores)[0])
    return HeldOutScore(value=value)


def _no_score(reason: Reason) -> HeldOutScore:
    return HeldOutScore(reasons={"value": reason, "interval": reason})


def _add_interval(score: HeldOutScore, sample: RowSample, *, alpha: float) -> None:
    """Give the score its interval, or the reason why it has none."""
    if score.value is None:
        return
    interval = sample_interval(sample, alpha=alpha)
    if isinstance(interval, Reason):
        score.reasons["interval"] = Reason(code="no_interval", message=interval.message)
    else:
        score.interval = interval
