"""A target that is a count or an amount over an exposure."""

import numpy as np
import pytest
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import make_scorer, mean_poisson_deviance, mean_tweedie_deviance
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from foldwise.core.results.analyses.catalog import ANALYSES
from tests.support import offline
from tests.support.api import findings, model
from tests.support.tables import claims_table

QUICK = {"folds": 2, "repeats": 1}
POISSON = model("PoissonRegressor", alpha=0.01)
TABLE = claims_table()


def fitted_at_home(rows):
    pipeline = make_pipeline(StandardScaler(), PoissonRegressor(alpha=0.01))
    return pipeline.fit(rows[["age"]], rows.y / rows.years, poissonregressor__sample_weight=rows.years * rows.w)


def deviance_at_home(training, test):
    rates = fitted_at_home(training).predict(test[["age"]])
    return mean_poisson_deviance(test.y / test.years, rates, sample_weight=test.years * test.w)


def test_models_learn_the_rate_weighted_by_exposure_and_rows_without_any_are_counted():
    table = TABLE.assign(w=1 + TABLE.index % 2)
    table.loc[[4, 9], ["years", "y"]] = [[0, 2], [0, 0]]
    new = claims_table(seed=1).assign(w=2)
    new.loc[0, "years"] = 0
    analyses = {"final_fit": {"test_dataset_id": offline.upload(new)["id"]}}

    evaluation = offline.evaluate(table, exposure="years", weight="w", models=[POISSON], cv=QUICK, analyses=analyses)

    expected = [deviance_at_home(table.iloc[train], table.iloc[test]) for train, test in offline.splits(evaluation)]
    assert offline.scores(evaluation, "mean_poisson_deviance") == pytest.approx(expected)
    on_new = evaluation.result.analyses.final_fit.scores["mean_poisson_deviance"].value
    assert on_new == pytest.approx(deviance_at_home(table[table.years > 0], new[1:]))

    assert (evaluation["request"]["task"], evaluation["request"]["features"]) == ("regression", ["age"])
    (left_out,) = findings(evaluation, "rows_without_exposure")
    assert (left_out["evidence"]["first_rows"], left_out["evidence"]["target_total"]) == ([4, 9], 2)
    assert not findings(evaluation, "rows_without_target")


@pytest.mark.parametrize(
    ("target", "primary", "linear"),
    [
        (TABLE.y, "mean_poisson_deviance", "PoissonRegressor"),
        (TABLE.y * 1200, "mean_tweedie_deviance(power=1.5)", "TweedieRegressor"),
        (TABLE.y * 0.37, "mean_tweedie_deviance(power=1.5)", "TweedieRegressor"),
        (TABLE.y - 1, "rmse", "Ridge"),
    ],
)
def test_the_defaults_suit_counts_amounts_and_what_can_be_negative(target, primary, linear):
    evaluation = offline.evaluate(TABLE.assign(y=target), exposure="years", cv=QUICK)

    assert evaluation["request"]["metrics"][0] == primary
    assert evaluation["request"]["models"][1]["estimator"] == linear
    assert all(result.scores[primary].folds_scored == 2 for result in evaluation.result.models)


def test_a_callers_search_by_tweedie_deviance_chooses_as_at_home():
    grid = {"alpha": [0.001, 0.03, 0.3, 3]}
    scoring = {"function": "mean_tweedie_deviance", "params": {"power": 1.5}, "greater_is_better": False}
    tune = {"grid": grid, "scoring": scoring, "folds": 3, "shuffle": False}
    searched = {"estimator": "PoissonRegressor", "as_written": True, "tune": tune}

    evaluation = offline.evaluate(TABLE, exposure="years", models=[searched], cv=QUICK)

    scorer = make_scorer(mean_tweedie_deviance, power=1.5, greater_is_better=False)
    inner_scores = []
    for (train, _), fold in zip(offline.splits(evaluation), offline.folds(evaluation), strict=True):
        rows = TABLE.iloc[train]
        search = GridSearchCV(PoissonRegressor(), grid, scoring=scorer, cv=3)
        search.fit(rows[["age"]], rows.y / rows.years, sample_weight=rows.years)
        assert fold["best_params"] == search.best_params_
        inner_scores.append(search.best_score_)
    assert evaluation.result.models[0].tuning.inner_score == pytest.approx(np.mean(inner_scores))


def test_lift_ranks_models_of_a_rate_and_speaks_of_no_positive_label():
    models = [model("DummyRegressor"), POISSON]

    result = offline.evaluate(TABLE, exposure="years", models=models, metrics=["lift_at"], cv=QUICK).result

    assert result.models[0].scores["lift_at"].mean == pytest.approx(1)
    assert result.models[1].rank == 1 and "positive" not in result.summary


def test_a_shuffled_rate_keeps_its_exposure():
    _, experiment = offline.experiment_of(TABLE, exposure="years", analyses={"permutation_test": {}})

    shuffled = ANALYSES["permutation_test"].variant(experiment, 0).targets

    counts = (shuffled.y * shuffled.weight).round(9)
    assert sorted(counts) == sorted(TABLE.y) and (counts != TABLE.y).any()


def test_an_exposure_is_part_of_the_fingerprint():
    table = offline.upload(TABLE.assign(months=TABLE.years * 12))

    plans = [offline.preview(table, task="regression", exposure=name)["plan"] for name in (None, "years", "months")]

    assert len({plan["fingerprint"] for plan in plans}) == 3


@pytest.mark.parametrize(
    ("years", "request_fields", "named"),
    [
        (TABLE.years.mask(TABLE.index == 5, -1), {}, "'years' is negative in row 5"),
        (TABLE.years.mask(TABLE.index == 5), {}, "'years' is used as exposure but is empty in row 5"),
        (0, {}, "'years' is zero in every row"),
        ("long", {}, "'years' was read as a category"),
        (TABLE.years, {"task": "classification"}, "makes the task regression"),
        (TABLE.years, {"weight": "years"}, "'years' would count twice"),
        (TABLE.years, {"models": [model("KNeighborsRegressor")]}, "drop `exposure`"),
    ],
)
def test_a_bad_exposure_is_refused_by_name(years, request_fields, named):
    refusal = offline.refusal(TABLE.assign(years=years), exposure="years", **request_fields)

    assert named in f"{refusal.message} {refusal.remedy}"
