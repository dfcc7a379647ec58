"""The catalogue, which lists what this service can run."""

from typing import Any

from pydantic import Field

from foldwise_client.schemas.common import Reply
from foldwise_client.schemas.limits import Limits


class TransformerEntry(Reply):
    """A class that a request may name, with the parameters that it takes."""

    name: str
    parameters: dict[str, Any]
    """A JSON Schema."""


class EstimatorEntry(TransformerEntry):
    """An estimator that a model may name."""

    task: str
    family: str
    library: str
    scaled: bool
    """Whether numbers are standardised by default."""
    takes_weights: bool


class Described(Reply):
    """A name that a request may use, with what it means."""

    name: str
    description: str


class MetricEntry(Described):
    """A metric that `metrics` may name."""

    targets: list[str]
    """The kinds of target that it can score."""
    higher_is_better: bool
    has_direction: bool = True
    """False if the metric is better neither high nor low. `higher_is_better` then means nothing."""
    ideal: float | None = None
    """The best score of a metric without a direction, if it has one."""
    needs: str
    """What a model must predict for it."""


class SchemeEntry(Described):
    """A way to draw the folds, which `cv.scheme` may name."""

    options: list[str]
    """The fields of `cv` that it takes."""


class TestEntry(Described):
    """A significance test, which `compare.test` may name."""

    valid_on: str
    """The plans on which it may be used."""


class FindingEntry(Reply):
    """A kind of finding that a reply may hold."""

    code: str
    severity: str
    description: str


class Catalog(Reply):
    """Everything that a request may name, and the limits that it must keep to."""

    estimators: list[EstimatorEntry]
    transformers: list[TransformerEntry]
    classes: dict[str, str] = Field(default_factory=dict)
    """Every class that a `pipeline` may hold, with its library."""
    functions: dict[str, str] = Field(default_factory=dict)
    """Every function that a `pipeline` may hold, with its library."""
    scorers: list[str] = Field(default_factory=list)
    """The functions of `sklearn.metrics` from which a search's scorer may be made."""
    preprocessing: dict[str, list[str]] = Field(default_factory=dict)
    """The values that each option of a model's `preprocessing` takes."""
    metrics: list[MetricEntry]
    schemes: list[SchemeEntry]
    tests: list[TestEntry]
    findings: list[FindingEntry]
    limits: Limits
