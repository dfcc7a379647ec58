"""Pictures of scores: the ranking, the folds, the repeats and the paired differences."""

import numpy as np
from markupsafe import Markup
from matplotlib.ticker import MaxNLocator

from foldwise.core.results.analyses.analysis import Section
from foldwise.core.scoring.catalog import METRICS
from foldwise.report.figures.canvas import EDGE, INK, MUTED, PAPER, SMALL, WIDE, name_row, plot, rows_plot, svg
from foldwise.report.figures.data import ReportData
from foldwise.report.figures.labels import shortened

MOST_BARS = 50


def ranking(data: ReportData) -> Markup | None:
    if not data.scores:
        return None
    axes, labels = rows_plot(len(data.scores), _scale(data)), shortened(data.colours, 23)
    for row, (name, score) in enumerate(data.scores.items()):
        if score.interval:
            axes.plot(score.interval, [row, row], color=data.colours[name], lw=5, alpha=0.35, solid_capstyle="round")
        axes.plot([score.mean or 0], [row], "o", color=data.colours[name], ms=7)
        name_row(axes, row, labels[name])
        name_row(axes, row, data.digits[data.metric](score.mean), right=True)
    return svg(axes, "Each model's mean score and interval")


def folds(data: ReportData) -> dict[str, Markup]:
    """Plots each model's fold scores. The panels share one height of scale, so that spreads compare."""
    series = {
        name: np.array([fold.scores[data.metric] for fold in data.folds[name]], dtype=float) for name in data.scores
    }
    series = {name: values for name, values in series.items() if np.isfinite(values).any()}
    reach = 0.58 * max((np.nanmax(values) - np.nanmin(values) for values in series.values()), default=0)
    panels = {}
    for name, score in data.scores.items():
        if name not in series:
            continue
        number = np.flatnonzero(np.isfinite(series[name]))
        values, mean, spread = series[name][number], score.mean or 0, score.fold_sd or 0
        axes = plot(SMALL, 1.9, "fold, in the order run", data.metric)
        axes.axhspan(mean - spread, mean + spread, color=data.colours[name], alpha=0.14, lw=0)
        axes.plot(number, values, "o", color=data.colours[name], ms=3.2, mew=0, alpha=0.8)
        axes.plot(number, np.cumsum(values) / np.arange(1, len(values) + 1), color=INK, lw=1.3)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
        if reach > 1e-9 * abs(mean):
            middle = (values.min() + values.max()) / 2
            if METRICS[data.metric].bounds == "unit":
                middle = min(middle, 1 - 0.88 * reach)
            axes.set_ylim(middle - reach, middle + reach)
        panels[name] = svg(axes, f"Fold scores of {name}")
    return panels


def repeats(data: ReportData) -> Markup | None:
    """Plots each repeat's mean around the model's own, since repeats differ far less than models do."""
    if not any(len(score.repeat_means or []) > 1 for score in data.scores.values()):
        return None
    axes = rows_plot(len(data.scores), f"one repeat's {data.metric}, less the model's mean")
    axes.axvline(0, color=MUTED, lw=0.8)
    labels = shortened(data.colours, 17)
    for row, (name, score) in enumerate(data.scores.items()):
        means = np.array(score.repeat_means or [])[: data.most_folds]
        differences = np.where(np.isclose(means, score.mean or 0, rtol=1e-12, atol=0), 0, means - (score.mean or 0))
        axes.plot(differences, np.full(len(differences), row), "o", color=data.colours[name], ms=6, mew=0, alpha=0.55)
        name_row(axes, row, labels[name])
        if len(means):
            name_row(axes, row, data.digits[data.metric].span([means.min(), means.max()]), right=True)
    return svg(axes, "The mean score of each repeat")


def differences(data: ReportData) -> Markup | None:
    """Plots the paired differences, with the better-ranked model of each pair first."""
    pairs = [one for one in data.pairs if one.difference is not None]
    if not pairs:
        return None
    order, labels = list(data.colours), shortened(data.colours, 11.5)
    axes = rows_plot(len(pairs), f"difference in {_scale(data)}", height=0.5)
    if margin := data.request.compare.margin:
        axes.axvspan(-margin, margin, color="#009e73", alpha=0.13, lw=0)
    axes.axvline(0, color=INK, lw=0.9)
    for row, one in enumerate(pairs):
        sign = 1 if order.index(one.a) < order.index(one.b) else -1
        first, second = (one.a, one.b)[::sign]
        difference, shade = sign * (one.difference or 0), MUTED if one.verdict == "inconclusive" else INK
        if step := one.resolution_single_run:
            axes.fill_between([-step, step], row - 0.14, row + 0.14, color="#e69f00", alpha=0.55, lw=0)
        if one.interval:
            axes.plot(sign * np.array(one.interval), [row, row], color=shade, lw=2)
        axes.plot([difference], [row], "o", color=shade, mfc=PAPER if one.verdict == "inconclusive" else shade)
        name_row(axes, row, f"{labels[first]} \N{MINUS SIGN} {labels[second]}")
        name_row(axes, row, data.difference_digits(difference, signed=True), right=True)
    return svg(axes, "Paired differences against zero, the margin and the resolution")


def balance(data: ReportData) -> tuple[Markup, dict[str, str]] | None:
    """Plots each fold's class shares, and gives the legend. The smallest of many classes are drawn as one."""
    shares = [fold.class_shares for fold in next(iter(data.folds.values()), [])[:MOST_BARS] if fold.class_shares]
    if not shares:
        return None
    by_class = {label: np.array([one[label] for one in shares]) for label in data.labels}
    legend, layers = dict(data.class_colours), [by_class[label] for label in data.class_colours]
    if rest := [share for label, share in by_class.items() if label not in legend]:
        legend[f"{len(rest)} smaller classes"] = EDGE
        layers.append(np.sum(rest, axis=0))
    axes, edges = plot(WIDE, 2.1, "fold, in the order run", "share of test rows"), np.arange(len(shares) + 1) - 0.5
    floor = np.zeros(len(shares))
    for shade, share in zip(legend.values(), layers, strict=False):
        axes.stairs(floor + share, edges, baseline=floor, fill=True, color=shade)
        floor = floor + share
    axes.vlines(edges, 0, 1, color=PAPER, lw=0.7)
    axes.set(ylim=(0, 1), xlim=(edges[0], edges[-1]))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    return svg(axes, "Class balance of each fold"), legend


def curves(data: ReportData, section: Section, names: list[str]) -> Markup:
    axes = plot(WIDE, 2.9, section.header[0], data.metric)
    for name in names:
        if points := section.curves.get(name):
            size, mean, spread = np.array(sorted(points)).T
            axes.fill_between(size, mean - spread, mean + spread, color=data.colours[name], alpha=0.1, lw=0)
            axes.plot(size, mean, "o-", color=data.colours[name], ms=4)
    return svg(axes, f"Score by {section.header[0]}")


def _scale(data: ReportData) -> str:
    higher = METRICS[data.metric].higher_is_better
    return f"{data.metric} ({'higher' if higher else 'lower'} is better)"
