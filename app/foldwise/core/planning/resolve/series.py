"""Checks that a table suits the seasonal forecasts among an experiment's models."""

import numpy as np

from foldwise.core.data.table import Table, with_column
from foldwise.core.experiment.experiment import Experiment
from foldwise_client.errors import Invalid


def check_series(table: Table, experiment: Experiment) -> None:
    """A seasonal forecast needs rows in time order, and one row for each timestamp of a series."""
    for name, specs in experiment.candidates.items():
        field = f"models.{experiment.request.position(name)}"
        series_columns = {spec.features for spec in specs if spec.estimator.adapter.takes_time}
        for columns in series_columns:
            table.require(columns, field=f"{field}.params.series")
            if not experiment.resampling.forward:
                raise Invalid("not_applicable", f"{name} needs rows in time order.", remedy="Set `time`.", field=field)
            if experiment.request.target in columns or _has_repeated_timestamp(table, experiment, columns):
                message = f"{name} needs one row for each timestamp of a series."
                remedy = "Set its parameter `series` to the columns that tell series apart, such as the store."
                raise Invalid("several_series", message, remedy=remedy, field=f"{field}.params.series")


def _has_repeated_timestamp(table: Table, experiment: Experiment, columns: tuple[str, ...]) -> bool:
    targets = experiment.targets
    time = targets.rows if targets.time is None else targets.time
    hashes = with_column(np.zeros(targets.size, np.uint64), time)
    for column in columns:
        hashes = with_column(hashes, table.values(column).take(targets.rows).data)
    return len(np.unique(hashes)) < targets.size
