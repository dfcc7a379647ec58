"""Loads the columns that an experiment's models are fitted on."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from foldwise.core.data.conforming import JoinedTable, frame_like, open_test_table
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.held_out import checked_test_table
from foldwise.core.fitting.features import Features
from foldwise.core.fitting.loading import load_features
from foldwise_client.schemas.requests import as_list


def features_of(experiment: Experiment, table: Table) -> Features:
    """Load the features of the rows that have a target."""
    return load_features(
        table,
        experiment.columns(framed=False),
        experiment.targets.rows,
        text=as_list(experiment.request.text),
        framed=experiment.columns(framed=True),
    )


def with_test_rows(experiment: Experiment, features: Features, table: Table, test_table: Table | None) -> Features:
    """Append the rows that the final fit predicts. Without a test table, the first rows stand in for one."""
    training_rows = experiment.targets.rows
    if test_table is None:
        # Two, since some steps cannot transform a single row.
        all_and_first = np.append(np.arange(len(training_rows)), [0, 1])
        return features.take(all_and_first, {})

    test_rows = table.rows + np.arange(test_table.rows)
    joined = load_features(
        JoinedTable(table, test_table),
        experiment.columns(framed=False),
        np.concatenate([training_rows, test_rows]),
        text=as_list(experiment.request.text),
    )

    framed_columns = experiment.columns(framed=True)
    test_frame = frame_like(test_table, table, framed_columns) if framed_columns else None
    return replace(joined, frame=features.frame, test_frame=test_frame)


def prepare_test_table(experiment: Experiment, table: Table, test_table: Table | None) -> Table | None:
    """Check the final fit's test table, and give it the training table's types and spellings."""
    if test_table is None:
        return None
    file = checked_test_table(experiment, table, test_table)
    return open_test_table(pa.BufferReader(file))
