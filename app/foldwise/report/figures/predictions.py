"""Pictures of predictions, from the stored sample of them: ROC, calibration, confusion and residuals."""

from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from sklearn.metrics import precision_recall_curve, roc_curve

from foldwise.core.data.arrays import Array, Floats
from foldwise.core.engine.thresholds import THRESHOLDS, counts_by_threshold, scores_by_threshold
from foldwise.core.scoring.batch import Batch
from foldwise.core.scoring.metrics import METRICS
from foldwise.report.figures.canvas import INK, MUTED, SMALL, WIDE, colour, plot, svg
from foldwise.report.figures.data import PredictionSample

CURVE_POINTS, CALIBRATION_BINS, MOST_DOTS = 300, 10, 600
MOST_CLASSES, FEWEST_IN_BIN = 8, 20


@dataclass(frozen=True)
class Confusion:
    labels: list[str]
    counts: list[list[float]]
    """True classes by predicted classes."""


def roc(prediction_sample: PredictionSample, names: list[str], positive: int) -> Markup | None:
    ranked = _rankings(prediction_sample, names, positive)
    curves = {place: (prediction_sample.truth == positive, score) for place, score in ranked.items()}
    return _roc(curves, prediction_sample.weight)


def precision_recall(prediction_sample: PredictionSample, names: list[str], positive: int) -> Markup | None:
    truth, weight = prediction_sample.truth == positive, prediction_sample.weight
    share = np.average(truth, weights=weight) if weight is None or weight.any() else 0
    if not (ranked := _rankings(prediction_sample, names, positive)) or share in (0, 1):
        return None
    axes = plot(WIDE, 3.5, "recall", "precision")
    axes.axhline(share, color=MUTED, lw=0.8, ls=(0, (4, 3)))
    for place, score in reversed(ranked.items()):
        precision, recall, _ = precision_recall_curve(truth, score, sample_weight=weight)
        kept = np.unique(np.linspace(0, len(recall) - 1, CURVE_POINTS).round().astype(int))
        axes.plot(recall[kept], precision[kept], color=colour(place), lw=1.6, drawstyle="steps-post", clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    return svg(axes, "Precision-recall curves")


def cost_by_threshold(
    prediction_sample: PredictionSample, names: list[str], positive: int, costs: Floats
) -> Markup | None:
    axes, truth, drawn = plot(WIDE, 3.5, "threshold", "cost for each row"), prediction_sample.truth, False
    for place, outputs in enumerate(prediction_sample.outputs[name] for name in names):
        if outputs.probability is not None:
            batch = Batch(truth, outputs, np.zeros_like(truth), 1, prediction_sample.weight, 2, positive, costs=costs)
            curve = scores_by_threshold(counts_by_threshold(batch), METRICS["cost"], positive, costs)
            axes.plot(THRESHOLDS, curve, color=colour(place), lw=1.6)
            drawn = True
    axes.set(xlim=(0, 1), ylim=(0, None))
    return svg(axes, "Cost against threshold") if drawn else None


def _rankings(prediction_sample: PredictionSample, names: list[str], positive: int) -> dict[int, Floats]:
    """What orders the rows toward the positive label, by each model's place."""
    ranked = {}
    for place, outputs in enumerate(prediction_sample.outputs[name] for name in names):
        if outputs.score is not None:
            ranked[place] = outputs.score * (1 if positive else -1)
        elif outputs.probability is not None:
            ranked[place] = outputs.probability[:, positive]
    return ranked


def roc_by_class(prediction_sample: PredictionSample, name: str, classes: list[int]) -> Markup | None:
    if (probability := prediction_sample.outputs[name].probability) is None:
        return None
    curves = {place: (prediction_sample.truth == code, probability[:, code]) for place, code in enumerate(classes)}
    return _roc(curves, prediction_sample.weight)


def calibration(prediction_sample: PredictionSample, names: list[str], positive: int | None) -> Markup | None:
    """Plots the calibration of the positive label, or without one that of each row's predicted class."""
    axes = _square("predicted probability", "share that was right" if positive is None else "share that was positive")
    weight = np.ones(len(prediction_sample.truth)) if prediction_sample.weight is None else prediction_sample.weight
    drawn = False
    for place, name in enumerate(names):
        if (probability := prediction_sample.outputs[name].probability) is None:
            continue
        asked = probability.argmax(axis=1) if positive is None else np.full(len(probability), positive)
        given = probability[np.arange(len(asked)), asked]
        bins = _bins(given)
        total, said, seen = (
            np.bincount(bins, weight * values) for values in (1, given, prediction_sample.truth == asked)
        )
        x, y = said[total > 0] / total[total > 0], seen[total > 0] / total[total > 0]
        axes.plot(x, y, color=colour(place), lw=1, alpha=0.55)
        axes.scatter(x, y, 6 + 130 * np.sqrt(total[total > 0] / total.sum()), colour(place), lw=0, clip_on=False)
        drawn = True
    return svg(axes, "Calibration curves") if drawn else None


def largest_classes(prediction_sample: PredictionSample) -> list[int]:
    sizes = np.bincount(prediction_sample.truth)
    return sorted(int(code) for code in np.argsort(-sizes, kind="stable")[:MOST_CLASSES] if sizes[code])


def confusion(prediction_sample: PredictionSample, name: str, labels: list[str]) -> Confusion:
    shown = list(range(len(labels))) if len(labels) <= MOST_CLASSES else largest_classes(prediction_sample)
    names = [labels[code] for code in shown] + [f"{len(labels) - len(shown)} more"] * (len(shown) < len(labels))
    place = np.full(len(labels), len(shown))
    place[shown] = np.arange(len(shown))
    cells = place[prediction_sample.truth] * len(names) + place[prediction_sample.outputs[name].prediction]
    counts = np.bincount(cells, prediction_sample.weight, len(names) ** 2).astype(float)
    return Confusion(names, counts.reshape(len(names), -1).tolist())


def residuals(prediction_sample: PredictionSample, names: list[str]) -> dict[str, Markup]:
    shown = np.random.default_rng(0).permutation(len(prediction_sample.truth))[:MOST_DOTS]
    predicted = {name: prediction_sample.outputs[name].prediction[shown] for name in names}
    reach = 1.06 * max(np.abs(prediction_sample.truth[shown] - one).max() for one in predicted.values())
    panels = {}
    for place, (name, one) in enumerate(predicted.items()):
        axes = plot(SMALL, 2.5, "predicted", "actual \N{MINUS SIGN} predicted")
        axes.axhline(0, color=INK, lw=0.9)
        axes.plot(one, prediction_sample.truth[shown] - one, "o", color=colour(place), ms=3, mew=0, alpha=0.5)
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


def _roc(curves: dict[int, tuple[Array, Floats]], weight: Floats | None) -> Markup | None:
    counted = slice(None) if weight is None else weight > 0
    curves = {place: curve for place, curve in curves.items() if len(np.unique(curve[0][counted])) == 2}
    if not curves:
        return None
    axes = _square("false positive rate", "true positive rate")
    for place, (truth, score) in reversed(curves.items()):
        false, true, _ = roc_curve(truth, score, sample_weight=weight)
        kept = np.unique(np.linspace(0, len(false) - 1, CURVE_POINTS).round().astype(int))
        axes.plot(false[kept], true[kept], color=colour(place), lw=1.6, clip_on=False)
    return svg(axes, "ROC curves")


def _square(x_label: str, y_label: str) -> Axes:
    axes = plot(WIDE, 3.5, x_label, y_label)
    axes.plot([0, 1], [0, 1], color=MUTED, lw=0.8, ls=(0, (4, 3)))
    axes.set(xlim=(0, 1), ylim=(0, 1))
    return axes
