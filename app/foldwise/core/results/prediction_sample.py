"""A bounded random draw of the first repeat's predictions, so that pictures cost the same for any size of table."""

from collections.abc import Iterable

import numpy as np

from foldwise.core.data.arrays import Array
from foldwise.core.experiment.predictions import Predictions

MOST_ROWS = 10_000
MOST_CELLS = 200_000


def draw_prediction_sample(predictions: Predictions, positions: Iterable[int]) -> dict[str, Array]:
    targets, plan = predictions.experiment.targets, predictions.experiment.plan
    rows = predictions.tested[0][: plan.test_sizes[: plan.folds].sum()]
    size = min(len(rows), MOST_ROWS, MOST_CELLS // max(targets.classes, 1))
    chosen = np.sort(np.random.default_rng(0).choice(len(rows), size, replace=False))
    arrays = {"truth": targets.y[rows[chosen]], "of": np.array(len(rows))}
    if targets.weight is not None:
        arrays["weight"] = targets.weight[rows[chosen]]
    for position in positions:
        outputs = predictions.fits(position).outputs.take(chosen)
        arrays |= {f"{position}.{name}": array for name, array in outputs.arrays().items()}
    return arrays
