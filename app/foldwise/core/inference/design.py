"""What inference needs to know about a plan, and one model's scores on it."""

from dataclasses import dataclass

from foldwise.core.data.arrays import Floats
from foldwise.core.data.request import ResolvedCV
from foldwise.core.scoring.batch import Batch
from foldwise.core.splitting.inner import is_forward
from foldwise.core.splitting.plan import Plan
from foldwise.core.splitting.schemes import SCHEMES, Scheme
from foldwise.core.tasks.targets import Targets


@dataclass(frozen=True)
class Design:
    scheme: Scheme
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
    classes: int = 0
    tests_every_row: bool = True

    @classmethod
    def of(cls, cv: ResolvedCV, targets: Targets, plan: Plan) -> "Design":
        return cls(
            SCHEMES[cv.scheme],
            plan.folds,
            plan.repeats,
            plan.test_to_train,
            plan.rows_tested
            if targets.weight is None
            else _effective(targets.weight[(plan.test_fold >= 0).any(axis=0)]),
            targets.groups,
            cv.shuffle,
            is_forward(targets, cv),
            targets.weight is not None,
            bool(plan.test_sizes.max() == 1),
            targets.classes,
            bool((plan.test_fold >= 0).all()),
        )

    @property
    def splits(self) -> int:
        return self.folds * self.repeats


def _effective(weights: Floats) -> float:
    shares = weights / (weights.sum() or 1)
    return 1 / float(shares @ shares or 1)


@dataclass(frozen=True)
class FoldScores:
    """One model on one metric."""

    name: str
    scores: Floats
    """Per split; NaN where undefined."""
    halves: Floats | None = None
    """Cuts by two: the mean score inside each half of the table."""
    batch: Batch | None = None
    """The predictions, for the tests of a single holdout."""
    dropped_after: int | None = None
    contributions: Floats | None = None
    """For `row_t`: by repeat, and by row, group or timestamp."""
