"""The critical-difference diagram (Demšar 2006)."""

from markupsafe import Markup
from matplotlib.ticker import MaxNLocator

from foldwise.report.figures.canvas import INK, PAPER, colour, plot, svg
from foldwise.report.figures.labels import shortened
from foldwise_client.schemas.rankings import Ranking


def cliques(ranks: list[float], critical: float) -> list[tuple[int, int]]:
    """The first and last of each longest run of sorted mean ranks that spans less than the critical difference."""
    found: list[tuple[int, int]] = []
    for first, rank in enumerate(ranks):
        last = max(place for place, other in enumerate(ranks) if other - rank < critical)
        if last > first and (not found or last > found[-1][1]):
            found.append((first, last))
    return found


def critical_difference(ranking: Ranking) -> Markup:
    models = sorted(ranking.models, key=lambda model: model.mean_rank)
    ranks, critical = [model.mean_rank for model in models], ranking.critical_difference
    joined = cliques(ranks, critical) if critical else []
    bars = 0.45 * len(joined) + 0.6
    depth = bars + len(models) + (1.3 if critical else 0)
    end = max(len(models), 1 + (critical or 0))

    axes = plot(4.6, 0.7 + 0.26 * depth, "mean rank (1 is best)", left=0.2)
    axes.set(xlim=(1 - 0.02 * end, 1.02 * end), ylim=(0, depth), yticks=[])
    axes.spines["left"].set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator(12, integer=True))
    labels = shortened((model.name for model in models), 10.5)
    backing = {"facecolor": PAPER, "edgecolor": "none", "pad": 0.5}
    for place, model in enumerate(models):
        height, to_right = bars + len(models) - place - 0.6, model.mean_rank < (1 + end) / 2
        axes.plot([model.mean_rank] * 2, [0, height], "o-", markevery=[1], color=colour(place), lw=1.2, ms=5)
        axes.annotate(
            f"{labels[model.name]} ({model.mean_rank:.2f})",
            (model.mean_rank, height),
            (7 if to_right else -7, 0),
            textcoords="offset points",
            ha="left" if to_right else "right",
            va="center",
            bbox=backing,
        )
    for level, (first, last) in enumerate(joined, start=1):
        axes.plot([ranks[first], ranks[last]], [0.45 * level] * 2, color=INK, lw=3.5, solid_capstyle="round")
    if critical:
        axes.plot([1, 1 + critical], [depth - 0.9] * 2, "|-", color=INK, lw=1.2)
        axes.text(1, depth - 0.55, f"critical difference {critical:.2f}")
    return svg(axes, "Critical-difference diagram")
