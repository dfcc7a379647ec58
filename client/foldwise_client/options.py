"""The keyword arguments of an evaluation: the request's own fields, under the same names."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from foldwise_client.estimators import Models
from foldwise_client.schemas.requests import CV, Analyses, Auto, Compare, Costs, Gate, Task


class Options(TypedDict, total=False):
    """What `evaluate`, `submit` and `preview` take. `EvaluationRequest` describes each field."""

    models: Models | None
    auto: Auto | Mapping[str, Any]
    metrics: Sequence[str]
    task: Task
    model_column: str
    positive_label: str | float | bool
    features: Sequence[str]
    exclude: Sequence[str]
    text: str | Sequence[str]
    group: str | Sequence[str]
    group_pattern: str
    group_duplicates: bool
    time: str | Sequence[str]
    series: str | Sequence[str]
    frequency: str
    key: str | Sequence[str]
    weight: str
    exposure: str
    event: str
    survival_times: Sequence[float]
    cv: CV | Mapping[str, Any]
    costs: Costs | Mapping[str, Any]
    compare: Compare | Mapping[str, Any]
    gate: Gate | Mapping[str, Any]
    analyses: Analyses | Mapping[str, Any]
    reuse: bool
    metadata: Mapping[str, Any]
