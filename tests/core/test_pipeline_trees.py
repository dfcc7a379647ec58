"""A pipeline survives the trip through JSON, and no tree causes anything worse than a refusal."""

import copy
import json
import random

import numpy as np
import pytest
from sklearn import decomposition, ensemble, feature_selection, linear_model, preprocessing
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.tree import DecisionTreeRegressor

from foldwise.core.fitting.loading import load_features
from foldwise.core.fitting.run import run_splits
from foldwise.core.fitting.searches.tuning import ModelToFit
from foldwise.core.fitting.split import FitContext
from foldwise.core.models.libraries.catalog import classes, functions
from foldwise.core.models.libraries.tree import build
from foldwise.core.models.pipelines import read_node
from foldwise.core.models.training import Training
from foldwise.operations.catalog import build_catalog
from foldwise_client.errors import Invalid
from foldwise_client.pipelines import tree_of
from foldwise_client.schemas.limits import Limits
from tests.support.offline import experiment_of, table_of
from tests.support.pipelines import CLASSIFIERS, columns, shop_table

CATALOG = build_catalog(Limits())
pytestmark = pytest.mark.filterwarnings("ignore")


def transformer(rng, depth):
    def named(count):
        return [(f"s{at}", transformer(rng, depth - 1)) for at in range(count)]

    leaves = [
        lambda: preprocessing.StandardScaler(with_mean=rng.random() < 0.5),
        lambda: preprocessing.MinMaxScaler((-rng.random(), 2)),
        lambda: preprocessing.RobustScaler(quantile_range=(rng.uniform(1, 40), 80)),
        lambda: preprocessing.QuantileTransformer(n_quantiles=rng.randint(2, 20), random_state=1),
        lambda: preprocessing.FunctionTransformer(rng.choice([np.tanh, np.sin, np.abs, np.cbrt])),
        lambda: preprocessing.KBinsDiscretizer(rng.randint(2, 4), encode="ordinal", dtype=np.float64, random_state=1),
        lambda: preprocessing.SplineTransformer(n_knots=2, degree=1),
        lambda: decomposition.PCA(1, random_state=1),
        lambda: feature_selection.SelectKBest(feature_selection.f_regression, k=rng.choice([1, "all"])),
    ]
    branches = [
        lambda: Pipeline(named(rng.randint(1, 3))),
        lambda: FeatureUnion([*named(2), ("none", "drop")], transformer_weights={"s0": rng.random()}),
        lambda: ColumnTransformer([(*named(1)[0], rng.choice([[0], [-1], slice(0, 1)]))], remainder="passthrough"),
    ]
    return rng.choice(leaves + branches * 3 * (depth > 0))()


def regressor(rng, depth):
    def named():
        return [(f"m{at}", regressor(rng, depth - 1)) for at in range(2)]

    leaves = [
        lambda: linear_model.Ridge(rng.expovariate(1), fit_intercept=rng.random() < 0.8),
        lambda: DecisionTreeRegressor(
            max_depth=rng.choice([None, 2]), max_features=rng.choice([1, 1.0]), random_state=1
        ),
    ]
    branches = [
        lambda: Pipeline([("first", transformer(rng, 2)), ("skipped", "passthrough"), named()[0]]),
        lambda: Pipeline([("first", transformer(rng, 1)), named()[0]]),
        lambda: ensemble.VotingRegressor(named(), weights=np.array([1, rng.random()])),
        lambda: ensemble.StackingRegressor(named(), linear_model.Ridge(), cv=2),
        lambda: ensemble.BaggingRegressor(named()[0][1], 2, bootstrap=False, max_features=2, random_state=1),
        lambda: TransformedTargetRegressor(named()[0][1], func=np.arcsinh, inverse_func=np.sinh),
    ]
    return rng.choice(branches if depth else leaves)()


@pytest.mark.parametrize("seed", range(40))
def test_a_random_pipeline_predicts_the_same_after_the_trip(seed):
    model, x = regressor(random.Random(seed), 2), np.random.default_rng(seed).normal(size=(60, 3))
    y = x[:, 0] + x[:, 1] ** 2
    tree = json.loads(json.dumps(tree_of(model, CATALOG), allow_nan=False))

    rebuilt = build(read_node(tree, "pipeline"), Training(0, [], [], []))

    np.testing.assert_array_equal(rebuilt.fit(x, y).predict(x + 0.1), clone(model).fit(x, y).predict(x + 0.1))


def test_every_listed_name_exists_and_no_parameter_names_a_file():
    assert all(callable(one.load()) for one in functions().values())
    offered = {name for one in classes().values() for name in one.pipeline_parameters}
    assert len(offered) > 300 and not [
        name for name in offered if {"file", "dir", "path", "memory", "input"} & set(name.split("_")) - {"path"}
    ]


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from places(item)


JUNK = [None, 0, -1, 1e308, 10**30, True, "", "os.system", "drop", [], [[]], [None], {}, {"class": 1}, {"function": []}]
JUNK += [
    {"class": "PCA"},
    {"class": "KFold"},
    {"class": "RBF"},
    {"function": "log"},
    {"slice": 1},
    {"float": "nan"},
    {"a": {}},
]


def test_a_damaged_tree_is_accepted_or_refused_with_its_path():
    table = table_of(shop_table()[["a", "b", "count", "colour", "note", "y"]].assign(size="S", member="x"))
    rng = random.Random(0)
    paths = []
    trees = [tree_of(model, CATALOG) for name, model in CLASSIFIERS.items() if name != "grid"]
    for _ in range(400):
        tree = copy.deepcopy(rng.choice(trees))
        holder, key = rng.choice(list(places(tree)))
        holder[key] = rng.choice(JUNK)
        try:
            experiment_of(table, models=[{"pipeline": tree}], cv={"repeats": 1})
        except Invalid as error:
            paths.append(error.field)
    assert len(paths) > 300 and all(path.startswith("models.0.pipeline") for path in paths)


def test_a_step_that_models_share_is_fitted_once_for_each_fold(monkeypatch):
    calls, original = [], ColumnTransformer.fit_transform
    monkeypatch.setattr(ColumnTransformer, "fit_transform", lambda *given: calls.append(1) or original(*given))
    lasts = [
        linear_model.LogisticRegression(),
        ensemble.BaggingClassifier(n_estimators=2),
        linear_model.RidgeClassifier(),
    ]
    models = [
        {"pipeline": tree_of(Pipeline([(f"c{at}", columns()), ("m", one)]), CATALOG)} for at, one in enumerate(lasts)
    ]
    table, experiment = experiment_of(
        shop_table().astype({"size": str, "member": str}), models=models, cv={"repeats": 1}
    )
    features = load_features(table, [], experiment.targets.rows, framed=experiment.features)
    context = FitContext(features, experiment.targets, experiment.request.cv)
    wanted = dict(enumerate(map(ModelToFit, experiment.candidates.values())))

    _, fits = run_splits(context, experiment.plan, range(5), wanted)

    assert [len(one.records) for one in fits.values()] == [5, 5, 5] and len(calls) == 5
