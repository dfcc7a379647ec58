"""Checks a caller's pipeline before it is queued. Each refusal gives the path to the step."""

import math
import warnings
from collections.abc import Iterator
from typing import Any

from sklearn.base import is_classifier, is_regressor

from foldwise.core.data.parameters import over_limit
from foldwise.core.models.libraries.sklearn_private import validate
from foldwise.core.models.libraries.tree import FromTraining, Node, build, children, nodes, walk
from foldwise.core.models.pipelines import STEP_LISTS, entry_of, flattened, is_sampler, malformed, read_node
from foldwise.core.models.training import Training
from foldwise.core.tasks.targets import Targets
from foldwise_client.errors import Invalid, quoted, suggest, unknown
from foldwise_client.schemas.common import UNSTORABLE
from foldwise_client.schemas.limits import Limits


class PipelineChecks:
    """For one model. The candidates of a search share most steps, and each step is checked once."""

    def __init__(self, features: list[str], targets: Targets, limits: Limits) -> None:
        self._features, self._targets, self._limits = features, targets, limits
        self._training = Training(0, list(targets.labels), [], [])
        self._checked: set[str] = set()

    def check(self, tree: Any, where: str) -> None:
        if (
            count := sum(isinstance(one, dict) and "class" in one for one in walk(tree))
        ) > self._limits.max_pipeline_steps:
            raise over_limit(f"The pipeline holds {count:,} classes", "max_pipeline_steps", self._limits, field=where)
        root = read_node(tree, where)
        steps = flattened(root)
        check_size(root, self._limits)
        # From the inside out, so that a fault is blamed on its own step.
        for node in reversed(nodes(root)):
            if node.where and node.key not in self._checked:
                self._check_step(node)
                self._checked.add(node.key)
        self._check_model(steps[-1])
        self._check_columns(steps[0])
        self._check_rows(steps)

    def _check_step(self, node: Node) -> None:
        check_labels(node, self._targets, f"{node.where}.params")
        try:
            with warnings.catch_warnings(action="ignore"):
                validate(build(node, self._training))
        except Exception as error:
            message = UNSTORABLE.sub("", str(error))[:500]
            raise Invalid("invalid_parameter", message, remedy="Correct the value.", field=node.where) from None
        for key in STEP_LISTS.keys() & node.params.keys():
            needed = "predict" if key == "estimators" else "transform"
            for _, step, *_ in node.params[key][: -1 if key == "steps" else None]:
                fits = (
                    not isinstance(step, Node)
                    or hasattr(step.cls.load(), needed)
                    or (key == "steps" and is_sampler(step))
                )
                if not fits:
                    message = f"{step.cls.name} has no `{needed}`, which a step in this place needs."
                    raise malformed(message, step.where, "Move it, or take it out.")

    def _check_model(self, last: Node) -> None:
        model, task = build(last, self._training), "classification" if self._targets.classes else "regression"
        if not hasattr(last.cls.load(), "predict"):
            raise malformed(f"{last.cls.name} does not predict.", last.where, "End the pipeline with a model.")
        try:
            suits = is_classifier(model) if self._targets.classes else is_regressor(model)
        except (AttributeError, TypeError):
            raise malformed(f"{last.cls.name} holds something that is no model.", last.where) from None
        if not suits:
            remedy = f"End the pipeline with a model for {task}, or set `task`."
            raise Invalid("wrong_task", f"{last.cls.name} is not for {task}.", remedy=remedy, field=last.where)

    def _check_columns(self, first: Node) -> None:
        """Only the first step is sure to see the table's own columns."""
        for at, (_, _, chosen) in enumerate(first.params.get("transformers", ())):
            where = f"{first.where}.params.transformers.{at}.2"
            for column in chosen if isinstance(chosen, list) else [chosen]:
                if isinstance(column, str) and column not in self._features:
                    remedy = f"{suggest(column, self._features)} A group, time or weight must be listed in `features`."
                    raise Invalid("unknown_column", f"{quoted(column)} is not a feature.", remedy=remedy, field=where)
                if type(column) is int and not -len(self._features) <= column < len(self._features):
                    message = f"There is no feature at position {column}."
                    raise malformed(message, where, f"Count from 0 among the {len(self._features)} features.")

    def _check_rows(self, steps: list[Node]) -> None:
        """Weights, groups and validation rows belong to the training rows, so they reach only steps that get those."""
        whole = not any(map(is_sampler, steps))
        if self._targets.weight is not None:
            for node in [*filter(is_sampler, steps), *nodes(steps[-1])]:
                if _drops_weights(node):
                    message = f"Sample weights cannot pass through {node.cls.name} here."
                    raise Invalid("weights_not_supported", message, remedy="Drop `weight`.", field=node.where)
        direct = {node.where for step in steps for node in _given_all_rows(step)} if whole else set()
        for node in nodes(steps):
            if isinstance(node.params.get("cv"), FromTraining) and (
                self._targets.group is None or node.where not in direct
            ):
                remedy = "Set `group`, and keep the step outside samplers and ensembles. Or give cv a number."
                raise malformed(f"{node.cls.name} cannot be given the rows' groups.", f"{node.where}.params.cv", remedy)
            entry = entry_of(node)
            needs_rows = entry and entry.adapter.validation(entry.defaults | dict(node.params), 0) == "given"
            if needs_rows and (node is not steps[-1] or not whole):
                message = f"{node.cls.name} can stop early only as the last step of a pipeline without a sampler."
                raise malformed(message, node.where, "Leave out early_stopping_rounds, and tune n_estimators.")


def check_size(value: Any, limits: Limits, where: str = "", copies: float = 1) -> None:
    """Applies the limits at every depth. An ensemble of ensembles fits the product of their sizes."""
    if isinstance(value, Node) and (entry := entry_of(value)):
        where = f"{value.where}.params" if value.where else where
        for name, setting in entry.adapter.limits.items():
            given = value.params.get(name, entry.defaults.get(name))
            parts = given if isinstance(given, list | tuple) else [given]
            size = math.fsum(min(one, 1e18) for one in parts if isinstance(one, int | float))
            if setting == "max_estimators" and size > 0:
                size = copies = copies * size
            if size > getattr(limits, setting):
                cause = f"{name} is {quoted(given)}" if size in parts else f"{name} comes to {size:,.0f} in all"
                raise over_limit(cause, setting, limits, field=f"{where}.{name}")
    for item in children(value):
        check_size(item, limits, where, copies)


def check_labels(node: Node, targets: Targets, field: str) -> None:
    for value in node.params.values():
        if (
            isinstance(value, FromTraining)
            and value.args
            and value.name in ("class_weight", "by_class", "class_number")
        ):
            for label in value.args[0] if isinstance(value.args[0], dict) else [str(value.args[0])]:
                if label not in targets.labels:
                    raise unknown("label", label, targets.labels, field=field)


def _drops_weights(node: Node) -> bool:
    entry = entry_of(node)
    if entry is None or not hasattr(entry.cls, "fit") or entry.takes_weights:
        return False
    # These hand the weights on, and what they hold is checked in its turn.
    hands_on = "estimators" in node.params or "regressor" in node.params
    return not hands_on and (hasattr(entry.cls, "predict") or is_sampler(node))


def _given_all_rows(node: Node) -> Iterator[Node]:
    yield node
    steps = [step for key in ("steps", "transformers", "transformer_list") for _, step, *_ in node.params.get(key, ())]
    if not any(map(is_sampler, steps)):
        for step in (*steps, node.params.get("regressor")):
            yield from _given_all_rows(step) if isinstance(step, Node) else ()
