"""A test table's interval allows for the groups that the request makes."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats

from foldwise.core.data.conforming import open_test_table
from foldwise.core.experiment.held_out import checked_test_table, scores_on_test
from foldwise.core.tasks.outputs import Outputs
from tests.support.offline import experiment_of, table_of

GROUPS, ROWS_IN_GROUP = 20, 30
# The error of each group, which all its rows share.
ERRORS = np.linspace(0.1, 2, GROUPS)


def visits(prefix):
    group = np.repeat(np.arange(GROUPS), ROWS_IN_GROUP)
    names = [f"{prefix}{number}_{row}" for row, number in enumerate(group)]
    return pd.DataFrame({"visit": names, "x": group * 1.5, "y": ERRORS[group]})


def mae_of_predicting_zero(test, **request):
    training, experiment = experiment_of(
        visits("p"), features=["x"], task="regression", metrics=["mae"], models=[{"estimator": "Ridge"}], **request
    )
    stored = open_test_table(pa.BufferReader(checked_test_table(experiment, training, table_of(test))))
    return scores_on_test(experiment, stored, Outputs(np.zeros(len(test))))["mae"]


@pytest.mark.parametrize("groups", [{"group": "visit", "group_pattern": "^[^_]+"}, {"group_duplicates": True}])
def test_the_interval_is_as_wide_as_the_groups_make_it(groups):
    score = mae_of_predicting_zero(visits("q"), **groups)

    reach = stats.t.ppf(0.975, GROUPS - 1) * stats.sem(ERRORS)
    assert np.ptp(score.interval) == pytest.approx(2 * reach, rel=0.1)


def test_a_pattern_that_misses_a_test_group_gives_a_reason_and_no_interval():
    score = mae_of_predicting_zero(visits("q"), group="visit", group_pattern=r"^p\d+")

    assert score.value == pytest.approx(ERRORS.mean())
    assert score.interval is None and "matches nothing" in score.reasons["interval"].message
