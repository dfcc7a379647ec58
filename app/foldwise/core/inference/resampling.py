"""What intervals and tests need to know about how the rows were split."""

import math
from dataclasses import dataclass

import numpy as np

from foldwise.core.data.arrays import Bools, Ints
from foldwise.core.data.request import ResolvedCV
from foldwise.core.splitting.inner import is_forward
from foldwise.core.splitting.plan import Plan
from foldwise.core.splitting.schemes import SCHEMES, Scheme
from foldwise.core.tasks.targets import Targets
from foldwise.core.tasks.task import Task


@dataclass(frozen=True, kw_only=True)
class Resampling:
    """A summary of a plan: its scheme, its sizes, and how its rows depend on each other."""

    task: Task
    scheme: Scheme
    folds: int
    repeats: int
    test_to_train: float
    """The mean number of test rows over the mean number of training rows. Overlapping test blocks raise it."""
    rows_tested: float
    """The number of rows that some split tests. With weights, it is Kish's effective number."""
    units_tested: int
    """The number of distinct timestamps that are tested if the folds are in time, or else of groups, or of rows."""
    groups: int | None = None
    groups_tested: int | None = None
    disjoint_blocks: int | None = None
    """Where test blocks overlap: how many it would take to test the same rows without."""
    shuffled: bool = True
    forward: bool = False
    """Whether the folds are blocks in time."""
    weighted: bool = False
    single_row_folds: bool = False
    tests_every_row: bool = True
    """Whether every repeat tests every row, as k-fold does and a holdout does not."""

    @classmethod
    def of(cls, cv: ResolvedCV, targets: Targets, plan: Plan) -> "Resampling":
        is_tested_in_repeat = plan.test_fold >= 0
        is_tested = np.asarray(is_tested_in_repeat.any(axis=0))
        forward = is_forward(targets, cv)
        disjoint_blocks = None
        if plan.tested_until is not None:
            disjoint_blocks = math.ceil(plan.rows_tested / plan.test_sizes.mean())

        return cls(
            task=targets.task,
            scheme=SCHEMES[cv.scheme],
            folds=plan.folds,
            repeats=plan.repeats,
            test_to_train=plan.test_to_train + _allowance_for_overlap(plan),
            rows_tested=_effective_rows(targets, is_tested),
            units_tested=_count_distinct(targets.time if forward else targets.group, is_tested),
            groups=targets.groups,
            groups_tested=None if targets.group is None else _count_distinct(targets.group, is_tested),
            disjoint_blocks=disjoint_blocks,
            shuffled=cv.shuffle,
            forward=forward,
            weighted=targets.weight is not None,
            single_row_folds=bool(plan.test_sizes.max() == 1),
            tests_every_row=bool(is_tested_in_repeat.all()),
        )

    @property
    def splits(self) -> int:
        return self.folds * self.repeats

    @property
    def most_independent_scores(self) -> int | None:
        """The most fold scores that count as independent, where groups or overlapping test blocks limit that."""
        if self.disjoint_blocks is None:
            return self.groups
        return min(self.disjoint_blocks + 1, self.groups or self.splits)

    @property
    def independent_tested(self) -> float:
        """The number of groups that are tested, or of rows if there are no groups."""
        return self.rows_tested if self.groups_tested is None else self.groups_tested


def _allowance_for_overlap(plan: Plan) -> float:
    """Give what overlapping test blocks add to the factor that turns the folds' variance into that of their mean.

    For folds that share no test row, that factor is 1 / folds. Shared rows make the mean vary more, and the folds less.
    """
    if plan.tested_until is None:
        return 0.0
    rows, split = plan.tested()
    # Both variances are in units of one row's.
    share_of_fold = 1 / plan.test_sizes[split]
    share_of_mean = np.bincount(rows, weights=share_of_fold) / plan.folds
    variance_of_mean = float(share_of_mean @ share_of_mean)
    variance_of_fold = float(np.mean(1 / plan.test_sizes))
    variance_among_folds = (variance_of_fold - variance_of_mean) * plan.folds / (plan.folds - 1)
    return variance_of_mean / variance_among_folds - 1 / plan.folds


def _effective_rows(targets: Targets, is_tested: Bools) -> float:
    """Count the tested rows. Weighted rows count as the number of equal rows that would be as precise."""
    if targets.weight is None:
        return int(is_tested.sum())
    weights = targets.weight[is_tested]
    if not weights.any():
        return 1.0
    shares = weights / weights.sum()
    return 1 / float(shares @ shares)


def _count_distinct(codes: Ints | None, is_tested: Bools) -> int:
    """Count the distinct timestamps or groups of the tested rows. Without `codes`, count the rows."""
    if codes is None:
        return int(is_tested.sum())
    rows_by_code = np.bincount(codes[is_tested])
    return int(np.count_nonzero(rows_by_code))
