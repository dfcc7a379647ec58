"""Draw the critical-difference diagram of a ranking across datasets (Demšar 2006).

Each model is a stalk that stands at its mean rank. Thick bars at the foot of the stalks join the models whose ranks
are too close to be told apart. Heights are in lines of text.
"""

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from foldwise.report.colours import INK, model_colours
from foldwise.report.figures.canvas import BARE_MARGIN, TEXT_BACKGROUND, new_axes, to_svg
from foldwise.report.figures.labels import shortened
from foldwise_client.schemas.rankings import Ranking

INCHES_PER_LINE = 0.26
BAR_SPACING = 0.45
# The room between the highest bar and the lowest name.
GAP = 0.6
# The room at the top for a ruler that is as long as the critical difference.
RULER_HEIGHT = 1.3


def critical_difference(ranking: Ranking) -> Markup:
    models = sorted(ranking.models, key=lambda model: model.mean_rank)
    names = [model.name for model in models]
    ranks = [model.mean_rank for model in models]
    critical = ranking.critical_difference
    bars = cliques(ranks, critical) if critical else []

    bars_height = BAR_SPACING * len(bars) + GAP
    stalks_height = bars_height + len(models)
    height: float = stalks_height
    last_rank: float = len(models)
    if critical:
        height += RULER_HEIGHT
        last_rank = max(last_rank, 1 + critical)
    axes = _rank_axes(last_rank, height)

    colours = model_colours(names)
    labels = shortened(names, ems=10.5)
    middle_rank = (1 + last_rank) / 2
    for place, model in enumerate(models):
        _draw_stalk(
            axes,
            rank=model.mean_rank,
            height=stalks_height - place - GAP,
            colour=colours[model.name],
            label=labels[model.name],
            label_on_right=model.mean_rank < middle_rank,
        )

    for level, (first, last) in enumerate(bars, start=1):
        y = BAR_SPACING * level
        axes.plot([ranks[first], ranks[last]], [y, y], color=INK, linewidth=3.5, solid_capstyle="round")

    if critical:
        y = height - 0.9
        axes.plot([1, 1 + critical], [y, y], "|-", color=INK, linewidth=1.2)
        axes.text(1, height - 0.55, f"critical difference {critical:.2f}")
    return to_svg(axes, "Critical-difference diagram")


def cliques(ranks: list[float], critical: float) -> list[tuple[int, int]]:
    """Find the runs of sorted mean ranks that span less than the critical difference.

    Return the first and last position of each run, leaving out a run that lies inside a longer one.
    """
    runs = []
    covered_up_to = 0
    for first, rank in enumerate(ranks):
        within_reach = [position for position, other in enumerate(ranks) if other - rank < critical]
        last = max(within_reach)
        if last > first and last > covered_up_to:
            runs.append((first, last))
            covered_up_to = last
    return runs


def _rank_axes(last_rank: float, height: float) -> Axes:
    axes = new_axes(height=0.7 + INCHES_PER_LINE * height, x_label="mean rank (1 is best)", left_margin=BARE_MARGIN)
    padding = 0.02 * last_rank
    axes.set(xlim=(1 - padding, last_rank + padding), ylim=(0, height), yticks=[])
    axes.spines["left"].set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator(nbins=12, integer=True))
    return axes


def _draw_stalk(axes: Axes, *, rank: float, height: float, colour: str, label: str, label_on_right: bool) -> None:
    axes.plot([rank, rank], [0, height], "o-", markevery=[1], color=colour, linewidth=1.2, markersize=5)
    axes.annotate(
        f"{label} ({rank:.2f})",
        xy=(rank, height),
        xytext=(7 if label_on_right else -7, 0),
        textcoords="offset points",
        horizontalalignment="left" if label_on_right else "right",
        verticalalignment="center",
        bbox=TEXT_BACKGROUND,
    )
