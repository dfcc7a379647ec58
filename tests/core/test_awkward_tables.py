"""Whatever a valid table holds, each fold runs and no number is false."""

import numpy as np
import pandas as pd
import pytest

from tests.support import offline
from tests.support.api import findings, model
from tests.support.tables import mixed_table

ROW = np.arange(120)
TABLE = mixed_table()
CV = {"folds": 3, "repeats": 1}
NAMES = ["LogisticRegression", "DecisionTreeClassifier", "GaussianNB", "KNeighborsClassifier"]
MODELS = [*map(model, NAMES), *(model(name, n_estimators=5) for name in ("RandomForestClassifier", "XGBClassifier"))]
MODELS.append(model("HistGradientBoostingClassifier", max_iter=5))

AWKWARD = {
    "a class with one row": TABLE.assign(y=np.where(ROW == 5, "maybe", TABLE.y)),
    "a training fold with one class": TABLE.assign(y=np.where(ROW == 5, "yes", "no")),
    "an empty column": TABLE.assign(empty=np.nan),
    "one value in a column": TABLE.assign(lone=np.where(ROW == 5, 1.5, np.nan), word=np.where(ROW == 6, "x", None)),
    "a constant": TABLE.assign(constant=0.1, same="same"),
    "a level for every row": TABLE.assign(name=[f"person {row}" for row in ROW]),
    "extreme values": TABLE.assign(spike=np.where(ROW == 5, 1e308, TABLE.a), dip=np.where(ROW < 3, -1e39, ROW)),
    "a huge unit": TABLE.assign(a=TABLE.a * 1e200, tiny=TABLE.b * 1e-300),
    "dates with gaps": TABLE.assign(day=pd.Series(pd.date_range("2024-02-27", periods=120)).where(ROW % 9 > 0)),
    "odd names": TABLE.rename(columns={"a": '"; DROP TABLE x; --', "b": "row", "colour": "c0", "count": "温度 [°C]"}),
    "more columns than rows": pd.concat(
        [pd.DataFrame(np.sin(np.outer(ROW, ROW))[:30]).add_prefix("x"), TABLE[:30]], axis=1
    ),
}


def test_a_huge_unit_changes_no_score():
    plain, huge = (
        offline.evaluate(table, "y", cv=CV, models=MODELS[:2]) for table in (TABLE, TABLE.assign(a=TABLE.a * 1e200))
    )

    for name in NAMES[:2]:
        assert offline.scores(huge, model=name) == pytest.approx(offline.scores(plain, model=name))
    assert findings(huge, "extreme_values")


def test_a_class_that_training_lacks_gets_probability_zero():
    evaluation = offline.evaluate(AWKWARD["a class with one row"], "y", cv=CV, models=MODELS[:1], metrics=["log_loss"])

    predictions = offline.frame(evaluation, "predictions").set_index("row")
    assert predictions.probability_maybe[5] == 0
    assert offline.scores(evaluation)[predictions.fold[5]] > -np.log(np.finfo(float).eps) / 40
    assert findings(evaluation, "class_absent_from_training")


@pytest.mark.parametrize("case", AWKWARD)
@pytest.mark.full
def test_every_model_scores_every_fold(case):
    evaluation = offline.evaluate(AWKWARD[case], "y", cv=CV, models=MODELS, metrics=["accuracy", "log_loss"])

    assert [one["error"] for one in evaluation["result"]["models"]] == [None] * len(MODELS)
    assert all(
        0 <= fold["scores"]["accuracy"] <= 1 and fold["scores"]["log_loss"] > 0 for fold in offline.folds(evaluation)
    )
