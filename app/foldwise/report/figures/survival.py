"""Draw the pictures of survival: Kaplan-Meier curves by predicted risk, and calibration at a time."""

import numpy as np
from matplotlib.axes import Axes

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.data.row_data import RowData
from foldwise.core.data.survival_curves import StepCurve, kaplan_meier
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.report.colours import CLASS_COLOURS, MUTED
from foldwise.report.data import PredictionSample, ReportData
from foldwise.report.figures.canvas import new_axes, to_svg
from foldwise.report.figures.charts import CHART_HEIGHT, CURVE_WIDTH, DASHED, Chart, lacking_probabilities
from foldwise_client.schemas.requests import spell_label

RISK_GROUPS = {"highest risk": CLASS_COLOURS[3], "middle": CLASS_COLOURS[1], "lowest risk": CLASS_COLOURS[2]}
CURVE_POINTS = 400
# A curve is drawn for as long as this many of its rows are still followed.
FEWEST_AT_RISK = 5
MOST_BINS = 10
EVENTS_PER_BIN = 30


def survival_by_risk(data: ReportData, sample: PredictionSample) -> Chart:
    """Draw what became of each third of the rows, by the risk that the best model gave them."""
    ranking_models = [name for name in data.leaders() if np.ptp(sample.outputs[name].prediction) > 0]
    if not ranking_models:
        return Chart("Survival by predicted risk", left_out="It cannot be drawn, since no model tells the rows apart.")

    model = ranking_models[0]
    title = f"Survival by the risk that {model} predicted"
    predicted = _without_weightless_rows(sample.predicted_by(model, data.task))
    groups = _equal_groups(-predicted.prediction, len(RISK_GROUPS))
    # Rows of one risk stay together, so there may be no middle group.
    highest, middle, lowest = RISK_GROUPS
    names = [highest, middle, lowest] if len(groups) == len(RISK_GROUPS) else [highest, lowest]

    axes = new_axes(height=CHART_HEIGHT, x_label=data.request.target, y_label="share without the event")
    legend = {}
    for name, rows in zip(names, groups, strict=False):
        colour = RISK_GROUPS[name]
        legend[f"{name} ({len(rows):,} rows)"] = colour
        _draw_risk_group(axes, data, predicted.take(rows), colour)
    axes.set(xlim=(0, None), ylim=(0, 1))

    caption = "Each line is the Kaplan-Meier curve of a group of test rows. Further apart is better."
    if predicted.outputs.survival is not None:
        caption += " Rings are what the model predicted for the group, and should lie on its line."
    highest_risk = predicted.take(groups[0])
    lowest_risk = predicted.take(groups[-1])
    answer = _gap_in_words(data, highest_risk, lowest_risk)
    return Chart(title, to_svg(axes, "Kaplan-Meier curves by predicted risk"), legend, caption, answer=answer)


def _draw_risk_group(axes: Axes, data: ReportData, group: PredictedRows, colour: str) -> None:
    """Draw a group's Kaplan-Meier curve, and a ring for its mean predicted survival at each survival time."""
    longest_durations = np.sort(group.truth)[-FEWEST_AT_RISK:]
    end = longest_durations[0]
    times = np.linspace(0, end, CURVE_POINTS)
    observed = _observed(group.row_data).at(times)
    axes.step(times, observed, where="post", color=colour, linewidth=CURVE_WIDTH, clip_on=False)

    ring_times = [time for time in data.task.survival_times if time <= end]
    mean_survivals = []
    for time in ring_times:
        survival = data.task.survival_at(group.outputs, time)
        mean_survivals.append(group.mean(survival)[0])
    axes.plot(ring_times, mean_survivals, "o", color=colour, markersize=4, markerfacecolor="none", clip_on=False)


def _gap_in_words(data: ReportData, highest: PredictedRows, lowest: PredictedRows) -> str:
    """Say how many of the two outer groups had the event by one time, if both were followed so long."""
    time = _time_to_draw(data)
    of_highest = _share_with_event(highest, time)
    of_lowest = _share_with_event(lowest, time)
    if of_highest is None or of_lowest is None:
        return ""
    return (
        f"By {data.request.target} = {spell_label(time)}, an estimated {of_highest:.0%} of the {len(highest.truth):,} "
        f"rows of highest risk had the event, against {of_lowest:.0%} of the {len(lowest.truth):,} of lowest risk."
    )


def calibration_at_time(data: ReportData, sample: PredictionSample) -> Chart:
    """Draw the share that had the event by one time, against the probability that the leading models gave it."""
    time = _time_to_draw(data)
    title = f"Calibration at {data.request.target} = {spell_label(time)}"
    leaders = data.leaders()
    legend = {}
    for name, colour in leaders.items():
        survival = data.task.survival_at(sample.outputs[name], time)
        if not np.isnan(survival).any():
            legend[name] = colour
    left_out = lacking_probabilities(leaders, legend)
    if not legend:
        return Chart(title, left_out=left_out)

    axes = new_axes(height=CHART_HEIGHT, x_label="predicted probability of the event by then", y_label="observed share")
    highest = 0.01
    for name, colour in reversed(legend.items()):
        predicted = _without_weightless_rows(sample.predicted_by(name, data.task))
        forecasts, shares = _calibration_points(predicted, time)
        axes.plot(forecasts, shares, color=colour, linewidth=1, alpha=0.55)
        axes.plot(forecasts, shares, "o", color=colour, markersize=4.5, markeredgewidth=0, clip_on=False)
        highest = max([highest, *forecasts, *shares])

    limit = min(1.1 * highest, 1)
    axes.plot([0, limit], [0, limit], color=MUTED, linewidth=0.8, linestyle=DASHED, zorder=1)
    axes.set(xlim=(0, limit), ylim=(0, limit))
    caption = (
        "On the dashed line, probabilities mean what they say. Each dot is a group of rows with like predictions, "
        "whose share is from its Kaplan-Meier curve."
    )
    return Chart(title, to_svg(axes, "Calibration curves"), legend, caption, left_out)


def _time_to_draw(data: ReportData) -> float:
    """Take the first time that a metric names, or else the middle one of the survival times."""
    for name in data.request.metrics:
        if "time" in METRICS[name].argument_values:
            return METRICS[name].argument_values["time"]
    times = data.task.survival_times
    return times[len(times) // 2]


def _calibration_points(predicted: PredictedRows, time: float) -> tuple[list[float], list[float]]:
    """Give each bin's mean probability of the event by the time, and the share that had it."""
    forecast = 1 - predicted.task.survival_at(predicted.outputs, time)
    events = np.count_nonzero(predicted.row_data.events & (predicted.truth <= time))
    bins = int(np.clip(events // EVENTS_PER_BIN, 2, MOST_BINS))
    if np.ptp(predicted.prediction) == 0:
        # Its forecasts differ only between folds.
        bins = 1

    forecasts = []
    shares = []
    for rows in _equal_groups(forecast, bins):
        group = predicted.take(rows)
        share = _share_with_event(group, time)
        if share is not None:
            [mean_forecast] = group.mean(forecast[rows])
            forecasts.append(float(mean_forecast))
            shares.append(share)
    return forecasts, shares


def _share_with_event(group: PredictedRows, time: float) -> float | None:
    """Estimate the share that had the event by the time. It is unknown if the last rows were censored before it."""
    survival = float(_observed(group.row_data).at(time))
    is_known = group.truth.max() >= time or survival == 0
    return 1 - survival if is_known else None


def _equal_groups(values: Floats, count: int) -> list[Ints]:
    """Cut the rows into up to `count` groups of about one size, from the lowest values up. Ties stay together."""
    # A run is the rows of one value. It goes whole to the group in which its middle falls.
    _, run_of_row, sizes = np.unique(values, return_inverse=True, return_counts=True)
    rows_up_to_middle = sizes.cumsum() - sizes / 2
    share_up_to_middle = rows_up_to_middle / len(values)
    group_of_run = (share_up_to_middle * count).astype(int)
    group_of_row = group_of_run[run_of_row]
    return [np.flatnonzero(group_of_row == group) for group in np.unique(group_of_row)]


def _without_weightless_rows(predicted: PredictedRows) -> PredictedRows:
    return predicted.take(np.flatnonzero(predicted.weights > 0))


def _observed(row_data: RowData) -> StepCurve:
    return kaplan_meier(row_data.y, row_data.events, row_data.weight)
