"""The examples in /docs. They run in order: upload the table, then put each reply's id where an example says so."""

from typing import Annotated, Any

from fastapi import Path

DATASET_ID = "ds_from_the_upload"
EVALUATION_ID = "ev_from_the_submission"


def _example_table() -> str:
    """Make up a CSV file of 60 students, with enough noise that the models disagree."""
    courses = ("maths", "physics", "history")
    lines = ["hours,absences,course,passed\n"]
    for student in range(60):
        hours = student * 7 % 20 + 1
        absences = student * 5 % 9
        luck = student * 3 % 11
        course = courses[student % 3]
        passed = "yes" if hours - absences + luck > 11 else "no"
        lines.append(f"{hours},{absences},{course},{passed}\n")
    return "".join(lines)


TABLE = _example_table()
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
COMPARISON = {
    "a": {"evaluation_id": EVALUATION_ID, "model": "linear"},
    "b": {"evaluation_id": EVALUATION_ID, "model": "tree"},
}
RANKING = {"evaluation_ids": [EVALUATION_ID, "ev_on_another_dataset"], "metric": "roc_auc"}

DatasetId = Annotated[str, Path(examples=[DATASET_ID])]
EvaluationId = Annotated[str, Path(examples=[EVALUATION_ID])]
