"""A request with every default and inference filled in. It is stored, echoed, and valid to submit again."""

from pydantic import Field

from foldwise_client.schemas.requests import CV, EvaluationRequest, Model, Task


class ResolvedCV(CV):
    """`cv`, with its scheme and the scheme's defaults."""

    scheme: str
    folds: int
    repeats: int
    shuffle: bool


class ResolvedModel(Model):
    """A model that has its name."""

    name: str


class ResolvedRequest(EvaluationRequest):
    """An `EvaluationRequest` in which the fields below are no longer optional."""

    task: Task
    features: list[str]
    cv: ResolvedCV
    models: list[ResolvedModel]  # type: ignore[assignment]
    metrics: list[str] = Field(default_factory=list)

    def features_of(self, model: Model) -> list[str]:
        """List the columns that a model uses."""
        columns = model.features or self.features
        return [name for name in columns if name not in model.exclude]

    def position(self, model_name: str) -> int:
        """Find a model's position in `models`, by which stored files and units name it."""
        names = [model.name for model in self.models]
        return names.index(model_name)
