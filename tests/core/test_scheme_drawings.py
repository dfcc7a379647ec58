"""The manual's drawings of the schemes show the folds that Foldwise makes."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.offline import experiment_of

PAGE = Path(__file__).parents[2] / "docs" / "schemes.md"
DAYS = np.arange(1, 19)
TABLE = pd.DataFrame({"x": np.sin(DAYS), "y": np.cos(DAYS), "day": DAYS, "known": DAYS + 2, "patient": (DAYS - 1) // 3})
# By the words that come just before each drawing.
REQUESTS = {
    "Shuffled folds": {"cv": {"folds": 3, "repeats": 1}},
    "Groups": {"group": "patient", "cv": {"folds": 3, "repeats": 1}},
    "Forward in time": {"time": "day", "cv": {"folds": 3}},
    "With a horizon of 3, a gap of 1 and a window of 6": {
        "time": "day",
        "cv": {"folds": 3, "horizon": 3, "gap": 1, "window": 6},
    },
    "One holdout in time": {"time": "day", "cv": {"scheme": "holdout"}},
    "Forward, with `end`": {"time": "day", "cv": {"folds": 3, "end": "known"}},
    "Purged, with `end`": {"time": "day", "cv": {"scheme": "purged_kfold", "folds": 3, "end": "known"}},
}


def drawing_of(request):
    _, experiment = experiment_of(TABLE, features=["x"], models=[{"estimator": "Ridge"}], **request)
    lines = []
    for fold in range(experiment.plan.folds):
        train, test = experiment.plan.split(fold)
        marks = np.full(len(TABLE), "·")
        marks[train] = "░"
        marks[test] = "█"
        lines.append(f"fold {fold}   " + "  ".join(marks))
    return lines


@pytest.mark.parametrize("caption", REQUESTS)
def test_a_drawing_shows_the_real_folds(caption):
    drawn = re.search(
        rf"\*\*{re.escape(caption)}\W*\*\*.*?```text\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL
    )

    assert [line for line in drawn[1].splitlines() if line.startswith("fold")] == drawing_of(REQUESTS[caption])
