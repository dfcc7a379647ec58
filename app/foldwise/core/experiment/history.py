"""The earlier attempts that bear on an evaluation."""

from pydantic import BaseModel

# From this many models on one plan, the best one's score is flattered by the choice.
MANY_CHALLENGERS = 5


class Rerun(BaseModel):
    """An earlier evaluation under another seed."""

    evaluation_id: str
    seed: int
    scores: dict[str, list[float]]
    """Fold scores on the primary metric, by the name that each model has in the present evaluation."""


class History(BaseModel):
    """What the project has tried before. Findings use it to warn of choosing by luck."""

    reruns: list[Rerun] = []
    times_tested: int = 0
    """How many earlier evaluations had the same test table."""
    rivals: list[list[float]] = []
    """Fold scores of the other models tried on this very plan."""
