"""The form in which a model is given the target.

A caller's own object gets the caller's own labels. It gets class numbers only where the library would refuse those
labels, so that it can still be scored. The service's own models always get class numbers.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from foldwise.core.models.calls import named_labels
from foldwise.core.models.libraries.catalog import entry_of
from foldwise.core.models.libraries.tree import Node, nodes
from foldwise.core.models.spec import ModelSpec
from foldwise.core.tasks.targets import Targets

Label = str | int | float | bool


@dataclass(frozen=True)
class TargetForm:
    class_order: tuple[int, ...] | None = None
    """The target's classes, in the order in which the model sorts them. Left out, that is the target's own order."""
    labels: tuple[Label, ...] | None = None
    """What stands for each class of the target. Left out, the training rows' classes are numbered from 0."""
    dtype: str = "float64"
    """For a target that is a number."""
    scale: str = "none"
    """The option of `preprocessing.target`."""


PLAIN = TargetForm()


def target_form(spec: ModelSpec, targets: Targets) -> TargetForm:
    """Decide in which form this model gets the target."""
    if targets.task.predicts_classes:
        return _form_of_classes(spec, targets)
    if spec.target != "none":
        return TargetForm(scale=spec.target)
    if spec.as_written and targets.uploaded_type != "object":
        return TargetForm(dtype=targets.uploaded_type)
    return PLAIN


def _form_of_classes(spec: ModelSpec, targets: Targets) -> TargetForm:
    order = list(range(targets.classes))
    if spec.as_written:
        labels = uploaded_labels(targets)
        order.sort(key=labels.__getitem__)
        if not any(refuses_labels(node, labels) for node in spec.given_the_labels):
            if _is_safer_with_numbers(spec):
                return TargetForm(tuple(order))
            return TargetForm(tuple(order), labels)

    if spec.weighs_class_one and targets.task.is_binary:
        order = [1 - targets.positive, targets.positive]
    if order == sorted(order):
        return PLAIN
    return TargetForm(tuple(order))


def _is_safer_with_numbers(spec: ModelSpec) -> bool:
    """Say whether the model should get class numbers, in the order of its labels, although it would take the labels."""
    # XGBoost takes 0, 1 and 2, but not the 0 and 2 of a fold that lacks a class.
    if any(_needs_class_numbers(node) for node in spec.given_the_labels):
        return True
    # LightGBM does not encode the labels of the rows that early stopping watches.
    return spec.estimator.adapter.validation(spec.params, 0) == "given"


def uploaded_labels(targets: Targets) -> tuple[Any, ...]:
    """Give each class as the caller's own `y` holds it."""
    return _typed(targets.labels, targets.uploaded_type)


@lru_cache(maxsize=64)
def _typed(labels: tuple[str, ...], numpy_type: str) -> tuple[Label, ...]:
    """Turn labels, which are stored as text, back into the type that they were uploaded with."""
    if numpy_type == "bool":
        return tuple(label.lower() == "true" for label in labels)
    if numpy_type == "object":
        return labels
    # scikit-learn takes fractions for a regression target, so they stay text.
    if all(float(label).is_integer() for label in labels):
        return tuple(_as_int(label) for label in labels)
    return labels


def _as_int(label: str) -> int:
    # Going by way of a float would round a long number.
    if _is_whole_number(label):
        return int(label)
    return int(float(label))


def refuses_labels(node: Node, labels: tuple[Label, ...]) -> bool:
    """Say whether the library would raise if this step were fitted on these labels."""
    if _needs_class_numbers(node):
        class_numbers = range(len(labels))
        return set(labels) != set(class_numbers)

    # scikit-learn looks up the text "1" in `class_weight` as the number 1.
    has_digits_as_text = any(isinstance(label, str) and _is_whole_number(label) for label in labels)
    if has_digits_as_text and "class_weight" in node.params and _names_labels(node):
        return True

    # Without an ensemble, calibration fits its model on class numbers first, and then on the labels.
    if node.cls.name == "CalibratedClassifierCV" and node.params.get("ensemble") is False:
        return any(_names_labels(member) for member in nodes(node))
    return False


def _needs_class_numbers(node: Node) -> bool:
    entry = entry_of(node)
    return entry is not None and entry.adapter.needs_class_numbers and entry.task == "classification"


def _names_labels(node: Node) -> bool:
    return any(named_labels(node.params))


def _is_whole_number(text: str) -> bool:
    return text.removeprefix("-").isdecimal()
