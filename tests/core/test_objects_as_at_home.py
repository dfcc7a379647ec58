"""A caller's object scores as it does in `cross_validate`. Each case here is one that a release once got wrong."""

from functools import partial
from operator import itemgetter, methodcaller

import numpy as np
import pandas as pd
import pytest
import sklearn
from catboost import CatBoostClassifier
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from imblearn.under_sampling import EditedNearestNeighbours
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import SparsePCA
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import GridSearchCV, ShuffleSplit, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder, StandardScaler, TargetEncoder
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor

from foldwise_client.errors import Invalid
from tests.support import objects, offline
from tests.support.api import findings, model
from tests.support.pipelines import CLASSIFIERS, IS_BEFORE_1_9, REGRESSORS, shop_table

pytestmark = pytest.mark.filterwarnings("ignore")

ROW = np.arange(180)
NOISE = np.random.default_rng(0).normal(size=(4, 180))
FEATURES = pd.DataFrame({"a": NOISE[0], "b": NOISE[1]})
SIGNAL = NOISE[0] + 0.6 * NOISE[2]
BALANCED = FEATURES.assign(y=(SIGNAL > 0).astype(int))
ONES_AND_TWOS = FEATURES.assign(y=np.where(SIGNAL > 0.8, 1, 2))
AMOUNTS = FEATURES.assign(y=SIGNAL)
WORDS = FEATURES.assign(y=np.where(SIGNAL > 0.5, "churn", "stay"))
TREE = DecisionTreeClassifier(max_depth=2, random_state=0)
SCORERS = {"brier": "neg_brier_score", "mae": "neg_mean_absolute_error"}


def scaled(estimator):
    return make_pipeline(StandardScaler(), estimator)


def assert_as_at_home(table, estimator, metric, *, x=None, **request):
    evaluation = objects.evaluate(table, [estimator], metrics=[metric], **request)
    expected = objects.at_home(estimator, table, evaluation, SCORERS.get(metric, metric), x=x)

    sign = -1 if metric in SCORERS else 1
    assert offline.scores(evaluation) == pytest.approx(sign * expected, abs=1e-6)
    return evaluation


def vote(class_weight):
    members = [("linear", LogisticRegression(class_weight=class_weight)), ("bayes", GaussianNB())]
    return VotingClassifier(members, voting="soft")


def small_catboost(**params):
    return CatBoostClassifier(iterations=4, depth=2, verbose=0, allow_writing_files=False, thread_count=1, **params)


ONLY_FLOATS = make_column_transformer((StandardScaler(), make_column_selector(dtype_include=float)))
WEIGHTS = {"class_weight": [{1: 1, 2: 9}, {1: 9, 2: 1}]}
COUNTS = FEATURES.assign(y=np.random.default_rng(1).poisson(np.exp(1.5 * np.tanh(2 * NOISE[0]) + NOISE[2])))
KEEPS_ONE_CLASS = make_sampling_pipeline(EditedNearestNeighbours(sampling_strategy="all"), TREE)
CASES = {
    "float32 behind a selector": (BALANCED.astype({"a": "float32"}), make_pipeline(ONLY_FLOATS, TREE), "accuracy"),
    "recall of labels 1 and 2": (
        ONES_AND_TWOS,
        GridSearchCV(LogisticRegression(), WEIGHTS, scoring="recall", cv=3),
        "balanced_accuracy",
    ),
    "search round a bare estimator": (
        BALANCED.assign(b=100 * FEATURES.b),
        GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [3, 9]}, cv=3),
        "accuracy",
    ),
    "the estimator's own score": (COUNTS, GridSearchCV(PoissonRegressor(), {"alpha": [0, 0.5, 1, 2, 4]}, cv=3), "mae"),
    "a candidate that predicts no positive": (
        FEATURES.assign(y=(SIGNAL > 1.3).astype(int)),
        GridSearchCV(LogisticRegression(), {"class_weight": [{1: 40}, {1: 1}]}, scoring="precision", cv=4),
        "accuracy",
    ),
    "a scorer and a splitter of its own": (
        ONES_AND_TWOS,
        GridSearchCV(
            LogisticRegression(),
            WEIGHTS,
            scoring=make_scorer(fbeta_score, beta=2, pos_label=2),
            cv=ShuffleSplit(2, test_size=0.3, random_state=0),
        ),
        "balanced_accuracy",
    ),
    "a sampler that removes a class": (FEATURES.assign(y=(ROW % 10 > 0).astype(int)), KEEPS_ONE_CLASS, "accuracy"),
    "a sampler that removes one class of four": (
        FEATURES.assign(y=np.where(ROW % 15 == 0, 1, np.choose(np.digitize(NOISE[0], [-0.5, 0.5]), [0, 2, 3]))),
        KEEPS_ONE_CLASS,
        "accuracy",
    ),
    "class_weight in a vote": (ONES_AND_TWOS, vote({1: 5}), "balanced_accuracy"),
    "class_weight on booleans": (
        FEATURES.assign(y=SIGNAL > 0.8),
        scaled(LogisticRegression(class_weight={0: 1, 1: 5})),
        "brier",
    ),
    "XGBoost's exact trees": (AMOUNTS, XGBRegressor(n_estimators=3, tree_method="exact", n_jobs=1), "mae"),
    "no penalty": (BALANCED, scaled(LogisticRegression(C=np.inf)), "brier"),
    "an encoder that does not shuffle": (
        BALANCED.assign(a=FEATURES.a.round().astype(str))[["a", "y"]],
        make_pipeline(TargetEncoder(shuffle=False), GaussianNB()),
        "brier",
    ),
    "CatBoost's class_weights": (BALANCED, small_catboost(class_weights=[1, 4], eval_metric="AUC"), "brier"),
}


@pytest.mark.parametrize("name", CASES)
def test_an_object_scores_as_at_home(name):
    table, estimator, metric = CASES[name]
    if isinstance(estimator, CatBoostClassifier):
        # scikit-learn cannot clone it, so `cross_validate` cannot be the referee.
        evaluation = objects.evaluate(table, [estimator], metrics=[metric])
        expected = []
        for train, test in offline.splits(evaluation):
            probability = estimator.copy().fit(FEATURES.iloc[train], table.y[train]).predict_proba(FEATURES.iloc[test])
            expected.append(np.mean((probability[:, 1] - table.y[test]) ** 2))
        assert offline.scores(evaluation) == pytest.approx(expected, abs=1e-6)
    else:
        assert_as_at_home(table, estimator, metric)


@pytest.mark.parametrize(
    ("classes", "pipelines", "metrics"),
    [(2, CLASSIFIERS, ["roc_auc", "accuracy"]), (0, REGRESSORS, ["r2"])],
    ids=["classifiers", "regressors"],
)
def test_pipelines_score_as_in_cross_validate(classes, pipelines, metrics):
    table = shop_table(classes)

    evaluation = objects.evaluate(table, pipelines, metrics=metrics, cv={"folds": 2, "repeats": 1})

    x = table.drop(columns="y")
    for name, pipeline in pipelines.items():
        y = table.y == "yes" if name == "xgboost" else table.y
        expected = cross_validate(pipeline, x, y, cv=offline.splits(evaluation), scoring=metrics, error_score="raise")
        for metric in metrics:
            assert offline.scores(evaluation, metric, name) == pytest.approx(expected[f"test_{metric}"], abs=1e-6), name


def test_a_search_chooses_by_the_estimators_own_score_where_r2_would_choose_another():
    table, search, _ = CASES["the estimator's own score"]

    evaluation = objects.evaluate(table, [search], metrics=["mae"])

    def choices(scoring):
        own = sklearn.clone(search).set_params(scoring=scoring)
        return [own.fit(FEATURES.iloc[train], table.y[train]).best_params_ for train, _ in offline.splits(evaluation)]

    assert [fold["best_params"] for fold in offline.folds(evaluation)] == choices(None) != choices("r2")


def test_among_candidates_that_are_one_model_the_same_one_wins_as_at_home():
    search = GridSearchCV(Ridge(), {"solver": ["svd", "cholesky", "auto"]}, scoring="neg_mean_squared_error", cv=2)

    evaluation = objects.evaluate(AMOUNTS, [search], cv={"folds": 6, "repeats": 1})

    expected = [search.fit(FEATURES.iloc[train], SIGNAL[train]).best_params_ for train, _ in offline.splits(evaluation)]
    assert [fold["best_params"] for fold in offline.folds(evaluation)] == expected


def test_an_invalid_pair_in_a_grid_is_passed_over_and_named():
    search = GridSearchCV(
        LogisticRegression(random_state=0), {"l1_ratio": [0, 1], "solver": ["lbfgs", "liblinear"]}, cv=2
    )

    evaluation = assert_as_at_home(BALANCED, search, "brier")

    [finding] = findings(evaluation, "candidates_failed")
    assert finding["evidence"]["example"] == {"l1_ratio": 1, "solver": "lbfgs"}


@pytest.mark.parametrize("alias", [{"eta": 0.5}, {"max_leaves": 2}, {"l1_regularization": 30}])
def test_an_alias_that_lightgbm_overrides_has_no_effect_and_a_finding_says_so(alias):
    booster = LGBMRegressor(n_estimators=5, min_child_samples=5, verbose=-1, n_jobs=1, **alias)

    evaluation = assert_as_at_home(AMOUNTS, booster, "mae")

    [finding] = findings(evaluation, "parameter_ignored")
    assert next(iter(alias)) in finding["message"]


def test_a_vote_with_weights_by_label_is_scored_and_can_be_taken_away():
    """At home its members see only 0 and 1, so this is the vote that weighs 0."""
    evaluation = objects.evaluate(WORDS, [vote({"churn": 5})], metrics=["balanced_accuracy"])

    expected = objects.at_home(vote({0: 5}), WORDS, evaluation, "balanced_accuracy")
    assert offline.scores(evaluation) == pytest.approx(expected)
    taken_away = objects.taken_away(evaluation)
    assert objects.at_home(taken_away, WORDS, evaluation, "balanced_accuracy") == pytest.approx(expected)


@pytest.mark.parametrize("as_object", [True, False])
def test_histogram_boosting_takes_weights_by_label_though_at_home_it_wants_class_numbers(as_object):
    params = {"max_iter": 3, "class_weight": {"churn": 5}}
    booster = (
        HistGradientBoostingClassifier(**params) if as_object else model("HistGradientBoostingClassifier", **params)
    )

    evaluation = objects.evaluate(WORDS, [booster], metrics=["roc_auc", "accuracy"])

    home = HistGradientBoostingClassifier(max_iter=3, class_weight={0: 5})
    expected = objects.at_home(home, WORDS, evaluation, "accuracy")
    assert offline.scores(evaluation, "accuracy") == pytest.approx(expected)
    assert objects.at_home(objects.taken_away(evaluation), WORDS, evaluation, "accuracy") == pytest.approx(expected)


def test_a_search_in_which_no_candidate_can_predict_takes_the_first_and_says_so():
    """An inner fold trains on 60 rows, and an outer one on 120."""
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [70, 100]}, cv=2)

    evaluation = assert_as_at_home(BALANCED, search, "brier")

    [finding] = findings(evaluation, "candidates_failed")
    assert finding["evidence"]["folds_without_choice"] == 3


REFUSED_AT_HOME = {
    "XGBoost on words": (WORDS, XGBClassifier()),
    "weights by label": (WORDS, HistGradientBoostingClassifier(class_weight={"churn": 5})),
}
if not IS_BEFORE_1_9:
    REFUSED_AT_HOME["digits as text"] = (ONES_AND_TWOS.astype({"y": str}), LogisticRegression(class_weight={"1": 5}))


@pytest.mark.parametrize("name", REFUSED_AT_HOME)
def test_a_search_is_refused_where_home_would_pass_over_a_candidate_for_its_labels(name):
    table, candidate = REFUSED_AT_HOME[name]
    search = GridSearchCV(make_pipeline(GaussianNB()), {"gaussiannb": [GaussianNB(), candidate]}, cv=2)
    scores_at_home = search.fit(FEATURES, table.y).cv_results_["mean_test_score"]
    assert np.isnan(scores_at_home).tolist() == [False, True]

    with pytest.raises(Invalid, match="wants the classes as 0, 1, 2"):
        objects.evaluate(table, [search])


def test_a_request_for_weights_is_honoured_on_the_last_step_and_refused_on_another():
    table = BALANCED.assign(w=ROW % 4 + 0.5)
    with sklearn.config_context(enable_metadata_routing=True):
        weighted_model = scaled(LogisticRegression().set_fit_request(sample_weight=True))
        weighted_scaler = make_pipeline(StandardScaler().set_fit_request(sample_weight=True), LogisticRegression())

    with pytest.raises(Invalid, match="'standardscaler' asks for sample_weight"):
        objects.evaluate(table, [weighted_scaler], weight="w")
    with pytest.raises(Invalid, match="has no `weight`"):
        objects.evaluate(table, [weighted_model])
    evaluation = objects.evaluate(table, [weighted_model], weight="w", metrics=["accuracy"])

    train, test = offline.splits(evaluation)[0]
    weights = {"logisticregression__sample_weight": table.w[train]}
    fitted = scaled(LogisticRegression()).fit(FEATURES.iloc[train], table.y[train], **weights)
    expected = fitted.score(FEATURES.iloc[test], table.y[test], sample_weight=table.w[test])
    assert offline.scores(evaluation)[0] == pytest.approx(expected)


def test_a_text_pipeline_gets_the_only_text_column():
    praise = np.where(SIGNAL + NOISE[3] > 0, "good", "poor")
    table = BALANCED.assign(review=[f"a {word} stay in room {room}" for room, word in enumerate(praise)])
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression())

    assert_as_at_home(table, pipeline, "brier", x=table.review)
    assert_as_at_home(table[["review", "y"]], pipeline, "brier", x=table.review)


CODES = BALANCED.assign(code=np.array(["10", "9", "200"])[np.digitize(SIGNAL + NOISE[3], [-0.5, 0.5])])
SCALES_NUMBERS = make_column_transformer((StandardScaler(), make_column_selector(dtype_include="number")))


@pytest.mark.parametrize(
    "columns", [SCALES_NUMBERS, make_column_transformer((OrdinalEncoder(), ["code"]))], ids=["by dtype", "by name"]
)
def test_strings_of_digits_stay_strings_or_a_finding_says_that_they_did_not(columns):
    pipeline = make_pipeline(columns, LogisticRegression())

    as_frame = assert_as_at_home(CODES, pipeline, "brier")
    uploaded_before = offline.preview(CODES, typed=True, **objects.as_sent([pipeline], {}))

    assert not findings(as_frame, "strings_parsed_for_pipeline")
    [finding] = findings(uploaded_before, "strings_parsed_for_pipeline")
    assert 'types={"code": "category"}' in finding["remedy"]


def test_labels_that_are_strings_of_digits_stay_strings_in_the_model_taken_away():
    table = ONES_AND_TWOS.astype({"y": str})
    booster = LGBMClassifier(n_estimators=5, class_weight={"1": 5}, verbose=-1, n_jobs=1)

    evaluation = assert_as_at_home(table, booster, "accuracy")

    taken_away = objects.taken_away(evaluation)
    assert objects.at_home(taken_away, table, evaluation, "accuracy") == pytest.approx(offline.scores(evaluation))


def test_strings_that_a_pipeline_scales_are_still_read_as_numbers():
    """At home the scaler would refuse the blank."""
    table = CODES.assign(code=CODES.code.where(ROW > 0, " "))
    columns = make_column_transformer((make_pipeline(SimpleImputer(), StandardScaler()), ["code"]))
    pipeline = make_pipeline(columns, LogisticRegression())

    evaluation = objects.evaluate(table, [pipeline], metrics=["roc_auc"])

    numbers = table.assign(code=pd.to_numeric(table.code, errors="coerce"))
    assert offline.scores(evaluation) == pytest.approx(objects.at_home(pipeline, numbers, evaluation, "roc_auc"))


def test_a_step_that_cannot_transform_one_row_has_a_final_fit():
    pipeline = make_pipeline(SparsePCA(max_iter=2, method="cd", random_state=0), GaussianNB())

    evaluation = objects.evaluate(BALANCED, [pipeline], analyses={"final_fit": {}})

    expected = pipeline.fit(FEATURES, BALANCED.y).predict_proba(FEATURES)
    assert objects.taken_away(evaluation).fit(FEATURES, BALANCED.y).predict_proba(FEATURES) == pytest.approx(expected)


def test_a_model_that_was_taken_away_can_be_sent_back():
    table = shop_table()
    first = offline.evaluate(table, models=[model("LogisticRegression")], cv=objects.QUICK, typed=True)

    again = objects.evaluate(table, [objects.taken_away(first)])

    assert offline.scores(again) == pytest.approx(offline.scores(first), abs=1e-6)


@pytest.mark.parametrize(
    "function",
    [
        methodcaller("to_csv", "out.csv"),
        methodcaller("eval", "a + b"),
        methodcaller("apply", "to_pickle"),
        methodcaller("apply", methodcaller("to_csv", "out.csv")),
        partial(np.log1p, out=None),
        itemgetter("a", "b"),
    ],
    ids=repr,
)
def test_a_call_on_the_frame_is_refused_unless_it_is_of_a_listed_form(function):
    with pytest.raises(Invalid) as refusal:
        objects.evaluate(BALANCED, [make_pipeline(FunctionTransformer(function), GaussianNB())])

    assert refusal.value.code == "unknown_function"


@pytest.mark.parametrize("estimator", ["XGBClassifier", "LGBMClassifier"])
@pytest.mark.parametrize("more", [{}, {"scale_pos_weight": 1}])
def test_in_the_services_own_form_a_monotone_constraint_is_on_the_positive_label(estimator, more):
    """Churn rises with `a`, and is the label that sorts first."""
    booster = model(estimator, n_estimators=10, monotone_constraints={"a": 1}, **more) | {"features": ["a"]}

    evaluation = offline.evaluate(WORDS, models=[booster], positive_label="churn", cv=objects.QUICK)

    assert np.mean(offline.scores(evaluation, "roc_auc")) > 0.8
