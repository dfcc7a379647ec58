"""How a leaderboard's entries differ, and that a part of it says the same as the whole."""

from types import SimpleNamespace

import numpy as np
from scipy import stats

from foldwise.comparisons import leaderboards
from foldwise.comparisons.entries import Ranked
from tests.support.api import model
from tests.support.tables import mixed_table

CV = {"folds": 2, "repeats": 2}


def test_entries_say_how_they_differ_and_carry_only_their_own_warnings(both):
    table = mixed_table(211, classes=0)
    dataset = both.upload(table.assign(total=table.y * 2))
    leaky = [model("Ridge", "ridge"), model("Ridge", "blind") | {"exclude": ["total"]}, model("DummyRegressor", "mean")]
    both.evaluate(dataset, "y", models=leaky, cv=CV)
    both.evaluate(dataset, "y", models=[model("Ridge", "ridge", alpha=50)], exclude=["total"], cv=CV)

    [board] = both.everything(f"/v1/datasets/{dataset['id']}/leaderboard")

    described = []
    for entry in board["entries"]:
        leaks = "possible_leak" in [warning["code"] for warning in entry["warnings"]]
        described.append((entry["model"], entry["features_left_out"], entry["settings"], leaks))
    assert board["best_may_leak"]
    assert described == [
        ("ridge", [], {}, True),
        ("blind", ["total"], {}, False),
        ("ridge", ["total"], {"params.alpha": 50}, False),
        ("mean", [], {}, False),
    ]


def test_one_entry_alone_gets_the_verdict_of_holms_method_and_seldom_needs_the_others(monkeypatch):
    plan = SimpleNamespace(test_to_train=1 / 4, groups=None, independent_folds=None)
    ranking = [Ranked("ev", position, "", 0, position + 1, 1) for position in range(4)]
    loaded = []

    def fold_scores(db, keys, metric):
        loaded.append(len(keys))
        return {key: scores[key[1]] for key in keys}

    monkeypatch.setattr(leaderboards, "fold_scores", fold_scores)
    beyond_bonferroni = 0
    for seed in range(150):
        scores = np.random.default_rng(seed).normal([[2.6], [0], [0], [0]], size=(4, 10))
        gaps = scores[1:] - scores[0]
        t = gaps.mean(axis=1) / np.sqrt(gaps.var(axis=1, ddof=1) * (1 / 10 + 1 / 4))
        p_values = 2 * stats.t.sf(np.abs(t), 9)
        # Holm's steps over six pairs: they stop at the first p-value that is too large.
        passes = np.logical_and.accumulate(np.sort(p_values) < 0.05 / np.array([6, 5, 4]))
        expected = passes[np.argsort(np.argsort(p_values))]
        beyond_bonferroni += np.sum(expected & (p_values * 6 >= 0.05))

        alone = [one.key in leaderboards._beaten(None, ranking, [one], "", plan) for one in ranking[1:]]
        assert alone == expected.tolist()

    assert beyond_bonferroni > 0 and loaded.count(4) < loaded.count(2) / 4
