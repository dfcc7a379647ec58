"""Draw a forest plot: one model's score and interval in each segment, or at each site."""

from markupsafe import Markup
from matplotlib.axes import Axes

from foldwise.core.results.analyses.analysis import ForestPlot, ForestRow
from foldwise.report.colours import INK, MUTED, PAPER
from foldwise.report.figures.canvas import label_row, new_row_axes, to_svg
from foldwise.report.figures.labels import shortened
from foldwise_client.by_segment import digits_of, with_interval
from foldwise_client.schemas.analyses import SegmentScore


def forest_plot(forest: ForestPlot, colour: str) -> Markup | None:
    """Draw each row as a dot on a bar, and under them any summaries as diamonds. It is None if no row has a score."""
    if all(row.value is None for row in forest.rows):
        return None

    rows = [*forest.rows, *forest.summaries]
    x_label = forest.metric if forest.ideal is None else f"{forest.metric} ({forest.ideal:g} is ideal)"
    axes = new_row_axes(len(rows), x_label=x_label, row_height=0.42)
    if forest.ideal is not None:
        axes.axvline(forest.ideal, color=MUTED, linewidth=0.9)

    digits = digits_of(SegmentScore(value=row.value) for row in forest.rows)
    labels = shortened([row.name for row in rows], ems=14)
    for number, row in enumerate(rows):
        is_summary = number >= len(forest.rows)
        _draw_row(axes, number, row, colour=INK if is_summary else colour, marker="D" if is_summary else "o")
        figures = digits.span(row.interval) if row.value is None else with_interval(digits, row.value, row.interval)
        label_row(axes, number, name=labels[row.name], value=figures)
    return to_svg(axes, f"Forest plot of the {forest.metric} of {forest.model} by {forest.column}")


def _draw_row(axes: Axes, number: int, row: ForestRow, *, colour: str, marker: str) -> None:
    if row.interval:
        axes.plot(row.interval, [number, number], color=colour, linewidth=4, alpha=0.35, solid_capstyle="round")
    if row.value is not None:
        # A score without an interval is hollow, so that it does not look exact.
        fill = colour if row.interval else PAPER
        axes.plot([row.value], [number], marker, color=colour, markerfacecolor=fill, markersize=6)
