"""Writes the scikit-learn script that reproduces an evaluation. Its template mirrors `core.fitting`."""

from typing import Any

from foldwise.core.fitting.candidates import candidates_of, search_points
from foldwise.core.fitting.catalog import estimators
from foldwise.core.fitting.early_stopping import AUTOMATIC_ROWS
from foldwise.core.fitting.features import EXTREME
from foldwise.core.fitting.recipe import MAX_NATIVE_LEVELS, MAX_ONE_HOT_LEVELS
from foldwise.core.fitting.steps import STEPS
from foldwise.core.scoring.metrics import METRICS
from foldwise.evaluations.archive import archive_of
from foldwise.evaluations.tables import EvaluationRow, ModelRow
from foldwise.infra.services import Services
from foldwise.report.formulas import FORMULAS
from foldwise.report.rendering import TEMPLATES
from foldwise.schemas.filled import FilledModel, FilledRequest
from foldwise.web.context import owned


def script_of(services: Services, project: str, evaluation_id: str) -> str:
    with services.database.read() as db:
        row = owned(db, EvaluationRow, project, evaluation_id)
        archive, stored = archive_of(db, services.blobs, row), list(row.models)
    request, labels = FilledRequest.model_validate(row.request), row.plan["labels"] or []
    left_out = {
        model.name: reason
        for model, own in zip(request.models, stored, strict=True)
        if (reason := _why_left_out(model, own, request, row.plan["train_size"]["max"]))
    }
    models = [model for model in request.models if model.name not in left_out]
    used = {model.estimator: estimators()[model.estimator] for model in models if model.estimator}
    steps = {step.transformer for model in models if model.preprocessing for step in model.preprocessing.steps}
    features = {name for model in models for name in model.features or request.features}
    return TEMPLATES.get_template("script.py.jinja").render(
        evaluation=row,
        request=request,
        labels=labels,
        positive=labels.index(request.positive_label) if request.positive_label in labels else 1,
        columns={name: column.type for name, column in archive.table.columns.items()},
        models={model.name: _described(model, request.cv.seed) for model in models},
        left_out=left_out,
        estimators=list(used.values()),
        steps=[STEPS[name] for name in sorted(steps)],
        tuned=any(model.tune for model in models),
        native=any(one.takes_categories for one in used.values()),
        extreme=EXTREME if any((abs(archive.table.values(name).data) > EXTREME).any() for name in features) else None,
        formulas={name: FORMULAS[name] for name in request.metrics},
        sign=METRICS[request.metrics[0]].sign,
        one_hot_levels=MAX_ONE_HOT_LEVELS,
        native_levels=MAX_NATIVE_LEVELS,
    )


def _described(model: FilledModel, seed: int) -> dict[str, Any]:
    assert model.estimator is not None and model.preprocessing is not None
    described: dict[str, Any] = {
        "estimator": model.estimator,
        "params": {**estimators()[model.estimator].fixed, **model.params},
        "preprocessing": model.preprocessing.model_dump(),
    }
    if model.features:
        described["features"] = model.features
    if model.tune:
        described |= {"inner_folds": model.tune.folds, "candidates": search_points(model, seed)}
    return described


def _why_left_out(model: FilledModel, stored: ModelRow, request: FilledRequest, train_size: int) -> str | None:
    if model.external:
        return "It was trained outside the service, which has only its predictions."
    if stored.status == "failed":
        return "It failed in the service."
    ordered = bool(request.group or request.time or request.cv.scheme == "time_series")
    for candidate in candidates_of(model, request):
        estimator, params = candidate.estimator, candidate.params
        if estimator.family == "histogram_boosting":
            stops = params.get("early_stopping", "auto")
            stops = train_size > AUTOMATIC_ROWS if stops == "auto" else stops
            watched = ordered and stops and params.get("validation_fraction", 0.1) is not None
        else:
            watched = estimator.native and params.get("early_stopping_rounds") is not None
        if watched:
            return "It stops early on validation rows that the service draws, and the splits do not list them."
    return None
