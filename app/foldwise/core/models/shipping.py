"""Writes a model as plain scikit-learn that its user can fit on a data frame, with the frame's own names and labels."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from foldwise.core.data.table import Table
from foldwise.core.models.libraries.tree import FromTraining, Importable, Node, build, nodes
from foldwise.core.models.shipped_columns import ShippedColumns
from foldwise.core.models.spec import ModelSpec
from foldwise.core.models.steps import PIPELINE, SAMPLING_PIPELINE, is_pipeline, select, takes_one_text
from foldwise.core.models.target_form import refuses_labels, target_form, uploaded_labels
from foldwise.core.models.training import Training
from foldwise.core.tasks.targets import Targets

Steps = list[tuple[str, Any]]

LOG_TARGET = Importable("sklearn.compose", "TransformedTargetRegressor")
STANDARD_SCALER = Importable("sklearn.preprocessing", "StandardScaler")
FIXED_THRESHOLD = Importable("sklearn.model_selection", "FixedThresholdClassifier")
VOTE = Importable("sklearn.ensemble", "VotingClassifier")
MEAN = Importable("sklearn.ensemble", "VotingRegressor")
PARAMETERS_OF_A_VOTE = ("estimators", "voting", "weights", "n_jobs", "flatten_transform", "verbose")


def shipped(
    spec: ModelSpec, written: Node | None, table: Table, targets: Targets, *, text: Sequence[str], seed: int
) -> Node:
    """Make the tree of the model to take away. `written` is the caller's own tree, whose names and nesting are kept."""
    columns = ShippedColumns(spec, table, text)
    by_label = _training_at_home(columns, targets, seed)
    by_number = replace(by_label, classes=None)

    model = _last_step(spec, by_label)
    labels = uploaded_labels(targets)
    refusing = [node for node in spec.given_the_labels if refuses_labels(node, labels)]

    if written is not None and not refusing:
        root = _settled(_as_written(written, spec), by_label)
    else:
        transformers = _transformers(spec, columns)
        pipeline_class = SAMPLING_PIPELINE if spec.resamples else PIPELINE
        pipeline = pipeline_class([*transformers, ("model", model)])
        if not refusing:
            root = _settled(pipeline, by_label)
        elif all(node in nodes(spec.model) for node in refusing):
            # Only the last step refuses the labels, so the transformers still get them.
            voted = _vote_of_one(_settled(model, by_number), by_number)
            root = pipeline_class([*_settled(transformers, by_label), ("model", voted)])
        else:
            root = _vote_of_one(_settled(pipeline, by_number), by_number)

    return _on_scale_of_target(root, spec)


def shipped_member(spec: ModelSpec, table: Table, targets: Targets, *, text: Sequence[str], seed: int) -> Node:
    """Make the tree of one member of a vote, which hands it class numbers. Its last step is always named `model`."""
    columns = ShippedColumns(spec, table, text)
    by_number = replace(_training_at_home(columns, targets, seed), classes=None)
    pipeline_class = SAMPLING_PIPELINE if spec.resamples else PIPELINE
    pipeline = pipeline_class([*_transformers(spec, columns), ("model", _last_step(spec, by_number))])
    return _on_scale_of_target(_settled(pipeline, by_number), spec)


def vote_of(members: Mapping[str, Node], weights: Sequence[float], targets: Targets) -> Node:
    """Make the tree of an ensemble, from the tree of each member by its name."""
    voters = list(zip(_names_for_a_vote(list(members)), members.values(), strict=True))
    if targets.task.predicts_classes:
        return VOTE(voters, voting="soft", weights=list(weights))
    return MEAN(voters, weights=list(weights))


def is_ensemble(root: Node) -> bool:
    """Say whether `vote_of` made this tree, with or without a threshold round it."""
    if root.cls == FIXED_THRESHOLD and root.args:
        return is_ensemble(root.args[0])
    return root.cls in (VOTE, MEAN) and "weights" in root.params


def _names_for_a_vote(names: list[str]) -> list[str]:
    """Change the names that scikit-learn would refuse: those of its parameters, and those with a double underscore."""
    taken = set(PARAMETERS_OF_A_VOTE)
    allowed_names = []
    for name in names:
        stem = re.sub("_+", "_", name).removesuffix("_")
        allowed = stem
        number = 1
        while not allowed or allowed in taken:
            number += 1
            allowed = f"{stem}_{number}"
        taken.add(allowed)
        allowed_names.append(allowed)
    return allowed_names


def _transformers(spec: ModelSpec, columns: ShippedColumns) -> Steps:
    first_step = select(list(spec.features)) if spec.takes_frame else columns.reading_step()
    return [("features", first_step), *spec.transformers]


def _last_step(spec: ModelSpec, training: Training) -> Node:
    """Give the spec's model, with the arguments of its `fit` as parameters."""
    fit_params = build(dict(spec.fit_params), training)
    return spec.model.with_params(**spec.estimator.adapter.as_params(fit_params))


def _on_scale_of_target(root: Node, spec: ModelSpec) -> Node:
    if spec.target == "log1p":
        return LOG_TARGET(root, func=Importable("numpy", "log1p"), inverse_func=Importable("numpy", "expm1"))
    if spec.target == "arcsinh":
        return LOG_TARGET(root, func=Importable("numpy", "arcsinh"), inverse_func=Importable("numpy", "sinh"))
    if spec.target == "standard":
        return LOG_TARGET(root, transformer=STANDARD_SCALER())
    return root


def with_threshold(model: Node, threshold: float, targets: Targets) -> Node:
    """Wrap a classifier so that it predicts the positive label from this probability upward."""
    positive_label = uploaded_labels(targets)[targets.positive]
    return FIXED_THRESHOLD(model, threshold=threshold, pos_label=positive_label, response_method="predict_proba")


def weighs_other_class_at_home(spec: ModelSpec, targets: Targets) -> bool:
    """Say whether the service has turned the classes round for `scale_pos_weight`, which no library class can do."""
    if not spec.weighs_class_one or not targets.task.is_binary:
        return False
    order_here = target_form(spec, targets).class_order or (0, 1)
    return list(order_here) != _order_at_home(targets)


def weight_parameter(root: Node) -> str | None:
    """Name the keyword by which a shipped model's `fit` takes sample weights. Return None if none reaches it."""
    if is_ensemble(root):
        return None
    if root.cls in (LOG_TARGET, FIXED_THRESHOLD) and root.args:
        return weight_parameter(root.args[0])
    if not is_pipeline(root):
        return None if _is_vote_of_pipeline(root) else "sample_weight"

    steps = root.args[0] if root.args else root.params["steps"]
    name, last_step = steps[-1]
    keyword = weight_parameter(last_step)
    return None if keyword is None else f"{name}__{keyword}"


def _is_vote_of_pipeline(node: Node) -> bool:
    if node.cls != VOTE or not node.args:
        return False
    voters = node.args[0]
    _, first_voter = voters[0]
    return is_pipeline(first_voter)


def _order_at_home(targets: Targets) -> list[int]:
    """List the target's classes as a library would sort them, by the user's own labels."""
    labels = uploaded_labels(targets)
    return sorted(range(len(labels)), key=labels.__getitem__)


def _training_at_home(columns: ShippedColumns, targets: Targets, seed: int) -> Training:
    """Describe the whole table as the training rows, with the classes known by the user's own labels."""
    order = _order_at_home(targets)
    labels = [targets.labels[code] for code in order]
    own_labels = uploaded_labels(targets)
    classes = [own_labels[code] for code in order]
    training = columns.training(targets.rows, seed)
    return replace(training, labels=labels, classes=classes, predicts_classes=targets.task.predicts_classes)


def _as_written(written: Node, spec: ModelSpec) -> Node:
    """Put a step that picks the features in front of the caller's own pipeline or model."""
    is_one_text = len(spec.features) == 1 and takes_one_text(written)
    first_step = select(spec.features[0] if is_one_text else list(spec.features))

    root = written if is_pipeline(written) else PIPELINE(steps=[("model", written)])
    steps = root.params["steps"]
    name = "features"
    number = 0
    while name in dict(steps):
        number += 1
        name = f"features{number}"
    return replace(root, params={}, args=([(name, first_step), *steps],))


def _vote_of_one(model: Node, training: Training) -> Node:
    """Wrap a model that would refuse the user's labels. The vote numbers the classes for it."""
    has_probabilities = hasattr(build(model, training), "predict_proba")
    voting = "soft" if has_probabilities else "hard"
    return VOTE([("model", model)], voting=voting)


def _settled(value: Any, training: Training) -> Any:
    """Copy a tree, with plain values for all that depended on the training rows."""
    match value:
        case FromTraining(name="folds_of", args=(splitter,)):
            return _settled(splitter, training)
        case FromTraining():
            return build(value, training)
        case Node():
            params = _settled(dict(value.params), training)
            args = _settled(value.args, training)
            return replace(value, params=params, args=args)
        case list() | tuple():
            return type(value)(_settled(item, training) for item in value)
        case dict():
            return {name: _settled(item, training) for name, item in value.items()}
    return value
