"""Holds what the reproduction script printed against the service's fold scores."""

import io

import numpy as np
import pandas as pd
import pytest


def assert_reproduced(api, evaluation, printed, *, without=()):
    expected = {
        (fold["model"], fold["repeat"], fold["fold"], metric): np.nan if score is None else score
        for fold in api.folds(evaluation)
        for metric, score in fold["scores"].items()
        if fold["model"] not in without
    }
    found = pd.read_csv(io.StringIO(printed)).set_index(["model", "repeat", "fold", "metric"]).score.to_dict()
    assert found and found == pytest.approx(expected, abs=1e-6, nan_ok=True)
