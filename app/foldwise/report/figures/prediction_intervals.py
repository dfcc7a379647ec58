"""Draw what happened against what was predicted, with the prediction intervals of the best model that has any."""

import numpy as np

from foldwise.report.colours import INK
from foldwise.report.data import PredictionSample, ReportData
from foldwise.report.figures.canvas import new_axes, to_svg
from foldwise.report.figures.charts import CHART_HEIGHT, Chart

MOST_ROWS = 300


def prediction_intervals(data: ReportData, sample: PredictionSample) -> Chart:
    title = "Prediction intervals"
    names = [name for name in data.colours if name in sample.outputs and sample.outputs[name].low is not None]
    if not names:
        return Chart(title, left_out="No model that is drawn has them.")

    name = names[0]
    colour = data.colours[name]
    rows = np.random.default_rng(0).permutation(len(sample.truth))[:MOST_ROWS]
    outputs = sample.outputs[name].take(rows)
    actual = sample.truth[rows]
    assert outputs.low is not None and outputs.high is not None
    is_covered = (outputs.low <= actual) & (actual <= outputs.high)

    axes = new_axes(height=CHART_HEIGHT, x_label="predicted", y_label="actual")
    axes.vlines(outputs.prediction, outputs.low, outputs.high, color=colour, linewidth=1.2, alpha=0.18)
    axes.plot(outputs.prediction[is_covered], actual[is_covered], "o", color=colour, markersize=2.5, markeredgewidth=0)
    axes.plot(outputs.prediction[~is_covered], actual[~is_covered], "x", color=INK, markersize=4, markeredgewidth=1)

    caption = (
        f"Each line is the interval of one of {len(rows):,} rows. A dot is a target inside it, and a cross one outside."
    )
    return Chart(title, to_svg(axes, title), {name: colour}, caption, answer=_answer(data, name))


def _answer(data: ReportData, name: str) -> str:
    """Say how far the coverage depends on the size of the prediction. The summary has the overall figure."""
    intervals = next(model.prediction_interval for model in data.ranked_models if model.name == name)
    if intervals is None or len(intervals.by_prediction) < 2:
        return ""

    coverages = [part.coverage for part in intervals.by_prediction]
    return (
        f"{name} aimed to cover {100 * intervals.asked:g}% of the targets. Depending on the size of its prediction, "
        f"it covered from {min(coverages):.0%} to {max(coverages):.0%}."
    )
