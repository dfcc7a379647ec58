"""Findings about how a model is put together: its own splits, its threshold, and the label that it favours."""

from collections.abc import Iterator

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.fitting.scorers import OF_LABEL_ONE
from foldwise.core.models.libraries.catalog import entry_of, params_in_effect
from foldwise.core.models.libraries.tree import FromTraining, Node, nodes
from foldwise.core.models.spec import ModelSpec
from foldwise.core.models.target_form import target_form
from foldwise.core.results.advice.changes import Change, in_models
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.splitting.inner import rows_are_dependent
from foldwise_client.errors import listed, quoted
from foldwise_client.schemas.common import Finding

RARE_SHARE = 0.3
# A threshold that is chosen by one of these goes to an extreme.
ONE_SIDED = ("precision", "recall", "specificity", "false_positive_rate")
# These act on the later of two labels.
FAVOUR_LATER_LABEL = ("scale_pos_weight", "monotone_constraints", "monotonic_cst")

inner_splits_ignore_structure = finding_kind(
    "inner_splits_ignore_structure", "warning", "A step's own splits ignore groups or time.", topic="steps"
)
default_threshold = finding_kind(
    "default_threshold", "info", "Labels are cut at 0.5, on a rare class or with uneven costs.", tasks=["binary"]
)
acts_on_other_label = finding_kind(
    "acts_on_other_label",
    "warning",
    "A parameter or scorer of a caller's object acts on the label that is not the positive one.",
    tasks=["binary"],
    topic="parameter",
)


def inner_split_findings(experiment: Experiment) -> Iterator[Finding]:
    """Name the steps that cut the training rows at random, where those have groups or an order in time."""
    if not rows_are_dependent(experiment.targets, experiment.request.cv):
        return

    structure = "time" if experiment.resampling.forward else "groups"
    splitter = "TimeSeriesSplit, on a table in time order" if experiment.resampling.forward else "GroupKFold"
    for name, specs in experiment.candidates.items():
        steps: set[str] = set()
        for spec in specs:
            for node in nodes(spec.pipeline):
                if _ignores_structure(node, spec, experiment):
                    steps.add(node.cls.name)
        if steps:
            yield inner_splits_ignore_structure(
                f"In {name}, the training rows are split without regard to {structure} by {listed(sorted(steps))}. "
                "No test row is involved, so the scores hold, but the model may be worse than it could be.",
                remedy=f"In a pipeline, give the step a cv of {splitter}. Otherwise, do without the step.",
                model=name,
                steps=sorted(steps),
            )


def _ignores_structure(node: Node, spec: ModelSpec, experiment: Experiment) -> bool:
    entry = entry_of(node)
    if entry is None:
        return False

    params = params_in_effect(node)
    most_training_rows = int(experiment.plan.train_sizes.max())
    validation = entry.adapter.validation(params, most_training_rows)
    gets_rows_from_service = node is spec.model and not spec.resamples
    if validation == "own" or (validation == "either" and not gets_rows_from_service):
        return True

    if "cv" not in params:
        # A support vector machine calibrates its probabilities on folds of its own.
        return params.get("probability") is True

    cv = params["cv"]
    if experiment.resampling.forward:
        follows_time = isinstance(cv, Node) and cv.cls.name == "TimeSeriesSplit"
        return not follows_time
    return not isinstance(cv, FromTraining)


def threshold_findings(experiment: Experiment) -> Iterator[Finding]:
    """Suggest choosing a threshold, where one half is unlikely to be the best."""
    targets = experiment.targets
    # Accuracy is at its best at one half.
    of_labels = [name for name in experiment.request.metrics if METRICS[name].needs == "prediction"]
    metrics = [name for name in of_labels if METRICS[name].has_direction and name != "accuracy"]
    models = _learners_without_threshold(experiment)
    if not default_threshold.applies_to(targets.task) or not metrics or not models:
        return

    share_of_class_one = targets.y.mean()
    rare_share = min(share_of_class_one, 1 - share_of_class_one)
    if "cost" in metrics and targets.costs is not None and not targets.costs.favours_one_half:
        cause = "the two mistakes cost different amounts"
        choose_by = "cost"
    elif rare_share < RARE_SHARE:
        cause = f"one class has {rare_share:.0%} of the rows"
        choose_by = "f1" if metrics[0] in ONE_SIDED else metrics[0]
    else:
        return

    remedy = f'Set the threshold of each to {{"metric": "{choose_by}"}}.'
    change: Change | None = in_models(experiment, models, {"threshold": {"metric": choose_by}})
    if experiment.is_one_test_set and choose_by == "cost":
        remedy = 'Set the threshold of each to {"metric": "cost", "by_expected_cost": true}.'
        change = in_models(experiment, models, {"threshold": {"metric": "cost", "by_expected_cost": True}})
    elif experiment.is_one_test_set:
        remedy = "Give each the `threshold` that it will have in use. Choose that on other rows than these."
        change = None
    yield default_threshold(
        f"{metrics[0]} is scored at a probability of 0.5 for {listed(models)}. Since {cause}, another threshold "
        "may do much better.",
        remedy=remedy,
        change=change,
        models=models,
    )


def _learners_without_threshold(experiment: Experiment) -> list[str]:
    names = []
    for model in experiment.request.models:
        columns = model.columns
        if columns and columns.probability and columns.prediction is None and model.threshold is None:
            names.append(model.name)

    for model in experiment.fitted_models:
        spec = experiment.candidates[model.name][0]
        has_threshold = model.threshold is not None or spec.estimator.name == "FixedThresholdClassifier"
        if not has_threshold and not spec.estimator.adapter.ignores_features:
            names.append(model.name)

    names += [ensemble.name for ensemble in experiment.ensembles if ensemble.threshold is None]
    return names


def label_findings(experiment: Experiment) -> Iterator[Finding]:
    """Say where a caller's object acts, as it does at home, on the label that this request takes for negative."""
    targets = experiment.targets
    if not acts_on_other_label.applies_to(targets.task):
        return

    positive = targets.labels[targets.positive]
    negative = targets.labels[1 - targets.positive]
    for model in experiment.fitted_models:
        parameters = _acting_on_negative_label(experiment.candidates[model.name], experiment)
        if model.tune and model.tune.scoring in OF_LABEL_ONE and negative in ("1", "true", "True", "TRUE"):
            parameters.append(f"scoring={quoted(model.tune.scoring)}")

        for parameter in parameters:
            yield acts_on_other_label(
                f"In {model.name}, {parameter} acts on the label {quoted(negative)}, as in its own library. The scores "
                f"here take {quoted(positive)} for the positive label.",
                remedy=f"If that is the label of interest, set positive_label to {quoted(negative)}. If not, write the "
                f"target as 0 and 1, with 1 for {quoted(positive)}.",
                change=Change({"positive_label": negative}),
                model=model.name,
                parameter=parameter,
                label=negative,
            )


def _acting_on_negative_label(specs: list[ModelSpec], experiment: Experiment) -> list[str]:
    targets = experiment.targets
    parameters: set[str] = set()
    for spec in specs:
        _, later_class = target_form(spec, targets).class_order or (0, 1)
        if spec.as_written and later_class != targets.positive:
            for node in nodes(spec.model):
                parameters.update(name for name in FAVOUR_LATER_LABEL if node.params.get(name))
    return sorted(parameters)
