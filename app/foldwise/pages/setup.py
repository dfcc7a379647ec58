"""The form that sets up an evaluation: what it offers, and the request that its values make."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import urlencode

from foldwise.core.models.libraries.catalog import estimators
from foldwise.core.scoring.catalog import METRICS
from foldwise.pages.forms import validated
from foldwise_client.errors import Invalid, quoted
from foldwise_client.merge_patch import patched
from foldwise_client.schemas.requests import EvaluationRequest, as_list

# These inputs set the request's fields of the same names.
SINGLE_FIELDS = (
    "target",
    "group",
    "time",
    "task",
    "positive_label",
    "weight",
    "exposure",
    "event",
    "frequency",
    "model_column",
    "key",
)
LIST_FIELDS = ("exclude", "text", "series", "metrics")
# Each column that is ticked under one of these becomes a model, whose `columns` has that field.
PREDICTION_INPUTS = ("probability", "prediction")
INPUTS = (*SINGLE_FIELDS, *LIST_FIELDS, *PREDICTION_INPUTS, "models", "auto", "horizon", "season", "more")
FORECASTERS = ("Ridge", "HistGradientBoostingRegressor")


@dataclass(frozen=True)
class Setup:
    """The values of the form's inputs, by name. An empty input has none."""

    values: Mapping[str, list[str]]

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, object]]) -> Self:
        """Read a posted form, or a query."""
        values: dict[str, list[str]] = {}
        for name, value in pairs:
            if name in INPUTS and isinstance(value, str) and value:
                values.setdefault(name, []).append(value)
        return cls(values)

    def all(self, name: str) -> list[str]:
        """Give every value of an input that can have several, such as a list of checkboxes."""
        return self.values.get(name, [])

    def one(self, name: str) -> str:
        """Give an input's first value, or an empty string."""
        return self.values.get(name, [""])[0]

    def has_any(self, *names: str) -> bool:
        return any(name in self.values for name in names)

    @property
    def query(self) -> str:
        return urlencode(self.values, doseq=True)

    def request(self, dataset_id: str) -> EvaluationRequest:
        """Make the request that the values stand for. The further fields, given as JSON, override the inputs."""
        fields: dict[str, Any] = {name: self.one(name) for name in SINGLE_FIELDS if name in self.values}
        fields |= {name: self.all(name) for name in LIST_FIELDS if name in self.values}

        models = self._models()
        if models:
            fields["models"] = models
        if self.has_any("model_column"):
            fields.setdefault("task", "scores")
        if self.has_any("auto"):
            fields["auto"] = {"seconds": self._whole_number("auto")}
        if self.has_any("horizon"):
            fields["cv"] = {"horizon": self._whole_number("horizon")}

        fields = patched(fields, self._more_fields())
        return validated(EvaluationRequest, fields | {"dataset_id": dataset_id})

    def with_change(self, change: Mapping[str, Any]) -> "Setup":
        """Apply a finding's change. What no input can hold goes among the further fields, as JSON."""
        values = dict(self.values)
        more_fields = self._more_fields()
        for name, value in change.items():
            if name in (*SINGLE_FIELDS, *LIST_FIELDS) and name not in more_fields:
                values[name] = as_list(value)
            else:
                more_fields = patched(more_fields, {name: value})

        if "models" in change:
            # The change holds all the models, or asks for the standard ones.
            values |= {name: [] for name in ("models", "season", *PREDICTION_INPUTS)}

        if "auto" in change:
            values["auto"] = []

        more_fields = {name: value for name, value in more_fields.items() if value != {}}
        values["more"] = [json.dumps(more_fields, ensure_ascii=False)] if more_fields else []
        return Setup({name: value for name, value in values.items() if value})

    def _models(self) -> list[dict[str, Any]]:
        models: list[dict[str, Any]] = [{"estimator": name} for name in self.all("models")]
        if self.has_any("season"):
            models = self._forecasters()
        for field in PREDICTION_INPUTS:
            models += [{"columns": {field: column}} for column in self.all(field)]
        return models

    def _forecasters(self) -> list[dict[str, Any]]:
        """Let the models see the last step and the last season, and set the seasonal naive forecast beside them."""
        season = self._whole_number("season")
        lags = {"steps": list(dict.fromkeys([1, season])), "means": [season]}
        chosen = self.all("models") or FORECASTERS
        learners = [{"estimator": name, "lags": lags} for name in chosen if name != "SeasonalNaive"]

        naive = {"estimator": "SeasonalNaive", "params": {"season_length": season}}
        return [naive, *learners]

    def _whole_number(self, name: str) -> int:
        try:
            return int(self.one(name))
        except ValueError:
            message = f"The {name} must be a whole number, and not {quoted(self.one(name))}."
            raise Invalid("invalid_request", message, remedy="Correct it, or leave it empty.") from None

    def _more_fields(self) -> dict[str, Any]:
        """Read the box of further fields, in which any field of a request can be given as JSON."""
        remedy = 'Write them as in {"cv": {"folds": 10}}.'
        try:
            fields = json.loads(self.one("more").strip() or "{}")
        except (ValueError, RecursionError):
            raise Invalid("invalid_json", "The further fields are not valid JSON.", remedy=remedy) from None
        if not isinstance(fields, dict):
            raise Invalid("invalid_json", "The further fields are not a JSON object.", remedy=remedy)
        return fields


def metrics_by_target() -> dict[str, list[str]]:
    """List the metrics that can decide without `costs`, by the kind of target that they score."""
    names: dict[str, list[str]] = {}
    for metric in METRICS.values():
        if metric.has_direction and not metric.needs_costs:
            for kind in sorted(metric.kinds):
                names.setdefault(kind, []).append(metric.name)
    return names


def estimators_by_task() -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name, estimator in sorted(estimators().items()):
        names.setdefault(estimator.task, []).append(name)
    return names
