"""Pictures of predictions, from the stored sample of them: ROC, calibration, costs and residuals."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from sklearn.metrics import precision_recall_curve, roc_curve

from foldwise.core.data.arrays import Array, Floats
from foldwise.core.data.row_data import RowData
from foldwise.core.fitting.thresholds import THRESHOLDS, counts_by_threshold, scores_by_threshold
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.tasks.task import Task
from foldwise.report.figures.canvas import INK, MUTED, SMALL, WIDE, plot, svg
from foldwise.report.figures.data import PredictionSample
from foldwise_client.errors import in_words

CURVE_POINTS, CALIBRATION_BINS, MOST_DOTS = 300, 10, 600
FEWEST_IN_BIN = 20
GUESSING = "The dashed line is guessing."
Colours = dict[str, str]


@dataclass(frozen=True)
class Chart:
    title: str
    picture: Markup | None
    legend: Colours
    caption: str
    left_out: str
    """What is not drawn, and why."""


def roc(sample: PredictionSample, models: Colours, positive: int) -> Chart:
    ranked, truth = _rankings(sample, models, positive), sample.truth == positive
    legend = {name: models[name] for name in ranked if _varies(truth, sample.weight)}
    picture = _roc([(truth, ranked[name], shade) for name, shade in legend.items()], sample.weight)
    return Chart("ROC", picture, legend, f"Nearer the top left is better. {GUESSING}", _why_not(models, ranked, legend))


def roc_by_class(sample: PredictionSample, models: Colours, labels: list[str], classes: Colours) -> Chart:
    """For the best model that gives probabilities."""
    if not (given := _probabilities(sample, models)):
        return Chart("ROC", None, {}, "", _why_not(models, given, given))
    name, probability = next(iter(given.items()))
    codes = {label: labels.index(label) for label in classes}
    legend = {label: shade for label, shade in classes.items() if _varies(sample.truth == codes[label], sample.weight)}
    curves = [(sample.truth == codes[label], probability[:, codes[label]], shade) for label, shade in legend.items()]
    some = f"The {len(legend)} largest of {len(labels)} classes are drawn. " * (len(legend) < len(labels))
    better = list(models)[: list(models).index(name)]
    title, caption = f"ROC of {name}, each class against the rest", f"Nearer the top left is better. {GUESSING}"
    return Chart(title, _roc(curves, sample.weight), legend, caption, some + _why_not(better, (), ()))


def precision_recall(sample: PredictionSample, models: Colours, positive: int) -> Chart:
    ranked, truth = _rankings(sample, models, positive), sample.truth == positive
    legend = {name: models[name] for name in ranked if _varies(truth, sample.weight)}
    axes = plot(WIDE, 3.5, "recall", "precision")
    for name, shade in reversed(legend.items()):
        precision, recall, _ = precision_recall_curve(truth, ranked[name], sample_weight=sample.weight)
        axes.plot(_thinned(recall), _thinned(precision), color=shade, lw=1.6, drawstyle="steps-post", clip_on=False)
    if legend:
        axes.axhline(np.average(truth, weights=sample.weight), color=MUTED, lw=0.8, ls=(0, (4, 3)))
    axes.set(xlim=(0, 1), ylim=(0, 1))
    picture, caption = (
        svg(axes, "Precision-recall curves") if legend else None,
        f"Nearer the top right is better. {GUESSING}",
    )
    return Chart("Precision and recall", picture, legend, caption, _why_not(models, ranked, legend))


def cost_by_threshold(sample: PredictionSample, models: Colours, task: Task) -> Chart:
    axes, truth = plot(WIDE, 3.5, "threshold", "cost for each row"), sample.truth
    legend = {name: models[name] for name in _probabilities(sample, models)}
    for name, shade in legend.items():
        batch = PredictedRows.in_one_part(task, RowData(y=truth, weight=sample.weight), sample.outputs[name])
        curve = scores_by_threshold(counts_by_threshold(batch), METRICS["cost"], task)
        axes.plot(THRESHOLDS, curve, color=shade, lw=1.6)
    axes.set(xlim=(0, 1), ylim=(0, None))
    title = "Cost against threshold"
    caption = (
        "The lowest point of a curve is picked in hindsight. A model's `threshold` is chosen without the test rows."
    )
    return Chart(title, svg(axes, title) if legend else None, legend, caption, _why_not(models, legend, legend))


def calibration(sample: PredictionSample, models: Colours, positive: int | None) -> Chart:
    """Plots the calibration of the positive label, or without one that of each row's predicted class."""
    axes = _square("predicted probability", "share that was right" if positive is None else "share that was positive")
    weight, legend = np.ones(len(sample.truth)) if sample.weight is None else sample.weight, {}
    for name, probability in _probabilities(sample, models).items():
        asked = probability.argmax(axis=1) if positive is None else np.full(len(probability), positive)
        given, legend[name] = probability[np.arange(len(asked)), asked], models[name]
        bins = _bins(given)
        total, said, seen = (np.bincount(bins, weight * values) for values in (1, given, sample.truth == asked))
        x, y = said[total > 0] / total[total > 0], seen[total > 0] / total[total > 0]
        axes.plot(x, y, color=models[name], lw=1, alpha=0.55)
        axes.scatter(x, y, 6 + 130 * np.sqrt(total[total > 0] / total.sum()), models[name], lw=0, clip_on=False)
    title = "Calibration of the likeliest class" if positive is None else "Calibration"
    caption = "On the dashed line, probabilities mean what they say. Larger dots hold more rows."
    return Chart(
        title, svg(axes, "Calibration curves") if legend else None, legend, caption, _why_not(models, legend, legend)
    )


def residuals(sample: PredictionSample, models: Colours) -> dict[str, Markup]:
    shown = np.random.default_rng(0).permutation(len(sample.truth))[:MOST_DOTS]
    predicted = {name: sample.outputs[name].prediction[shown] for name in models}
    reach = 1.06 * max(np.abs(sample.truth[shown] - one).max() for one in predicted.values())
    panels = {}
    for name, one in predicted.items():
        axes = plot(SMALL, 2.5, "predicted", "actual \N{MINUS SIGN} predicted")
        axes.axhline(0, color=INK, lw=0.9)
        axes.plot(one, sample.truth[shown] - one, "o", color=models[name], ms=3, mew=0, alpha=0.5)
        if 0 < reach < np.inf:
            axes.set_ylim(-reach, reach)
        panels[name] = svg(axes, f"Residuals of {name}")
    return panels


def _bins(probability: Floats) -> Array:
    """Cuts probabilities into tenths, and joins each to the next until it holds enough rows."""
    tenth = np.minimum((probability * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    joined, current, held, left = [], 0, 0, len(tenth)
    for size in np.bincount(tenth):
        if min(held, left) >= FEWEST_IN_BIN:
            current, held = current + 1, 0
        joined.append(current)
        held, left = held + size, left - size
    return np.asarray(np.take(joined, tenth))


def _probabilities(sample: PredictionSample, names: Iterable[str]) -> dict[str, Floats]:
    return {name: one for name in names if (one := sample.outputs[name].probability) is not None}


def _rankings(sample: PredictionSample, names: Iterable[str], positive: int) -> dict[str, Floats]:
    """What orders the rows toward the positive label."""
    ranked = {}
    for name in names:
        if (outputs := sample.outputs[name]).score is not None:
            ranked[name] = outputs.score * (1 if positive else -1)
        elif outputs.probability is not None:
            ranked[name] = outputs.probability[:, positive]
    return ranked


def _why_not(names: Iterable[str], able: Collection[str], drawn: Collection[str]) -> str:
    if able and not drawn:
        return "It cannot be drawn, since these rows hold only one class."
    lacking = [name for name in names if name not in able]
    return (
        f"Not drawn for {in_words(lacking)}, which {'give' if lacking[1:] else 'gives'} no probabilities."
        if lacking
        else ""
    )


def _varies(truth: Array, weight: Floats | None) -> bool:
    return len(np.unique(truth if weight is None else truth[weight > 0])) == 2


def _thinned(points: Floats) -> Floats:
    return np.take(points, np.unique(np.linspace(0, len(points) - 1, CURVE_POINTS).round().astype(int)))


def _roc(curves: list[tuple[Array, Floats, str]], weight: Floats | None) -> Markup | None:
    axes = _square("false positive rate", "true positive rate")
    for truth, score, shade in reversed(curves):
        false, true, _ = roc_curve(truth, score, sample_weight=weight)
        axes.plot(_thinned(false), _thinned(true), color=shade, lw=1.6, clip_on=False)
    return svg(axes, "ROC curves") if curves else None


def _square(x_label: str, y_label: str) -> Axes:
    axes = plot(WIDE, 3.5, x_label, y_label)
    axes.plot([0, 1], [0, 1], color=MUTED, lw=0.8, ls=(0, (4, 3)))
    axes.set(xlim=(0, 1), ylim=(0, 1))
    return axes
