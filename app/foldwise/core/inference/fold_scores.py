"""One model's scores on one metric, with whatever else a test needs to know of the model."""

from dataclasses import dataclass

from foldwise.core.data.arrays import Floats
from foldwise.core.scoring.predicted_rows import PredictedRows


@dataclass(frozen=True)
class FoldScores:
    """The evidence about one model, on one metric."""

    name: str
    """The model's name."""
    scores: Floats
    """The score on each split. It is NaN where the metric is undefined."""
    halves: Floats | None = None
    """For the strict tests: the mean score inside each half (columns) of each random cut of the table (rows)."""
    predicted: PredictedRows | None = None
    """For the tests of a single holdout: the predictions themselves."""
    dropped_after: int | None = None
    """The number of folds after which a race dropped the model."""
    contributions: Floats | None = None
    """For `row_t`: how far each row, group or timestamp (columns) moves the score of each repeat (rows)."""
