"""The confusion matrix, or for many classes the most frequent mistakes."""

from dataclasses import dataclass

import numpy as np

from foldwise.report.figures.data import PredictionSample
from foldwise.report.figures.labels import shortened, width

MOST_CLASSES, MOST_MISTAKES = 20, 12
ROOM_FOR_HEADINGS = 12


@dataclass(frozen=True)
class Confusion:
    labels: dict[str, str]
    """Each with its short form."""
    counts: list[list[float]]
    """True classes by predicted classes."""
    mistakes: list[tuple[str, str, float, float]] | None = None
    """In place of those: the true class, the predicted one, the count and its share of the true class."""

    @property
    def upright(self) -> bool:
        """Whether the headings of the columns are too wide to lie side by side."""
        widths = list(map(width, self.labels.values()))
        return max(widths) > 2 and sum(widths) > ROOM_FOR_HEADINGS


def confusion(sample: PredictionSample, name: str, labels: list[str]) -> Confusion:
    cells = sample.truth.astype(int) * len(labels) + sample.outputs[name].prediction
    counts = np.bincount(cells, sample.weight, len(labels) ** 2).astype(float).reshape(len(labels), -1)
    if len(labels) <= MOST_CLASSES:
        return Confusion(shortened(labels, 11), counts.tolist())
    wrong = counts - np.diag(counts.diagonal())
    worst = zip(*np.divmod(np.argsort(-wrong, axis=None, kind="stable")[:MOST_MISTAKES], len(labels)), strict=True)
    return Confusion(
        {}, [], [(labels[a], labels[b], wrong[a, b], wrong[a, b] / counts[a].sum()) for a, b in worst if wrong[a, b]]
    )
