"""A request with every default and inference filled in. It is stored, echoed, and valid to submit again."""

from foldwise.schemas.requests import CV, EvaluationRequest, Model, Task


class FilledCV(CV):
    scheme: str
    folds: int
    repeats: int
    shuffle: bool


class FilledModel(Model):
    name: str


class FilledRequest(EvaluationRequest):
    task: Task
    features: list[str]
    cv: FilledCV
    models: list[FilledModel]  # type: ignore[assignment]
    metrics: list[str]

    def position(self, model_name: str) -> int:
        return [model.name for model in self.models].index(model_name)
