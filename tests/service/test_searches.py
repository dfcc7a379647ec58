"""Shared inner folds and races, through the service."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from foldwise.core.planning.searches import heavy_searches
from foldwise_client import Evaluation
from tests.support import referee
from tests.support.api import model, ok, refused, score
from tests.support.offline import experiment_of, fit_all
from tests.support.scripts import assert_reproduced
from tests.support.tables import mixed_table

DEPTHS = {"max_depth": [1, 2, 4, 12], "min_samples_leaf": [1, 10]}
TREE = model("DecisionTreeClassifier", "tree", random_state=0)
TABLE = mixed_table(4, 600, gaps=False)
ONCE = {"metrics": ["brier"], "cv": {"repeats": 1}}
CROWD = [
    model("LogisticRegression", "linear"),
    model("LinearDiscriminantAnalysis", "close"),
    model("DummyClassifier", "dummy"),
    model("DecisionTreeClassifier", "deep", random_state=0),
]
RACE = {"models": CROWD, "metrics": ["roc_auc", "brier"], "cv": {"race": True, "repeats": 4}}


def searching(spec=TREE, grid=DEPTHS, **options):
    return [spec | {"tune": {"grid": grid, **options}}]


def by_name(evaluation):
    return {one["name"]: one for one in evaluation["result"]["models"]}


@pytest.mark.parametrize("roles", [{}, pytest.param({"group": "shop"}, marks=pytest.mark.full)], ids=["rows", "groups"])
def test_shared_inner_folds_give_the_scores_of_grid_search_on_those_folds(api, roles):
    table = TABLE.assign(shop=np.arange(600) // 7) if roles else TABLE
    asked = {"metrics": ["brier"], "cv": {"folds": 4, "repeats": 2}, "reuse": False, **roles}
    evaluation = api.evaluate(table, "y", models=searching(inner="shared"), **asked)

    features = referee.encoded(TABLE.drop(columns="y"))
    truth = np.array(TABLE.y == "yes")
    splits = api.splits(evaluation)
    expected = []
    for index, (train, test) in enumerate(splits):
        others = [np.isin(train, rows) for _, rows in splits[index // 4 * 4 :][:4] if rows is not test]
        inner = [(np.flatnonzero(~one), np.flatnonzero(one)) for one in others]
        search = GridSearchCV(DecisionTreeClassifier(random_state=0), DEPTHS, cv=inner, scoring="neg_brier_score")
        search.fit(features[train], truth[train])
        expected.append(-search.score(features[test], truth[test]))
    assert api.scores(evaluation) == pytest.approx(expected, abs=1e-6)
    assert evaluation["progress"]["fits_run"] == 2 * (8 * 6 + 4)


@pytest.mark.parametrize("race", [False, True])
def test_a_folds_own_rows_never_influence_its_choice(race):
    table, asked = mixed_table(1, 300, classes=0), {"cv": {"repeats": 1}, "metrics": ["mse"]}
    models = searching(model("DecisionTreeRegressor", random_state=0), inner="shared", race=race)
    experiment, before = fit_all(table, models=models, **asked)

    for fold in range(5):
        own = experiment.plan.test_fold[0] == fold
        _, after = fit_all(table.assign(y=np.where(own, -50 * table.y, table.y)), models=models, **asked)

        same = after[0].records["inner_score"] == before[0].records["inner_score"]
        assert same.tolist() == [one == fold for one in range(5)]


@pytest.mark.full
def test_on_noise_a_shared_raced_search_stays_at_chance(api):
    models = searching(model("KNeighborsClassifier"), {"n_neighbors": list(range(1, 31))}, inner="shared", race=True)
    outer, inner = [], []
    for rng in map(np.random.default_rng, range(12)):
        noise = pd.DataFrame(rng.normal(size=(150, 3)), columns=[*"abc"]).assign(y=rng.permutation(150) % 2)
        tuning = api.evaluate(noise, "y", models=models, metrics=["accuracy"], cv={"repeats": 1})["result"]["models"]
        outer.append(tuning[0]["tuning"]["outer_score"])
        inner.append(tuning[0]["tuning"]["inner_score"])

    assert np.mean(outer) == pytest.approx(0.5, abs=0.03) and np.mean(inner) > np.mean(outer) + 0.02


@pytest.mark.parametrize(
    "cv", [{"scheme": "time_series"}, {"scheme": "holdout"}, {"folds": 2}, {"scheme": "purged_kfold"}]
)
def test_sharing_is_refused_without_a_partition_of_three_folds(api, cv):
    table, roles = TABLE.assign(day=range(600)), {"time": "day"} if cv.get("scheme") == "purged_kfold" else {}

    problem = refused(api.submit(table, "y", models=searching(inner="shared"), cv=cv, **roles))

    assert (problem["code"], problem["remedy"]) == ("not_applicable", "Set tune.inner to nested.")


def test_a_raced_search_makes_fewer_fits_and_the_same_choices(api):
    whole, raced = (
        api.evaluate(TABLE, "y", models=searching(race=race), reuse=False, **ONCE) for race in (False, True)
    )

    assert whole["progress"]["fits_run"] == 5 * (8 * 5 + 1) > 1.3 * raced["progress"]["fits_run"]
    assert score(raced)["mean"] == pytest.approx(score(whole)["mean"], abs=score(whole)["standard_error"] / 2)


@pytest.mark.parametrize("inner", [pytest.param("nested", marks=pytest.mark.full), "shared"])
@pytest.mark.full
def test_a_search_that_is_spread_over_workers_ends_as_it_does_in_one_process(deployment, inner):
    boosting = model("GradientBoostingClassifier", n_estimators=25, random_state=0)
    grid = {"learning_rate": [0.001, 0.01, 0.1, 1, 2], "max_depth": [1, 2, 4, 9]}
    asked = {"models": searching(boosting, grid, inner=inner, race=True), "cv": {"folds": 3, "repeats": 1}}
    assert heavy_searches(experiment_of(TABLE, **asked)[1]) == [0]

    evaluation = deployment.api.evaluate(TABLE, "y", metrics=["log_loss"], reuse=False, **asked)

    _, here = fit_all(TABLE, metrics=["log_loss"], **asked)
    assert by_name(evaluation).popitem()[1]["tuning"]["inner_score"] == here[0].records["inner_score"].mean()
    assert evaluation["progress"]["fits_done"] == evaluation["progress"]["fits_total"] == 3


def test_a_race_drops_the_losers_and_gives_them_no_p_value(both):
    raced = both.evaluate(TABLE, "y", reuse=False, **RACE)
    whole = both.evaluate(TABLE, "y", **RACE | {"cv": {"repeats": 4}})

    models = by_name(raced)
    assert {name: one["dropped_after"] for name, one in models.items()} == {
        "linear": None,
        "close": None,
        "dummy": 2,
        "deep": 2,
    }
    assert (models["deep"]["status"], models["deep"]["rank"]) == ("succeeded", None)
    assert both.scores(raced, model="deep") == both.scores(whole, model="deep")[:2]
    assert models["linear"]["scores"] == by_name(whole)["linear"]["scores"]
    assert raced["progress"]["fits_run"] == raced["progress"]["fits_total"] == 2 * 20 + 2 * 2
    lost = [one for one in raced["result"]["comparisons"] if one["b"] in ("dummy", "deep")]
    assert {(one["p_value"], one["reasons"]["p_value"]["code"]) for one in lost} == {(None, "dropped")}


def test_a_gates_models_are_never_dropped(api):
    gate = {"champion": "dummy", "challenger": "deep", "rules": [{"metric": "roc_auc", "require": "better"}]}

    evaluation = api.evaluate(TABLE, "y", gate=gate, **RACE)

    assert not any(one["dropped_after"] for one in evaluation["result"]["models"])
    assert evaluation["result"]["gate"]["passed"]


def test_a_race_takes_more_than_fifty_models(api):
    models = [model("GaussianNB", f"m{at}", var_smoothing=10 ** (at / 10 - 3)) for at in range(51)]

    assert refused(api.submit(TABLE, "y", models=models, **ONCE))["code"] == "over_limit"
    evaluation = api.evaluate(TABLE, "y", models=models, metrics=["log_loss"], cv={"race": True, "repeats": 1})

    assert by_name(evaluation)["m50"]["dropped_after"] == 2 and not by_name(evaluation)["m0"]["dropped_after"]


@pytest.mark.full
def test_a_raced_job_has_its_report_downloads_and_script(api, tmp_path):
    models = [*CROWD[::2], *searching(inner="shared"), *searching(TREE | {"name": "raced"}, race=True)]
    evaluation = api.evaluate(
        TABLE, "y", models=models, metrics=["brier"], cv={"race": True, "repeats": 2}, compare={"baseline": "tree"}
    )
    path = f"/v1/evaluations/{evaluation['id']}"

    assert "that the race dropped" in api.get(f"{path}/report").text
    assert api.frame(evaluation, "predictions").groupby("model").size()[["linear", "dummy"]].tolist() == [1200, 240]
    boards = ok(api.get(f"/v1/datasets/{evaluation['request']['dataset_id']}/leaderboard"))["data"]
    assert "dummy" not in [entry["model"] for board in boards for entry in board["entries"]]
    (tmp_path / "data.csv").write_bytes(api.get(f"/v1/datasets/{evaluation['request']['dataset_id']}/data").content)
    for name, route in (
        ("script.py", "script"),
        ("splits.csv", "splits?train=true&inner=true&model=tree"),
        ("more.csv", "splits?train=true&inner=true&model=raced"),
    ):
        (tmp_path / name).write_bytes(api.get(f"{path}/{route}").content)
    printed = subprocess.check_output(
        [sys.executable, "script.py", "data.csv", "splits.csv", "more.csv"], cwd=tmp_path, text=True
    )
    assert_reproduced(api, evaluation, printed)


def test_a_printed_race_leads_with_its_winner_and_says_little_of_the_dropped(api):
    models = [model("KNeighborsClassifier", "nearest", n_neighbors=1), model("DummyClassifier", "dummy")]
    models.append(model("LogisticRegression", "linear"))
    raced = api.evaluate(TABLE, "y", models=models, metrics=["brier"], cv={"race": True, "repeats": 2})
    printed = Evaluation.model_validate(raced)

    assert [(row[0][0], "dropped" in row[1]) for row in printed.rows()] == [("1", False), ("-", True), ("-", True)]
    assert str(printed).count("nearest") == 1
