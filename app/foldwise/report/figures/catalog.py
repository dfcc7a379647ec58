"""Which pictures an evaluation's report has, and what draws each.

Every task has the pictures of scores. For pictures of predictions, a task names those that apply in its `pictures`,
and a metric may name one more.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from markupsafe import Markup

from foldwise.core.tasks.task import Picture
from foldwise.report.data import PredictionSample, ReportData
from foldwise.report.figures import concentration, decisions, probabilities, scores, survival
from foldwise.report.figures.charts import Chart
from foldwise.report.figures.confusion import Confusion, confusions
from foldwise.report.figures.prediction_intervals import prediction_intervals
from foldwise.report.figures.residuals import residuals

# The pictures that are one chart with a title, a legend and a caption. The template shows any such picture as it is.
CHARTS: dict[Picture, Callable[[ReportData, PredictionSample], Chart]] = {
    "roc": probabilities.roc,
    "roc_by_class": probabilities.roc_by_class,
    "precision_recall": probabilities.precision_recall,
    "cost_by_threshold": probabilities.cost_by_threshold,
    "calibration": probabilities.calibration,
    "decision_curve": decisions.decision_curve,
    "prediction_intervals": prediction_intervals,
    "lorenz": concentration.lorenz,
    "lift": concentration.lift,
    "rates": concentration.rates,
    "survival_by_risk": survival.survival_by_risk,
    "calibration_at_time": survival.calibration_at_time,
}


@dataclass(frozen=True)
class ScoreFigures:
    """The pictures of scores. One that has nothing to show is None or empty."""

    ranking: Markup | None
    differences: Markup | None
    folds: dict[str, Markup] = field(default_factory=dict)
    repeats: Markup | None = None
    class_balance: scores.ClassBalance | None = None


@dataclass(frozen=True)
class PredictionFigures:
    """The pictures of predictions. Those that the task does not name are empty."""

    cut: Chart | None = None
    """The chart on which the decision's threshold is marked, for the first screen."""
    charts: list[Chart] = field(default_factory=list)
    confusions: dict[str, Confusion] = field(default_factory=dict)
    residuals: dict[str, Markup] = field(default_factory=dict)


def draw_scores(data: ReportData) -> ScoreFigures:
    if data.evaluation.is_one_test_set:
        return ScoreFigures(ranking=scores.ranking(data), differences=scores.differences(data))

    return ScoreFigures(
        ranking=scores.ranking(data),
        folds={} if data.evaluation.has_one_split else scores.folds(data),
        repeats=scores.repeats(data),
        differences=scores.differences(data),
        class_balance=scores.class_balance(data),
    )


def draw_predictions(data: ReportData) -> PredictionFigures:
    sample = data.prediction_sample
    if sample is None:
        return PredictionFigures()

    pictures = data.pictures
    charts = {name: CHARTS[name](data, sample) for name in pictures if name in CHARTS}
    cut = None
    if data.decision and data.decision.threshold is not None:
        cut = charts.pop("cost_by_threshold" if "cost_by_threshold" in charts else "precision_recall", None)

    return PredictionFigures(
        cut=cut,
        charts=list(charts.values()),
        confusions=confusions(data, sample) if "confusion" in pictures else {},
        residuals=residuals(data, sample) if "residuals" in pictures else {},
    )
