"""A few repeats cannot measure how far runs differ, and the result says so."""

import numpy as np
import pandas as pd
import pytest

from tests.support import offline

BLAME = {"large_swing", "unstable_rows"}


def noisy_table(rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    return pd.DataFrame(
        {"x": x, "y": np.where(x + rng.normal(size=rows) > 0, "yes", "no"), "site": np.arange(rows) % 4}
    )


def evaluated(rows, estimator, **request):
    models = [{"estimator": estimator}]
    return offline.evaluate(noisy_table(rows), models=models, features=["x"], metrics=["accuracy"], **request).result


def findings(result):
    return {finding.code: finding for finding in result.findings}


def test_two_repeats_blame_nothing_and_say_so_where_their_bound_would_be_large():
    noted = []
    for seed in range(4):
        result = evaluated(600, "KNeighborsClassifier", cv={"repeats": 2, "seed": seed})
        score = result.models[0].scores["accuracy"]
        note = findings(result).get("swing_unknown")

        assert score.resolution_single_run is None and score.resolution_this_run is None
        assert "Two repeats cannot measure" in score.reasons["resolution_single_run"].message
        assert not BLAME & findings(result).keys()
        assert (note is not None) == (12.706 * np.ptp(score.repeat_means) > 0.05)
        noted += [note] if note else []

    assert noted[0].message.startswith("Two repeats cannot measure")
    assert "cv.repeats to 10" in noted[0].remedy


def test_ten_repeats_show_the_same_model_to_be_steady():
    ten = evaluated(600, "KNeighborsClassifier", cv={"repeats": 10})

    assert ten.models[0].scores["accuracy"].resolution_single_run < 0.05
    assert not {*BLAME, "swing_unknown"} & findings(ten).keys()


@pytest.mark.parametrize(("repeats", "code"), [(3, "swing_unknown"), (4, "swing_unknown"), (5, "large_swing")])
def test_a_cause_is_named_only_from_five_repeats_on(repeats, code):
    result = evaluated(30, "DecisionTreeClassifier", cv={"repeats": repeats})

    assert findings(result).keys() & {*BLAME, "swing_unknown"} == {code}


def test_more_repeats_are_not_advised_where_the_groups_allow_no_more():
    result = evaluated(40, "DecisionTreeClassifier", group="site", cv={"scheme": "kfold", "folds": 2})

    assert "no more distinct partitions" in findings(result)["swing_unknown"].remedy


def test_a_scheme_with_fixed_folds_and_repeats_is_advised_to_change_neither():
    fixed = findings(evaluated(30, "DecisionTreeClassifier", cv={"scheme": "5x2"}))["large_swing"].remedy
    free = findings(evaluated(30, "DecisionTreeClassifier"))["large_swing"].remedy

    assert "repeats" not in fixed and "higher k" not in fixed
    assert "repeats" in free and "higher k" in free


def test_a_metric_with_an_argument_is_told_the_repeats_that_it_needs():
    request = {"models": [{"estimator": "GaussianNB"}], "metrics": ["fbeta(beta=2)"], "compare": {"margin": 0.001}}
    result = offline.evaluate(noisy_table(60), cv={"repeats": 3}, **request).result

    assert result.models[0].scores["fbeta(beta=2)"].repeats_needed > 3
