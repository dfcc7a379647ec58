"""The catalogue's entries for the metrics of a table of scores."""

from functools import partial

from foldwise.core.data.arrays import Floats
from foldwise.core.scoring.metric import Metric, mean_of
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.scoring.ranges import Range
from foldwise.core.tasks.task import Task


def _score_of_each_item(items: PredictedRows) -> Floats:
    return items.prediction


def _range_of_scores(task: Task) -> Range:
    return Range(*task.bounds)


_mean_over_items = partial(
    Metric,
    kinds=("scores",),
    compute=mean_of(_score_of_each_item),
    per_row=_score_of_each_item,
    formula_template="np.average(out.prediction, weights=w)",
    possible_scores=_range_of_scores,
)

ITEM_METRICS = [
    _mean_over_items(name="mean_score", description="The mean of the items' scores. Higher is better."),
    _mean_over_items(
        name="mean_loss", description="The mean of the items' scores, where lower is better.", higher_is_better=False
    ),
]
