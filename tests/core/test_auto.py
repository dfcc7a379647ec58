"""`auto` resolves to an ordinary request that fits its budget."""

import re

import numpy as np
import pandas as pd
import pytest

from foldwise.core.fitting import ensembles
from foldwise.core.models.libraries.catalog import estimators
from foldwise.core.planning.resolve import auto, portfolio
from foldwise_client.schemas.limits import Limits
from tests.support import offline
from tests.support.api import model

ONCE = {"folds": 3, "repeats": 1}
AMPLE = {"seconds": 10_000}


def table(rows=150, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": rng.normal(size=rows), "b": rng.normal(size=rows), "c": rng.choice(list("pqr"), rows)})
    return frame.assign(y=1000 * (frame.a + frame.b**2 + 0.3 * rng.normal(size=rows)))


def with_classes(frame):
    return frame.assign(y=np.where(frame.y > frame.y.median(), "yes", "no"))


@pytest.fixture(scope="module")
def numbers():
    return offline.upload(table())


@pytest.fixture(scope="module")
def classes():
    return offline.upload(with_classes(table()))


def models_of(reply):
    return {one["name"]: one for one in reply["request"]["models"]}


def least_budget(dataset, **request):
    refusal = offline.refusal(dataset, auto={"seconds": 0.01}, **request)
    assert (refusal.code, refusal.field) == ("budget_too_small", "auto.seconds")
    return int(re.search(r"\d+", refusal.remedy)[0])


def test_the_echoed_request_is_an_ordinary_one_that_resolves_to_itself(classes):
    first = offline.preview(classes, auto={"seconds": 20})
    echoed = {name: value for name, value in first["request"].items() if name not in ("dataset_id", "target")}

    again = offline.preview(classes, **echoed)

    assert echoed["auto"] is None and again["request"] == first["request"] and again["plan"] == first["plan"]
    *members, ensemble = models_of(first)
    assert ensemble == "ensemble" and models_of(first)[ensemble]["ensemble"]["of"] == members


def test_three_folds_are_enough_to_show_that_the_ensemble_beats_guessing(classes):
    evaluation = offline.evaluate(classes, auto={"seconds": 2}, cv=ONCE)

    (pair,) = [one for one in evaluation.result.comparisons if {one.a, one.b} == {"baseline", "ensemble"}]
    assert pair.test == "row_t" and pair.p_adjusted < 0.001


@pytest.mark.parametrize(
    ("asked", "test"),
    [
        ({"compare": {"test": "corrected_t"}}, "corrected_t"),
        ({"metrics": ["max_error"]}, "corrected_t"),
        ({"group": "of_29"}, "corrected_t"),
        ({"group": "of_30"}, "row_t"),
        ({"cv": {"scheme": "holdout"}}, "paired_rows"),
    ],
    ids=["named", "a metric that rows do not move", "29 groups", "30 groups", "one split"],
)
def test_row_t_is_the_default_only_where_it_can_be_relied_on(asked, test):
    grouped = table().assign(of_29=np.arange(150) % 29, of_30=np.arange(150) % 30)

    assert offline.preview(grouped, auto={"seconds": 5}, **asked)["request"]["compare"]["test"] == test


def test_a_larger_budget_buys_more_and_the_estimate_stays_within_each():
    dataset = offline.upload(table(rows=5000))
    budgets = [5, 30, 300]

    previews = [offline.preview(dataset, auto={"seconds": one}, analyses={"final_fit": {}}) for one in budgets]

    counts = [len(models_of(preview)) for preview in previews]
    assert counts[0] < counts[1] < counts[2]
    for preview, budget in zip(previews, budgets, strict=True):
        assert budget / 4 < preview["estimated_seconds"] <= budget


def test_neither_the_values_of_the_target_nor_a_final_fit_change_the_models(numbers):
    plain = offline.preview(numbers, auto={"seconds": 20})
    other_targets = table().assign(y=np.exp(np.linspace(0, 9, 150)))

    changed = offline.preview(other_targets, auto={"seconds": 20}, analyses={"final_fit": {}})

    assert models_of(changed) == models_of(plain) and changed["request"]["cv"] == plain["request"]["cv"]
    assert changed["request"]["analyses"]["final_fit"]["model"] == "ensemble"


def test_a_budget_that_is_too_small_is_refused_with_the_least_that_does(numbers):
    slow = {"models": [model("RandomForestRegressor", n_estimators=2000)]}

    least = least_budget(numbers, **slow)

    assert least > 3 * least_budget(numbers)
    assert "ensemble" in models_of(offline.preview(numbers, auto={"seconds": least}, **slow))
    assert offline.refusal(numbers, auto={"seconds": least - 1}, **slow).code == "budget_too_small"


def test_the_callers_models_keep_their_names_and_join_if_they_give_probabilities(classes):
    own = [model("GaussianNB", "linear"), model("LinearSVC", "margins")]

    models = models_of(offline.preview(classes, auto={"seconds": 5}, models=own, compare={"baseline": "ensemble"}))

    assert models["linear"]["estimator"] == "GaussianNB" and models["auto_linear"]["estimator"] == "LogisticRegression"
    assert set(models) - set(models["ensemble"]["ensemble"]["of"]) == {"margins", "ensemble"}


def test_the_callers_own_ensemble_takes_the_place_of_ours(classes):
    own = [{"ensemble": {}, "threshold": 0.2}]

    models = models_of(offline.preview(classes, auto={"seconds": 5}, models=own))

    assert models["ensemble"]["threshold"] == 0.2 and len(models["ensemble"]["ensemble"]["of"]) == len(models) - 1


def test_folds_follow_the_caller_the_groups_and_time(numbers):
    frame = table().assign(site=np.arange(150) % 4, day=np.arange(150))

    assert offline.preview(numbers, auto={"seconds": 5}, cv={"folds": 6})["request"]["cv"]["folds"] == 6
    assert offline.preview(numbers, auto=AMPLE, cv={"scheme": "holdout"})["request"]["cv"]["repeats"] == 1
    assert offline.preview(frame, auto=AMPLE, group="site")["request"]["cv"]["folds"] == 4
    assert offline.preview(frame, auto={"seconds": 5}, time="day")["request"]["cv"]["scheme"] == "time_series"


def test_members_that_take_no_weights_or_pass_a_limit_are_left_out():
    frame = table().assign(w=2.0)

    models = models_of(offline.preview(frame, auto=AMPLE, weight="w", limits=Limits(max_estimators=300)))

    assert "neighbours" not in models and "catboost" not in models
    assert models["boosting"]["params"]["n_estimators"] == 300


def test_without_boosting_libraries_scikit_learns_own_is_used(numbers, monkeypatch):
    own = {name: entry for name, entry in estimators().items() if entry.library == "sklearn"}
    monkeypatch.setattr(portfolio, "estimators", lambda: own)

    models = models_of(offline.preview(numbers, auto=AMPLE))

    assert models["deep_boosting"]["estimator"] == "HistGradientBoostingRegressor"
    assert all(one["estimator"] in own for one in models.values() if one["name"] != "ensemble")


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"event": "died"}, "survival"),
        ({"time": "day", "models": [model("Ridge") | {"lags": {"steps": [1]}}]}, "forecast"),
        ({"models": [{"columns": {"prediction": "a"}}]}, "test set"),
        ({"cv": {"until": {"margin": 0.1}}}, "cv.until"),
        ({"models": [model("Ridge", "ensemble")]}, "its own ensemble"),
    ],
)
def test_what_it_cannot_do_is_refused_by_name(fields, named):
    frame = table().assign(y=np.arange(150) + 1.5, day=np.arange(150), died=np.arange(150) % 2)

    assert named in offline.refusal(frame, auto={"seconds": 60}, **fields).message


def test_the_ensemble_learns_a_curve_that_its_linear_member_cannot(numbers):
    evaluation = offline.evaluate(numbers, auto={"seconds": 2}, cv=ONCE)

    errors = {one.name: one.scores["rmse"].mean for one in evaluation.result.models}
    assert errors["ensemble"] < 0.7 * errors["linear"]
    assert "not_converged" not in [finding.code for finding in evaluation.result.findings]


def awkward_table(rows=240):
    """Blanks, a date, a category of many levels, and a rare one."""
    rng = np.random.default_rng(1)
    frame = table(rows)
    frame.loc[::7, "a"] = np.nan
    frame.loc[0, "c"] = "rare"
    return frame.assign(
        shop=[f"s{row % 60}" for row in range(rows)],
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, rows), unit="D"),
    )


def notes(frame):
    rng = np.random.default_rng(2)
    return [" ".join(f"word{word}" for word in row) for row in rng.integers(0, 900, size=(len(frame), 8))]


CASES = {
    "numbers": lambda frame: (frame, {}),
    "classes": lambda frame: (frame.assign(y=np.digitize(frame.y.rank(), [2.5, 100, 180])), {}),
    "text": lambda frame: (with_classes(frame.drop(columns="day")).assign(note=notes(frame)), {}),
    "rates": lambda frame: (
        frame.drop(columns="day").assign(y=np.arange(len(frame)) % 3, years=1.5),
        {"exposure": "years"},
    ),
}


def shortened(one):
    rounds = {name: 5 for name in ("n_estimators", "max_iter") if name in one.params}
    return one.model_copy(update={"params": one.params | rounds})


@pytest.mark.full
@pytest.mark.parametrize("case", CASES)
def test_every_model_of_the_portfolio_fits_an_awkward_table_and_can_be_saved(case, monkeypatch):
    frame, fields = CASES[case](awkward_table())
    offered = {"ensemble"}

    def short_portfolio(shape):
        tiers = [[shortened(one) for one in tier] for tier in portfolio.portfolio_for(shape)]
        offered.update(one.name for tier in tiers for one in tier)
        return portfolio.Portfolio(*tiers)

    monkeypatch.setattr(auto, "portfolio_for", short_portfolio)
    # Only members that have a weight are saved.
    monkeypatch.setattr(ensembles, "greedy_weights", lambda values, _: np.full(len(values), 1 / len(values)))

    evaluation = offline.evaluate(frame, auto=AMPLE, cv=ONCE, analyses={"final_fit": {}}, **fields)

    assert set(models_of(evaluation)) == offered
    assert [(one.name, one.error) for one in evaluation.result.models if one.error] == []
    assert "member_left_out" not in [finding.code for finding in evaluation.result.findings]
    assert evaluation["request"]["text"] == (["note"] if case == "text" else None)
    final_fit = evaluation.result.analyses.final_fit
    assert final_fit.fitted_model, final_fit.reasons
