"""A request with every default and inference filled in. It is stored, echoed, and valid to submit again."""

from pydantic import Field

from foldwise_client.schemas.requests import CV, EvaluationRequest, Model, Task


class ResolvedCV(CV):
    scheme: str
    folds: int
    repeats: int
    shuffle: bool


class ResolvedModel(Model):
    name: str


class ResolvedRequest(EvaluationRequest):
    task: Task
    features: list[str]
    cv: ResolvedCV
    models: list[ResolvedModel]  # type: ignore[assignment]
    metrics: list[str] = Field(default_factory=list)

    def features_of(self, model: Model) -> list[str]:
        return [name for name in model.features or self.features if name not in model.exclude]

    def position(self, model_name: str) -> int:
        return [model.name for model in self.models].index(model_name)
