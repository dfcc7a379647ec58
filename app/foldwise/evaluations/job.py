"""Where an evaluation's files are. Worker slots pass these on without loading any fitting library."""

from typing import Any

from pydantic import BaseModel

from foldwise.core.rounds import Study


def folder_key(evaluation_id: str) -> str:
    return f"evaluations/{evaluation_id}"


def excerpt_key(evaluation_id: str) -> str:
    return f"{folder_key(evaluation_id)}/excerpt.npz"


class Job(BaseModel):
    evaluation_id: str
    request: dict[str, Any]
    columns: list[Any]
    findings: list[Any]
    content: str
    plan_key: str
    inferred: list[str]


class Piece(BaseModel):
    """The stored outcome of one unit."""

    study: Study
    round: int
    start: int
    stop: int
    key: str
    positions: list[int]


class Gift(BaseModel):
    """Another evaluation's fits that a unit may copy."""

    position: int
    stop: int
    pieces: list[Piece]
