"""Draws a bounded sample of the first repeat's predictions, so that pictures cost the same for any size of table."""

from collections.abc import Collection

import numpy as np

from foldwise.core.data.arrays import Array
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.results.forecast_sample import draw_forecast_sample, has_forecasts_to_draw

MOST_ROWS = 10_000
# A row holds a probability for each class, or for each time.
MOST_CELLS = 200_000


def draw_prediction_sample(predictions: Predictions, positions: Collection[int]) -> dict[str, Array]:
    """Make the arrays to store, for the models at these positions.

    `truth`, `weight`, `cost_values` and `event` describe the sampled rows, and `of` counts those they were drawn from.
    A model's outputs are under its position, as in `0.prediction`. `forecast` holds a `ForecastSample` as JSON.
    """
    targets = predictions.experiment.targets

    in_first_repeat = _predictions_in_first_repeat(predictions.experiment)
    rng = np.random.default_rng(0)
    sample = np.sort(rng.choice(in_first_repeat, sample_size(predictions.experiment), replace=False))

    tested_rows, _ = predictions.tested
    rows = tested_rows[sample]
    arrays = {"truth": targets.y[rows], "of": np.array(in_first_repeat)}
    if targets.weight is not None:
        arrays["weight"] = targets.weight[rows]
    if targets.row_data.cost_values is not None:
        arrays["cost_values"] = targets.row_data.cost_values[rows]
    if targets.row_data.event is not None:
        arrays["event"] = targets.row_data.event[rows]

    if positions and has_forecasts_to_draw(predictions.experiment):
        forecast = draw_forecast_sample(predictions, positions)
        arrays["forecast"] = np.frombuffer(forecast.model_dump_json().encode(), dtype=np.uint8)

    for position in positions:
        outputs = predictions.fits(position).outputs.take(sample)
        for name, array in outputs.arrays().items():
            arrays[f"{position}.{name}"] = array
    return arrays


def sample_size(experiment: Experiment) -> int:
    """Count the rows of the sample."""
    targets = experiment.targets
    cells_per_row = max(targets.classes, len(targets.task.predicted_times), 1)
    return min(_predictions_in_first_repeat(experiment), MOST_ROWS, MOST_CELLS // cells_per_row)


def _predictions_in_first_repeat(experiment: Experiment) -> int:
    plan = experiment.plan
    return int(plan.test_sizes[: plan.folds].sum())
