"""The metrics of prediction intervals. A model that gives no intervals has no score on them."""

from functools import partial

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.scoring.metric import Metric, Undefined, mean_of
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.scoring.ranges import ZERO_OR_MORE

NO_INTERVAL = Undefined("no_prediction_interval", "This model has no `prediction_interval`.")


def is_covered(predicted: PredictedRows) -> Floats:
    """Give 1 for each row whose target is inside its interval, 0 for each other, and NaN where there is none."""
    low, high = _ends(predicted)
    is_inside = (low <= predicted.truth) & (predicted.truth <= high)
    return np.where(np.isnan(low), np.nan, is_inside)


def width(predicted: PredictedRows) -> Floats:
    low, high = _ends(predicted)
    return high - low


def interval_score(predicted: PredictedRows) -> Floats:
    """Winkler's score: the width, and 2 / (1 - coverage) times the distance by which the target lies outside."""
    low, high = _ends(predicted)
    distance_below = np.maximum(low - predicted.truth, 0)
    distance_above = np.maximum(predicted.truth - high, 0)
    alpha = 1 - _output(predicted, "level")
    penalty = 2 * (distance_below + distance_above) / alpha
    return np.asarray(high - low + penalty)


def _ends(predicted: PredictedRows) -> tuple[Floats, Floats]:
    return _output(predicted, "low"), _output(predicted, "high")


def _output(predicted: PredictedRows, name: str) -> Floats:
    """Give one of the model's outputs, or NaN for every row if the model lacks it."""
    values = predicted.outputs.get(name)
    return np.full(len(predicted.truth), np.nan) if values is None else values


_of_intervals = partial(Metric, kinds=("regression",), needs="interval", undefined=NO_INTERVAL, domain=width)

COVERAGE = _of_intervals(
    name="coverage",
    description="The share of targets that lie inside their prediction interval.",
    compute=mean_of(is_covered),
    per_row=is_covered,
    formula_template="np.average((out.low <= y) & (y <= out.high), weights=w) if out.low is not None else np.nan",
    has_direction=False,
    is_share_of_rows=True,
    picture="prediction_intervals",
)
WIDTH = _of_intervals(
    name="interval_width",
    description="The mean width of the prediction intervals.",
    compute=mean_of(width),
    per_row=width,
    formula_template="np.average(out.high - out.low, weights=w) if out.low is not None else np.nan",
    higher_is_better=False,
    possible_scores=ZERO_OR_MORE,
)
INTERVAL_SCORE = _of_intervals(
    name="interval_score",
    description="Winkler's score: the width of the prediction interval, and a penalty for how far it misses.",
    compute=mean_of(interval_score),
    per_row=interval_score,
    formula_template="interval_score(y, out, w) if out.low is not None else np.nan",
    higher_is_better=False,
    possible_scores=ZERO_OR_MORE,
)
INTERVAL_METRICS = [COVERAGE, WIDTH, INTERVAL_SCORE]
