"""The downloaded script gives the service's fold scores."""

import json
import runpy
import subprocess
import sys
from importlib.metadata import distribution

import numpy as np
import pandas as pd
import pytest
from packaging.requirements import Requirement

from foldwise.core.scoring.catalog import METRICS
from tests.support.api import model
from tests.support.deployment import clean_environment
from tests.support.scripts import assert_reproduced
from tests.support.tables import mixed_table

QUICK = {"folds": 3, "repeats": 2, "seed": 5}
HOSTILE = '"""\'); raise SystemExit(9) # {{ x }}\\'


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    """A folder that holds scikit-learn, pandas and what they require, and nothing else."""
    folder, wanted = tmp_path_factory.mktemp("bare"), ["scikit-learn", "pandas"]
    for name in wanted:
        found = distribution(name)
        for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
            if not (folder / top).exists():
                (folder / top).symlink_to(found.locate_file(top))
        needs = [Requirement(line) for line in found.requires or []]
        wanted += [one.name for one in needs if one.name not in wanted and (not one.marker or one.marker.evaluate())]
    assert not (folder / "foldwise").exists() and not (folder / "pyarrow").exists()
    return folder


def awkward_table(**options):
    table = mixed_table(**options)
    rng = np.random.default_rng(1)
    table[HOSTILE] = rng.choice(["=1+1", "'quoted", "-", "b,c", "Zeta", "é", HOSTILE], len(table))
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.permutation(len(table)) * 7, "h")
    table["row"] = rng.integers(0, 15, len(table))
    table.loc[[3, 50], "y"] = np.nan
    return table


def tuned(estimator, folds=3, **search):
    return model(estimator) | {"tune": {"folds": folds, **search}}


MIXED = {
    "models": [model("LogisticRegression", HOSTILE), model("RandomForestClassifier", n_estimators=5)],
    "positive_label": "no",
}
GROUPED = {"models": [model("SVC"), model("DecisionTreeClassifier", max_features=2)], "group": "row"}
TUNED = {
    "models": [tuned("LogisticRegression", grid={"C": [0.01, 1], "preprocessing.scale": ["standard", "minmax"]})],
    "metrics": ["log_loss", "roc_auc"],
}

# One process runs them all as programs, since importing takes longer than fitting.
EACH_IN_TURN = """
import json, runpy, sys
for sys.argv in json.loads(sys.argv[1]):
    runpy.run_path(sys.argv[0], run_name="__main__")
    print()
"""


@pytest.mark.full
def test_with_only_scikit_learn_and_pandas_mixed_grouped_and_tuned_scores_are_reproduced(api, download, bare):
    evaluations = [api.evaluate(awkward_table(), "y", cv=QUICK, **request) for request in (MIXED, GROUPED, TUNED)]

    command = [sys.executable, "-S", "-c", EACH_IN_TURN, json.dumps(list(map(download, evaluations)))]
    environment = clean_environment(PYTHONPATH=str(bare), OMP_NUM_THREADS="1")
    done = subprocess.run(command, env=environment, cwd=bare, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    for evaluation, printed in zip(evaluations, done.stdout.strip().split("\n\n"), strict=True):
        assert_reproduced(api, evaluation, printed)


@pytest.mark.parametrize(("kind", "classes"), [("binary", 2), ("multiclass", 4), ("regression", 0)])
def test_every_metric_is_reproduced_with_weights(api, run_here, kind, classes):
    table = mixed_table(4, classes=classes)
    table["y"] = table.y if classes else table.y + 10
    models = [model("LogisticRegression"), model("DummyClassifier")] if classes else [model("Ridge")]
    metrics = [name for name, metric in METRICS.items() if kind in metric.kinds and not metric.needs_one_series]
    metrics = [name for name in metrics if METRICS[name].needs != "interval"]
    metrics = [{"precision_at": "precision_at(k=9)"}.get(name, name) for name in metrics]
    labels = set(table.y) if classes else []
    costs = {"matrix": {a: {b: len(a + b) * (a < b) + 1 for b in labels} for a in labels}} if classes else None

    evaluation = api.evaluate(
        table, "y", models=models, metrics=metrics, costs=costs, weight="count", cv={"folds": 2, "repeats": 1}
    )

    assert_reproduced(api, evaluation, run_here(evaluation, "train=true").out)


def test_forward_inner_folds_steps_and_random_searches_are_reproduced(api, run_here):
    steps = [{"transformer": "SelectKBest", "params": {"k": 3}}, {"transformer": "PCA", "params": {"n_components": 2}}]
    models = [
        tuned("Ridge", random={"alpha": {"low": 0.1, "high": 500, "log": True}}, candidates=3),
        tuned("Lasso", 2, grid={"preprocessing.SelectKBest.k": [2, 3], "alpha": [0.01]})
        | {"preprocessing": {"steps": steps, "impute": "zero", "encode": "ordinal"}, "features": ["a", "b", "colour"]},
    ]
    cv = {"folds": 2, "gap": 2, "window": 40}
    evaluation = api.evaluate(awkward_table(classes=0), "y", models=models, time="day", cv=cv)

    printed = run_here(evaluation, "inner=true&model=Ridge", "inner=true&model=Lasso").out

    assert_reproduced(api, evaluation, printed)
    with pytest.raises(SystemExit, match="inner=true"):
        run_here(evaluation, "train=true")


def test_boosting_with_native_categories_class_weights_and_huge_numbers_is_reproduced(api, run_here):
    table = awkward_table().assign(a=lambda table: table.a * 1e35)
    models = [
        model("LGBMClassifier", n_estimators=5, min_child_samples=3, class_weight={"yes": 3}),
        model("XGBClassifier", n_estimators=5, subsample=0.7),
        model("HistGradientBoostingClassifier", max_iter=5) | {"preprocessing": {"encode": "native"}},
    ]

    evaluation = api.evaluate(table, "y", models=models, cv={"folds": 2, "repeats": 1})

    assert_reproduced(api, evaluation, run_here(evaluation).out)


def test_the_script_names_the_models_that_it_cannot_reproduce(api, run_here):
    stopping = model("HistGradientBoostingClassifier", "stops", early_stopping=True, max_iter=3)
    models = [model("GaussianNB"), {"name": "outside", "external": True}, stopping]
    evaluation = api.evaluate(awkward_table(), "y", models=models, group="row", cv=QUICK, status="awaiting_predictions")

    out, err = run_here(evaluation)

    assert "'outside'. It was trained outside" in err and "'stops'. It stops early" in err
    assert_reproduced(api, evaluation, out, without=["stops"])


def test_own_scorers_splitters_ranks_and_months_are_reproduced(api, run_here):
    table = mixed_table()
    table["month"] = pd.period_range("2001-01", periods=len(table), freq="M").astype(str)
    table["size"] = np.array(["S", "M", "L"])[np.arange(len(table)) % 3]
    recoded = {"dates": "parts", "order": {"size": ["S", "M", "L"]}}
    scorer = {"function": "fbeta_score", "params": {"beta": 2, "pos_label": "no"}}
    splitter = {"class": "ShuffleSplit", "params": {"n_splits": 2, "test_size": 0.3, "random_state": 1}}
    search = tuned("LogisticRegression", grid={"C": [0.01, 1]}, scoring=scorer, splitter=splitter)

    evaluation = api.evaluate(table, "y", models=[search | {"preprocessing": recoded}], cv=QUICK | {"repeats": 1})

    assert_reproduced(api, evaluation, run_here(evaluation).out)


def test_the_call_that_the_script_shows_fits_the_model_with_its_weights(api, download):
    rng = np.random.default_rng(0)
    exposure = rng.uniform(0.05, 1, 200)
    claims = rng.poisson(np.where(exposure < 0.3, 3, 1) * exposure)
    table = pd.DataFrame({"age": rng.normal(size=200), "exposure": exposure, "y": claims / exposure})
    request = {"models": [model("PoissonRegressor")], "weight": "exposure", "analyses": {"final_fit": {}}}

    evaluation = api.evaluate(table, "y", cv=QUICK | {"repeats": 1}, **request)

    script = runpy.run_path(download(evaluation)[0])
    call = script["final_model"].__doc__.strip().splitlines()[-1].strip()
    fitted = eval(call, script | {"X": table, "y": table.y})
    # A Poisson model that was fitted with the exposures predicts as many claims as there were.
    assert fitted.predict(table) @ exposure == pytest.approx(claims.sum(), rel=1e-3)
