"""Default preprocessing of text, dates and targets, against the same steps written by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder

from foldwise.core.fitting.loading import load_features
from foldwise.core.fitting.split import FitContext, Split
from tests.support.api import findings, model, refused
from tests.support.offline import experiment_of
from tests.support.pipelines import shop_table
from tests.support.scripts import assert_reproduced

QUICK = {"folds": 3, "repeats": 1}
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def test_free_text_is_warned_of_until_it_is_named_and_then_gets_tf_idf(api, run_here):
    table = shop_table()[["note", "a", "y"]]
    table.loc[[4, 9], "note"] = np.nan
    models = [
        model("LogisticRegression"),
        model("HistGradientBoostingClassifier", max_iter=5),
        model("LGBMClassifier", n_estimators=5),
    ]
    (warning,) = findings(api.preview(table, "y"), "text_as_category")

    evaluation = api.evaluate(table, "y", text=warning["evidence"]["column"], models=models, cv=QUICK)

    by_hand = make_pipeline(
        make_column_transformer((StandardScaler(), ["a"]), (TfidfVectorizer(), "note")), LogisticRegression()
    )
    expected = cross_val_score(by_hand, table.fillna(""), table.y, cv=api.splits(evaluation), scoring="roc_auc")
    assert "Set text" in warning["remedy"] and not findings(evaluation, "text_as_category")
    assert not findings(evaluation, "identifier_column")
    assert api.scores(evaluation) == pytest.approx(expected, abs=1e-6)
    assert_reproduced(api, evaluation, run_here(evaluation).out)


def test_text_features_stay_sparse():
    table, experiment = experiment_of(shop_table()[["note", "a", "y"]], text="note", models=[model("LinearSVC")])
    features = load_features(table, experiment.features, experiment.targets.rows, text=["note"])
    split = Split(FitContext(features, experiment.targets, experiment.request.cv), *experiment.plan.split(0), 0)

    assert sparse.issparse(split.prepared(*experiment.candidates["LinearSVC"]).train)


@pytest.mark.full
def test_date_parts_target_encoding_a_log_target_and_exclude(api, run_here):
    rng, when = np.random.default_rng(0), pd.Series(pd.date_range("2023-01-01", periods=400, freq="19h"))
    table = pd.DataFrame({"when": when, "shop": rng.choice(list("abcdefgh"), 400), "x": rng.normal(size=400)})
    table["y"] = np.exp(
        2 + (when.dt.day_of_week == 3) + (table.shop < "c") + table.x / 3 + rng.normal(size=400) / 5
    ).round()
    models = [
        model("Ridge", "parts") | {"preprocessing": {"dates": "parts"}, "features": ["when"]},
        model("Ridge", "encoded") | {"preprocessing": {"encode": "target"}, "exclude": ["when"]},
        model("Ridge", "logged") | {"preprocessing": {"target": "log1p"}, "features": ["x"]},
        model("XGBRegressor", n_estimators=3) | {"preprocessing": {"dates": "parts"}},
        model("Lasso")
        | {
            "tune": {
                "grid": {"preprocessing.target": ["none", "log1p"], "preprocessing.dates": ["days", "parts"]},
                "folds": 2,
            }
        },
    ]
    evaluation = api.evaluate(table, "y", models=models, metrics=["r2"], cv=QUICK)

    parts = {name: getattr(when.dt, name) for name in ("month", "day", "day_of_week", "hour")}
    x = table.assign(**parts, days=(when - pd.Timestamp(0)) / pd.Timedelta(days=1))
    cycles = (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["month", "day_of_week", "hour"])
    encoder = TargetEncoder(target_type="continuous", cv=KFold(5, shuffle=True, random_state=0))
    by_hand = {
        "parts": make_pipeline(make_column_transformer((StandardScaler(), ["days", *parts]), cycles), Ridge()),
        "encoded": make_pipeline(make_column_transformer((StandardScaler(), ["x"]), (encoder, ["shop"])), Ridge()),
        "logged": TransformedTargetRegressor(
            make_pipeline(make_column_transformer((StandardScaler(), ["x"])), Ridge()),
            func=np.log1p,
            inverse_func=np.expm1,
        ),
    }
    for name, pipeline in by_hand.items():
        expected = cross_val_score(pipeline, x, table.y, cv=api.splits(evaluation))
        assert api.scores(evaluation, model=name) == pytest.approx(expected, abs=1e-6), name
    assert_reproduced(api, evaluation, run_here(evaluation).out)


@pytest.mark.parametrize(
    ("request_", "field"),
    [
        ({"text": "a"}, "text"),
        ({"models": [model("SVC") | {"preprocessing": {"target": "log1p"}}]}, "models.0.preprocessing.target"),
        ({"models": [model("SVC") | {"features": ["a"], "exclude": ["a"]}]}, "models.0.exclude"),
        ({"models": [model("LGBMClassifier", monotone_constraints=[1])]}, "models.0.params.monotone_constraints"),
    ],
)
def test_options_that_cannot_apply_are_refused(api, request_, field):
    assert refused(api.submit(shop_table(), "y", **request_))["errors"][0]["field"] == field
