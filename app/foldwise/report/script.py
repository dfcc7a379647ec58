"""Writes the scikit-learn script that reproduces an evaluation. Its pipelines are the specs' own source."""

import math
from collections.abc import Sequence
from inspect import getsource
from typing import NamedTuple

import numpy as np

from foldwise.core.data import survival_curves
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.fitting.loading import EXTREME, within_range
from foldwise.core.models.libraries import survival_estimators
from foldwise.core.models.libraries.tree import FromTraining, Node, walk
from foldwise.core.models.shipping import FIXED_THRESHOLD, is_ensemble, weight_parameter
from foldwise.core.models.source_code import imports_of, source
from foldwise.core.models.target_form import uploaded_labels
from foldwise.core.models.training import Training
from foldwise.core.models.weighted_votes import fit_with_weights
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.replay import score_replayed
from foldwise.core.splitting.inner import InnerFolds
from foldwise.infra.services import Services
from foldwise.predictions.opening import store_of
from foldwise.predictions.shipping import model_to_ship
from foldwise.predictions.store import EvaluationStore
from foldwise.report.rendering import TEMPLATES
from foldwise.report.script_intervals import interval_settings
from foldwise.report.script_models import ensemble_settings, settings_of, settings_source, why_left_out
from foldwise.report.script_series import series_of
from foldwise.web.context import owned
from foldwise.work.tables import EvaluationRow, ModelRow
from foldwise_client.errors import Conflict, Gone
from foldwise_client.events import SEEN
from foldwise_client.schemas.requests import Model, as_list


class FinalModel(NamedTuple):
    name: str
    tree: Node


def script_of(services: Services, project: str, evaluation_id: str) -> str:
    with services.database.read() as db:
        evaluation = owned(db, EvaluationRow, project, evaluation_id)
        store = store_of(db, services.blobs, evaluation)
        model_rows = list(evaluation.models)

    experiment = store.experiment
    if experiment.is_one_test_set:
        message = "A script repeats the training, and this evaluation trained nothing."
        remedy = "To check its scores, compute them from its predictions, which can be downloaded."
        raise Conflict("not_exportable", message, remedy=remedy)

    request = experiment.request
    left_out = {}
    settings = {}
    for row in model_rows:
        reason = why_left_out(row, experiment)
        if reason:
            left_out[row.name] = reason
        elif row.name in experiment.candidates:
            settings[row.name] = settings_of(store, row)

    ensembles = {}
    for row in model_rows:
        if row.name in settings or row.name in left_out:
            continue
        ensemble = ensemble_settings(store, row, settings) if row.status == "succeeded" else None
        if ensemble is None:
            left_out[row.name] = "It is an ensemble that has not finished, or one of whose members is not reproduced."
        else:
            ensembles[row.name] = ensemble

    tuned = [model for model in request.models if model.name in settings and InnerFolds.of(model)]
    metrics = [METRICS[name] for name in _metrics_in_use(experiment, tuned)]
    final = _final_model(store, model_rows) if evaluation.status == "succeeded" else None
    costs = experiment.targets.costs
    series = series_of(store, model_rows, metrics)
    forecast_trees = series.forecaster.trees if series and series.forecaster else []

    return TEMPLATES.get_template("script.py.jinja").render(
        evaluation=evaluation,
        request=request,
        labels=list(experiment.targets.labels),
        positive=experiment.targets.positive,
        costs=None if costs is None else costs.fixed.tolist(),
        cost_factors=_cost_factors(experiment),
        columns={name: column.type for name, column in store.table.columns.items()},
        text=as_list(request.text),
        dtypes=_dtypes(store.table, experiment.columns(framed=True)),
        series=series,
        series_columns=as_list(request.series),
        imports=imports_of([list(settings.values()), final and final.tree, forecast_trees]),
        models={name: settings_source(model_settings) for name, model_settings in settings.items()},
        ensembles={name: settings_source(ensemble) for name, ensemble in ensembles.items()},
        intervals=interval_settings(store, model_rows if evaluation.status == "succeeded" else None),
        left_out=left_out,
        tuned=tuned,
        groups=_splits_by_group(list(settings.values())),
        final=final and _describe_final(final, experiment),
        formulas={metric.name: metric.formula for metric in metrics},
        uses={metric.base_name for metric in metrics},
        replay=getsource(score_replayed) if any(metric.plugin for metric in metrics) else None,
        training=getsource(Training),
        survival=_describe_survival(experiment),
        within_range=getsource(within_range) if _has_extreme_numbers(store.table, experiment) else None,
        extreme=EXTREME,
    )


def _describe_survival(experiment: Experiment) -> dict[str, object] | None:
    """Give the template the times of a survival task, and the source of its estimators."""
    task = experiment.targets.task
    if not task.predicts_survival:
        return None

    lines = []
    for module in (survival_curves, survival_estimators):
        _, _, code = getsource(module).split('"""', maxsplit=2)
        lines += [line for line in code.splitlines() if not line.startswith("from foldwise")]
    return {
        "seen": sorted(SEEN),
        "times": list(task.survival_times),
        "predicted_times": list(task.predicted_times),
        "source": "\n".join(lines).strip(),
    }


def _metrics_in_use(experiment: Experiment, tuned: Sequence[Model]) -> list[str]:
    """Name the metrics that are reported, and those by which a candidate or a threshold is chosen."""
    names = list(experiment.request.metrics)
    for model in tuned:
        tuning_metric = experiment.tuning_metric(model)
        if tuning_metric:
            names.append(tuning_metric.name)
        names += model.threshold_metrics
    return list(dict.fromkeys(names))


def _cost_factors(experiment: Experiment) -> dict[str, object]:
    """Give, for each cost column, how many times each kind of outcome costs a row's value in it."""
    costs = experiment.targets.costs
    factors = [] if costs is None else [factor.tolist() for factor in costs.factors]
    return dict(zip(experiment.request.cost_columns, factors, strict=True))


def _final_model(store: EvaluationStore, model_rows: Sequence[ModelRow]) -> FinalModel | None:
    try:
        return FinalModel(*model_to_ship(store, model_rows, None, in_script=True))
    except (Conflict, Gone):
        return None


def _describe_final(final: FinalModel, experiment: Experiment) -> dict[str, object]:
    """Give the template the final model's source, and the call that fits it as it was evaluated."""
    request = experiment.request
    has_weight = bool(request.weight_columns)
    weights = " * ".join(f"X[{role.upper()}]" for role in ("weight", "exposure") if getattr(request, role) is not None)
    parameter = weight_parameter(final.tree) if has_weight else None

    arguments = "X, y" if request.exposure is None else "X, X[TARGET] / X[EXPOSURE]"
    if request.event is not None:
        arguments = "X, survival_target(X[TARGET], was_seen(X[EVENT]))"
    if parameter and parameter.isidentifier():
        arguments += f", {parameter}={weights}"
    elif parameter:
        # A step's name is the user's own text, which must not reach a docstring.
        arguments += f", **{{WEIGHT_PARAMETER: {weights}}}"

    decides_by_cost = request.models[request.position(final.name)].decides_by_cost
    call = f"final_model().fit({arguments})"
    weighs_members = has_weight and is_ensemble(final.tree)
    if weighs_members:
        call = f"fit_with_weights(final_model(), {arguments}, {weights})"
    if parameter and final.tree.cls == FIXED_THRESHOLD:
        # FixedThresholdClassifier passes no weights on, but it predicts with an estimator that is fitted already.
        call = f"model = final_model(); model.estimator.fit({arguments})"
    return {
        "name": final.name,
        "source": source(final.tree, "    "),
        "call": call,
        "classes": list(uploaded_labels(experiment.targets)) if decides_by_cost else None,
        "weight_parameter": parameter,
        "fit_with_weights": getsource(fit_with_weights) if weighs_members else None,
        "loses_weights": has_weight and parameter is None,
    }


def _splits_by_group(trees: object) -> bool:
    return any(isinstance(part, FromTraining) and part.name == "folds_of" for part in walk(trees))


def _has_extreme_numbers(table: Table, experiment: Experiment) -> bool:
    numbers = [name for name in experiment.columns(framed=False) if table.columns[name].type == "number"]
    return any((abs(table.values(name).data) > EXTREME).any() for name in numbers)


def _dtypes(table: Table, names: list[str]) -> dict[str, dict[str, object]]:
    """Describe, for each column, how to turn the text of a CSV download into what a pipeline was given."""
    if not names:
        return {}

    dtypes = {}
    for name, cells in table.frame(names).items():
        description: dict[str, object] = {"dtype": str(cells.dtype)}
        if cells.dtype.name == "category":
            description["categories"] = [_literal(level) for level in cells.cat.categories]
            description["ordered"] = bool(cells.cat.ordered)
        if table.columns[name].type == "category":
            values = {text: _literal(value) for text, value in table.typed_labels(name).items()}
            if any(text != value for text, value in values.items()):
                description["values"] = values
        dtypes[name] = description
    return dtypes


def _literal(value: object) -> object:
    """Keep a finite number or a boolean, and write anything else as text."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, int | float) and math.isfinite(value):
        return value
    return str(value)
