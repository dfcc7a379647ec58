"""Writes each finding's change as a JSON merge patch.

The patch suits the request as it was sent, and also as it is echoed. The echo spells out what was inferred, so the
patch takes that out again: a column that becomes the group then stops being a feature, and a guess stays a guess.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from foldwise.core.data.finding_kinds import FindingWithChange, worst_first
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.results.advice.trial import ROLES
from foldwise_client.schemas.common import Finding


def finish_findings(findings: Iterable[Finding], experiment: Experiment) -> list[Finding]:
    """Sort and merge the findings, and give its `change` to each one that has one."""
    finished = []
    for finding in worst_first(findings):
        if isinstance(finding, FindingWithChange):
            patch = _patch(finding.new_values, experiment)
            finished.append(Finding(**finding.model_dump(exclude={"change", "new_values"}), change=patch))
        else:
            finished.append(finding)
    return finished


def _patch(new_values: Mapping[str, Any], experiment: Experiment) -> dict[str, Any]:
    request = experiment.request
    patch: dict[str, Any] = {}
    if any(path.startswith("models.") for path in new_values):
        # A merge patch cannot reach into a list, so it holds all the models.
        patch["models"] = [model.model_dump(mode="json", exclude_defaults=True) for model in request.models]
        patch |= _in_place_of_auto(experiment)

    for path, value in new_values.items():
        _put(patch, path, value)

    if "cv" in new_values:
        old_options = request.cv.model_dump(exclude={"seed"}, exclude_defaults=True)
        patch["cv"] = dict.fromkeys(old_options) | patch["cv"]
    elif new_values.keys() & ROLES and "folds" not in experiment.resampling.scheme.options:
        # The number of folds followed from the old roles, as it does in leave-one-out.
        patch.setdefault("cv", {}).setdefault("folds", None)

    for field in experiment.inferred:
        # The models that `auto` chose are no field. They stay as they are.
        if getattr(request, field, None) is not None:
            patch.setdefault(field, None)
    return patch


def _in_place_of_auto(experiment: Experiment) -> dict[str, Any]:
    """Spell out the folds that `auto` chose. Left in the request, it would add its models a second time."""
    if not any(field.startswith("models.") for field in experiment.inferred):
        return {}
    return {"auto": None, "cv": experiment.request.cv.model_dump(include={"folds", "repeats"})}


def _put(patch: dict[str, Any], path: str, value: Any) -> None:
    """Set the value at a dotted path, such as `models.0.tune.race`."""
    *parents, name = path.split(".")
    place: Any = patch
    for parent in parents:
        place = place[int(parent)] if isinstance(place, list) else place.setdefault(parent, {})

    if value is None and path.startswith("models."):
        # Inside a list, null is a value like any other.
        place.pop(name, None)
    else:
        place[name] = value
