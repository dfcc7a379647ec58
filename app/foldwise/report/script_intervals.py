"""Gathers what the reproduction script needs for prediction intervals."""

from collections.abc import Sequence
from contextlib import suppress
from inspect import getsource

import numpy as np

from foldwise.core.experiment.final_fit import Final
from foldwise.core.fitting import conformal
from foldwise.core.fitting.prediction_intervals import scales_of_series
from foldwise.predictions.shipping import stored_final
from foldwise.predictions.store import EvaluationStore
from foldwise.work.tables import ModelRow
from foldwise_client.errors import Conflict, Gone
from foldwise_client.schemas.requests import as_list


def interval_settings(store: EvaluationStore, finished_models: Sequence[ModelRow] | None) -> dict[str, object] | None:
    """Describe the intervals of the folds, and those of the final fit once the models have finished.

    None means that no model has intervals.
    """
    experiment = store.experiment
    rules = {model.name: experiment.interval_rule(model) for model in experiment.request.models}
    coverages = {name: rule.coverage for name, rule in rules.items() if rule}
    if not coverages:
        return None

    final = None
    with suppress(Conflict, Gone):
        final = stored_final(store, finished_models) if finished_models else None

    sources = [
        getsource(conformal.errors_needed),
        getsource(conformal.half_width),
        getsource(conformal.half_width_by_step),
    ]
    if experiment.interval_steps:
        sources.append(getsource(conformal.forecast_origins))
    if experiment.has_intervals_by_series:
        sources.append(getsource(conformal.series_scales))

    return {
        "coverages": coverages,
        "sources": sources,
        "steps": experiment.interval_steps,
        "by_series": experiment.has_intervals_by_series,
        "final": _of_final_fit(store, final) if final and final.calibration else None,
    }


def _of_final_fit(store: EvaluationStore, final: Final) -> dict[str, object]:
    request = store.experiment.request
    calibration = final.calibration
    interval = request.models[final.position].prediction_interval
    assert calibration is not None and interval is not None

    return {
        "coverage": interval.coverage,
        "half_widths": dict(zip(calibration.steps, calibration.half_widths, strict=True)),
        "transform": calibration.transform,
        "series": as_list(request.series),
        "scales": _scales_by_name(store, transform=calibration.transform)
        if store.experiment.has_intervals_by_series
        else None,
    }


def _scales_by_name(store: EvaluationStore, *, transform: str) -> dict[tuple[str, ...], float]:
    """Give each series' scale over all rows, by its values as a data frame of the table would print them."""
    targets = store.experiment.targets
    assert targets.timeline is not None
    scales = scales_of_series(targets, np.arange(targets.size), transform)

    _, first_rows = np.unique(targets.timeline.series, return_index=True)
    columns = store.table.frame(as_list(store.experiment.request.series)).take(targets.rows[first_rows])
    names = columns.astype(str).itertuples(index=False, name=None)
    return dict(zip(names, scales.tolist(), strict=True))
