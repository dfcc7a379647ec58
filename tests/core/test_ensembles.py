"""An ensemble's weights come from each fold's training rows alone, and it equals a plain loop over scikit-learn."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from foldwise.core.fitting import grids
from foldwise.core.models.weighted_votes import fit_with_weights
from tests.support import objects, offline
from tests.support.api import findings

FEATURES = ["a", "b", "c"]
RAW = {"scale": "none"}
TREE = {"max_depth": 3, "min_samples_leaf": 5, "random_state": 0}
REGRESSORS = [
    {"name": "linear", "estimator": "Ridge", "preprocessing": RAW},
    {"name": "tree", "estimator": "DecisionTreeRegressor", "params": TREE},
]
CLASSIFIERS = [
    {"name": "linear", "estimator": "LogisticRegression", "preprocessing": RAW},
    {"name": "tree", "estimator": "DecisionTreeClassifier", "params": TREE},
    {"name": "bayes", "estimator": "GaussianNB", "preprocessing": RAW},
]
ENSEMBLE = {"ensemble": {}}
FOUR_FOLDS = {"scheme": "kfold", "folds": 4, "repeats": 1}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.full)


def table(classes=0, rows=120, seed=0):
    """A slope and a step, so that neither a line nor a tree is best alone."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)).round(3), columns=FEATURES)
    frame["y"] = (frame.a + 2.5 * (frame.b.abs() > 0.7) + rng.normal(0, 0.5, rows)).round(3)
    if classes:
        frame["y"] = pd.qcut(frame.y, classes, labels=["low", "high", "top"][:classes]).astype(str)
    return frame.assign(w=rng.integers(1, 5, rows), site=rng.integers(0, 12, rows), day=np.arange(rows))


def evaluate(frame, models, **request):
    return offline.evaluate(frame, models=models, **{"features": FEATURES, "cv": FOUR_FOLDS} | request)


def ensemble_of(evaluation):
    return evaluation.predictions.fits(evaluation.experiment.request.position("ensemble"))


def values_of(outputs):
    return outputs.prediction if outputs.probability is None else outputs.probability


# A plain loop


def plain_predictions(models, frame, train, test, weighted):
    x = frame[FEATURES].to_numpy()
    weight = frame.w.to_numpy()[train] if weighted else None
    predictions = []
    for model in models:
        model.fit(x[train], frame.y.to_numpy()[train], weight)
        predict = getattr(model, "predict_proba", model.predict)
        predictions.append(predict(x[test]))
    return np.array(predictions)


def plain_weights(models, frame, inner_folds, weighted):
    inner = [plain_predictions(models, frame, train, test, weighted) for train, test in inner_folds]
    predictions = np.concatenate(inner, axis=1)
    rows = frame.iloc[np.concatenate([test for _, test in inner_folds])]
    y = np.unique(rows.y, return_inverse=True)[1] if predictions.ndim == 3 else rows.y.to_numpy()
    weight = rows.w.to_numpy() if weighted else None

    def loss(members):
        mean = predictions[members].mean(axis=0)
        by_row = (mean - y) ** 2 if mean.ndim == 1 else -np.log(mean[np.arange(len(y)), y].clip(2.0**-52))
        return np.average(by_row, weights=weight)

    chosen = []
    for _ in range(25):
        chosen.append(min(range(len(models)), key=lambda member: loss([*chosen, member])))
    best = min(range(1, 26), key=lambda rounds: round(loss(chosen[:rounds]), 12))
    return np.bincount(chosen[:best], minlength=len(models)) / best


def other_folds(train, splits):
    return [(np.setdiff1d(train, test), test) for _, test in splits if np.isin(test, train).all()]


def forward_folds(train, splits):
    return [(train[before], train[after]) for before, after in TimeSeriesSplit(5).split(train)]


@pytest.mark.parametrize(
    ("classes", "fields", "inner_folds_of"),
    [
        (0, {}, other_folds),
        (0, {"weight": "w", "group": "site", "cv": {"folds": 3, "repeats": 1}}, other_folds),
        slow(0, {"time": "day", "cv": {"folds": 2}}, forward_folds),
        (3, {"weight": "w", "cv": {"folds": 3, "repeats": 1}}, other_folds),
    ],
)
def test_an_ensemble_and_its_final_fit_equal_a_plain_loop(classes, fields, inner_folds_of):
    frame = table(classes)
    members = CLASSIFIERS if classes else REGRESSORS
    models = [Ridge(), DecisionTreeRegressor(**TREE)]
    if classes:
        models = [LogisticRegression(max_iter=1000), DecisionTreeClassifier(**TREE), GaussianNB()]
    weighted = "weight" in fields

    evaluation = evaluate(frame, [ENSEMBLE, *members], analyses={"final_fit": {"model": "ensemble"}}, **fields)

    splits = offline.splits(evaluation)
    all_weights = []
    expected = []
    for train, test in splits:
        weights = plain_weights(models, frame, inner_folds_of(train, splits), weighted)
        all_weights.append(weights)
        expected.append(np.average(plain_predictions(models, frame, train, test, weighted), axis=0, weights=weights))
    mean_weights = np.mean(all_weights, axis=0)
    assert np.sort(mean_weights)[-2] > 0.1
    assert values_of(ensemble_of(evaluation).outputs) == pytest.approx(np.concatenate(expected), abs=1e-6)
    assert list(evaluation.result.models[0].weights.values()) == pytest.approx(mean_weights)

    on_all_rows = plain_weights(models, frame, inner_folds_of(np.arange(len(frame)), splits), weighted)
    assert list(evaluation.result.analyses.final_fit.weights.values()) == pytest.approx(on_all_rows)


# No test row takes part

TUNED_TREE = CLASSIFIERS[1] | {"name": "tuned", "tune": {"grid": {"max_depth": [1, 4]}, "inner": "shared"}}


@pytest.mark.parametrize(
    ("seed", "classes", "models", "fields"),
    [
        (0, 0, [*REGRESSORS, ENSEMBLE], {}),
        (1, 0, [*REGRESSORS, ENSEMBLE], {"weight": "w", "group": "site", "cv": {"folds": 3, "repeats": 1}}),
        slow(2, 0, [*REGRESSORS, ENSEMBLE], {"time": "day", "cv": {"folds": 2}}),
        slow(3, 2, [CLASSIFIERS[2], TUNED_TREE, ENSEMBLE | {"threshold": {"metric": "f1"}}], {}),
    ],
)
def test_changing_a_folds_targets_changes_none_of_its_predictions(seed, classes, models, fields):
    rng = np.random.default_rng(seed)
    frame = table(classes, seed=seed)
    # Ridge's shortcut takes a fold's sums from the whole table's, which leaves their trace in the last digit.
    fields = fields | {"shortcuts": False}
    before = evaluate(frame, models, **fields)
    # With an order in time, no other fold trains on the last.
    fold = 0 if "time" in fields else rng.integers(before.experiment.plan.size)
    _, test = offline.splits(before)[fold]

    frame.loc[test, "y"] = rng.permutation(frame.y.to_numpy())[: len(test)]
    after = evaluate(frame, models, **fields)

    assert after.experiment.partitions == before.experiment.partitions
    old = ensemble_of(before)
    new = ensemble_of(after)
    for name, array in old.cut(fold, fold + 1).outputs.arrays().items():
        assert np.array_equal(array, new.cut(fold, fold + 1).outputs.arrays()[name])
    assert not np.array_equal(old.weights, new.weights)


def test_on_pure_noise_an_ensemble_of_many_models_does_not_beat_the_baseline():
    frame = table().assign(y=np.random.default_rng(5).normal(size=120))
    trees = [
        {"estimator": "DecisionTreeRegressor", "params": {"max_depth": 2, "splitter": "random", "random_state": seed}}
        for seed in range(8)
    ]
    models = [{"name": "baseline", "estimator": "DummyRegressor"}, *trees, ENSEMBLE]

    result = evaluate(frame, models, compare={"baseline": "baseline"}).result

    assert result.models[-1].scores["rmse"].mean > result.models[0].scores["rmse"].mean
    assert "baseline alone scores at least as well as ensemble, and is simpler to ship." in result.summary


# Cost


@pytest.mark.parametrize("cv", [{"repeats": 2}, slow({"repeats": 2, "race": True})])
def test_no_member_is_fitted_twice_on_the_same_rows(monkeypatch, cv):
    fits = Counter()
    fit_and_predict = grids.fit_and_predict

    def counted(split, spec):
        fits[spec.key, split.train.tobytes()] += 1
        return fit_and_predict(split, spec)

    monkeypatch.setattr(grids, "fit_and_predict", counted)
    request = {"features": FEATURES, "cv": FOUR_FOLDS | cv, "analyses": {"final_fit": {"model": "ensemble"}}}
    request["models"] = [*REGRESSORS, ENSEMBLE, {"name": "again", "ensemble": {"metric": "mae"}}]

    offline.evaluate(table(), shortcuts=False, **request)

    # For each of two members: 4 outer and 6 inner fits in each repeat, and the final fit.
    assert (len(fits), max(fits.values())) == (2 * (2 * 10 + 1), 1)


def test_a_preview_counts_the_inner_fits():
    preview = offline.preview(table(), features=FEATURES, models=[*REGRESSORS, ENSEMBLE], cv=FOUR_FOLDS)

    assert (preview["fits_total"], preview["fits_with_tuning"]) == (3 * 4, 2 * (4 + 6))
    assert preview["request"]["models"][2]["ensemble"] == {"of": ["linear", "tree"], "metric": "rmse"}


# With the other options


def test_a_race_keeps_the_members_and_drops_other_models():
    frame = table(rows=300)
    dummies = [{"name": name, "estimator": "DummyRegressor"} for name in ("member", "outsider")]
    models = [*dummies, *REGRESSORS, {"ensemble": {"of": ["member", "linear", "tree"]}}]

    raced = evaluate(frame, models, cv=FOUR_FOLDS | {"repeats": 2, "race": True}).result

    assert [model.dropped_after for model in raced.models] == [None, 4, None, None, None]


def test_a_member_that_fails_only_on_the_inner_folds_gets_no_weight_and_a_warning():
    # There are 90 training rows, and 60 in an inner fold.
    far = {"name": "far", "estimator": "KNeighborsRegressor", "params": {"n_neighbors": 70}}

    with_it = evaluate(table(), [far, *REGRESSORS, ENSEMBLE])
    without = evaluate(table(), [*REGRESSORS, ENSEMBLE])

    assert np.array_equal(ensemble_of(with_it).outputs.prediction, ensemble_of(without).outputs.prediction)
    assert with_it.result.models[-1].weights["far"] == 0
    assert "far failed only on the inner folds" in findings(with_it, "member_left_out")[0]["message"]


def test_few_groups_get_fewer_inner_folds_or_a_refusal():
    request = {
        "features": FEATURES,
        "models": [*REGRESSORS, ENSEMBLE],
        "group": "site",
        "cv": {"folds": 2, "repeats": 1},
    }

    preview = offline.preview(table().assign(site=np.arange(120) % 6), **request)
    refusal = offline.refusal(table().assign(site=np.arange(120) % 2), **request)

    # Two members on two splits, whose training rows hold three groups.
    assert preview["fits_with_tuning"] == 2 * 2 * (1 + 3)
    assert refusal.message.startswith("ensemble needs inner folds") and "leave out ensemble" in refusal.remedy


def test_an_ensemble_fails_with_its_last_member():
    far = [{"estimator": "KNeighborsRegressor", "params": {"n_neighbors": count}} for count in (998, 999)]

    result = evaluate(table(), [*far, ENSEMBLE], status="failed").result

    assert "No member could be fitted" in result.models[-1].error.message


def test_a_chosen_threshold_labels_the_mean_probability():
    ensemble = ENSEMBLE | {"threshold": {"metric": "precision", "at_least": {"recall": 0.98}}}

    evaluation = evaluate(table(2), [*CLASSIFIERS[1:], ensemble], positive_label="high")

    fits = ensemble_of(evaluation)
    thresholds = np.repeat(fits.records["threshold"], fits.records["rows"])
    assert np.array_equal(fits.outputs.prediction == 0, fits.outputs.probability[:, 0] >= thresholds)
    assert evaluation.result.models[-1].scores["recall"].mean > 0.9 and thresholds.max() < 0.45


@pytest.mark.parametrize("method", ["permutation", slow("drop")])
def test_analyses_cover_an_ensemble(method):
    members = [REGRESSORS[0] | {"features": ["a", "c"]}, REGRESSORS[1] | {"features": ["b"]}]
    analyses = {"importance": {"method": method}}
    if method == "permutation":
        analyses |= {"learning_curve": {"fractions": [0.6, 1]}, "permutation_test": {"permutations": 2}}

    answers = evaluate(table(), [ENSEMBLE, *members], analyses=analyses).result.analyses

    importance = {entry.feature: entry.importance for entry in answers.importance.models[0].features}
    assert min(importance["a"], importance["b"]) > 0.05 > abs(importance["c"])
    if method == "permutation":
        assert all(point.mean for point in answers.learning_curve.models[0].points)
        assert answers.permutation_test.models[0].p_value == pytest.approx(1 / 3)


def test_the_summary_says_whether_the_best_member_would_do():
    def summary(rows, **compare):
        members = [REGRESSORS[0] | {"features": ["a"]}, REGRESSORS[1] | {"params": {"max_depth": 2}}]
        return evaluate(table(rows=rows), [*members, ENSEMBLE], compare=compare).result.summary

    assert "ensemble is not shown to beat its best member, tree, which is simpler" in summary(120, alpha=1e-6)
    assert "tree alone is as good as ensemble, within the margin" in summary(120, margin=5)


def test_the_summary_offers_no_member_that_the_ensemble_beats():
    frame = table(rows=600).assign(y=lambda frame: frame.a + frame.c)
    members = [REGRESSORS[0] | {"name": name, "features": [name]} for name in "ac"]

    summary = evaluate(frame, [*members, ENSEMBLE]).result.summary

    assert summary.startswith("Only ensemble could be best.") and "simpler" not in summary


@pytest.mark.parametrize(
    ("models", "field", "words"),
    [
        ([CLASSIFIERS[0], ENSEMBLE], "models.1.ensemble.of", "two or more members"),
        ([*CLASSIFIERS, {"ensemble": {"of": ["tree", "tree"]}}], "models.3.ensemble.of", "two or more members"),
        ([*CLASSIFIERS, {"ensemble": {"of": ["tree", "bays"]}}], "models.3.ensemble.of", "bays"),
        ([*CLASSIFIERS, {"ensemble": {"of": ["tree", "ensemble"]}}], "models.3.ensemble.of", "an ensemble itself"),
        (
            [{"external": True}, CLASSIFIERS[1], {"ensemble": {"of": ["tree", "external"]}}],
            "models.2.ensemble.of",
            "not fitted",
        ),
        ([*CLASSIFIERS, {"estimator": "LinearSVC"}, ENSEMBLE], "models.4.ensemble.of", "none from LinearSVC"),
        ([*CLASSIFIERS, ENSEMBLE | {"tune": {"grid": {"C": [1]}}}], "models.3.tune", "and not tune"),
        ([*CLASSIFIERS, ENSEMBLE | {"external": True}], "models.3.external", "and not external"),
        ([*CLASSIFIERS, {"ensemble": {"metric": "f1"}}], "models.3.ensemble.metric", "scores labels"),
    ],
)
def test_what_cannot_be_averaged_is_refused_by_name(models, field, words):
    refusal = offline.refusal(table(2, rows=40), features=FEATURES, models=models)

    assert (refusal.field, words in refusal.message) == (field, True)


# The model to take away


@pytest.mark.parametrize(("classes", "weight"), [slow(0, None), slow(0, "w"), (2, "w"), slow(3, None)])
def test_the_ensemble_that_is_taken_away_predicts_as_the_final_fit(classes, weight):
    frame = table(classes)
    new_rows = table(classes, rows=30, seed=1)
    # A vote refuses both of these names.
    if classes:
        line = make_pipeline(StandardScaler(), LogisticRegression(class_weight={"high": 1.5}))
        models = {"a__line": line, "weights": TUNED_TREE}
    else:
        frame["y"] += 5
        models = {
            "a__line": make_pipeline(StandardScaler(), Ridge()),
            "weights": REGRESSORS[1] | {"preprocessing": {"target": "log1p"}},
        }
    models["ensemble"] = ENSEMBLE | ({"threshold": 0.3} if classes == 2 else {})
    final_fit = {"model": "ensemble", "test_dataset_id": offline.upload(new_rows[FEATURES], typed=True)["id"]}

    evaluation = objects.evaluate(frame, models, features=FEATURES, weight=weight, analyses={"final_fit": final_fit})
    model = objects.taken_away(evaluation, 2)

    if weight:
        fit_with_weights(model, frame, frame.y, frame.w)
    else:
        model.fit(frame, frame.y)
    predict = model.predict_proba if classes else model.predict
    assert len(evaluation.final.members) == 2
    assert predict(new_rows) == pytest.approx(values_of(evaluation.final.outputs), abs=1e-6)
    if classes:
        assert list(model.predict(new_rows)) == list(offline.frame(evaluation, "final/predictions").prediction)
