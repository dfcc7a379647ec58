"""Properties of every scheme on seeded random tables, and agreement with scikit-learn where it has the scheme."""

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection as reference

from foldwise.core.splitting.halves import half_plan
from foldwise.core.splitting.inner import InnerFolds, inner_plan, validation_split
from foldwise.core.splitting.schemes import SCHEMES
from foldwise_client.errors import Invalid
from tests.support.api import model
from tests.support.offline import experiment_of

PARTITIONING = {"kfold", "stratified_kfold", "5x2", "leave_one_out", "predefined", "purged_kfold"}


def random_table(seed, *, classes=True):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 12, rng.integers(20, 40))
    group = np.repeat(np.arange(len(sizes)), sizes)
    target = rng.choice(3, len(group), p=[0.6, 0.3, 0.1]) if classes else rng.lognormal(size=len(group))
    time = group * 2 + rng.integers(0, 4, len(group))
    frame = pd.DataFrame({"x": rng.normal(size=len(group)), "y": target, "g": group, "t": time, "f": group % 4})
    return frame.sample(frac=1, random_state=seed).reset_index(drop=True)


def experiment(frame, cv, **request):
    dummy = "DummyClassifier" if frame.y.nunique() <= 10 else "DummyRegressor"
    return experiment_of(frame, cv=cv, models=[model(dummy)], **request)[1]


def splits(plan):
    return [plan.split(index) for index in range(plan.size)]


def listed(pairs):
    return [(sorted(train), sorted(test)) for train, test in pairs]


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("scheme", [name for name, scheme in SCHEMES.items() if scheme.trains])
def test_every_scheme_keeps_its_promises(scheme, grouped):
    for seed in range(8):
        frame = random_table(seed, classes=seed % 2)
        cv = {"scheme": scheme, "seed": seed} | ({"column": "f"} if scheme == "predefined" else {})
        roles = {"group": "g" if grouped else None, "time": "t" if SCHEMES[scheme].time == "implied" else None}
        plan = experiment(frame, cv, **roles).plan
        group = frame.g.to_numpy()
        time = frame.t.to_numpy()
        all_splits = splits(plan)

        for train, test in all_splits:
            assert len(train) and len(test) and not set(train) & set(test)
            if grouped:
                assert not set(group[train]) & set(group[test])
                assert np.isin(group, group[test]).sum() == len(test)
            if scheme == "purged_kfold":
                assert ((time[train] < time[test].min()) | (time[train] > time[test].max())).all()
            elif roles["time"]:
                assert time[train].max() < time[test].min()
            else:
                assert len(train) + len(test) == len(frame)
        by_repeat = [[test for _, test in all_splits[at : at + plan.folds]] for at in range(0, plan.size, plan.folds)]
        for tests in by_repeat:
            times_tested = np.bincount(np.concatenate(tests), minlength=len(frame))
            assert times_tested.max() == 1 and (times_tested.min() == 1) == (scheme in PARTITIONING)
        assert len({frozenset(map(tuple, tests)) for tests in by_repeat}) == plan.repeats
        if "repeats" in SCHEMES[scheme].options:
            assert plan.repeats == 10
            assert np.array_equal(experiment(frame, cv | {"repeats": 14}, **roles).plan.test_fold[:10], plan.test_fold)


@pytest.mark.parametrize(
    ("cv", "splitter"),
    [
        ({"scheme": "kfold", "shuffle": False}, reference.KFold()),
        ({"shuffle": False, "folds": 7}, reference.StratifiedKFold(7)),
        ({"scheme": "kfold", "seed": 3}, reference.RepeatedKFold(random_state=3)),
        ({"seed": 2**32 - 1, "folds": 3}, reference.RepeatedStratifiedKFold(n_splits=3, random_state=2**32 - 1)),
        ({"scheme": "5x2"}, reference.RepeatedStratifiedKFold(n_splits=2, n_repeats=5, random_state=0)),
        ({"scheme": "leave_one_out"}, reference.LeaveOneOut()),
        ({"scheme": "time_series"}, reference.TimeSeriesSplit()),
        ({"scheme": "time_series", "gap": 3, "window": 25}, reference.TimeSeriesSplit(gap=3, max_train_size=25)),
    ],
)
def test_ungrouped_folds_are_scikit_learns(cv, splitter):
    frame = random_table(1)

    assert listed(splits(experiment(frame, cv).plan)) == listed(splitter.split(frame, frame.y))


@pytest.mark.parametrize("groups", [40, 3000])
def test_grouped_stratified_folds_are_balanced_and_differ_between_repeats(groups):
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(groups), rng.integers(5, 15, groups))
    frame = pd.DataFrame({"x": 1.0, "g": group, "y": (group % 4 == 0).astype(int)})

    plan = experiment(frame, {}, group="g").plan

    assert plan.repeats == 10
    assert plan.test_sizes.max() < 1.3 * plan.test_sizes.min()
    assert max(abs(frame.y[test].mean() - frame.y.mean()) for _, test in splits(plan)) < 0.08


def test_stratified_regression_evens_out_the_targets():
    frame = random_table(0, classes=False)

    def unevenness(scheme):
        return np.std([frame.y[test].median() for _, test in splits(experiment(frame, {"scheme": scheme}).plan)])

    assert unevenness("stratified_kfold") < unevenness("kfold") / 2


def test_a_holdout_has_the_asked_size_and_each_classs_share():
    frame = random_table(2)

    for _, test in splits(experiment(frame, {"scheme": "holdout", "test_fraction": 0.3}).plan):
        assert len(test) == np.ceil(0.3 * len(frame))
        assert np.abs(np.bincount(frame.y[test]) - np.bincount(frame.y) * len(test) / len(frame)).max() < 1


def test_equal_timestamps_are_never_cut():
    frame = random_table(3)

    for cv in ({}, {"scheme": "holdout"}, {"window": 5, "gap": 2}):
        for side in (side for pair in splits(experiment(frame, cv, time="t").plan) for side in pair):
            assert frame.t.isin(frame.t[side]).sum() == len(side)


def test_five_groups_in_five_folds_are_one_partition_not_ten():
    frame = random_table(0).assign(g=lambda frame: frame.g % 5)

    assert experiment(frame, {}, group="g").plan.repeats == 1


@pytest.mark.parametrize(
    ("cv", "roles", "largest"),
    [
        ({"scheme": "kfold", "folds": 13}, {}, 12),
        ({"folds": 9}, {}, 8),
        ({"folds": 5}, {"group": "g"}, 4),
        ({"scheme": "time_series", "folds": 12}, {}, 11),
        ({"folds": 5}, {"time": "g"}, 3),
    ],
)
def test_an_impossible_plan_names_the_largest_k_that_works(cv, roles, largest):
    frame = pd.DataFrame({"x": range(12), "y": [0, 0, 1] * 4, "g": np.arange(12) // 3})

    with pytest.raises(Invalid) as refusal:
        experiment(frame, cv, **roles)

    assert refusal.value.remedy == f"The largest number of folds that works is {largest}."
    assert experiment(frame, cv | {"folds": largest}, **roles).plan.folds == largest


@pytest.mark.parametrize(
    ("cv", "roles"),
    [
        ({"scheme": "kfold", "shuffle": False}, {"time": "t"}),
        ({"scheme": "leave_one_out"}, {"time": "t"}),
        ({"scheme": "holdout", "shuffle": True}, {"time": "t"}),
        ({"scheme": "predefined", "column": "t"}, {"group": "g"}),
    ],
)
def test_declared_time_or_groups_refuse_a_scheme_that_would_leak(cv, roles):
    with pytest.raises(Invalid) as refusal:
        experiment(random_table(0), cv, **roles)

    assert refusal.value.code == "scheme_leaks"


@pytest.mark.parametrize("roles", [{"group": "g"}, {"time": "t"}, {"group": "g", "time": "t"}])
def test_splits_inside_a_fold_inherit_groups_and_time(roles):
    frame = random_table(4)
    outer = experiment(frame, {}, **roles)
    train, _ = outer.plan.split(outer.plan.size - 1)
    training, cv = outer.targets.take(train), outer.request.cv

    for fit, watched in [*splits(inner_plan(training, cv, InnerFolds(3))), validation_split(training, cv, 0.2)]:
        fit, watched = frame.loc[train[fit]], frame.loc[train[watched]]
        assert "group" not in roles or not set(fit.g) & set(watched.g)
        assert "time" not in roles or fit.t.max() < watched.t.min()


def test_the_two_halves_share_no_group_and_each_trains_only_on_itself():
    frame = random_table(5)
    whole = experiment(frame, {}, group="g")

    halves = [
        [{*train, *test} for train, test in splits(half_plan(whole.targets, whole.request.cv, side))] for side in (0, 1)
    ]

    assert all(rows == half[0] for half in halves for rows in half)
    assert len(halves[0][0]) + len(halves[1][0]) == len(frame)
    assert not set(frame.g[list(halves[0][0])]) & set(frame.g[list(halves[1][0])])


def test_inner_folds_are_checked_where_the_fewest_groups_train():
    frame = pd.DataFrame({"x": range(120), "y": np.sin(range(120)), "g": np.maximum(np.arange(120) // 10, 5)})
    tuned = model("Ridge") | {"tune": {"grid": {"alpha": [1, 2]}}}

    with pytest.raises(Invalid) as refusal:
        experiment_of(frame, group="g", cv={"folds": 3}, models=[tuned])

    assert (refusal.value.field, refusal.value.remedy[-2]) == ("models.0.tune.folds", "4")
