"""Count a model's predictions by true and predicted class: as a matrix, or for many classes as a list of mistakes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.report.data import PredictionSample, ReportData
from foldwise.report.figures.labels import shortened, width

MOST_CLASSES = 20
MOST_MISTAKES = 12

# Widths of text, in ems.
ROOM_FOR_ONE_HEADING = 11
ROOM_FOR_ALL_HEADINGS = 12
NARROW_HEADING = 2


class Mistake(NamedTuple):
    """How often one class was predicted as another."""

    actual: str
    predicted: str
    weight: float
    """The number of rows, or their total weight."""
    share: float
    """That weight's share of the actual class."""


@dataclass(frozen=True)
class Confusion:
    """One model's confusion matrix, or else its most frequent mistakes."""

    short_labels: dict[str, str] = field(default_factory=dict)
    """Each class label's short form, in the order of the matrix."""
    counts: list[list[float]] = field(default_factory=list)
    """A row for each true class, and a column for each predicted class."""
    mistakes: list[Mistake] | None = None
    """Given in place of the matrix when there are too many classes for one."""

    @property
    def has_upright_headings(self) -> bool:
        """Whether the headings of the columns are too wide to lie side by side."""
        widths = [width(label) for label in self.short_labels.values()]
        return max(widths) > NARROW_HEADING and sum(widths) > ROOM_FOR_ALL_HEADINGS


def confusions(data: ReportData, sample: PredictionSample) -> dict[str, Confusion]:
    """Count for as many leading models as fit side by side."""
    labels = data.task.labels
    side_by_side = 3 if data.task.is_binary else 2

    confusion_by_model = {}
    for name in data.leaders(side_by_side):
        if sample.outputs[name].only_ranks:
            continue
        counts = _count(sample, name, classes=len(labels))
        if len(labels) <= MOST_CLASSES:
            confusion_by_model[name] = Confusion(shortened(labels, ROOM_FOR_ONE_HEADING), counts.tolist())
        else:
            confusion_by_model[name] = Confusion(mistakes=_most_frequent_mistakes(counts, labels))
    return confusion_by_model


def _count(sample: PredictionSample, model_name: str, *, classes: int) -> Floats:
    actual = sample.truth.astype(int)
    predicted = sample.outputs[model_name].prediction
    cells = actual * classes + predicted
    counts = np.bincount(cells, weights=sample.weight, minlength=classes * classes)
    return counts.astype(float).reshape(classes, classes)


def _most_frequent_mistakes(counts: Floats, labels: Sequence[str]) -> list[Mistake]:
    wrong = counts.copy()
    np.fill_diagonal(wrong, 0)
    largest_first = np.argsort(-wrong, axis=None, kind="stable")

    mistakes = []
    for cell in largest_first[:MOST_MISTAKES]:
        actual, predicted = divmod(cell, len(labels))
        weight = wrong[actual, predicted]
        if weight > 0:
            share = weight / counts[actual].sum()
            mistakes.append(Mistake(labels[actual], labels[predicted], weight, share))
    return mistakes
