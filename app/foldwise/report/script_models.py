"""Describes each model for the reproduction script: its pipeline, its candidates, and how its search chooses."""

from collections.abc import Collection
from dataclasses import asdict, replace
from zlib import crc32

from foldwise.core.data.request import ResolvedModel
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.fitting.early_stopping import draws_validation_rows
from foldwise.core.fitting.grids import candidate_sets
from foldwise.core.fitting.searches.search import is_zero_where_undefined
from foldwise.core.models.libraries.tree import Importable, Node
from foldwise.core.models.pipelines import read_node
from foldwise.core.models.source_code import source
from foldwise.core.models.sources import source_of
from foldwise.core.models.spec import ModelSpec
from foldwise.core.models.steps import SAMPLING_PIPELINE
from foldwise.core.models.target_form import target_form
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.splitting.inner import InnerFolds, inner_plan_of
from foldwise.predictions.store import EvaluationStore
from foldwise.report.script_series import lag_settings
from foldwise.work.tables import ModelRow
from foldwise_client.schemas.requests import ESTIMATORS_SCORE, Scorer

INDENT = " " * 8
# These settings are built anew for each split's training rows.
DEPEND_ON_TRAINING = ("pipeline", "candidates", "splitter")


def why_left_out(row: ModelRow, experiment: Experiment) -> str | None:
    """Say why the script cannot reproduce a model, or give None if it can."""
    if source_of(row).is_supplied:
        return "It was trained outside the service, which has only its predictions."
    if row.status == "failed":
        return "It failed in the service."

    if row.name not in experiment.candidates:
        # An ensemble is reproduced if its members are, which `ensemble_settings` finds out.
        return None
    specs = experiment.candidates[row.name]
    if specs[0].estimator.adapter.takes_time:
        return "It is the service's own baseline, which scikit-learn does not have."
    most_rows = int(experiment.plan.train_sizes.max())
    if any(draws_validation_rows(spec, experiment.targets, experiment.request.cv, most_rows) for spec in specs):
        return "It stops early on validation rows that the service draws, and the splits do not list them."
    return None


def settings_of(store: EvaluationStore, row: ModelRow) -> dict[str, object]:
    """Gather what the script needs to know of one model. The values are trees or plain values."""
    experiment = store.experiment
    model = experiment.request.models[row.position]
    specs = experiment.candidates[model.name]

    pipeline = specs[0].pipeline
    if any(spec.resamples for spec in specs):
        pipeline = replace(pipeline, cls=SAMPLING_PIPELINE)

    # Candidates nearly always take their rows in one form, so each form is written once.
    form_of_each = [_form(spec, store.table, experiment) for spec in specs]
    forms = list({repr(form): form for form in form_of_each}.values())
    form_numbers = {repr(form): number for number, form in enumerate(forms)}

    choices = None
    if _takes_choices_from_service(model, experiment) and row.status == "succeeded":
        choices = store.fits(row.position).records["choice"].tolist()

    return {
        "features": list(specs[0].features),
        "takes_frame": specs[0].takes_frame,
        "lags": lag_settings(specs[0].lags),
        "pipeline": pipeline,
        "candidates": [(_changes(pipeline, spec.pipeline), dict(spec.fit_params)) for spec in specs],
        "forms": forms,
        "form_of_candidate": [form_numbers[repr(form)] for form in form_of_each],
        "inner": _inner_folds(experiment, model),
        "splitter": read_node(model.tune.splitter, "splitter") if model.tune and model.tune.splitter else None,
        "search": _search(experiment, model),
        "choices": choices,
        "threshold": _threshold(model),
        "dropped_after": row.dropped_after,
    }


def ensemble_settings(store: EvaluationStore, row: ModelRow, reproduced: Collection[str]) -> dict[str, object] | None:
    """Gather the weights and the threshold of each split. None means that a member with weight is not reproduced."""
    experiment = store.experiment
    model = experiment.request.models[row.position]
    names = [member.name for member in experiment.members_of(model).values()]
    fits = store.fits(row.position)
    assert fits.weights is not None

    splits = []
    for weights, stored_threshold in zip(fits.weights.tolist(), fits.records["threshold"].tolist(), strict=True):
        used = {name: weight for name, weight in zip(names, weights, strict=True) if weight > 0}
        if not used.keys() <= set(reproduced):
            return None
        threshold = stored_threshold if model.threshold_rule else _threshold(model)
        splits.append((used, threshold))
    return {"members": names, "splits": splits}


def settings_source(settings: dict[str, object]) -> dict[str, str]:
    """Write each setting as Python."""
    written = {}
    for name, value in settings.items():
        is_function = name in DEPEND_ON_TRAINING and value is not None
        written[name] = f"lambda training: {source(value, INDENT)}" if is_function else source(value, INDENT)
    return written


def _changes(first: Node, other: Node) -> dict[str, object]:
    """Give the arguments of `set_params` that turn the first candidate's pipeline into another's."""
    first_steps = first.args[0]
    other_steps = other.args[0]
    if len(first_steps) != len(other_steps):
        return {"steps": other_steps}
    pairs = zip(first_steps, other_steps, strict=True)
    return {name: step for (_, usual), (name, step) in pairs if step.key != usual.key}


def _form(spec: ModelSpec, table: Table, experiment: Experiment) -> dict[str, object]:
    """Describe the form in which a candidate takes the target and the columns."""
    as_numbers = {}
    for recoding in spec.recodings:
        as_numbers[recoding.column] = recoding.numbers_of(table.values(recoding.column).levels)
    return asdict(target_form(spec, experiment.targets)) | {
        "as_numbers": as_numbers,
        "periods": [recoding.column for recoding in spec.recodings if recoding.period_format],
        "date_parts": spec.date_parts,
    }


def _inner_folds(experiment: Experiment, model: ResolvedModel) -> dict[str, int] | None:
    """Count the inner folds, and add a checksum of the first split's. By that, the script finds its file of splits."""
    folds = InnerFolds.of(model)
    if folds is None or folds.splitter is not None:
        return None
    plan = inner_plan_of(experiment.targets, experiment.request.cv, folds, experiment.plan, 0)
    return {"folds": plan.folds, "checksum": crc32(plan.test_fold[0].astype("<i4").tobytes())}


def _search(experiment: Experiment, model: ResolvedModel) -> dict[str, object] | None:
    if model.tune is None:
        return None

    error_score = model.tune.error_score if isinstance(model.tune.error_score, float) else float("nan")
    if model.tune.scoring is not None:
        return {"scorer": _scorer(model.tune.scoring), "error_score": error_score}

    metric = experiment.tuning_metric(model)
    assert metric is not None
    return {
        "metric": metric.name,
        "sign": metric.sign,
        "zero_where_undefined": is_zero_where_undefined(metric, experiment.targets),
        "error_score": error_score,
    }


def _scorer(scoring: str | Scorer) -> Node | None:
    """Write a scorer as a call. None stands for the estimator's own `score`."""
    if scoring == ESTIMATORS_SCORE:
        return None
    if isinstance(scoring, str):
        return Importable("sklearn.metrics", "get_scorer")(scoring)
    return Importable("sklearn.metrics", "make_scorer")(
        Importable("sklearn.metrics", scoring.function),
        response_method=scoring.response_method,
        greater_is_better=scoring.greater_is_better,
        **scoring.params,
    )


def _threshold(model: ResolvedModel) -> object:
    """Give a fixed threshold, or the metric, sign and bounds by which one is chosen, or "expected cost", or None."""
    if model.decides_by_cost:
        return "expected cost"
    rule = model.threshold_rule
    if rule:
        return rule.metric, METRICS[rule.metric].sign, rule.at_least, rule.at_most
    return model.threshold


def _takes_choices_from_service(model: ResolvedModel, experiment: Experiment) -> bool:
    """Say whether a plain search in the script might choose otherwise than the service did."""
    if model.tune is None:
        return False
    specs = experiment.candidates[model.name]
    if model.tune.race or any(together.is_path for together in candidate_sets(specs)):
        return True
    if model.threshold_rule and model.threshold_rule.constraint:
        # The service passes over a candidate that no threshold suits.
        return True
    if model.tune.scoring is None:
        return False
    if model.lags:
        # A scorer would be handed the test rows' lags, which only a forecast can make.
        return True

    # The service gives a scorer the caller's labels, and predictions at the threshold. The fitted model does neither.
    targets = experiment.targets
    has_class_numbers = any(target_form(spec, targets).labels is None for spec in specs)
    return model.threshold is not None or (targets.task.predicts_classes and has_class_numbers)
