"""Builds what metrics and tests take, from plain arrays."""

import numpy as np

from foldwise.core.data.row_data import RowData
from foldwise.core.inference.resampling import Resampling
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.splitting.schemes import SCHEMES
from foldwise.core.tasks.classification import Classification
from foldwise.core.tasks.costs import CostMatrix
from foldwise.core.tasks.regression import Regression


def task_with(classes, positive=1, costs=None):
    """A classification with this many classes, or a regression for 0."""
    if classes == 0:
        return Regression()
    matrix = None if costs is None else CostMatrix(costs)
    return Classification(tuple(str(label) for label in range(classes)), positive, matrix)


def predicted_rows(truth, outputs, part, parts, weight=None, classes=0, positive=1):
    row_data = RowData(y=np.asarray(truth), weight=weight)
    return PredictedRows(task=task_with(classes, positive), row_data=row_data, outputs=outputs, part=part, parts=parts)


def resampling_of(scheme, folds, repeats, test_to_train, rows_tested, classes=2, **more):
    return Resampling(
        task=task_with(classes),
        scheme=SCHEMES[scheme],
        folds=folds,
        repeats=repeats,
        test_to_train=test_to_train,
        rows_tested=rows_tested,
        units_tested=more.get("groups", rows_tested),
        **more,
    )
