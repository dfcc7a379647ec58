"""Measures how far a mean score moves between random partitions of one table.

On a fixed table the repeats' means are independent of each other, so ordinary t theory holds for them.
"""

import math

import numpy as np
from scipy.special import stdtrit

from foldwise.core.data.arrays import Floats
from foldwise.core.inference.resampling import Resampling
from foldwise.core.inference.standard_errors import is_flat
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.comparisons import Resolution

BETWEEN_RUNS = ("resolution_single_run", "resolution_this_run")
RESOLUTION_FIELDS = ("partition_sd", *BETWEEN_RUNS, "partition_margin", "repeats_needed")

# Two repeats give one difference. A bound from it is nine times that difference, and says nothing about the model.
FEWEST_REPEATS = 3
# Up to here `repeats_needed` counts exactly. Beyond it, the t quantile is the normal one.
MOST_COUNTED_REPEATS = 10**5
# This keeps `repeats_needed` under a billion.
LARGEST_ROOT_OF_REPEATS = 3e4

NO_MARGIN = Reason(code="no_margin", message="Set cv.until.margin or compare.margin for the primary metric.")
TWO_REPEATS = Reason(code="too_few_repeats", message="Two repeats cannot measure how far runs differ.")


def partition_margin(partition_sd: float, repeats: int) -> float:
    """Bound, at 95%, how far the mean of this many repeats is from the mean over all partitions."""
    quantile = float(stdtrit(repeats - 1, 0.975))
    return quantile * partition_sd / math.sqrt(repeats)


def single_run_bound(partition_sd: float, repeats: int) -> float:
    """Bound, at 95%, how far two runs of one repeat each differ."""
    return partition_margin(partition_sd, repeats) * math.sqrt(2 * repeats)


def repeats_needed(partition_sd: float, margin: float) -> int:
    """Find the fewest repeats, two or more, whose partition margin is within `margin`."""
    # Every t quantile is above 1.959, so the count starts from too few.
    root = min(1.959 * partition_sd / margin, LARGEST_ROOT_OF_REPEATS)
    repeats = max(int(root**2), 2)
    if repeats > MOST_COUNTED_REPEATS:
        root = min(1.96 * partition_sd / margin, LARGEST_ROOT_OF_REPEATS)
        return math.ceil(root**2)

    while partition_margin(partition_sd, repeats) > margin:
        repeats += 1
    return repeats


def resolution_of(
    scores: Floats, resampling: Resampling, *, target: float | None, scale: float, widest: float = math.inf
) -> Resolution:
    """Measure how far the mean of fold scores, or of their differences, moves from one partition to the next.

    `target` is the partition margin for which `repeats_needed` is given, and `scale` is the size of the scores. A
    bound of `widest` or more spans all that the metric can be. It says nothing, so it is left out.
    """
    repeats = resampling.repeats
    if repeats == 1:
        cause = "There is only one repeat" if resampling.shuffled else "The folds are not random"
        reason = Reason(code="single_repeat", message=f"{cause}, so movement between partitions is unknown.")
        return Resolution(reasons=dict.fromkeys(RESOLUTION_FIELDS, reason))

    means = repeat_means(scores, resampling.folds)
    partition_sd = 0.0 if is_flat(means, scale) else float(means.std(ddof=1))
    margin = partition_margin(partition_sd, repeats)
    measures = {
        "partition_sd": partition_sd,
        "resolution_single_run": single_run_bound(partition_sd, repeats),
        "resolution_this_run": margin * math.sqrt(2),
        "partition_margin": margin,
    }

    resolution = Resolution()
    for name, value in measures.items():
        if repeats < FEWEST_REPEATS and name in BETWEEN_RUNS:
            resolution.reasons[name] = TWO_REPEATS
        elif value > 0 and value >= widest:
            message = f"{repeats} repeats are too few to bound this movement."
            resolution.reasons[name] = Reason(code="too_few_repeats", message=message)
        else:
            setattr(resolution, name, value)

    if target is None:
        resolution.reasons["repeats_needed"] = NO_MARGIN
    else:
        resolution.repeats_needed = repeats_needed(partition_sd, target)
    return resolution


def next_repeats(series: list[Floats], folds: int, *, margin: float, most: int) -> int:
    """Decide how many repeats to have next, so that every series of scores or differences reaches the margin.

    It looks at partition noise alone: stopping on a p-value would about double the false positives.
    """
    repeats = len(series[0]) // folds
    means_by_series = [repeat_means(scores, folds) for scores in series]
    largest_sd = float(max(means.std(ddof=1) for means in means_by_series))
    if partition_margin(largest_sd, repeats) <= margin:
        return repeats

    # The standard deviation is itself uncertain, so go half the way and look again.
    missing = repeats_needed(largest_sd, margin) - repeats
    return min(repeats + math.ceil(missing / 2), most)


def repeat_means(scores: Floats, folds: int) -> Floats:
    """Average the fold scores of each repeat."""
    return np.asarray(scores.reshape(-1, folds).mean(axis=1))
