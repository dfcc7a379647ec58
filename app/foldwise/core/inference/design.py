"""What inference needs to know about a plan, and one model's evidence under it."""

from dataclasses import dataclass

from foldwise.core.arrays import Floats
from foldwise.core.sample import Sample
from foldwise.core.scoring.batch import Batch
from foldwise.core.splitting.inner import is_forward
from foldwise.core.splitting.plan import Plan
from foldwise.schemas.filled import FilledCV


@dataclass(frozen=True)
class Design:
    scheme: str
    folds: int
    repeats: int
    test_to_train: float
    rows_tested: float
    """With weights, Kish's effective number."""
    groups: int | None = None
    shuffled: bool = True
    forward: bool = False
    weighted: bool = False
    single_row_folds: bool = False

    @classmethod
    def of(cls, cv: FilledCV, sample: Sample, plan: Plan) -> "Design":
        return cls(
            cv.scheme,
            plan.folds,
            plan.repeats,
            plan.test_to_train,
            plan.rows_tested if sample.weight is None else _effective(sample.weight[(plan.test_fold >= 0).any(axis=0)]),
            sample.groups,
            cv.shuffle,
            is_forward(sample, cv),
            sample.weight is not None,
            bool(plan.test_sizes.max() == 1),
        )

    @property
    def splits(self) -> int:
        return self.folds * self.repeats


def _effective(weights: Floats) -> float:
    shares = weights / (weights.sum() or 1)
    return 1 / float(shares @ shares or 1)


@dataclass(frozen=True)
class Evidence:
    """One model on one metric."""

    name: str
    scores: Floats
    """Per split; NaN where undefined."""
    halves: Floats | None = None
    """Cuts by two: the mean score inside each half of the table."""
    batch: Batch | None = None
    """The predictions, for the tests that work on rows."""
