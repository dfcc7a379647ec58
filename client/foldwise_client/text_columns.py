"""Finds the columns in which a pipeline can tell text from the numbers or dates that the text spells.

The reader takes a column of strings such as "94110" for numbers. That suits a scaler, but an encoder or a selector by
dtype would then do something else than at home. The client keeps such columns as text when it uploads a frame, and
the service warns where a dataset did not.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

TAKES_TEXT = ("OneHotEncoder", "OrdinalEncoder", "TargetEncoder", "Vectorizer")
"""How the names of the classes that take text end."""
# In these fields of a request, a column's name gives it no role that needs a number or a date.
FIELDS_OF_FEATURES = ("models", "features", "exclude", "text", "metadata")


def types_to_keep_text(frame: Any, request: Mapping[str, Any]) -> dict[str, str]:
    """Give the upload's `types` that keep a frame's strings as strings, where a pipeline of the request needs them.

    A type holds for every model, so nothing is changed under a model that gets default preprocessing.
    """
    models = request.get("models") or []
    if any(_has_default_preprocessing(model) for model in models):
        return {}

    roles = {name: value for name, value in request.items() if name not in FIELDS_OF_FEATURES}
    names_in_roles = {part for part in _parts(roles) if isinstance(part, str)}
    dtypes = {str(name): str(dtype) for name, dtype in zip(frame.columns, frame.dtypes, strict=True)}
    left_out = names_in_roles | set(request.get("exclude") or ())
    wanted = request.get("features") or dtypes
    features = [name for name in dtypes if name not in left_out and name in wanted]

    types = {}
    for model in models:
        for name in taken_as_text(model.get("pipeline"), features):
            if dtypes[name].lower().startswith(("str", "object")):
                types[name] = "category"
    return types


def taken_as_text(tree: Any, features: Sequence[str]) -> list[str]:
    """List the features that this pipeline would treat as text if they were strings."""
    as_text: set[str] = set()
    as_numbers: set[str] = set()
    selects_by_dtype = False

    for step, selection in _transformers(tree):
        if _is_by_dtype(selection):
            selects_by_dtype = True
        elif _takes_text(step):
            as_text.update(_selected(selection, features))
        else:
            as_numbers.update(_selected(selection, features))

    for part in _parts(tree):
        if isinstance(part, Mapping) and "cat_features" in part:
            as_text.update(_selected(part["cat_features"], features))

    has_encoder_on_whole_frame = _takes_text(tree, in_transformers=False)
    if selects_by_dtype or has_encoder_on_whole_frame:
        as_text.update(set(features) - as_numbers)
    return [name for name in features if name in as_text]


def _has_default_preprocessing(model: Mapping[str, Any]) -> bool:
    estimator = model.get("estimator")
    return isinstance(estimator, str) and not estimator.startswith("Dummy")


def _parts(value: Any, *, skipping: str = "") -> Iterator[Any]:
    """Yield a piece of JSON and everything inside it, but for what stands under the key `skipping`."""
    yield value
    if isinstance(value, Mapping):
        value = [item for key, item in value.items() if key != skipping]
    if isinstance(value, list):
        for item in value:
            yield from _parts(item, skipping=skipping)


def _transformers(tree: Any) -> Iterator[tuple[Any, Any]]:
    """Yield each step of the tree's ColumnTransformers, with the columns that it selects."""
    for part in _parts(tree):
        match part:
            case {"class": "ColumnTransformer", "params": {"transformers": list(transformers)}}:
                for entry in transformers:
                    if isinstance(entry, list) and len(entry) == 3:
                        _, step, selection = entry
                        yield step, selection


def _takes_text(tree: Any, *, in_transformers: bool = True) -> bool:
    """Say whether any step of the tree takes text. `in_transformers` counts those inside a ColumnTransformer."""
    skipped_key = "" if in_transformers else "transformers"
    for part in _parts(tree, skipping=skipped_key):
        if isinstance(part, Mapping) and str(part.get("class")).endswith(TAKES_TEXT):
            return True
    return False


def _is_by_dtype(selection: Any) -> bool:
    match selection:
        case {"params": {"dtype_include": _} | {"dtype_exclude": _}}:
            return True
    return False


def _selected(selection: Any, features: Sequence[str]) -> list[str]:
    """List the features that a ColumnTransformer's selection picks by name or by position."""
    match selection:
        case str():
            return [selection]
        case int() if -len(features) <= selection < len(features):
            return [features[selection]]
        case [bool(), *_]:
            return [name for name, is_picked in zip(features, selection, strict=False) if is_picked]
        case list():
            names = []
            for item in selection:
                names += _selected(item, features)
            return names
        case {"slice": [int() | None as start, int() | None as stop, int() | None as step]} if step != 0:
            return list(features[start:stop:step])
        case {"params": {"pattern": str(pattern)}} if pattern.isidentifier():
            return [name for name in features if pattern in name]
    return []
