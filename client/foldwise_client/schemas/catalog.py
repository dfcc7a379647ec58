"""What this service can run."""

from typing import Any

from pydantic import Field

from foldwise_client.schemas.common import Reply
from foldwise_client.schemas.limits import Limits


class TransformerEntry(Reply):
    name: str
    parameters: dict[str, Any]
    """A JSON Schema."""


class EstimatorEntry(TransformerEntry):
    task: str
    family: str
    library: str
    scaled: bool
    """Whether numbers are standardised by default."""
    takes_weights: bool


class Described(Reply):
    name: str
    description: str


class MetricEntry(Described):
    targets: list[str]
    higher_is_better: bool
    needs: str


class SchemeEntry(Described):
    options: list[str]


class TestEntry(Described):
    valid_on: str


class FindingEntry(Reply):
    code: str
    severity: str
    description: str


class Catalog(Reply):
    estimators: list[EstimatorEntry]
    transformers: list[TransformerEntry]
    classes: dict[str, str] = Field(default_factory=dict)
    """Every class that a `pipeline` may hold, with its library."""
    functions: dict[str, str] = Field(default_factory=dict)
    """Every function that a `pipeline` may hold, with its library."""
    preprocessing: dict[str, list[str]] = Field(default_factory=dict)
    """The values that each option of a model's `preprocessing` takes."""
    metrics: list[MetricEntry]
    schemes: list[SchemeEntry]
    tests: list[TestEntry]
    findings: list[FindingEntry]
    limits: Limits
