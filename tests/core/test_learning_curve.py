"""What a learning curve promises from more rows."""

import numpy as np

from tests.support import offline
from tests.support.api import model


def test_a_learning_curve_promises_no_accuracy_above_one():
    # Ten rows of each of twelve classes: a few training rows miss some, and nearly all get every one right.
    label = np.repeat(np.arange(12), 10)
    table = {"x": label, "y": [f"class {one}" for one in label]}
    tree = model("DecisionTreeClassifier")
    analyses = {"learning_curve": {"fractions": [0.2, 1]}}

    evaluation = offline.evaluate(table, models=[tree], metrics=["accuracy"], cv={"folds": 2}, analyses=analyses)

    (curve,) = evaluation.result.analyses.learning_curve.models
    few_rows, all_rows = curve.points
    assert few_rows.mean < all_rows.mean == 1
    assert curve.missing_rows_cost == 0
