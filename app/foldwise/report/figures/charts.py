"""What the charts of predictions share: their form, their style, and which models they can draw."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from markupsafe import Markup
from matplotlib.axes import Axes

from foldwise.core.data.arrays import Floats
from foldwise.report.colours import MUTED, Legend
from foldwise.report.data import PredictionSample
from foldwise.report.figures.canvas import new_axes
from foldwise_client.errors import in_words

CHART_HEIGHT = 3.5
CURVE_WIDTH = 1.6
DASHED = (0, (4, 3))
DOTTED = (0, (1, 2))


@dataclass(frozen=True)
class Chart:
    """A picture with its words. If nothing could be drawn, it has only a title and the reason."""

    title: str
    picture: Markup | None = None
    legend: Legend = field(default_factory=dict)
    caption: str = ""
    left_out: str = ""
    """What is not drawn, and why."""
    answer: str = ""
    """What it shows, in a sentence or two for the report's first screen."""


def probabilities_of(sample: PredictionSample, names: Iterable[str]) -> dict[str, Floats]:
    """Collect the probabilities of those models that give any."""
    probabilities = {}
    for name in names:
        probability = sample.outputs[name].probability
        if probability is not None:
            probabilities[name] = probability
    return probabilities


def ranking_scores(sample: PredictionSample, names: Iterable[str], positive: int) -> dict[str, Floats]:
    """Collect what orders each model's rows toward the positive label: its decision function, or its probability."""
    scores = {}
    for name in names:
        outputs = sample.outputs[name]
        if outputs.score is not None:
            # A stored decision function rises toward the later label.
            scores[name] = outputs.score if positive == 1 else -outputs.score
        elif outputs.probability is not None:
            scores[name] = outputs.probability[:, positive]
    return scores


def lacking_probabilities(names: Iterable[str], drawable: Collection[str]) -> str:
    """Write a sentence that names the models that cannot be drawn. It is empty if all can."""
    lacking = [name for name in names if name not in drawable]
    if not lacking:
        return ""
    verb = "gives" if len(lacking) == 1 else "give"
    return f"Not drawn for {in_words(lacking)}, which {verb} no probabilities."


def axes_with_diagonal(*, x_label: str, y_label: str) -> Axes:
    axes = new_axes(height=CHART_HEIGHT, x_label=x_label, y_label=y_label)
    axes.plot([0, 1], [0, 1], color=MUTED, linewidth=0.8, linestyle=DASHED)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    return axes
