"""Draw what lies in a model's top rows: the Lorenz curve, the lift curve, and observed against predicted rates."""

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.scoring.concentration import lorenz_curve
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.report.colours import MUTED
from foldwise.report.data import PredictionSample, ReportData
from foldwise.report.figures.canvas import new_axes, to_svg
from foldwise.report.figures.charts import (
    CHART_HEIGHT,
    CURVE_WIDTH,
    DASHED,
    DOTTED,
    Chart,
    axes_with_diagonal,
    lacking_probabilities,
    ranking_scores,
)
from foldwise_client.digits import Digits

POINTS = 200
# The lift of fewer top rows than this share is mostly noise.
SMALLEST_SHARE = 0.02
RATE_BINS = 10
NO_SHARES = "It cannot be drawn, since the target is negative in some of these rows, or positive in none."


def lorenz(data: ReportData, sample: PredictionSample) -> Chart:
    """Draw how much of the target the leading models gather, from their highest predictions down."""
    title = "Lorenz curve"
    models = _ranking_models(data, sample)
    left_out = _why_not_drawn(data, models)
    if not _can_draw(models):
        return Chart(title, left_out=left_out)

    y_label = "share of the positive rows" if data.task.is_binary else "share of the target"
    axes = axes_with_diagonal(x_label=_share_label(data), y_label=y_label)
    shares = np.linspace(0, 1, POINTS)
    # The best model is drawn last, on top of the others.
    for name, predicted in reversed(models.items()):
        gathered = np.interp(shares, *lorenz_curve(predicted))
        axes.plot(shares, gathered, color=data.colours[name], linewidth=CURVE_WIDTH, clip_on=False)

    caption = "Further above the dashed line, which is guessing, is better. `gini` measures the area between them."
    legend = {name: data.colours[name] for name in models}
    return Chart(title, to_svg(axes, title), legend, caption, left_out)


def lift(data: ReportData, sample: PredictionSample) -> Chart:
    """Draw the leading models' lift in every top share of the rows."""
    title = "Lift"
    models = _ranking_models(data, sample)
    left_out = _why_not_drawn(data, models)
    if not _can_draw(models):
        return Chart(title, left_out=left_out)

    asked = data.arguments_behind("lift")
    shares = np.union1d(np.linspace(min(SMALLEST_SHARE, *asked), 1, POINTS), asked)
    axes = new_axes(height=CHART_HEIGHT, x_label=_share_label(data), y_label="lift")
    axes.axhline(1, color=MUTED, linewidth=0.8, linestyle=DASHED)
    for share in asked:
        axes.axvline(share, color=MUTED, linewidth=0.8, linestyle=DOTTED)
    for name, predicted in reversed(models.items()):
        gathered = np.interp(shares, *lorenz_curve(predicted))
        axes.plot(shares, gathered / shares, color=data.colours[name], linewidth=CURVE_WIDTH)
    axes.set(xlim=(0, 1), ylim=(0, None))

    caption = "Higher is better. The dashed line is guessing, and a dotted line marks each share that was scored."
    legend = {name: data.colours[name] for name in models}
    return Chart(title, to_svg(axes, title), legend, caption, left_out)


def rates(data: ReportData, sample: PredictionSample) -> Chart:
    """Draw the observed rate against the predicted one, in bins of about equal exposure."""
    title = "Observed against predicted rates"
    legend = data.leaders()
    axes = new_axes(height=CHART_HEIGHT, x_label="predicted rate", y_label="observed rate")
    for name, colour in reversed(legend.items()):
        predicted_rates, observed_rates = _rates_by_bin(sample.predicted_by(name, data.task))
        axes.plot(predicted_rates, observed_rates, color=colour, linewidth=1, alpha=0.55)
        axes.plot(predicted_rates, observed_rates, "o", color=colour, markersize=4.5, markeredgewidth=0)

    ends = [min(axes.dataLim.min), max(axes.dataLim.max)]
    axes.plot(ends, ends, color=MUTED, linewidth=0.8, linestyle=DASHED, zorder=1)

    caption = "Each dot holds about a tenth of the exposure, or more where predictions tie. Nearer the line is better."
    return Chart(title, to_svg(axes, title), legend, caption, answer=_rates_in_words(data, sample))


def _rates_in_words(data: ReportData, sample: PredictionSample) -> str:
    """Say whether the model to use gets the overall rate right, and how far it tells high rates from low ones."""
    name = data.decision.model if data.decision else ""
    if name not in sample.outputs:
        name = next(iter(data.leaders()))
    predicted = sample.predicted_by(name, data.task)
    predicted_rate = float(np.average(predicted.prediction, weights=predicted.weights))
    observed_rate = float(np.average(predicted.truth, weights=predicted.weights))
    digits = Digits.of([observed_rate])

    rows = "Over all rows" if len(sample.truth) == sample.drawn_from else f"On a random {len(sample.truth):,} rows"
    text = f"{rows}, {name} predicts a rate of {digits(predicted_rate)}, and {digits(observed_rate)} was observed."
    _, observed_rates = _rates_by_bin(predicted)
    if len(observed_rates) > 1:
        text += (
            f" The observed rate is {digits(observed_rates[0])} among its lowest predictions, "
            f"and {digits(observed_rates[-1])} among its highest."
        )
    return text


def _rates_by_bin(predicted: PredictedRows) -> tuple[Floats, Floats]:
    """Give the mean prediction and the mean target of each bin. Rows with one prediction share a bin."""
    _, run_of_row = np.unique(predicted.prediction, return_inverse=True)
    weight_of_run = np.bincount(run_of_row, weights=predicted.weights)
    middle_of_run = (weight_of_run.cumsum() - weight_of_run / 2) / weight_of_run.sum()
    bin_of_run = np.minimum((middle_of_run * RATE_BINS).astype(int), RATE_BINS - 1)

    by_bin = predicted.regrouped(bin_of_run[run_of_row], RATE_BINS)
    has_weight = by_bin.total > 0
    weight = by_bin.total[has_weight]
    return by_bin.sum(by_bin.prediction)[has_weight] / weight, by_bin.sum(by_bin.truth)[has_weight] / weight


def _ranking_models(data: ReportData, sample: PredictionSample) -> dict[str, PredictedRows]:
    """Collect the predictions of those leading models that put the rows in an order."""
    names = list(data.leaders())
    if data.task.predicts_classes:
        names = list(ranking_scores(sample, names, data.task.positive))
    return {name: sample.predicted_by(name, data.task) for name in names}


def _can_draw(models: dict[str, PredictedRows]) -> bool:
    """Say whether there is a model to draw, and the target is a total that rows can have shares of."""
    rows = next(iter(models.values()), None)
    if rows is None:
        return False
    amounts = rows.amount[rows.weights > 0]
    return bool(amounts.any() and amounts.min() >= 0)


def _why_not_drawn(data: ReportData, models: dict[str, PredictedRows]) -> str:
    if models and not _can_draw(models):
        return NO_SHARES
    return lacking_probabilities(data.leaders(), models)


def _share_label(data: ReportData) -> str:
    whole = "rows" if data.request.exposure is None else "exposure"
    return f"share of the {whole}, highest predictions first"
