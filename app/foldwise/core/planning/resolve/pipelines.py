"""Resolves and checks a caller's pipeline before it is queued. Each refusal gives the path to the step."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sklearn.base import is_classifier, is_regressor

from foldwise.core.data.parameters import over_limit
from foldwise.core.data.request import ResolvedModel
from foldwise.core.models.calls import named_labels
from foldwise.core.models.candidates import model_at, search_points
from foldwise.core.models.libraries.catalog import entry_of, family_of, params_in_effect
from foldwise.core.models.libraries.sklearn_private import validate
from foldwise.core.models.libraries.tree import FromTraining, Node, build, nodes, walk
from foldwise.core.models.pipelines import read_node
from foldwise.core.models.steps import flattened, is_sampler, listed_steps, malformed, takes_one_text
from foldwise.core.planning.resolve.context import ModelContext
from foldwise.core.planning.resolve.parameters import check_labels, check_size
from foldwise.core.planning.resolve.preprocessing import cannot_use_durations
from foldwise.core.planning.resolve.searches import resolve_search
from foldwise_client.errors import Invalid, in_words, quoted, suggest
from foldwise_client.schemas.common import UNSTORABLE
from foldwise_client.schemas.requests import Model

LONGEST_MESSAGE = 500


def resolve_pipeline(model: Model, resolved: ResolvedModel, context: ModelContext) -> None:
    """Fill in `resolved` from the caller's `model`."""
    if model.estimator or model.params or model.preprocessing:
        message = "A pipeline holds its own estimator, parameters and preprocessing."
        remedy = "Give `pipeline` or `estimator`, not both."
        raise Invalid("conflicting_fields", message, remedy=remedy, field=context.field)

    resolved.pipeline = model.pipeline
    checks = PipelineChecks(context)
    root = checks.check(model.pipeline)
    if takes_one_text(root) and len(context.features) > 1:
        resolved.features = [_only_text_column(context)]

    if model.tune:
        resolved.tune = resolve_search(model.tune, resolved, context)
        for point in search_points(resolved, context.cv.seed):
            checks.check(model_at(resolved, point, f"{context.field}.tune").pipeline)


def _only_text_column(context: ModelContext) -> str:
    """Find the column for a pipeline that begins with a text vectorizer."""
    columns = context.texts or [name for name in context.categories if context.table.numpy_type(name) == "object"]
    if len(columns) == 1:
        return columns[0]

    names = in_words([quoted(name) for name in columns]) if columns else "none of the features"
    message = f"The pipeline begins with a text vectorizer, which takes one column, and text is in {names}."
    remedy = "Set the model's `features` to one column of text, or begin with a ColumnTransformer."
    raise Invalid("not_applicable", message, remedy=remedy, field=f"{context.field}.features")


class PipelineChecks:
    """The checks of one model. The candidates of a search share most steps, and each step is checked once."""

    def __init__(self, context: ModelContext) -> None:
        self._context = context
        self._training = context.training
        self._checked_steps: set[str] = set()

    def check(self, tree: Any) -> Node:
        """Check one JSON tree, and return it as it was read."""
        limits = self._context.limits
        where = f"{self._context.field}.pipeline"
        class_count = sum(isinstance(part, dict) and "class" in part for part in walk(tree))
        if class_count > limits.max_pipeline_steps:
            raise over_limit(f"The pipeline holds {class_count:,} classes", "max_pipeline_steps", limits, field=where)

        root = read_node(tree, where)
        steps = flattened(root)
        check_size(root, limits)
        # From the inside out, so that a fault is blamed on its own step.
        for node in reversed(nodes(root)):
            if node.where and node.key not in self._checked_steps:
                self._check_values(node)
                _check_what_it_holds(node)
                self._checked_steps.add(node.key)

        self._check_model(steps[-1])
        self._check_steps_without_target(steps[:-1])
        self._check_columns(steps[0])
        self._check_weights(steps)
        self._check_groups(steps)
        _check_early_stopping(steps)
        return root

    def _check_values(self, node: Node) -> None:
        check_labels(node.params, self._training, f"{node.where}.params")
        if family_of(node) == "binary_ensemble" and self._context.targets.task.kind == "multiclass":
            self._check_binary_members(node)

        try:
            with warnings.catch_warnings(action="ignore"):
                validate(build(node, self._training))
        except Exception as error:
            message = UNSTORABLE.sub("", str(error))[:LONGEST_MESSAGE]
            raise Invalid("invalid_parameter", message, remedy="Correct the value.", field=node.where) from None

    def _check_binary_members(self, ensemble: Node) -> None:
        """Each member of one-against-the-rest tells 1 from 0, so the target's labels mean nothing to it."""
        of_two_classes = replace(self._training, labels=["0", "1"])
        for member in nodes(ensemble):
            for labels, _ in named_labels(member.params):
                if not of_two_classes.are_class_numbers(labels):
                    message = f"Inside {ensemble.cls.name}, {member.cls.name} sees only the classes 0 and 1."
                    remedy = 'Name those, or set class_weight to "balanced".'
                    raise Invalid("unknown_label", message, remedy=remedy, field=f"{member.where}.params")

    def _check_model(self, last: Node) -> None:
        if not hasattr(last.cls.load(), "predict"):
            raise malformed(f"{last.cls.name} does not predict.", last.where, "End the pipeline with a model.")

        task = self._context.targets.task
        model = build(last, self._training)
        try:
            suits_task = is_classifier(model) if task.predicts_classes else is_regressor(model)
        except (AttributeError, TypeError):
            raise malformed(f"{last.cls.name} holds something that is no model.", last.where) from None
        if task.predicts_survival:
            suits_task = hasattr(model, "predict_survival")
        if not suits_task:
            remedy = f"End the pipeline with a model for {task.name}, or set `task`."
            raise Invalid("wrong_task", f"{last.cls.name} is not for {task.name}.", remedy=remedy, field=last.where)

    def _check_steps_without_target(self, steps: list[Node]) -> None:
        """No transformer knows what a censored duration is."""
        if not self._context.targets.task.predicts_survival:
            return
        for node in nodes(steps):
            entry = entry_of(node)
            if entry is not None and (is_sampler(node) or entry.needs_target):
                raise cannot_use_durations(node.cls.name, field=node.where)

    def _check_columns(self, first: Node) -> None:
        """Check the columns that a ColumnTransformer picks. Only the first step is sure to see the table's own."""
        features = self._context.columns_with_lags
        for position, (_, _, selection) in enumerate(first.params.get("transformers", ())):
            where = f"{first.where}.params.transformers.{position}.2"
            for column in selection if isinstance(selection, list) else [selection]:
                if isinstance(column, str) and column not in features:
                    remedy = suggest(column, features, listed_in="A preview's `request.features`")
                    remedy += " A group, time or weight must be listed in `features`."
                    raise Invalid("unknown_column", f"{quoted(column)} is not a feature.", remedy=remedy, field=where)
                if type(column) is int and not -len(features) <= column < len(features):
                    message = f"There is no feature at position {column}."
                    raise malformed(message, where, f"Count from 0 among the {len(features)} features.")

    def _check_weights(self, steps: list[Node]) -> None:
        """Weights go to the last step. They cannot follow the rows through a sampler."""
        if self._context.targets.weight is None:
            return
        samplers = [step for step in steps if is_sampler(step)]
        for node in [*samplers, *nodes(steps[-1])]:
            if _drops_weights(node):
                message = f"Sample weights cannot pass through {node.cls.name} here."
                remedy = f"Drop {self._context.weight_fields}."
                raise Invalid("weights_not_supported", message, remedy=remedy, field=node.where)

    def _check_groups(self, steps: list[Node]) -> None:
        """A step can be split by group only if it gets all the training rows."""
        can_have_groups: set[str] = set()
        if self._context.targets.group is not None and not any(is_sampler(step) for step in steps):
            for step in steps:
                can_have_groups.update(node.where for node in _given_all_rows(step))

        for node in nodes(steps):
            if isinstance(node.params.get("cv"), FromTraining) and node.where not in can_have_groups:
                remedy = "Set `group`, and keep the step outside samplers and ensembles. Or give cv a number."
                raise malformed(f"{node.cls.name} cannot be given the rows' groups.", f"{node.where}.params.cv", remedy)


def _check_what_it_holds(node: Node) -> None:
    """Check that each of a node's steps has the method that its place needs."""
    transformers = listed_steps(node, "transformers", "transformer_list")
    for _, step in node.params.get("steps", [])[:-1]:
        if isinstance(step, Node) and not is_sampler(step):
            transformers.append(step)

    needed = [(step, "transform") for step in transformers]
    needed += [(step, "predict") for step in listed_steps(node, "estimators")]
    for step, method in needed:
        if not hasattr(step.cls.load(), method):
            message = f"{step.cls.name} has no `{method}`, which a step in this place needs."
            raise malformed(message, step.where, "Move it, or take it out.")


def _check_early_stopping(steps: list[Node]) -> None:
    """The service can hand rows to watch only to the last step, and only if no sampler has changed the rows."""
    resamples = any(is_sampler(step) for step in steps)
    for node in nodes(steps):
        entry = entry_of(node)
        needs_rows = entry is not None and entry.adapter.validation(params_in_effect(node), 0) == "given"
        if needs_rows and (resamples or node is not steps[-1]):
            message = f"{node.cls.name} can stop early only as the last step of a pipeline without a sampler."
            raise malformed(message, node.where, "Leave out early_stopping_rounds, and tune n_estimators.")


def _drops_weights(node: Node) -> bool:
    entry = entry_of(node)
    if entry is None or not hasattr(entry.cls, "fit") or entry.takes_weights:
        return False
    # These hand the weights on, and what they hold is checked in its turn.
    if "estimators" in node.params or "regressor" in node.params:
        return False
    return hasattr(entry.cls, "predict") or is_sampler(node)


def _given_all_rows(node: Node) -> Iterator[Node]:
    """Yield a node, and those inside it that it fits on all its rows."""
    yield node
    inside = listed_steps(node, "steps", "transformers", "transformer_list")
    if any(is_sampler(step) for step in inside):
        return
    if isinstance(node.params.get("regressor"), Node):
        inside.append(node.params["regressor"])
    for step in inside:
        yield from _given_all_rows(step)
