"""Every catalogued estimator, and nested tuning, against scikit-learn used directly."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, RandomizedSearchCV, StratifiedKFold, cross_val_predict
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from foldwise.core.data.parameters import accepts, json_schema
from foldwise.core.models.candidates import search_points
from foldwise.core.models.libraries.catalog import estimators
from foldwise.core.models.preprocessing import further_steps
from tests.support import referee
from tests.support.api import model
from tests.support.offline import experiment_of, fitted
from tests.support.tables import mixed_table

CV = {"folds": 2, "repeats": 1}
QUICK = {"n_estimators": 5, "max_iter": 20, "reg_param": 0.1}

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def in_table_order(experiment, fits):
    return fits.outputs.take(np.argsort(experiment.plan.tested()[0]))


def folds_of(experiment):
    return [experiment.plan.split(index) for index in range(experiment.plan.size)]


def table_for(task):
    frame = mixed_table(classes=3 if task == "classification" else 0)
    return frame.assign(a=frame.a + 5, y=frame.y if task == "classification" else frame.y + 10)


@cache
def preprocessed(task, scale, train, test):
    """The referee's matrices of one split. All the estimators of a task share them, which saves most of the time."""
    features = table_for(task).drop(columns="y")
    steps = referee.pipeline(features, "passthrough", scale=scale)
    return steps.fit_transform(features.iloc[list(train)]), steps.transform(features.iloc[list(test)])


@pytest.mark.parametrize(
    "name", [name for name, one in estimators().items() if not one.native and not one.module.startswith("foldwise")]
)
def test_each_estimator_predicts_as_it_does_in_a_plain_pipeline(name):
    entry = estimators()[name]
    params = {key: value for key, value in QUICK.items() if key in entry.parameters}

    experiment, fits = fitted(table_for(entry.task), model(name, **params), cv=CV)

    seeded = params | ({"random_state": 0} if "random_state" in entry.parameters else {})
    predictions = in_table_order(experiment, fits).prediction
    for train, test in folds_of(experiment):
        train_matrix, test_matrix = preprocessed(entry.task, entry.scaled, tuple(train), tuple(test))
        peer = entry.cls(**seeded, **entry.fixed).fit(train_matrix.copy(), experiment.targets.y[train])
        expected = peer.predict(test_matrix.copy()).ravel()
        np.testing.assert_allclose(predictions[test], expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("entry", [*estimators().values(), *further_steps().values()], ids=lambda entry: entry.name)
def test_each_entry_describes_its_parameters_and_withholds_the_dangerous_ones(entry):
    described = json_schema(entry.parameters, entry.defaults)["properties"]

    assert described.keys() == entry.parameters.keys()
    assert described or entry.name == "KaplanMeier"
    assert not {"n_jobs", "estimator", "verbose", "callbacks"} & described.keys()
    assert not any(accepts(constraints, {"a": [{"b": "c"}]}) for constraints in entry.parameters.values())


@pytest.mark.parametrize(
    ("library", "params"),
    [
        (LGBMClassifier, {"n_estimators": 8, "min_child_samples": 5, "min_data_per_group": 5}),
        (XGBClassifier, {"n_estimators": 8, "max_cat_to_onehot": 1}),
    ],
)
def test_boosting_libraries_get_gaps_and_categories_natively(library, params):
    frame = mixed_table(rows=300)

    experiment, fits = fitted(frame, model(library.__name__, **params), cv=CV)

    native = frame[["a", "b", "count", "colour"]].astype({"colour": "category"})
    own = {"verbose": -1} if library is LGBMClassifier else {"enable_categorical": True}
    peer = library(**params, **own, random_state=0, n_jobs=1)
    expected = cross_val_predict(peer, native, experiment.targets.y, cv=folds_of(experiment), method="predict_proba")
    np.testing.assert_allclose(in_table_order(experiment, fits).probability, expected, atol=1e-6)


def assert_nested_like(frame, spec, search, names, **request):
    experiment, fits = fitted(frame, spec, cv={"folds": 2, "repeats": 1, "seed": 4}, **request)
    features, points = frame.drop(columns="y"), search_points(experiment.request.models[0], 4)
    for index, (train, test) in enumerate(folds_of(experiment)):
        search.fit(features.iloc[train], experiment.targets.y[train])
        (predictions,), outputs = fits.cut(index, index + 1).records, fits.cut(index, index + 1).outputs
        assert {ours: points[predictions["choice"]][ours] for ours in names} == {
            ours: search.best_params_[theirs] for ours, theirs in names.items()
        }
        assert abs(predictions["inner_score"]) == pytest.approx(abs(search.best_score_), abs=1e-6)
        np.testing.assert_allclose(outputs.prediction, search.predict(features.iloc[test]), atol=1e-6)


def test_a_grid_search_equals_grid_search_cv_inside_each_fold():
    frame, grid = mixed_table(), {"max_depth": [1, 2, 5], "criterion": ["gini", "entropy"]}
    peer = referee.pipeline(frame.drop(columns="y"), DecisionTreeClassifier(random_state=4), scale=False)
    names, inner = {name: f"model__{name}" for name in grid}, StratifiedKFold(3, shuffle=True, random_state=4)
    search = GridSearchCV(peer, {names[name]: values for name, values in grid.items()}, cv=inner, scoring="accuracy")

    spec = model("DecisionTreeClassifier") | {"tune": {"grid": grid, "folds": 3}}

    assert_nested_like(frame, spec, search, names, metrics=["accuracy"])


def test_a_random_search_equals_randomized_search_cv_inside_each_fold():
    frame = mixed_table(classes=0)
    peer, inner = referee.pipeline(frame.drop(columns="y"), Ridge(), scale=True), KFold(3, shuffle=True, random_state=4)
    space = {"model__alpha": stats.loguniform(1, 100)}
    search = RandomizedSearchCV(peer, space, n_iter=4, cv=inner, scoring="neg_mean_squared_error", random_state=4)

    tune = {"random": {"alpha": {"low": 1, "high": 100, "log": True}}, "candidates": 4, "folds": 3}

    assert_nested_like(frame, model("Ridge") | {"tune": tune}, search, {"alpha": "model__alpha"}, metrics=["mse"])


def test_steps_are_fitted_and_tuned_inside_the_folds():
    frame = mixed_table()
    steps = [("select", SelectKBest()), ("reduce", PCA(2)), ("again", StandardScaler())]
    peer = referee.pipeline(frame.drop(columns="y"), LogisticRegression(), scale=True, steps=steps)
    search = GridSearchCV(
        peer, {"select__k": [2, 6]}, cv=StratifiedKFold(3, shuffle=True, random_state=4), scoring="roc_auc"
    )

    ours = [
        {"transformer": "SelectKBest"},
        {"transformer": "PCA", "params": {"n_components": 2}},
        {"transformer": "StandardScaler"},
    ]
    tune = {"grid": {"preprocessing.SelectKBest.k": [2, 6]}, "folds": 3}
    spec = model("LogisticRegression") | {"preprocessing": {"steps": ours}, "tune": tune}

    assert_nested_like(frame, spec, search, {"preprocessing.SelectKBest.k": "select__k"})


def test_whole_bounds_draw_whole_numbers_only_where_the_parameter_wants_them():
    space = {"max_depth": {"low": 2, "high": 64, "log": True}, "min_samples_leaf": {"low": 1, "high": 5}}
    space["ccp_alpha"] = {"low": 0, "high": 1}
    _, experiment = experiment_of(mixed_table(), models=[model("DecisionTreeClassifier") | {"tune": {"random": space}}])

    drawn = pd.DataFrame(search_points(experiment.request.models[0], 0))

    assert len(drawn) == 20 and list(drawn.dtypes[list(space)]) == [int, int, float]
    assert all(drawn[name].between(span["low"], span["high"]).all() for name, span in space.items())


@pytest.mark.parametrize("roles", [{"group": "g"}, {"time": "g"}])
def test_early_stopping_watches_whole_groups_of_the_training_rows_or_their_end(roles, monkeypatch):
    frame = pd.DataFrame({"row": np.arange(200.0), "g": np.arange(200) // 5, "y": np.sin(np.arange(200))})
    seen, original = [], HistGradientBoostingRegressor.fit

    def spying(self, rows, target, **more):
        seen.append((rows[:, 0].astype(int), more["X_val"][:, 0].astype(int)))
        return original(self, rows, target, **more)

    monkeypatch.setattr(HistGradientBoostingRegressor, "fit", spying)
    experiment, _ = fitted(
        frame, model("HistGradientBoostingRegressor", early_stopping=True, max_iter=3), cv=CV, **roles
    )

    for (fit, watched), (train, _) in zip(seen, folds_of(experiment), strict=True):
        assert sorted([*fit, *watched]) == list(train)
        assert not set(frame.g[fit]) & set(frame.g[watched])
        assert "time" not in roles or fit.max() < watched.min()


@pytest.mark.parametrize("estimator", ["LGBMClassifier", "XGBClassifier"])
def test_boosting_libraries_stop_early_before_they_learn_noise(estimator):
    frame = mixed_table(rows=300).assign(y=np.random.default_rng(1).integers(2, size=300), w=2.0)

    def confidence(**stopping):
        _, fits = fitted(frame, model(estimator, n_estimators=150, **stopping), cv=CV, weight="w")
        return np.abs(fits.outputs.probability - 0.5).mean()

    assert confidence(early_stopping_rounds=2) < confidence() / 2
