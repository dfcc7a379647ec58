"""Writes the scikit-learn script that reproduces an evaluation. Its pipelines are the specs' own source."""

import math
from contextlib import suppress
from dataclasses import replace
from inspect import getsource
from zlib import crc32

import numpy as np

from foldwise.core.data.periods import in_time_order
from foldwise.core.data.table import Table, Values
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.fitting.early_stopping import draws_validation_rows
from foldwise.core.fitting.features import EXTREME, within_range
from foldwise.core.fitting.grids import families_of
from foldwise.core.models.libraries.tree import FromTraining, Name, Node, source, walk
from foldwise.core.models.spec import ModelSpec
from foldwise.core.models.training import Training
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.splitting.inner import InnerFolds, inner_plan_of
from foldwise.infra.services import Services
from foldwise.predictions.opening import store_of
from foldwise.predictions.shipping import model_to_ship
from foldwise.predictions.store import EvaluationStore
from foldwise.report.rendering import TEMPLATES
from foldwise.web.context import owned
from foldwise.work.tables import EvaluationRow, ModelRow
from foldwise_client.errors import Conflict, Gone
from foldwise_client.schemas.requests import as_list


def script_of(services: Services, project: str, evaluation_id: str) -> str:
    with services.database.read() as db:
        row = owned(db, EvaluationRow, project, evaluation_id)
        store, stored = store_of(db, services.blobs, row), list(row.models)
    experiment = store.experiment
    request, targets = experiment.request, experiment.targets
    left_out = {one.name: reason for one in stored if (reason := _why_left_out(one, experiment))}
    models = {name: specs for name, specs in experiment.candidates.items() if name not in left_out}
    sources = {name: _source(store, stored[request.position(name)]) for name in models}
    trees = [(_pipeline(specs, spec), dict(spec.fit_params)) for specs in models.values() for spec in specs]
    tuned = [model for model in request.models if InnerFolds.of(model) and model.name in models]
    chosen_by = (name for model in tuned for name in (experiment.tuning_metric(model).name, model.threshold_metric))
    metrics = dict.fromkeys([*request.metrics, *filter(None, chosen_by)])
    final = None
    with suppress(Conflict, Gone):
        final = model_to_ship(store, stored, None) if row.status == "succeeded" else None
    columns = {name: column.type for name, column in store.table.columns.items()}
    numbers = [name for name in experiment.columns(framed=False) if columns[name] == "number"]
    return TEMPLATES.get_template("script.py.jinja").render(
        evaluation=row,
        request=request,
        labels=list(targets.labels),
        positive=targets.positive,
        columns=columns,
        text=as_list(request.text),
        dtypes=_dtypes(store.table, experiment.columns(framed=True)),
        time=_time_orders(store.table, as_list(request.time))
        if any(METRICS[one].needs_one_series for one in metrics)
        else None,
        groups=any(isinstance(one, FromTraining) and one.name == "folds_of" for one in walk(trees)),
        imports=sorted(
            {one.imports for one in walk([trees, final]) if isinstance(one, Name) and one.module != "builtins"}
        ),
        models=sources,
        final=final and (final[0], source(final[1], "    ")),
        costs=experiment.costs,
        uses={METRICS[name].base_name for name in metrics},
        left_out=left_out,
        tuned=tuned,
        training=getsource(Training),
        within_range=getsource(within_range)
        * any((abs(store.table.values(name).data) > EXTREME).any() for name in numbers),
        extreme=EXTREME,
        formulas={name: METRICS[name].formula for name in metrics},
    )


def _source(store: EvaluationStore, row: ModelRow) -> dict[str, str]:
    """Writes a model as source: its pipeline, and what each candidate changes."""
    experiment, model = store.experiment, store.experiment.request.models[row.position]
    specs, indent, metric = experiment.candidates[model.name], " " * 8, experiment.tuning_metric(model)
    pipeline = _pipeline(specs, specs[0])
    candidates = [(_changes(pipeline, spec.pipeline), dict(spec.fit_params)) for spec in specs]
    is_quick = model.tune and (model.tune.race or any(family.is_path for family in families_of(specs)))
    settings: dict[str, object] = {
        "features": list(specs[0].features),
        "takes_frame": specs[0].takes_frame,
        "inner": (folds := InnerFolds.of(model)) and _inner_folds(experiment, folds),
        "search": model.tune and (metric.name, metric.sign),
        "threshold": (by, METRICS[by].sign) if (by := model.threshold_metric) else model.threshold,
        "dropped_after": row.dropped_after,
        "choices": store.fits(row.position).records["choice"].tolist()
        if is_quick and row.status == "succeeded"
        else None,
        # For each candidate.
        "positive_is_one": [spec.positive_is_one for spec in specs],
        "date_parts": [spec.date_parts for spec in specs],
        "log_target": [spec.log_target for spec in specs],
    }
    return {name: source(value, indent) for name, value in settings.items()} | {
        "pipeline": f"lambda training: {source(pipeline, indent)}",
        "candidates": f"lambda training: {source(candidates, indent)}",
    }


def _pipeline(specs: list[ModelSpec], spec: ModelSpec) -> Node:
    """If any candidate has a sampler, the pipeline must be of the kind that takes one."""
    return replace(spec.pipeline, cls=next((one for one in specs if one.resamples), spec).pipeline.cls)


def _changes(first: Node, other: Node) -> dict[str, object]:
    if len(first.args[0]) != len(other.args[0]):
        return {"steps": other.args[0]}
    steps = zip(first.args[0], other.args[0], strict=True)
    return {name: step for (_, usual), (name, step) in steps if step.key != usual.key}


def _inner_folds(experiment: Experiment, folds: InnerFolds) -> dict[str, int]:
    """With a checksum of the first split's, by which the script knows the right file of splits."""
    plan = inner_plan_of(experiment.targets, experiment.request.cv, folds, experiment.plan, 0)
    return {"folds": plan.folds, "checksum": crc32(plan.test_fold[0].astype("<i4").tobytes())}


def _dtypes(table: Table, names: list[str]) -> dict[str, dict[str, object]]:
    """What it takes to turn the text of a CSV download into the frame that a pipeline was given."""
    found: dict[str, dict[str, object]] = {}
    for name, cells in table.frame(names).items() if names else ():
        found[name] = {"dtype": str(cells.dtype)}
        if cells.dtype.name == "category":
            found[name] |= {"categories": list(map(_literal, cells.cat.categories)), "ordered": bool(cells.cat.ordered)}
        if table.columns[name].type == "category":
            spelled = {text: _literal(value) for text, value in table.typed_labels(name).items()}
            found[name] |= {"values": spelled} if any(text != one for text, one in spelled.items()) else {}
    return found


def _literal(value: object) -> object:
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, int | float) and math.isfinite(value) else str(value)


def _time_orders(table: Table, names: list[str]) -> dict[str, list[float] | None]:
    """For a time column of text, such as months, where each of its levels stands in time."""
    levels = {
        name: Values("category", np.arange(len(own)), own) for name in names if (own := table.values(name).levels)
    }
    orders = {name: ordered.data.tolist() for name, one in levels.items() if (ordered := in_time_order(one))}
    return {name: orders.get(name) for name in names}


def _why_left_out(model: ModelRow, experiment: Experiment) -> str | None:
    if model.external:
        return "It was trained outside the service, which has only its predictions."
    if model.status == "failed":
        return "It failed in the service."
    specs = experiment.candidates[model.name]
    if specs[0].estimator.adapter.takes_time:
        return "It is the service's own baseline, which scikit-learn does not have."
    rows = int(experiment.plan.train_sizes.max())
    if any(draws_validation_rows(spec, experiment.targets, experiment.request.cv, rows) for spec in specs):
        return "It stops early on validation rows that the service draws, and the splits do not list them."
    return None
