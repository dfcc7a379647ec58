"""A user's own scikit-learn objects run on the workers, and score as they do at home."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import StackingClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, LeaveOneOut, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import LinearSVC
from xgboost import XGBRegressor

from foldwise_client.errors import Invalid
from tests.support.api import findings, ok
from tests.support.pipelines import CLASSIFIERS, REGRESSORS, Logistic, columns, numbers, shop_table
from tests.support.scripts import assert_reproduced

QUICK = {"folds": 3, "repeats": 1}
pytestmark = pytest.mark.filterwarnings("ignore")


def run(client, api, table, models, **request):
    evaluation = client.evaluate(table, "y", models=models, cv=QUICK, progress=False, **request)
    return ok(api.get(f"/v1/evaluations/{evaluation.id}"))


@pytest.mark.parametrize(
    ("classes", "models", "scoring"),
    [
        pytest.param(2, CLASSIFIERS, {"roc_auc": "roc_auc", "accuracy": "accuracy"}, marks=pytest.mark.full),
        (0, REGRESSORS, {"r2": "r2"}),
    ],
    ids=["classifiers", "regressors"],
)
@pytest.mark.full
def test_pipelines_score_as_in_cross_validate_and_in_the_script(client, api, run_here, classes, models, scoring):
    table = shop_table(classes)
    evaluation = run(client, api, table, models, metrics=list(scoring))

    assert [one["error"] for one in evaluation["result"]["models"]] == [None] * len(models)
    splits = api.splits(evaluation)
    for name, pipeline in models.items():
        y = table.y == "yes" if name == "xgboost" else table.y
        expected = cross_validate(pipeline, table.drop(columns="y"), y, cv=splits, scoring=scoring, error_score="raise")
        for metric in scoring:
            assert api.scores(evaluation, metric, name) == pytest.approx(expected[f"test_{metric}"], abs=1e-6), name
    assert_reproduced(api, evaluation, run_here(evaluation).out)
    assert "ColumnTransformer(" in api.get(f"/v1/evaluations/{evaluation['id']}/report").text
    # The echoed request is valid again, and finds its fits.
    again = ok(api.post("/v1/evaluations", json=evaluation["request"], headers={"Prefer": "wait=60"}), 201, 202)
    assert all(fold["reused"] for fold in api.folds(again))


class Mine(TransformerMixin, BaseEstimator):
    pass


class StandardScaler(Mine):
    pass


@pytest.mark.parametrize(
    ("step", "named"),
    [
        (FunctionTransformer(lambda x: x), "'inner__odd__func' is the function '<lambda>'"),
        (Mine(), "'inner__odd' is Mine from tests"),
        (StandardScaler(), "'inner__odd' is StandardScaler from tests"),
        (FunctionTransformer(np.load), "function 'load'"),
    ],
)
def test_what_cannot_be_sent_is_refused_before_the_upload(client, api, step, named):
    before = ok(api.get("/v1/datasets", params={"limit": 1}))
    model = Pipeline([("inner", Pipeline([("odd", step)])), ("model", Logistic())])

    with pytest.raises(Invalid, match=named) as refusal:
        client.evaluate(shop_table(), "y", models=[model])

    assert "External" in refusal.value.remedy
    assert ok(api.get("/v1/datasets", params={"limit": 1})) == before


@pytest.mark.parametrize(("cv", "remedy"), [(LeaveOneOut(), "External"), (GroupKFold(), "inner folds then follow")])
def test_a_search_whose_folds_cannot_be_kept_is_refused(client, cv, remedy):
    with pytest.raises(Invalid) as refusal:
        client.evaluate(shop_table(), "y", models=[GridSearchCV(Logistic(), {"C": [1, 2]}, cv=cv)])
    assert remedy in refusal.value.remedy


def test_inner_splits_that_ignore_groups_are_named_and_a_group_splitter_is_given_the_groups(client, api, run_here):
    table = shop_table().assign(shop=np.arange(150) % 15)

    def calibrated(cv):
        return make_pipeline(columns(), CalibratedClassifierCV(LinearSVC(random_state=0), cv=cv))

    models = {
        "plain": calibrated(2),
        "grouped": calibrated(GroupKFold(3)),
        "stack": StackingClassifier([("a", numbers(Logistic()))], cv=2),
    }
    evaluation = run(client, api, table, models, group="shop", metrics=["brier"])

    assert [one["model"] for one in findings(evaluation, "inner_splits_ignore_structure")] == ["plain", "stack"]
    expected, x = [], table.drop(columns=["y", "shop"])
    for train, test in api.splits(evaluation):
        inner = list(GroupKFold(3).split(train, groups=table.shop[train]))
        fitted = calibrated(inner).fit(x.iloc[train], table.y[train])
        expected.append(np.mean((fitted.predict_proba(x.iloc[test])[:, 1] - (table.y[test] == "yes")) ** 2))
    assert api.scores(evaluation, model="grouped") == pytest.approx(expected, abs=1e-6)
    assert_reproduced(api, evaluation, run_here(evaluation, "train=true&groups=true").out)


def test_weights_reach_the_last_step(client, api):
    table, model = shop_table().assign(w=np.arange(150) % 4 + 0.5), make_pipeline(columns(), Logistic())
    evaluation = run(client, api, table, [model], weight="w", metrics=["accuracy"])

    x, expected = table.drop(columns=["y", "w"]), []
    for train, test in api.splits(evaluation):
        model.fit(x.iloc[train], table.y[train], logisticregression__sample_weight=table.w[train])
        expected.append(model.score(x.iloc[test], table.y[test], sample_weight=table.w[test]))
    assert api.scores(evaluation) == pytest.approx(expected, abs=1e-9)


def test_a_missing_value_that_a_pipeline_does_not_impute_fails_that_model_alone(client, api):
    careless = make_pipeline(make_column_transformer(("passthrough", ["a", "b"])), Logistic())
    evaluation = run(client, api, shop_table(), {"careless": careless, "careful": numbers(Logistic())})

    failed, fine = evaluation["result"]["models"]
    assert "NaN" in failed["error"]["message"] and fine["status"] == "succeeded"


def test_fits_are_not_reused_for_the_same_values_under_another_dtype(client, api):
    table = shop_table()[["a", "count", "y"]]
    whole = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include="int64")), remainder="passthrough"
    )
    first, second = (
        run(client, api, one, [make_pipeline(whole, Logistic())]) for one in (table, table.astype({"count": float}))
    )

    assert api.scores(first) != api.scores(second)


@pytest.mark.parametrize(
    "model",
    [
        LGBMRegressor(
            n_estimators=9,
            monotone_constraints=[0, -1, 1],
            bagging_fraction=0.8,
            bagging_freq=1,
            lambda_l2=3,
            random_state=0,
            verbose=-1,
        ),
        XGBRegressor(
            n_estimators=9,
            monotone_constraints="(0,-1,1)",
            enable_categorical=True,
            objective="reg:pseudohubererror",
            random_state=0,
        ),
    ],
    ids=["lightgbm", "xgboost"],
)
def test_a_bare_booster_keeps_its_constraints_on_their_columns_though_preprocessing_moves_them(client, api, model):
    table = shop_table(0)[["size", "a", "count", "y"]].assign(
        size=lambda frame: pd.Categorical(frame["size"].astype(str))
    )
    evaluation = run(client, api, table, [model], metrics=["r2"])

    # Numbers come first in the service, and a booster breaks ties by position.
    at_home = type(model)(**model.get_params() | {"monotone_constraints": (-1, 1, 0)})
    expected = cross_validate(at_home, table[["a", "count", "size"]], table.y, cv=api.splits(evaluation))
    assert evaluation["request"]["models"][0]["pipeline"] is None
    assert api.scores(evaluation) == pytest.approx(expected["test_score"], abs=1e-6)
