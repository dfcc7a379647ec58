"""One model's scores on one metric, with whatever else a test needs to know of the model."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.inference.estimate import NO_STEPS, Steps
from foldwise.core.inference.row_sample import RowSample, on_shared_rows
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.predicted_rows import PredictedRows


@dataclass(frozen=True)
class FoldScores:
    """The evidence about one model, on one metric."""

    name: str
    """The model's name."""
    scores: Floats
    """The score on each split. It is NaN where the metric is undefined."""
    halves: Floats | None = None
    """For `half_sample_t`: the mean score inside each half of each random cut of the table. Shape: (cuts, 2)."""
    predicted: PredictedRows | None = None
    """For the tests of a single holdout: the predictions themselves."""
    dropped_after: int | None = None
    """The number of folds after which a race dropped the model."""
    contributions: Floats | None = None
    """For `row_t`: how far each row, group or timestamp moves the score. Shape: (repeats, number of those)."""
    steps: Steps = NO_STEPS
    """For `row_t`: how far one more row could move the score."""
    metric: Metric | None = None
    """For `row_t`, which goes by the metric's traits."""
    sample: RowSample | None = None
    """For `paired_rows`: the rows of the one test set."""

    @classmethod
    def of_sample(cls, name: str, sample: RowSample) -> "FoldScores":
        """Make the evidence of one test set."""
        return cls(name, np.array([sample.score]), predicted=sample.predicted, sample=sample)

    @property
    def scale(self) -> float:
        """The size of the largest score, against which rounding is judged."""
        return float(np.abs(self.scores).max())

    @property
    def is_complete(self) -> bool:
        """Whether every split has a score."""
        return not np.isnan(self.scores).any()

    @property
    def lacks_rows(self) -> bool:
        """Whether the model predicted only some rows of the test set."""
        return self.sample is not None and not self.sample.is_whole

    def minus(self, other: "FoldScores") -> "FoldScores":
        """Subtract another model's evidence, split by split and row by row."""
        return FoldScores(
            name=f"{self.name} - {other.name}",
            scores=self.scores - other.scores,
            halves=_subtract(self.halves, other.halves),
            contributions=_subtract(self.contributions, other.contributions),
        )


def paired(a: FoldScores, b: FoldScores) -> tuple[FoldScores, FoldScores]:
    """Score two models again on the rows that both predicted, if either lacks some."""
    if not (a.lacks_rows or b.lacks_rows):
        return a, b
    assert a.sample is not None and b.sample is not None
    sample_a, sample_b = on_shared_rows(a.sample, b.sample)
    return FoldScores.of_sample(a.name, sample_a), FoldScores.of_sample(b.name, sample_b)


def _subtract(first: Floats | None, second: Floats | None) -> Floats | None:
    if first is None or second is None:
        return None
    return first - second
