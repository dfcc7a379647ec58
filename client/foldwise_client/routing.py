"""Checks a model's metadata routing, such as `set_fit_request(sample_weight=True)`, against what the service does.

The service gives `weight` to the last step, to all that it holds, and to scorers. A request for anything else would
be dropped, so it is refused.
"""

from collections.abc import Iterator
from typing import Any

from foldwise_client.errors import Invalid
from foldwise_client.pipelines import RUN_IT_HERE, place_of


def check_routing(model: Any, *, has_weight: bool) -> None:
    """Refuse a model that asks for metadata that it would not get, or declines weights that it would."""
    parts = {"": model}
    if hasattr(model, "get_params"):
        parts |= model.get_params(deep=True)
    last_step = _path_to_last_step(model)

    for step, part in parts.items():
        is_in_last_step = not last_step or f"{step}__".startswith(f"{last_step}__")
        gets_weights = has_weight and is_in_last_step
        for method, metadata, request in _requests_of(part):
            is_requested = bool(request)
            if not _is_honoured(method, metadata, is_requested=is_requested, gets_weights=gets_weights):
                raise _refusal(step, method, metadata, is_requested, has_weight)


def _is_honoured(method: str, metadata: str, *, is_requested: bool, gets_weights: bool) -> bool:
    """Say whether the service can run a step that has this one request."""
    if metadata != "sample_weight":
        return not is_requested
    if method == "score" and not gets_weights:
        return True
    return is_requested == gets_weights


def _path_to_last_step(model: Any) -> str:
    names = []
    while getattr(model, "steps", None):
        name, model = model.steps[-1]
        names.append(name)
    return "__".join(names)


def _requests_of(part: Any) -> Iterator[tuple[str, str, bool | str]]:
    """Yield the method, the metadata and the setting of each request that the user has set on one object."""
    requests = getattr(part, "_metadata_request", None)
    for method in ("fit", "score"):
        of_method = getattr(requests, method, None)
        for metadata, request in getattr(of_method, "requests", {}).items():
            # scikit-learn marks with `$` what is neither asked for nor declined.
            if request is not None and not str(request).startswith("$"):
                yield method, metadata, request


def _refusal(step: str, method: str, metadata: str, is_requested: bool, has_weight: bool) -> Invalid:
    verb = "asks for" if is_requested else "declines"
    message = f"{place_of(step)} {verb} {metadata} with set_{method}_request. "
    if metadata == "sample_weight" and not has_weight:
        message += "The evaluation has no `weight`."
        remedy = "Set `weight` to the column of weights, or remove the request."
    else:
        message += "The service routes no metadata: it gives `weight` to the last step, and to no other."
        remedy = f"Remove the request. Or: {RUN_IT_HERE}"
    return Invalid("not_sendable", message, remedy=remedy, field="models")
