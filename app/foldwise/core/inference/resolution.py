"""How far a mean moves between random partitions of one table. Repeat means are independent, so t theory holds."""

import math
from typing import Any

import numpy as np
from scipy.special import stdtrit

from foldwise.core.data.arrays import Floats
from foldwise.core.inference.resampling import Resampling
from foldwise.core.inference.standard_errors import is_flat
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.comparisons import Resolution

FIELDS = ("partition_sd", "resolution_single_run", "resolution_this_run", "partition_margin", "repeats_needed")


def unresolved(reason: Reason) -> Resolution:
    return Resolution(reasons=dict.fromkeys(FIELDS, reason))


def partition_margin(partition_sd: float, repeats: int) -> float:
    return float(stdtrit(repeats - 1, 0.975)) * partition_sd / math.sqrt(repeats)


def repeats_needed(partition_sd: float, margin: float) -> int:
    """The fewest repeats, two or more, whose partition margin is within `margin`."""
    repeats = max(int(min(1.959 * partition_sd / margin, 3e4) ** 2), 2)
    if repeats > 10**5:
        return math.ceil(min(1.96 * partition_sd / margin, 3e4) ** 2)
    while partition_margin(partition_sd, repeats) > margin:
        repeats += 1
    return repeats


def resolution_of(
    scores: Floats, resampling: Resampling, *, target: float | None, scale: float, widest: float = math.inf
) -> Resolution:
    """Measures how far the mean of fold scores, or of their differences, moves. `scale` is the scores' size.

    A bound of `widest` or more spans all that the metric can be, and so says nothing.
    """
    if resampling.repeats == 1:
        cause = "There is only one repeat" if resampling.shuffled else "The folds are not random"
        return unresolved(Reason(code="single_repeat", message=f"{cause}, so movement between partitions is unknown."))
    means = scores.reshape(resampling.repeats, resampling.folds).mean(axis=1)
    spread = 0.0 if is_flat(means, scale) else float(means.std(ddof=1))
    margin = partition_margin(spread, resampling.repeats)
    found: dict[str, Any] = {
        "partition_sd": spread,
        "resolution_single_run": margin * math.sqrt(2 * resampling.repeats),
        "resolution_this_run": margin * math.sqrt(2),
        "partition_margin": margin,
    }
    too_few = Reason(
        code="too_few_repeats", message=f"{resampling.repeats} repeats are too few to bound this movement."
    )
    reasons = {name: too_few for name, value in found.items() if value >= widest}
    found = {name: value for name, value in found.items() if name not in reasons}
    if target is not None:
        return Resolution(**found, repeats_needed=repeats_needed(spread, target), reasons=reasons)
    no_target = Reason(code="no_margin", message="Set cv.until.margin or compare.margin for the primary metric.")
    return Resolution(**found, reasons=reasons | {"repeats_needed": no_target})


def next_repeats(series: list[Floats], folds: int, *, margin: float, most: int) -> int:
    """How many repeats to have next, so that every series of scores or differences reaches the margin.

    It looks at partition noise alone: stopping on a p-value would about double the false positives.
    """
    repeats = len(series[0]) // folds
    spread = max(float(np.std(one.reshape(repeats, folds).mean(axis=1), ddof=1)) for one in series)
    if partition_margin(spread, repeats) <= margin:
        return repeats
    # The spread is itself uncertain, so go half the way and look again.
    return min(repeats + math.ceil((repeats_needed(spread, margin) - repeats) / 2), most)
