"""A change to a request, and the words in which a remedy asks for it."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from pydantic import JsonValue

from foldwise.core.experiment.experiment import Experiment
from foldwise_client.errors import in_words, listed, quoted

COLUMN_FIELDS = ("group", "time")
MOST_COLUMNS_NAMED = 20


@dataclass(frozen=True)
class Change:
    """New values for some fields of a request, by their dotted paths. A value of None leaves the field out."""

    fields: Mapping[str, JsonValue]

    def __or__(self, fields: Mapping[str, JsonValue]) -> "Change":
        return Change({**self.fields, **fields})

    @property
    def clause(self) -> str:
        """The change as a part of a sentence, such as "set cv.folds to 3 and leave out key"."""
        steps = [_step(field, value) for field, value in self.fields.items()]
        return in_words(steps, most=len(steps))

    @property
    def sentence(self) -> str:
        return as_sentence(self.clause)


def as_sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def in_models(experiment: Experiment, names: Iterable[str], fields: Mapping[str, JsonValue]) -> Change:
    """Make the same change to each of these models. The paths in `fields` start at the model."""
    new_values = {}
    for name in names:
        position = experiment.request.position(name)
        for path, value in fields.items():
            new_values[f"models.{position}.{path}"] = value
    return Change(new_values)


def dropping_features(experiment: Experiment, columns: list[str]) -> Change | None:
    """Make the change that `without_features` describes. It is None if more is needed than to leave the columns out."""
    request = experiment.request
    if _leaves_no_feature(experiment, columns) or _is_named_by_a_model(experiment, columns):
        return None
    if "features" in experiment.inferred:
        return Change({"exclude": [*request.exclude, *columns]})
    return Change({"features": [name for name in request.features if name not in columns]})


def without_features(experiment: Experiment, columns: list[str]) -> str:
    """Say, as a part of a sentence, how this request can do without some of its features."""
    names = listed(columns, most=MOST_COLUMNS_NAMED)
    if len(columns) > MOST_COLUMNS_NAMED + 1:
        names = "the columns under `evidence`"

    if _leaves_no_feature(experiment, columns):
        return f"find other features to take the place of {names}"

    # `exclude` only trims the default features, and is refused for a column that `features` names.
    has_default_features = "features" in experiment.inferred
    clause = f"add {names} to `exclude`" if has_default_features else f"take {names} out of `features`"

    if _is_named_by_a_model(experiment, columns):
        return f"{clause}, and change each model that names such a column"
    return clause


def _leaves_no_feature(experiment: Experiment, columns: list[str]) -> bool:
    """Say whether some model would have nothing to go by. One with lags always has those."""
    if experiment.candidates and all(map(experiment.reads_past_targets, experiment.candidates)):
        return False
    return set(experiment.features) <= set(columns)


def _is_named_by_a_model(experiment: Experiment, columns: list[str]) -> bool:
    for model in experiment.request.models:
        definition = json.dumps([model.features, model.pipeline, model.params])
        if any(json.dumps(column) in definition for column in columns):
            return True
    return False


def _step(field: str, value: JsonValue) -> str:
    if value is None:
        return f"leave out {field}"
    return f"set {field} to {_spell(field, value)}"


def _spell(field: str, value: JsonValue) -> str:
    if field in COLUMN_FIELDS:
        return quoted(value)
    if field == "group_pattern":
        return f"`{value}`"
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)
