"""Turns a class of the catalogue and its parameters into a call: with a seed, and with classes that the model knows."""

from collections.abc import Iterator, Mapping
from typing import Any

from foldwise.core.models.libraries.estimator import Estimator
from foldwise.core.models.libraries.tree import FromTraining, Importable, Node
from foldwise_client.schemas.requests import spell_label

SEED = FromTraining("seed")
# These use a seed only to shuffle, and refuse one if they do not.
SEED_ONLY_SHUFFLES = ("KFold", "StratifiedKFold", "GroupKFold", "StratifiedGroupKFold", "TargetEncoder")
KEYED_BY_LABEL = ("class_weight", "class_weights", "sampling_strategy")
# By class, since a regressor's `constant` is a number.
NAMES_A_LABEL = {"DummyClassifier": "constant", "FixedThresholdClassifier": "pos_label"}


def call_of(entry: Estimator, params: Mapping[str, Any], *, as_written: bool = False) -> Node:
    """Write down the call of a class. An unset `random_state` becomes the evaluation's seed.

    Parameters that have their default value are left out, so that equal models have equal trees. `as_written` is for
    a caller's own object: where the library has a default seed, the object keeps it.
    """
    changed = {}
    for name, value in params.items():
        default = entry.defaults.get(name, ...)
        # By repr, which also compares NaN, and tells 1 from 1.0.
        if repr(value) != repr(default):
            changed[name] = value

    keeps_default_seed = as_written and entry.adapter.has_default_seed
    if _lacks_seed(entry, changed) and not keeps_default_seed:
        changed["random_state"] = SEED
    return Node(entry.path, {**entry.fixed, **changed})


def _lacks_seed(entry: Estimator, params: Mapping[str, Any]) -> bool:
    if "random_state" not in entry.parameters or params.get("random_state") is not None:
        return False
    if entry.name in SEED_ONLY_SHUFFLES:
        return bool(params.get("shuffle", entry.defaults["shuffle"]))
    return True


def reproducible(score_function: Importable) -> Importable | Node:
    """Give the seed to a feature selector's score function, if it is a random one."""
    if score_function.name.startswith("mutual_info"):
        return Importable("functools", "partial")(score_function, random_state=SEED)
    return score_function


def with_model_classes(
    entry: Estimator, params: Mapping[str, Any], *, as_written: bool, in_ensemble: bool = False
) -> dict[str, Any]:
    """Make the parameters that name classes depend on the training rows. JSON has turned their labels into text."""
    changed = dict(params)
    for name, value in params.items():
        if name in KEYED_BY_LABEL and isinstance(value, dict):
            by_number = entry.adapter.weighs_class_numbers
            if as_written:
                changed[name] = FromTraining("by_class", (value, in_ensemble or by_number))
            elif by_number:
                changed[name] = FromTraining("class_weight_by_number", (value,))
            else:
                changed[name] = FromTraining("class_weight", (value,))
        elif name == NAMES_A_LABEL.get(entry.name) and isinstance(value, str | int | float):
            changed[name] = FromTraining("class_of", (spell_label(value), in_ensemble))
    return changed


def named_labels(params: Mapping[str, Any]) -> Iterator[tuple[list[str], bool]]:
    """Yield the labels in each parameter that `with_model_classes` changed, and whether it is in an ensemble."""
    for value in params.values():
        match value:
            case FromTraining(name="class_weight" | "class_weight_by_number", args=(by_label,)):
                yield list(by_label), False
            case FromTraining(name="by_class", args=(by_label, in_ensemble)):
                yield list(by_label), in_ensemble
            case FromTraining(name="class_of", args=(label, in_ensemble)):
                yield [label], in_ensemble
