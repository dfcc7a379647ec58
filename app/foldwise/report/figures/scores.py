"""Pictures of scores: the ranking, the folds, the repeats and the paired differences."""

import numpy as np
from markupsafe import Markup
from matplotlib.ticker import MaxNLocator

from foldwise.core.scoring.metrics import METRICS
from foldwise.report.figures.canvas import INK, MUTED, SMALL, WIDE, colour, name_row, plot, rows_plot, short, svg
from foldwise.report.material import Material

VERDICT_COLOURS = {"a_better": "#0072b2", "b_better": "#0072b2", "equivalent": "#009e73", "inconclusive": "#7b8794"}
MOST_CLASSES, MOST_BARS = 8, 50


def ranking(material: Material) -> Markup | None:
    if not material.scores:
        return None
    axes = rows_plot(len(material.scores), _scale(material))
    for row, (name, score) in enumerate(material.scores.items()):
        if score.interval:
            axes.plot(score.interval, [row, row], color=colour(row), lw=5, alpha=0.35, solid_capstyle="round")
        axes.plot([score.mean or 0], [row], "o", color=colour(row), ms=7)
        name_row(axes, row, short(name))
        name_row(axes, row, material.digits[material.metric](score.mean), right=True)
    return svg(axes, "Each model's mean score and interval")


def folds(material: Material) -> dict[str, Markup]:
    """The panels share the height of their scale, so that spreads compare, but each is centred on its own model."""
    series = {
        name: np.array([fold.scores[material.metric] for fold in material.folds[name]], dtype=float)
        for name in material.scores
    }
    series = {name: values for name, values in series.items() if np.isfinite(values).any()}
    reach = 0.58 * max((np.nanmax(values) - np.nanmin(values) for values in series.values()), default=0)
    panels = {}
    for place, (name, score) in enumerate(material.scores.items()):
        if name not in series:
            continue
        number = np.flatnonzero(np.isfinite(series[name]))
        values, mean, spread = series[name][number], score.mean or 0, score.fold_sd or 0
        axes = plot(SMALL, 1.9, "fold, in the order run", material.metric)
        axes.axhspan(mean - spread, mean + spread, color=colour(place), alpha=0.14, lw=0)
        axes.plot(number, values, "o", color=colour(place), ms=3.2, mew=0, alpha=0.8)
        axes.plot(number, np.cumsum(values) / np.arange(1, len(values) + 1), color=INK, lw=1.3)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
        if reach > 1e-9 * abs(mean):
            middle = (values.min() + values.max()) / 2
            if METRICS[material.metric].bounds == "unit":
                middle = min(middle, 1 - 0.88 * reach)
            axes.set_ylim(middle - reach, middle + reach)
        panels[name] = svg(axes, f"Fold scores of {name}")
    return panels


def repeats(material: Material) -> Markup | None:
    """Centred on each model's mean: the swing is far smaller than the gaps between models."""
    if not any(len(score.repeat_means or []) > 1 for score in material.scores.values()):
        return None
    axes = rows_plot(len(material.scores), f"one repeat's {material.metric}, less the model's mean")
    axes.axvline(0, color=MUTED, lw=0.8)
    for row, (name, score) in enumerate(material.scores.items()):
        means = np.array(score.repeat_means or [])[: material.most_folds]
        gaps = np.where(np.isclose(means, score.mean or 0, rtol=1e-12, atol=0), 0, means - (score.mean or 0))
        axes.plot(gaps, np.full(len(gaps), row), "o", color=colour(row), ms=6, mew=0, alpha=0.55)
        name_row(axes, row, short(name, 26))
        if len(means):
            name_row(axes, row, material.digits[material.metric].span([means.min(), means.max()]), right=True)
    return svg(axes, "The mean score of each repeat")


def differences(material: Material) -> Markup | None:
    """Each pair is turned so that the better-ranked model comes first."""
    pairs = [one for one in material.pairs if one.difference is not None]
    if not pairs:
        return None
    order = [model.name for model in material.standing]
    axes = rows_plot(len(pairs), f"difference in {_scale(material)}", height=0.5)
    if margin := material.request.compare.margin:
        axes.axvspan(-margin, margin, color="#009e73", alpha=0.13, lw=0)
    axes.axvline(0, color=INK, lw=0.9)
    for row, one in enumerate(pairs):
        sign = 1 if order.index(one.a) < order.index(one.b) else -1
        first, second = (one.a, one.b)[::sign]
        difference, shade = sign * (one.difference or 0), VERDICT_COLOURS[one.verdict]
        if step := one.resolution_single_run:
            axes.fill_between([-step, step], row - 0.14, row + 0.14, color="#e69f00", alpha=0.55, lw=0)
        if one.interval:
            axes.plot(sign * np.array(one.interval), [row, row], color=shade, lw=2)
        axes.plot([difference], [row], "o", color=shade, mfc="white" if one.verdict == "inconclusive" else shade)
        name_row(axes, row, f"{short(first, 22)} \N{MINUS SIGN} {short(second, 22)}")
        name_row(axes, row, material.difference_digits(difference, signed=True), right=True)
    return svg(axes, "Paired differences against zero, the margin and the resolution")


def balance(material: Material) -> tuple[Markup, list[str]] | None:
    """Also gives the legend. The smallest classes of many are drawn as one."""
    shares = [fold.class_shares for fold in next(iter(material.folds.values()), [])[:MOST_BARS] if fold.class_shares]
    if not shares:
        return None
    by_class = {label: np.array([one[label] for one in shares]) for label in material.labels}
    shown = sorted(by_class, key=lambda label: (label != material.request.positive_label, -by_class[label].sum()))
    layers = [(label, by_class[label]) for label in shown[:MOST_CLASSES]]
    if rest := shown[MOST_CLASSES:]:
        layers.append((f"{len(rest)} more", np.sum([by_class[label] for label in rest], axis=0)))
    axes, edges = plot(WIDE, 2.1, "fold, in the order run", "share of test rows"), np.arange(len(shares) + 1) - 0.5
    floor = np.zeros(len(shares))
    for place, (_, share) in enumerate(layers):
        axes.stairs(floor + share, edges, baseline=floor, fill=True, color=colour(place), alpha=0.8)
        floor = floor + share
    axes.vlines(edges, 0, 1, color="white", lw=0.7)
    axes.set(ylim=(0, 1), xlim=(edges[0], edges[-1]))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    return svg(axes, "Class balance of each fold"), [label for label, _ in layers]


def learning_curve(material: Material, names: list[str]) -> Markup | None:
    result = material.evaluation.result
    if result is None or result.analyses.learning_curve is None:
        return None
    axes = plot(WIDE, 2.9, "training rows", material.metric)
    curves = {curve.model: curve.points for curve in result.analyses.learning_curve.models}
    for place, name in enumerate(names):
        points = [(one.train_size, one.mean, one.fold_sd or 0) for one in curves.get(name, []) if one.mean is not None]
        if points:
            size, mean, spread = np.array(sorted(points)).T
            axes.fill_between(size, mean - spread, mean + spread, color=colour(place), alpha=0.1, lw=0)
            axes.plot(size, mean, "o-", color=colour(place), ms=4)
    return svg(axes, "Score by the number of training rows")


def _scale(material: Material) -> str:
    higher = METRICS[material.metric].higher_is_better
    return f"{material.metric} ({'higher' if higher else 'lower'} is better)"
