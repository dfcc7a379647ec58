"""A bounded random draw of the first repeat's predictions, so that pictures cost the same for any size of table."""

from collections.abc import Iterable

import numpy as np

from foldwise.core.arrays import Array
from foldwise.core.summary.record import Record

MOST_ROWS = 10_000
MOST_CELLS = 200_000


def draw_excerpt(record: Record, positions: Iterable[int]) -> dict[str, Array]:
    sample, plan = record.setup.sample, record.setup.plan
    rows = record.tested[0][: plan.test_sizes[: plan.folds].sum()]
    size = min(len(rows), MOST_ROWS, MOST_CELLS // max(sample.classes, 1))
    chosen = np.sort(np.random.default_rng(0).choice(len(rows), size, replace=False))
    arrays = {"truth": sample.target[rows[chosen]], "of": np.array(len(rows))}
    if sample.weight is not None:
        arrays["weight"] = sample.weight[rows[chosen]]
    for position in positions:
        outputs = record.fits(position).outputs.take(chosen)
        arrays |= {f"{position}.{name}": array for name, array in outputs.arrays().items()}
    return arrays
