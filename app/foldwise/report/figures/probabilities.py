"""Draw the charts of a classifier's probabilities: ROC, precision and recall, cost, and calibration."""

from typing import NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from sklearn.metrics import precision_recall_curve, roc_curve

from foldwise.core.data.arrays import Bools, Floats, Ints
from foldwise.core.fitting.thresholds import THRESHOLDS, counts_by_threshold, scores_by_threshold
from foldwise.core.scoring.catalog import METRICS
from foldwise.report.colours import INK, MUTED
from foldwise.report.data import PredictionSample, ReportData
from foldwise.report.figures.canvas import TEXT_BACKGROUND, new_axes, to_svg
from foldwise.report.figures.charts import (
    CHART_HEIGHT,
    CURVE_WIDTH,
    DASHED,
    Chart,
    axes_with_diagonal,
    lacking_probabilities,
    probabilities_of,
    ranking_scores,
)
from foldwise_client.digits import figure

MOST_CURVE_POINTS = 300
CALIBRATION_BINS = 10
FEWEST_ROWS_IN_BIN = 20

ROC_CAPTION = "Nearer the top left is better. The dashed line is guessing."
ONLY_ONE_CLASS = "It cannot be drawn, since these rows hold only one class."


class _RocInput(NamedTuple):
    is_positive: Bools
    score: Floats
    colour: str


class _Cut(NamedTuple):
    """The threshold of the model that is to be used, with its probabilities of the positive label."""

    model: str
    threshold: float
    probability: Floats


def roc(data: ReportData, sample: PredictionSample) -> Chart:
    """Draw the leading models' ROC curves, for two classes."""
    title = "ROC"
    leaders = data.leaders()
    scores = ranking_scores(sample, leaders, data.task.positive)
    left_out = lacking_probabilities(leaders, scores)
    is_positive = sample.truth == data.task.positive
    if not scores:
        return Chart(title, left_out=left_out)
    if not _has_both_outcomes(is_positive, sample.weight):
        return Chart(title, left_out=ONLY_ONE_CLASS)

    legend = {name: leaders[name] for name in scores}
    curves = [_RocInput(is_positive, scores[name], colour) for name, colour in legend.items()]
    return Chart(title, _draw_roc(curves, sample.weight), legend, ROC_CAPTION, left_out)


def roc_by_class(data: ReportData, sample: PredictionSample) -> Chart:
    """Draw a ROC curve for each large class against the rest, for the best model that gives probabilities."""
    leaders = list(data.leaders())
    probabilities = probabilities_of(sample, leaders)
    if not probabilities:
        return Chart("ROC", left_out=lacking_probabilities(leaders, probabilities))
    name = next(iter(probabilities))
    probability = probabilities[name]

    labels = data.task.labels
    legend = {}
    curves = []
    for label, colour in data.class_colours.items():
        code = labels.index(label)
        is_this_class = sample.truth == code
        if _has_both_outcomes(is_this_class, sample.weight):
            legend[label] = colour
            curves.append(_RocInput(is_this_class, probability[:, code], colour))

    better_models = leaders[: leaders.index(name)]
    left_out = lacking_probabilities(better_models, probabilities)
    if len(legend) < len(labels):
        left_out = f"The {len(legend)} largest of {len(labels)} classes are drawn. {left_out}"

    picture = _draw_roc(curves, sample.weight) if curves else None
    return Chart(f"ROC of {name}, each class against the rest", picture, legend, ROC_CAPTION, left_out)


def precision_recall(data: ReportData, sample: PredictionSample) -> Chart:
    """Draw the leading models' precision against their recall, for two classes."""
    title = "Precision and recall"
    leaders = data.leaders()
    scores = ranking_scores(sample, leaders, data.task.positive)
    left_out = lacking_probabilities(leaders, scores)
    is_positive = sample.truth == data.task.positive
    if not scores:
        return Chart(title, left_out=left_out)
    if not _has_both_outcomes(is_positive, sample.weight):
        return Chart(title, left_out=ONLY_ONE_CLASS)

    legend = {name: leaders[name] for name in scores}
    axes = new_axes(height=CHART_HEIGHT, x_label="recall", y_label="precision")
    # The best model is drawn last, on top of the others.
    for name, colour in reversed(legend.items()):
        precision, recall, _ = precision_recall_curve(is_positive, scores[name], sample_weight=sample.weight)
        _draw_curve(axes, recall, precision, colour, drawstyle="steps-post")

    precision_of_guessing = np.average(is_positive, weights=sample.weight)
    axes.axhline(precision_of_guessing, color=MUTED, linewidth=0.8, linestyle=DASHED)
    axes.set(xlim=(0, 1), ylim=(0, 1))

    caption = "Nearer the top right is better. The dashed line is guessing."
    cut = _cut_among(data, probabilities_of(sample, legend))
    if cut is not None:
        is_flagged = cut.probability >= cut.threshold
        if _weights(sample)[is_flagged].any():
            recall_at_cut = np.average(is_flagged, weights=_weights(sample) * is_positive)
            precision_at_cut = np.average(is_positive, weights=_weights(sample) * is_flagged)
            _mark_cut(axes, cut, float(recall_at_cut), float(precision_at_cut))
            caption += " The ring marks the threshold."
    return Chart(title, to_svg(axes, "Precision-recall curves"), legend, caption, left_out)


def cost_by_threshold(data: ReportData, sample: PredictionSample) -> Chart:
    """Draw the leading models' mean cost at every threshold, for two classes."""
    title = "Cost against threshold"
    leaders = data.leaders()
    probabilities = probabilities_of(sample, leaders)
    left_out = lacking_probabilities(leaders, probabilities)
    if not probabilities:
        return Chart(title, left_out=left_out)

    legend = {name: leaders[name] for name in probabilities}
    axes = new_axes(height=CHART_HEIGHT, x_label="threshold", y_label="cost for each row")
    curves = {}
    for name, colour in legend.items():
        predicted = sample.predicted_by(name, data.task)
        curves[name] = scores_by_threshold(counts_by_threshold(predicted), METRICS["cost"], data.task)
        axes.plot(THRESHOLDS, curves[name], color=colour, linewidth=CURVE_WIDTH)
    # The axis starts at zero, unless gains take a curve below that.
    axes.set(xlim=(0, 1), ylim=(0 if axes.dataLim.ymin >= 0 else None, None))

    caption = (
        "The lowest point of a curve is picked in hindsight. A model's `threshold` is chosen without the test rows."
    )
    cut = _cut_among(data, probabilities)
    if cut is not None:
        _mark_cut(axes, cut, cut.threshold, float(np.interp(cut.threshold, THRESHOLDS, curves[cut.model])))
        caption = "The ring marks the threshold. The lowest point is picked in hindsight, and can lie elsewhere."
    if any(model.decides_by_cost for model in data.request.models):
        caption += " A model that decides each row by its expected cost has no one threshold, and is on no curve."
    return Chart(title, to_svg(axes, title), legend, caption, left_out)


def calibration(data: ReportData, sample: PredictionSample) -> Chart:
    """Draw how often a class came true against the probability that the leading models gave it.

    With two classes, that class is the positive label. With more, it is each row's likeliest class.
    """
    task = data.task
    title = "Calibration" if task.is_binary else "Calibration of the likeliest class"
    leaders = data.leaders()
    probabilities = probabilities_of(sample, leaders)
    left_out = lacking_probabilities(leaders, probabilities)
    if not probabilities:
        return Chart(title, left_out=left_out)

    legend = {name: leaders[name] for name in probabilities}
    y_label = "share that was positive" if task.is_binary else "share that was right"
    axes = axes_with_diagonal(x_label="predicted probability", y_label=y_label)
    weight = _weights(sample)
    for name, probability in probabilities.items():
        if task.is_binary:
            forecast = probability[:, task.positive]
            came_true = sample.truth == task.positive
        else:
            forecast = probability.max(axis=1)
            came_true = sample.truth == probability.argmax(axis=1)
        _draw_calibration(axes, forecast, came_true, weight, colour=legend[name])

    caption = "On the dashed line, probabilities mean what they say. Larger dots hold more rows."
    return Chart(title, to_svg(axes, "Calibration curves"), legend, caption, left_out)


def _cut_among(data: ReportData, probabilities: dict[str, Floats]) -> _Cut | None:
    """Give the decision's threshold, if it has one and its model is among these."""
    decision = data.decision
    if decision is None or decision.threshold is None or decision.model not in probabilities:
        return None
    return _Cut(decision.model, decision.threshold, probabilities[decision.model][:, data.task.positive])


def _mark_cut(axes: Axes, cut: _Cut, x: float, y: float) -> None:
    """Ring a point of a curve, and write the threshold under it, toward the middle of the picture."""
    axes.plot([x], [y], "o", color=INK, markerfacecolor="none", markersize=10, markeredgewidth=1.6, clip_on=False)
    axes.annotate(
        f"threshold {figure(cut.threshold)}",
        (x, y),
        xytext=(0, -20),
        textcoords="offset points",
        horizontalalignment="left" if x < 0.5 else "right",
        bbox=TEXT_BACKGROUND,
    )


def _weights(sample: PredictionSample) -> Floats:
    return np.ones(len(sample.truth)) if sample.weight is None else sample.weight


def _draw_calibration(axes: Axes, forecast: Floats, came_true: Bools, weight: Floats, *, colour: str) -> None:
    """Draw a dot for each bin of forecasts. A heavier bin gets a larger dot."""
    bins = _calibration_bins(forecast)
    bin_weights = np.bincount(bins, weights=weight)
    forecast_sums = np.bincount(bins, weights=weight * forecast)
    outcome_sums = np.bincount(bins, weights=weight * came_true)

    has_weight = bin_weights > 0
    drawn_weights = bin_weights[has_weight]
    mean_forecasts = forecast_sums[has_weight] / drawn_weights
    shares_true = outcome_sums[has_weight] / drawn_weights
    shares_of_rows = drawn_weights / bin_weights.sum()
    dot_areas = 6 + 130 * np.sqrt(shares_of_rows)

    axes.plot(mean_forecasts, shares_true, color=colour, linewidth=1, alpha=0.55)
    axes.scatter(mean_forecasts, shares_true, s=dot_areas, c=colour, linewidths=0, clip_on=False)


def _calibration_bins(probability: Floats) -> Ints:
    """Give each probability its bin. They are cut into tenths, which are joined until each bin has enough rows."""
    tenth_of_row = (probability * CALIBRATION_BINS).astype(int)
    # A probability of exactly 1 belongs to the last tenth.
    tenth_of_row = np.minimum(tenth_of_row, CALIBRATION_BINS - 1)

    bin_of_tenth = []
    current_bin = 0
    rows_in_bin = 0
    rows_to_come = len(probability)
    for rows_in_tenth in np.bincount(tenth_of_row):
        if rows_in_bin >= FEWEST_ROWS_IN_BIN and rows_to_come >= FEWEST_ROWS_IN_BIN:
            current_bin += 1
            rows_in_bin = 0
        bin_of_tenth.append(current_bin)
        rows_in_bin += rows_in_tenth
        rows_to_come -= rows_in_tenth
    return np.asarray(np.take(bin_of_tenth, tenth_of_row))


def _has_both_outcomes(is_positive: Bools, weight: Floats | None) -> bool:
    if weight is not None:
        is_positive = is_positive[weight > 0]
    return bool(is_positive.any() and not is_positive.all())


def _draw_roc(curves: list[_RocInput], weight: Floats | None) -> Markup:
    axes = axes_with_diagonal(x_label="false positive rate", y_label="true positive rate")
    # The first curve is drawn last, on top of the others.
    for curve in reversed(curves):
        false_positive_rate, true_positive_rate, _ = roc_curve(curve.is_positive, curve.score, sample_weight=weight)
        _draw_curve(axes, false_positive_rate, true_positive_rate, curve.colour)
    return to_svg(axes, "ROC curves")


def _draw_curve(axes: Axes, x: Floats, y: Floats, colour: str, *, drawstyle: str = "default") -> None:
    """Draw a curve through a limited number of its points, evenly picked, which keeps the page small."""
    even_steps = np.linspace(0, len(x) - 1, MOST_CURVE_POINTS)
    picked = np.unique(even_steps.round().astype(int))
    axes.plot(x[picked], y[picked], color=colour, linewidth=CURVE_WIDTH, drawstyle=drawstyle, clip_on=False)
