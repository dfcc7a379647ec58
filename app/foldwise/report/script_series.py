"""Gathers what the reproduction script needs for rows in time: their periods, their lags, and the final forecast."""

from collections.abc import Sequence
from dataclasses import dataclass
from inspect import getsource

from foldwise.core.data.calendar import Calendar
from foldwise.core.data.frequencies import even_frequency
from foldwise.core.data.periods import CLOCKS, PERIOD_FORMATS, PeriodFormat, period_format_of
from foldwise.core.data.table import Table
from foldwise.core.data.timeline import distinct_days
from foldwise.core.experiment.forecaster import ForecasterMember, forecaster_to_ship
from foldwise.core.experiment.future import future_steps
from foldwise.core.models.lags import LagSpec, LagTable
from foldwise.core.models.libraries.tree import Node
from foldwise.core.models.shipping import weight_parameter
from foldwise.core.models.source_code import source
from foldwise.core.scoring.metric import Metric
from foldwise.predictions.store import EvaluationStore
from foldwise.work.tables import ModelRow
from foldwise_client.errors import Conflict, Gone
from foldwise_client.schemas.requests import as_list

INDENT = " " * 8


@dataclass(frozen=True)
class FinalForecaster:
    name: str
    steps: int
    frequency: str | None
    """What the time goes on by: the request's frequency, or that of evenly spaced dates."""
    members: list[str]
    """The source of each member's settings."""
    trees: list[Node]


@dataclass(frozen=True)
class ScriptSeries:
    time_forms: dict[str, dict[str, object] | None]
    scales: bool
    """Whether a metric is scaled by the naive forecast's error."""
    calendar: str | None
    lag_table: str | None
    forecaster: FinalForecaster | None


def series_of(store: EvaluationStore, models: Sequence[ModelRow], metrics: Sequence[Metric]) -> ScriptSeries | None:
    """Give None if the script needs no periods."""
    experiment = store.experiment
    request = experiment.request
    scales = any(metric.needs_one_series for metric in metrics)
    has_lags = any(model.lags for model in request.models)
    forecaster = _final_forecaster(store, models) if experiment.forecasts else None
    if not (scales or has_lags or forecaster):
        return None

    needs_calendar = request.frequency is not None or (forecaster is not None and forecaster.frequency is not None)
    return ScriptSeries(
        time_forms={name: _time_form(store.table, name) for name in as_list(request.time)},
        scales=scales,
        calendar=getsource(Calendar) if needs_calendar else None,
        lag_table=getsource(LagTable) if has_lags else None,
        forecaster=forecaster,
    )


def lag_settings(lags: LagSpec | None) -> dict[str, list[int] | list[str]] | None:
    if lags is None:
        return None
    return {"steps": list(lags.steps), "means": list(lags.means), "names": list(lags.names)}


def _time_form(table: Table, name: str) -> dict[str, object] | None:
    """Say how pandas reads a time column as dates. None means that it sorts as it is."""
    if table.columns[name].type == "datetime":
        return {"format": "ISO8601"}
    levels = [level.strip() for level in table.values(name).levels]
    format_name = period_format_of(levels)
    candidates = [PERIOD_FORMATS[format_name]] if format_name else [PeriodFormat(clock) for clock in CLOCKS]
    for period_format in candidates:
        if levels and period_format.reads(levels):
            return {"format": period_format.strptime, "replace": dict(period_format.replacements)}
    return None


def _final_forecaster(store: EvaluationStore, models: Sequence[ModelRow]) -> FinalForecaster | None:
    if any(model.status not in ("succeeded", "failed") for model in models):
        return None
    failed = [model.position for model in models if model.status == "failed"]
    try:
        shipped = forecaster_to_ship(store.table, store.predictions, failed)
    except (Conflict, Gone):
        return None
    if shipped is None:
        return None

    name, members = shipped
    request = store.experiment.request
    days = distinct_days(store.table, request)
    return FinalForecaster(
        name=name,
        steps=future_steps(store.experiment),
        frequency=request.frequency or (None if days is None else even_frequency(days)),
        members=[source(_settings_of(member), INDENT) for member in members],
        trees=[member.tree for member in members if member.tree is not None],
    )


def _settings_of(member: ForecasterMember) -> dict[str, object]:
    spec = member.spec
    settings: dict[str, object] = {"weight": member.weight, "features": list(spec.features)}
    if member.tree is None:
        return settings | {"season_length": spec.params.get("season_length", 1)}
    return settings | {
        "lags": lag_settings(spec.lags),
        "scale": spec.target,
        "weight_parameter": weight_parameter(member.tree),
        "estimator": member.tree,
    }
