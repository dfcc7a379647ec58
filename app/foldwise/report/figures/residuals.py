"""Draw a regression's residuals against its predictions."""

import numpy as np
from markupsafe import Markup

from foldwise.report.colours import INK
from foldwise.report.data import PredictionSample, ReportData
from foldwise.report.figures.canvas import PANEL_WIDTH, new_axes, to_svg

MOST_PANELS = 3
MOST_DOTS = 600


def residuals(data: ReportData, sample: PredictionSample) -> dict[str, Markup]:
    """Draw a panel for each leading model. The panels show the same rows, on the same vertical scale."""
    leaders = data.leaders(MOST_PANELS)
    shuffled_rows = np.random.default_rng(0).permutation(len(sample.truth))
    rows = shuffled_rows[:MOST_DOTS]

    actual = sample.truth[rows]
    predicted = {name: sample.outputs[name].prediction[rows] for name in leaders}
    errors = {name: actual - predicted[name] for name in leaders}
    largest_error = max(np.abs(errors[name]).max() for name in leaders)
    limit = 1.06 * largest_error

    panels = {}
    for name, colour in leaders.items():
        axes = new_axes(width=PANEL_WIDTH, height=2.5, x_label="predicted", y_label="actual \N{MINUS SIGN} predicted")
        axes.axhline(0, color=INK, linewidth=0.9)
        axes.plot(predicted[name], errors[name], "o", color=colour, markersize=3, markeredgewidth=0, alpha=0.5)
        if 0 < limit < np.inf:
            axes.set_ylim(-limit, limit)
        panels[name] = to_svg(axes, f"Residuals of {name}")
    return panels
