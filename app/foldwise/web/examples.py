"""The examples in /docs. They run in order: upload the table, then put each reply's id where an example says so."""

from typing import Annotated, Any

from fastapi import Path

DATASET_ID = "ds_from_the_upload"
EVALUATION_ID = "ev_from_the_submission"

# Made up, with enough noise that the models disagree.
TABLE = "hours,absences,course,passed\n" + "".join(
    f"{row * 7 % 20 + 1},{row * 5 % 9},{('maths', 'physics', 'history')[row % 3]},"
    f"{'yes' if row * 7 % 20 - row * 5 % 9 + row * 3 % 11 > 10 else 'no'}\n"
    for row in range(60)
)
EVALUATION: dict[str, Any] = {
    "dataset_id": DATASET_ID,
    "target": "passed",
    "cv": {"folds": 5, "repeats": 3},
    "models": [
        {"name": "linear", "estimator": "LogisticRegression"},
        {"name": "tree", "estimator": "DecisionTreeClassifier", "params": {"max_depth": 2}},
    ],
    "metrics": ["roc_auc", "accuracy"],
}
PREDICTIONS = "row,repeat,fold,prediction,probability_no,probability_yes\n0,0,0,no,0.8,0.2\n1,0,3,yes,0.4,0.6\n"
COMPARISON = {side: {"evaluation_id": EVALUATION_ID, "model": name} for side, name in [("a", "linear"), ("b", "tree")]}
RANKING = {"evaluation_ids": [EVALUATION_ID, "ev_on_another_dataset"], "metric": "roc_auc"}

DatasetId = Annotated[str, Path(examples=[DATASET_ID])]
EvaluationId = Annotated[str, Path(examples=[EVALUATION_ID])]
