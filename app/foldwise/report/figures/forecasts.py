"""Draw forecasts against what happened, over time."""

from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

from foldwise.core.results.forecast_sample import ForecastSample, Line, Panel
from foldwise.report.colours import EDGE, FAINT, INK, Legend
from foldwise.report.data import ReportData
from foldwise.report.figures.canvas import new_axes, to_svg

MOST_MODELS = 2
# About this many characters of dates fit side by side under a picture.
TICK_CHARACTERS = 40


@dataclass(frozen=True)
class ForecastFigures:
    pictures: list[tuple[str, Markup]]
    """Each with its title."""
    legend: Legend
    folds: int
    """How many of the last folds are drawn."""
    future_model: str | None
    has_intervals: bool


def draw_forecasts(data: ReportData) -> ForecastFigures | None:
    """Draw a picture for each panel of the forecast sample, or give None if the evaluation has no such sample."""
    sample = data.prediction_sample.forecast if data.prediction_sample else None
    if sample is None:
        return None

    sampled_models = [name for name in data.colours if name in sample.panels[0].forecasts]
    colours = {name: data.colours[name] for name in sampled_models[:MOST_MODELS]}
    legend = dict(colours)
    if sample.future_model in data.colours:
        legend[sample.future_model] = data.colours[sample.future_model]

    pictures = [(panel.title, _draw_panel(data, sample, panel, colours)) for panel in sample.panels]
    return ForecastFigures(
        pictures=pictures,
        legend=legend,
        folds=max(len(_shown_origins(sample)), 1),
        future_model=sample.future_model,
        has_intervals=_leader_has_intervals(sample, colours),
    )


def _shown_origins(sample: ForecastSample) -> list[int]:
    first_period = min(sample.times)
    return [origin for origin in sample.origins if origin >= first_period]


def _leader_has_intervals(sample: ForecastSample, colours: Legend) -> bool:
    """Look in the last panel, since the first may be a total, which has no intervals."""
    if not colours:
        return False
    leader = next(iter(colours))
    lines = sample.panels[-1].forecasts[leader]
    return any(line.low for line in lines)


def _draw_panel(data: ReportData, sample: ForecastSample, panel: Panel, colours: Legend) -> Markup:
    axes = new_axes(height=2.5, x_label="", y_label="")
    axes.plot(panel.actual.periods, panel.actual.values, color=INK, linewidth=1.1, zorder=3)
    for origin in _shown_origins(sample):
        axes.axvline(origin + 0.5, color=EDGE, linewidth=0.8, linestyle=":")

    for place, (name, colour) in enumerate(colours.items()):
        for line in panel.forecasts[name]:
            _draw_forecast(axes, line, colour, is_leader=place == 0)

    if panel.future is not None and panel.future.periods and sample.future_model in data.colours:
        axes.axvspan(0.5, panel.future.periods[-1] + 0.5, color=FAINT, linewidth=0, zorder=0)
        _draw_forecast(axes, panel.future, data.colours[sample.future_model], is_leader=True)

    axes.margins(x=0.01)
    _tick_times(axes, sample.times)
    return to_svg(axes, f"Forecasts and actual values: {panel.title}")


def _draw_forecast(axes: Axes, line: Line, colour: str, *, is_leader: bool) -> None:
    # A line of one point would not show.
    marker = "o" if len(line.periods) == 1 else None
    width = 1.7 if is_leader else 1.1
    layer = 4 if is_leader else 2
    axes.plot(line.periods, line.values, color=colour, marker=marker, markersize=3.5, linewidth=width, zorder=layer)
    if not is_leader or line.low is None or line.high is None:
        return
    if marker:
        axes.vlines(line.periods, line.low, line.high, color=colour, alpha=0.3)
    else:
        axes.fill_between(line.periods, line.low, line.high, color=colour, alpha=0.25, linewidth=0)


def _tick_times(axes: Axes, times: dict[int, str]) -> None:
    """Label a few periods with their times. They are evenly spread, and the last one is among them."""
    periods = np.array(sorted(times))
    longest_label = max(len(label) for label in times.values())
    labels_that_fit = TICK_CHARACTERS // (longest_label + 2)
    count = int(np.clip(labels_that_fit, 2, 5))

    span = periods[-1] - periods[0]
    spacing = max(int(span / (count - 0.5)), 1)
    evenly_spread = periods[-1] - np.arange(count) * spacing
    # A period with no row has no time, so its tick moves on to the next period that has one.
    places = np.unique(np.searchsorted(periods, evenly_spread))
    tick_periods = periods[places].tolist()
    ticks = axes.set_xticks(tick_periods, [times[period] for period in tick_periods])

    # With no future to its right, the last label would run off the picture.
    _, right_end = axes.get_xlim()
    if right_end - periods[-1] < span * longest_label / 100:
        ticks[-1].label1.set_horizontalalignment("right")
