"""Draw the pictures of scores: the ranking, the folds, the repeats, the paired differences and the class balance.

A function here gives None, or no panels, when it has nothing to draw.
"""

from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from foldwise.core.data.arrays import Floats
from foldwise.core.results.analyses.analysis import Section
from foldwise.core.scoring.catalog import METRICS
from foldwise.report.colours import AMBER, EDGE, GREEN, INK, MUTED, PAPER, Legend
from foldwise.report.data import ReportData
from foldwise.report.figures.canvas import PANEL_WIDTH, TICK_STEPS, label_row, new_axes, new_row_axes, to_svg
from foldwise.report.figures.labels import shortened
from foldwise_client.schemas.comparisons import Comparison

# The class balance has a bar for each of this many folds.
MOST_BARS = 50
# A longer name is taller than its panel.
LONGEST_PANEL_LABEL = 18
FOLD_AXIS = "fold, in the order run"


@dataclass(frozen=True)
class ClassBalance:
    picture: Markup
    legend: Legend


def ranking(data: ReportData) -> Markup | None:
    """Draw each model's mean score as a dot, on a bar for its interval."""
    if not data.scores:
        return None

    axes = new_row_axes(len(data.scores), x_label=_metric_with_direction(data))
    labels = shortened(data.colours, ems=23)
    digits = data.digits[data.metric]
    for row, (name, score) in enumerate(data.scores.items()):
        assert score.mean is not None
        colour = data.colours[name]
        if score.interval:
            axes.plot(score.interval, [row, row], color=colour, linewidth=5, alpha=0.35, solid_capstyle="round")
        axes.plot([score.mean], [row], "o", color=colour, markersize=7)
        label_row(axes, row, name=labels[name], value=digits(score.mean))
    return to_svg(axes, "Each model's mean score and interval")


def folds(data: ReportData) -> dict[str, Markup]:
    """Draw a panel of each model's fold scores. All cover an equally long stretch of scores, so spreads compare."""
    fold_scores = {}
    widest_range = 0.0
    for name in data.scores:
        # A fold without a score becomes NaN.
        values = np.array([fold.scores[data.metric] for fold in data.folds[name]], dtype=float)
        if np.isfinite(values).any():
            fold_scores[name] = values
            widest_range = max(widest_range, np.nanmax(values) - np.nanmin(values))

    half_height = 0.58 * widest_range
    return {name: _fold_panel(data, name, values, half_height) for name, values in fold_scores.items()}


def _fold_panel(data: ReportData, name: str, fold_scores: Floats, half_height: float) -> Markup:
    """Draw one model's fold scores as dots, with their running mean, and a band of one spread around the mean."""
    score = data.scores[name]
    assert score.mean is not None
    spread = score.fold_sd or 0
    colour = data.colours[name]

    fold_numbers = np.flatnonzero(np.isfinite(fold_scores))
    values = fold_scores[fold_numbers]
    folds_so_far = np.arange(1, len(values) + 1)
    running_mean = np.cumsum(values) / folds_so_far

    y_label = data.metric if len(data.metric) <= LONGEST_PANEL_LABEL else "score"
    axes = new_axes(width=PANEL_WIDTH, height=1.9, x_label=FOLD_AXIS, y_label=y_label)
    axes.axhspan(score.mean - spread, score.mean + spread, color=colour, alpha=0.14, linewidth=0)
    axes.plot(fold_numbers, values, "o", color=colour, markersize=3.2, markeredgewidth=0, alpha=0.8)
    axes.plot(fold_numbers, running_mean, color=INK, linewidth=1.3)
    _tick_whole_folds(axes, most_ticks=5)

    # Where the folds differ only by rounding, matplotlib chooses the scale.
    if half_height > 1e-9 * abs(score.mean):
        middle = (values.min() + values.max()) / 2
        # The scale ends just past the highest score that is possible.
        highest_possible = METRICS[data.metric].range(data.task).high
        middle = min(middle, highest_possible - 0.88 * half_height)
        axes.set_ylim(middle - half_height, middle + half_height)
    return to_svg(axes, f"Fold scores of {name}")


def repeats(data: ReportData) -> Markup | None:
    """Draw the mean of each repeat, less the model's own mean, since repeats differ far less than models do."""
    repeat_means = {name: score.repeat_means or [] for name, score in data.scores.items()}
    if not any(len(means) > 1 for means in repeat_means.values()):
        return None

    axes = new_row_axes(len(data.scores), x_label=f"one repeat's {data.metric}, less the model's mean")
    axes.axvline(0, color=MUTED, linewidth=0.8)
    labels = shortened(data.colours, ems=17)
    digits = data.digits[data.metric]
    for row, (name, score) in enumerate(data.scores.items()):
        assert score.mean is not None
        means = np.array(repeat_means[name][: data.most_folds])
        is_only_rounding = np.isclose(means, score.mean, rtol=1e-12, atol=0)
        deviations = np.where(is_only_rounding, 0, means - score.mean)

        heights = np.full(len(means), row)
        axes.plot(deviations, heights, "o", color=data.colours[name], markersize=6, markeredgewidth=0, alpha=0.55)

        range_text = None
        if len(means) > 0:
            range_text = digits.span([means.min(), means.max()])
        label_row(axes, row, name=labels[name], value=range_text)
    return to_svg(axes, "The mean score of each repeat")


def differences(data: ReportData) -> Markup | None:
    """Draw the paired differences against zero and the margin, with the better-ranked model of each pair first."""
    pairs = [pair for pair in data.drawn_pairs if pair.difference is not None]
    if not pairs:
        return None

    axes = new_row_axes(len(pairs), x_label=f"difference in {_metric_with_direction(data)}", row_height=0.5)
    margin = data.request.compare.margin
    if margin:
        axes.axvspan(-margin, margin, color=GREEN, alpha=0.13, linewidth=0)
    axes.axvline(0, color=INK, linewidth=0.9)

    ranked_names = list(data.colours)
    labels = shortened(ranked_names, ems=11.5)
    for row, pair in enumerate(pairs):
        assert pair.difference is not None
        first, second = sorted([pair.a, pair.b], key=ranked_names.index)
        # The stored difference is a less b.
        sign = 1 if first == pair.a else -1
        _draw_difference(axes, row, pair, sign)

        name = f"{labels[first]} \N{MINUS SIGN} {labels[second]}"
        value = data.difference_digits(sign * pair.difference, signed=True)
        label_row(axes, row, name=name, value=value)
    return to_svg(axes, "Paired differences against zero, the margin and the resolution")


def _draw_difference(axes: Axes, row: int, pair: Comparison, sign: int) -> None:
    """Draw a difference as a dot on its interval, over a band for the resolution. An inconclusive dot is hollow."""
    assert pair.difference is not None
    is_inconclusive = pair.verdict == "inconclusive"
    colour = MUTED if is_inconclusive else INK
    fill = PAPER if is_inconclusive else INK

    resolution = pair.resolution_single_run
    if resolution:
        axes.fill_between([-resolution, resolution], row - 0.14, row + 0.14, color=AMBER, alpha=0.55, linewidth=0)
    if pair.interval:
        axes.plot(sign * np.array(pair.interval), [row, row], color=colour, linewidth=2)
    axes.plot([sign * pair.difference], [row], "o", color=colour, markerfacecolor=fill)


def class_balance(data: ReportData) -> ClassBalance | None:
    """Draw each fold's class shares as a stacked bar. The smallest of many classes are drawn as one."""
    shares_by_fold = [fold.class_shares for fold in data.folds_of_leader[:MOST_BARS] if fold.class_shares]
    if not shares_by_fold:
        return None

    shares_by_label = {}
    for label in data.task.labels:
        shares_by_label[label] = np.array([shares[label] for shares in shares_by_fold])

    legend = dict(data.class_colours)
    layers = [shares_by_label[label] for label in legend]
    smaller_classes = [shares for label, shares in shares_by_label.items() if label not in legend]
    if smaller_classes:
        legend[f"{len(smaller_classes)} smaller classes"] = EDGE
        layers.append(np.sum(smaller_classes, axis=0))

    axes = new_axes(height=2.1, x_label=FOLD_AXIS, y_label="share of test rows")
    bars = len(shares_by_fold)
    edges = np.arange(bars + 1) - 0.5
    bottom = np.zeros(bars)
    for colour, layer in zip(legend.values(), layers, strict=False):
        top = bottom + layer
        axes.stairs(top, edges, baseline=bottom, fill=True, color=colour)
        bottom = top

    axes.vlines(edges, ymin=0, ymax=1, color=PAPER, linewidth=0.7)
    axes.set(ylim=(0, 1), xlim=(edges[0], edges[-1]))
    _tick_whole_folds(axes, most_ticks=6)
    return ClassBalance(to_svg(axes, "Class balance of each fold"), legend)


def curves(data: ReportData, section: Section) -> Markup:
    """Draw an analysis's curve for each leading model, such as a learning curve, in a band of one spread."""
    x_label = section.header[0]
    axes = new_axes(height=2.9, x_label=x_label, y_label=data.metric)
    for name, colour in data.leaders().items():
        points = section.curves.get(name)
        if not points:
            continue
        sizes, means, spreads = np.array(sorted(points)).T
        axes.fill_between(sizes, means - spreads, means + spreads, color=colour, alpha=0.1, linewidth=0)
        axes.plot(sizes, means, "o-", color=colour, markersize=4)
    return to_svg(axes, f"Score by {x_label}")


def _tick_whole_folds(axes: Axes, *, most_ticks: int) -> None:
    locator = MaxNLocator(nbins=most_ticks, integer=True, steps=TICK_STEPS, min_n_ticks=1)
    axes.xaxis.set_major_locator(locator)


def _metric_with_direction(data: ReportData) -> str:
    # As it was stored, since a metric's plug-in may have gone since.
    score = data.ranked_models[0].scores[data.metric]
    direction = "higher" if score.higher_is_better else "lower"
    return f"{data.metric} ({direction} is better)"
