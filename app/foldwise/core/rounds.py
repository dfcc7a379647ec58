"""A round is one pass over a plan: the request's own, or an extra one for a strict test or an analysis."""

from dataclasses import dataclass
from typing import Literal

Study = Literal["main", "halves", "curve", "permutation"]


@dataclass(frozen=True)
class Round:
    study: Study
    number: int = 0


MAIN = Round("main")
