"""Draw the decision curve, which a report has when `net_benefit` is among its metrics."""

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.scoring.probabilities import net_benefit
from foldwise.report.colours import INK, MUTED
from foldwise.report.data import PredictionSample, ReportData
from foldwise.report.figures.canvas import new_axes, to_svg
from foldwise.report.figures.charts import (
    CHART_HEIGHT,
    CURVE_WIDTH,
    DASHED,
    DOTTED,
    Chart,
    lacking_probabilities,
    probabilities_of,
)

POINTS = 100
HIGHEST_THRESHOLD = 0.99
# How far the axis goes below zero, as a share of its top. A model that does harm is of no use, however much.
ROOM_BELOW_ZERO = 0.15


def decision_curve(data: ReportData, sample: PredictionSample) -> Chart:
    """Draw the leading models' net benefit at each threshold, beside treating every row and treating none."""
    title = "Decision curve"
    leaders = data.leaders()
    legend = {name: leaders[name] for name in probabilities_of(sample, leaders)}
    left_out = lacking_probabilities(leaders, legend)
    if not legend:
        return Chart(title, left_out=left_out)
    prevalence = float(np.average(sample.truth == data.task.positive, weights=sample.weight))
    if prevalence == 0:
        return Chart(title, left_out="It cannot be drawn, since none of these rows is positive.")

    # Beyond a few times the prevalence, hardly any row is treated.
    asked = data.arguments_behind("decision_curve")
    highest = min(max(2 * max(asked), 4 * prevalence), max(HIGHEST_THRESHOLD, *asked))
    thresholds = np.union1d(np.linspace(0, highest, POINTS), asked)

    axes = new_axes(height=CHART_HEIGHT, x_label="threshold probability", y_label="net benefit")
    of_treating_all = prevalence - (1 - prevalence) * thresholds / (1 - thresholds)
    axes.plot(thresholds, of_treating_all, color=MUTED, linewidth=0.8, linestyle=DASHED)
    axes.axhline(0, color=INK, linewidth=0.8)
    for threshold in asked:
        axes.axvline(threshold, color=MUTED, linewidth=0.8, linestyle=DOTTED)
    # The best model is drawn last, on top of the others.
    for name, colour in reversed(legend.items()):
        benefits = _net_benefits(sample.predicted_by(name, data.task), thresholds)
        axes.plot(thresholds, benefits, color=colour, linewidth=CURVE_WIDTH)
    axes.set(xlim=(0, highest), ylim=(-ROOM_BELOW_ZERO * prevalence, 1.05 * prevalence))

    caption = (
        "A model helps where it is above both treating every row (dashed) and treating none (zero). "
        "A dotted line marks each threshold that was scored."
    )
    return Chart(title, to_svg(axes, title), legend, caption, left_out)


def _net_benefits(predicted: PredictedRows, thresholds: Floats) -> Floats:
    return np.concatenate([predicted.mean(net_benefit(predicted, threshold=threshold)) for threshold in thresholds])
