"""Writes the scikit-learn script that reproduces an evaluation. Its pipelines are the specs' own source."""

from inspect import getsource

from foldwise.core.experiment.experiment import Experiment
from foldwise.core.fitting.features import EXTREME, within_range
from foldwise.core.libraries.tree import Name, Node, source, walk
from foldwise.core.models.spec import ModelSpec
from foldwise.core.models.training import Training
from foldwise.core.splitting.inner import rows_are_dependent
from foldwise.infra.services import Services
from foldwise.predictions.store import store_of
from foldwise.report.formulas import FORMULAS
from foldwise.report.rendering import TEMPLATES
from foldwise.web.context import owned
from foldwise.work.tables import EvaluationRow, ModelRow


def script_of(services: Services, project: str, evaluation_id: str) -> str:
    with services.database.read() as db:
        row = owned(db, EvaluationRow, project, evaluation_id)
        store, stored = store_of(db, services.blobs, row), list(row.models)
    experiment = store.experiment
    request, targets = experiment.request, experiment.targets
    left_out = {one.name: reason for one in stored if (reason := _why_left_out(one, experiment))}
    models = {name: specs for name, specs in experiment.candidates.items() if name not in left_out}
    trees = [(spec.pipeline, dict(spec.fit_params)) for specs in models.values() for spec in specs]
    tuned = {model.name: model.tune.folds for model in request.models if model.tune and model.name in models}
    features = {name for specs in models.values() for name in specs[0].features}
    return TEMPLATES.get_template("script.py.jinja").render(
        evaluation=row,
        request=request,
        labels=list(targets.labels),
        positive=targets.positive,
        columns={name: column.type for name, column in store.table.columns.items()},
        imports=sorted({(one.module, one.name) for one in walk(trees) if isinstance(one, Name)}),
        models={name: _source(specs, tuned.get(name)) for name, specs in models.items()},
        left_out=left_out,
        tuned=tuned,
        training=getsource(Training),
        within_range=getsource(within_range)
        * any((abs(store.table.values(name).data) > EXTREME).any() for name in features),
        extreme=EXTREME,
        formulas={name: FORMULAS[name] for name in request.metrics},
        sign=experiment.primary.sign,
    )


def _source(specs: list[ModelSpec], inner_folds: int | None) -> dict[str, str]:
    """Writes a model as source: its pipeline, and each candidate's changed steps and arguments of `fit`."""
    first, indent = specs[0], " " * 8
    candidates = [(_changes(first, spec), dict(spec.fit_params)) for spec in specs]
    return {
        "features": repr(list(first.features)),
        "positive_is_one": repr(first.positive_is_one),
        "inner_folds": repr(inner_folds),
        "pipeline": f"lambda training: {source(first.pipeline, indent)}",
        "candidates": f"lambda training: {source(candidates, indent)}",
    }


def _changes(first: ModelSpec, spec: ModelSpec) -> dict[str, Node]:
    steps = zip(first.pipeline.args[0], spec.pipeline.args[0], strict=True)
    return {name: step for (_, usual), (name, step) in steps if step.key != usual.key}


def _why_left_out(model: ModelRow, experiment: Experiment) -> str | None:
    if model.external:
        return "It was trained outside the service, which has only its predictions."
    if model.status == "failed":
        return "It failed in the service."
    ours = ("given", "either") if rows_are_dependent(experiment.targets, experiment.request.cv) else ("given",)
    rows = int(experiment.plan.train_sizes.max())
    if any(spec.estimator.adapter.validation(spec.params, rows) in ours for spec in experiment.candidates[model.name]):
        return "It stops early on validation rows that the service draws, and the splits do not list them."
    return None
