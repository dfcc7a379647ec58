"""Each fast path against the plain scikit-learn pipeline, on awkward random tables."""

import sys
from collections import Counter
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
import sklearn

from foldwise.core.fitting import fit
from foldwise.core.fitting.loading import load_features
from foldwise.core.fitting.numpy_preprocessing import prepare
from foldwise.core.models.libraries import sklearn_arrays, sklearn_private
from foldwise.core.models.libraries.estimator import Estimator
from foldwise.core.models.libraries.tree import build
from foldwise.core.models.preprocessing import columns_step
from foldwise.core.models.training import Training
from foldwise.core.results.analyses import importance
from tests.support.api import model
from tests.support.offline import evaluate, fitted, table_of

# The plain pipelines take nearly all the time, so there are as few folds as will do.
FOLDS = 2
INNER_FOLDS = 2
CV = {"folds": FOLDS, "repeats": 1, "seed": 5}
ONE_FIT_PER_SPLIT = FOLDS * (INNER_FOLDS + 1)


def numbers_table(seed, *, classes=0, rows=90):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)) * [1, 30, 0.1] + [0, 1e4, 0], columns=["a", "offset", "small"])
    signal = frame.a + frame.small * 5 + rng.normal(size=rows)
    target = pd.qcut(signal, classes, labels=False) if classes else signal + 100
    return frame.assign(ties=rng.integers(3, size=rows), constant=7.0, w=rng.uniform(0, 3, rows).round(1), y=target)


def awkward_table(seed, **options):
    frame, rng = numbers_table(seed, **options), np.random.default_rng(seed)
    rows = len(frame)
    return frame.assign(
        gaps=np.where(rng.random(rows) < 0.3, np.nan, rng.normal(size=rows)),
        nearly_empty=[2.5] + [np.nan] * (rows - 1),
        colour=rng.choice(np.array(["red", "green", "blue", None]), rows),
        rare=rng.choice(np.array(["usual", "odd", "odder", None]), rows, p=[0.94, 0.02, 0.02, 0.02]),
    )


@pytest.fixture
def estimator_fits(monkeypatch):
    """Counts real estimator fits, to tell a shortcut that was taken from one that stepped aside."""
    count, original = Counter(), fit.validation_rows
    monkeypatch.setattr(fit, "validation_rows", lambda *given: count.update(["fits"]) or original(*given))
    return count


def agree(frame, spec, estimator_fits, tolerance=1e-9, **request):
    """Returns how many estimator fits the fast run made."""
    request = {"cv": CV, "exclude": [] if "weight" in request else ["w"]} | request
    _, plain = fitted(frame, spec, shortcuts=False, **request)
    estimator_fits.clear()
    _, fast = fitted(frame, spec, **request)
    assert fast.outputs.arrays().keys() == plain.outputs.arrays().keys()
    for name, expected in plain.outputs.arrays().items():
        np.testing.assert_allclose(fast.outputs.arrays()[name], expected, rtol=1e-12, atol=tolerance)
    assert fast.records["choice"].tolist() == plain.records["choice"].tolist()
    np.testing.assert_allclose(fast.records["inner_score"], plain.records["inner_score"], rtol=0, atol=tolerance)
    return estimator_fits["fits"]


def tuned(spec, **grid):
    return spec | {"tune": {"grid": grid, "folds": INNER_FOLDS}}


@pytest.mark.parametrize("scale", ["standard", "none"])
@pytest.mark.parametrize("levels", [3, 49, 50, 51, 200])
def test_the_numpy_preprocessing_gives_scikit_learns_matrices(scale, levels):
    for seed in (0, 3):
        rng, frame = np.random.default_rng(seed), awkward_table(seed, rows=500).drop(columns="y")
        frame["many"] = [None if rng.random() < 0.02 * seed else f"level {rng.integers(levels)}" for _ in frame.index]
        frame["after"] = frame.colour
        features = load_features(table_of(frame), list(frame), np.arange(len(frame)))
        train, test = np.delete(frame.index, slice(seed, None, 3)), np.arange(seed, len(frame), 3)
        step = build(columns_step("median", scale, "one_hot"), Training(0, [], *features.positions(train)))

        fast, raw = prepare(features, train, test, scale=scale == "standard"), features.prepared(train, test)

        np.testing.assert_allclose(fast.train, step.fit_transform(raw.train), rtol=0, atol=1e-9)
        np.testing.assert_allclose(fast.test, step.transform(raw.test), rtol=0, atol=1e-9)


@pytest.mark.parametrize("weight", [{}, {"weight": "w"}])
@pytest.mark.parametrize("scale", ["standard", "none"])
@pytest.mark.parametrize("cv", [CV, {"scheme": "leave_one_out"}, {"scheme": "holdout", "repeats": 2}])
@pytest.mark.parametrize("spec", [model("Ridge", alpha=3), model("LinearRegression")], ids=["ridge", "least squares"])
def test_linear_models_across_folds_need_no_fit(spec, cv, scale, weight, estimator_fits):
    spec = spec | {"preprocessing": {"scale": scale}}
    rows = 12 if cv.get("scheme") == "leave_one_out" else 30

    assert agree(numbers_table(1, rows=rows), spec, estimator_fits, cv=cv, **weight) == 0


@pytest.mark.parametrize("weight", [{}, {"weight": "w"}])
@pytest.mark.parametrize("table", [numbers_table, awkward_table])
def test_a_grid_of_alphas_needs_no_fit(table, weight, estimator_fits):
    for seed in range(2):
        assert agree(table(seed), tuned(model("Ridge"), alpha=[0.1, 3, 30, 1000]), estimator_fits, **weight) == 0


def test_least_squares_steps_aside_for_collinear_columns(estimator_fits):
    frame = numbers_table(0).assign(twin=lambda frame: frame.a + 1e-9 * frame.small)

    assert agree(frame, model("LinearRegression"), estimator_fits) == FOLDS


def test_ridge_stays_exact_when_one_row_holds_a_columns_variance(estimator_fits):
    frame = numbers_table(0, rows=24).assign(spike=[1e9] + [0.0, 1.0] * 11 + [0.0])

    fits = agree(frame, model("Ridge"), estimator_fits, cv={"scheme": "leave_one_out"})

    assert fits == 0


@pytest.mark.parametrize(
    ("estimator", "classes", "params"),
    [
        ("RandomForestClassifier", 2, {}),
        ("RandomForestClassifier", 3, {"criterion": "entropy", "max_depth": 3, "max_features": 0.6, "random_state": 9}),
        ("ExtraTreesClassifier", 2, {"min_samples_leaf": 3, "max_features": "log2"}),
        ("RandomForestRegressor", 0, {"min_samples_split": 7, "min_impurity_decrease": 0.01, "max_features": 2}),
        ("ExtraTreesRegressor", 0, {"bootstrap": True}),
    ],
)
def test_bare_trees_make_the_same_forests(estimator, classes, params, estimator_fits):
    spec = tuned(model(estimator, **params), n_estimators=[2, 7, 4])

    assert agree(awkward_table(0, classes=classes), spec, estimator_fits) == 0


@pytest.mark.parametrize(
    ("spec", "classes", "grid", "roles"),
    [
        (model("RandomForestClassifier"), 2, {"n_estimators": [2, 6]}, {"weight": "w"}),
        (model("RandomForestRegressor", ccp_alpha=0.01), 0, {"n_estimators": [2, 6]}, {}),
        (model("GradientBoostingClassifier", subsample=0.7), 2, {"n_estimators": [2, 6]}, {}),
        (model("GradientBoostingRegressor", n_iter_no_change=1), 0, {"n_estimators": [2, 40]}, {"weight": "w"}),
        (model("HistGradientBoostingClassifier", min_samples_leaf=3), 3, {"max_iter": [2, 6]}, {}),
        (model("HistGradientBoostingClassifier", min_samples_leaf=3), 2, {"max_iter": [2, 6]}, {"weight": "w"}),
        (model("LGBMClassifier", min_child_samples=3), 2, {"n_estimators": [2, 6]}, {}),
        (model("XGBRegressor", subsample=0.8), 0, {"n_estimators": [2, 6]}, {"weight": "w"}),
        (model("KNeighborsClassifier"), 3, {"n_neighbors": [1, 4, 9]}, {}),
        (model("KNeighborsRegressor", p=1), 0, {"n_neighbors": [1, 4, 9]}, {}),
    ],
)
def test_one_fit_serves_a_whole_grid(spec, classes, grid, roles, estimator_fits):
    fits = agree(awkward_table(2, classes=classes), tuned(spec, **grid), estimator_fits, **roles)

    assert fits == ONE_FIT_PER_SPLIT


def test_neighbours_step_aside_for_ties(estimator_fits):
    spec = tuned(model("KNeighborsClassifier"), n_neighbors=[1, 4]) | {"features": ["ties", "colour"]}

    assert agree(awkward_table(0, classes=2), spec, estimator_fits) > ONE_FIT_PER_SPLIT


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "estimator",
    ["LogisticRegression", "LinearDiscriminantAnalysis", "GaussianNB", "DecisionTreeClassifier", "MLPClassifier"],
)
def test_one_prediction_gives_what_three_would(estimator, classes, estimator_fits):
    spec = model(estimator, **({"max_iter": 5} if estimator == "MLPClassifier" else {}))

    assert agree(awkward_table(3, classes=classes), spec, estimator_fits, tolerance=1e-6) == FOLDS


def test_the_ready_answers_about_an_array_are_the_librarys_own():
    array = np.arange(6.0).reshape(3, 2)
    asked = 0
    for (module_name, name), answer in sklearn_arrays.ANSWERS.items():
        module = import_module(module_name)
        if hasattr(module, name):
            own = getattr(module, name)
            arguments = {"xp": np, "device": "cpu"} if name == "move_to" else {}
            np.testing.assert_equal(answer(array), own(array, **arguments))
            with sklearn_arrays.arrays_known_at_once():
                assert getattr(module, name) is not own
            assert getattr(module, name) is own
            asked += 1

    assert asked == len(sklearn_arrays.ANSWERS) or sklearn.__version__.startswith("1.8.")


def test_on_an_unknown_version_of_scikit_learn_nothing_private_is_used(estimator_fits, monkeypatch):
    monkeypatch.setattr(sklearn_private, "KNOWN_VERSION", False)
    for module in ("sklearn.utils._param_validation", "sklearn.tree._classes"):
        monkeypatch.setitem(sys.modules, module, None)

    assert agree(awkward_table(0, classes=2), model("RandomForestClassifier", n_estimators=3), estimator_fits) == FOLDS
    assert Estimator("Ridge", "sklearn.linear_model", "linear").parameters["alpha"] is None


@pytest.mark.parametrize("weight", [{}, {"weight": "w"}])
@pytest.mark.parametrize("spec", [model("Lasso", tol=1e-10), model("ElasticNet", l1_ratio=0.3, tol=1e-10)])
def test_one_path_serves_a_grid_of_alphas(spec, weight, estimator_fits):
    spec = tuned(spec, alpha=[1, 0.01, 0.03, 0.1, 0.2, 0.3, 3])

    assert agree(awkward_table(1), spec, estimator_fits, tolerance=1e-6, **weight) == FOLDS


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("weight", "class_weight"), [({}, None), ({"weight": "w"}, "balanced")])
def test_in_a_grid_of_c_only_the_choice_is_fitted_by_the_library(classes, weight, class_weight, estimator_fits):
    spec = model("LogisticRegression", tol=1e-9, max_iter=500, class_weight=class_weight)
    spec = tuned(spec, C=[1, 0.01, 0.03, 0.1, 0.3, 3])

    fits = agree(awkward_table(1, classes=classes), spec, estimator_fits, 1e-5, metrics=["log_loss"], **weight)

    assert fits == FOLDS


@pytest.mark.parametrize("fault", ["separable", "unscaled"])
def test_where_the_library_stops_short_of_the_solution_its_own_fits_choose(fault, estimator_fits):
    frame = numbers_table(1, classes=2)
    spec = tuned(model("LogisticRegression", max_iter=20), C=np.logspace(5, 10, 6).tolist())
    if fault == "separable":
        frame["y"] = frame.a > 0
    else:
        spec |= {"preprocessing": {"scale": "none"}}

    assert agree(frame, spec, estimator_fits, metrics=["log_loss"]) == FOLDS * (INNER_FOLDS * 6 + 1)


@pytest.mark.parametrize("weight", [{}, {"weight": "w"}])
@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("library", ["LGBM", "XGB"])
@pytest.mark.full
def test_shared_bins_give_the_same_trees(library, classes, weight, estimator_fits):
    spec = model(library + ("Classifier" if classes else "Regressor"), n_estimators=4)
    leaves = {"min_child_samples": [2, 9]} if library == "LGBM" else {"max_depth": [2, 4]}
    spec = tuned(spec, max_bin=[8, 255], reg_lambda=[0, 5], **leaves)

    assert agree(awkward_table(2, classes=classes), spec, estimator_fits, **weight) == FOLDS * (INNER_FOLDS * 8 + 1)


@pytest.mark.parametrize("estimator", ["LogisticRegression", "RandomForestClassifier", "LGBMClassifier"])
def test_importance_is_the_same_from_one_fit_and_prepared_columns(estimator, estimator_fits, monkeypatch):
    spec = model(estimator, **({"tol": 1e-10} if estimator == "LogisticRegression" else {"n_estimators": 3}))
    request = {"models": [spec], "metrics": ["log_loss"], "cv": CV, "analyses": {"importance": {}}}

    def importances(**options):
        result = evaluate(awkward_table(0, classes=2), **request, **options)["result"]
        (measured,) = result["analyses"]["importance"]["models"]
        return {feature["feature"]: feature["importance"] for feature in measured["features"]}

    plain = importances(shortcuts=False)
    # So few cells that the copies of the test rows are predicted in several sets.
    monkeypatch.setattr(importance, "CELLS_AT_ONCE", 1500)
    estimator_fits.clear()

    assert importances() == pytest.approx(plain, abs=1e-6)
    assert max(plain.values()) > 0.01
    assert estimator_fits["fits"] <= 2 * FOLDS
