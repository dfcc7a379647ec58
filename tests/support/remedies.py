"""Reads a remedy as a caller would, and changes the request as its words say."""

import json
import re
from ast import literal_eval
from copy import deepcopy

from foldwise_client.merge_patch import patched
from foldwise_client.schemas.requests import EvaluationRequest, Model

QUOTED = r"'[^']*'"
VALUE = rf'{QUOTED}|"[^"]*"|`[^`]*`|\{{[^}}]*\}}|\[[^\]]*\]|\w+(?: or \w+_\w+)*'
FIELD = r"[a-z_]+(?:\.\w+)*"
COLUMNS = rf"{QUOTED}(?:, {QUOTED})*"

SET = re.compile(rf"(?:\b[Ss]et |, and (?=\w+\.))(?:their |the )?({FIELD})(?: of each)? to (?!another)({VALUE})")
LEAVE_OUT = re.compile(rf"\b[Ll]eave out `?({FIELD})")
EXCLUDE = re.compile(rf"\b[Aa]dd ({COLUMNS}) to `exclude`")
TAKE_OUT = re.compile(rf"\b[Tt]ake ({COLUMNS}) out of `features`")
ANALYSIS = re.compile(r"(?:[Aa]sk for|with) analyses\.(\w+)")


def ways_to_follow(remedy, request, resolved_cv=None):
    """The changed requests that the remedy spells out. Each sentence is an alternative to the others."""
    followed = []
    for sentence in re.split(r"(?<=\.) (?=[A-Z])", remedy):
        for changes in _alternatives(sentence, request, resolved_cv):
            followed.append(changed(request, changes))
    return followed


def with_change_of(finding, answer):
    """The request that an evaluation or a preview echoes, with the finding's `change`."""
    request = patched(answer["request"], finding["change"])
    return {name: value for name, value in request.items() if name != "dataset_id"}


def changed(request, changes):
    """Copy the request with new values at dotted paths. None leaves a field out.

    A path that is not the request's is set in each model, as a field or else as a parameter.
    """
    request = deepcopy(request)
    for path, value in changes.items():
        field = path.split(".")[0]
        if field in EvaluationRequest.model_fields:
            _put(request, path, value)
        else:
            path_in_model = path if field in Model.model_fields else f"params.{path}"
            for model in request["models"]:
                if not model.get("external"):
                    _put(model, path_in_model, value)
    return request


def _alternatives(sentence, request, resolved_cv):
    changes = {}
    for field, value in SET.findall(sentence):
        # A list of tests is a choice, and each must work.
        if " or " in value and not value.startswith("'"):
            return [{field: choice} for choice in value.split(" or ")]
        changes[field] = _value(value)

    changes |= dict.fromkeys(LEAVE_OUT.findall(sentence))
    changes |= {f"analyses.{name}": {} for name in ANALYSIS.findall(sentence)}
    for columns in EXCLUDE.findall(sentence):
        changes["exclude"] = [*request.get("exclude", []), *literal_eval(f"[{columns}]")]
    for columns in TAKE_OUT.findall(sentence):
        changes["features"] = [name for name in request["features"] if name not in literal_eval(f"[{columns}]")]
    if "more repeats" in sentence.lower():
        changes["cv.repeats"] = resolved_cv["repeats"] + 1
    return [changes] if changes else []


def _value(text):
    if text.startswith("`"):
        return text.strip("`")
    if text.startswith("'"):
        return literal_eval(text)
    try:
        return json.loads(text)
    except ValueError:
        return text


def _put(place, path, value):
    *parents, last = path.split(".")
    for part in parents:
        place = place[int(part)] if part.isdigit() else place.setdefault(part, {})
    if value is None:
        place.pop(last, None)
    else:
        place[last] = value
