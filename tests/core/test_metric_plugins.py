"""Scorers that an operator adds through the entry point `foldwise.metrics`."""

import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from foldwise.core.experiment.identity import identity_of
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.plugins import plugin_metrics
from tests.support import offline, operator_scorers
from tests.support.api import model
from tests.support.tables import claims_table, loan_table

pytestmark = pytest.mark.usefixtures("operators_metrics")

QUICK = {"folds": 2, "repeats": 1}
LINEAR = model("LogisticRegression", "linear")
TABLE = loan_table()


def at_home(estimator, table, evaluation, scorer):
    pipeline = make_pipeline(StandardScaler(), estimator)
    return cross_val_score(pipeline, table.drop(columns="y"), table.y, cv=offline.splits(evaluation), scoring=scorer)


def test_each_scores_as_at_home_and_one_that_fails_harms_no_other():
    # The positive label sorts first, and the scorer must still see it as 1.
    labelled = TABLE.assign(y=TABLE.y.map({1: "bad", 0: "good"}))
    metrics = ["partial_auc", "misses", "fragile", "accuracy"]

    evaluation = offline.evaluate(labelled, positive_label="bad", models=[LINEAR], metrics=metrics, cv=QUICK)

    def expected(scorer):
        return at_home(LogisticRegression(), TABLE, evaluation, scorer)

    assert offline.scores(evaluation, "partial_auc") == pytest.approx(expected(operator_scorers.partial_auc))
    assert offline.scores(evaluation, "misses") == pytest.approx(-expected(operator_scorers.misses))
    assert offline.scores(evaluation, "accuracy") == pytest.approx(expected("accuracy"))
    scores = evaluation.result.models[0].scores
    assert scores["partial_auc"].interval and not scores["misses"].higher_is_better
    assert scores["fragile"].mean is None and scores["fragile"].reasons["mean"].code == "plugin_failed"


def test_a_scorer_of_numbers_scores_as_at_home():
    table = claims_table()

    evaluation = offline.evaluate(table, task="regression", models=[model("Ridge")], metrics=["d2_absolute"], cv=QUICK)

    expected = at_home(Ridge(), table, evaluation, operator_scorers.d2_absolute)
    assert offline.scores(evaluation) == pytest.approx(expected)


def test_it_tunes_as_the_built_in_metric_of_the_same_meaning_does():
    tune = {"grid": {"C": [0.001, 0.03, 1]}, "folds": 2}
    models = [LINEAR | {"name": name, "tune": tune | {"metric": name}} for name in ("f1", "our_f1")]

    built_in, added = offline.evaluate(TABLE, models=models, cv=QUICK).result.models

    assert added.tuning.choices == built_in.tuning.choices
    assert added.tuning.inner_score == pytest.approx(built_in.tuning.inner_score)


@pytest.mark.parametrize(
    ("request_fields", "named"),
    [
        ({"metrics": ["not_there"]}, "'not_there' failed to load"),
        ({"metrics": ["not_a_scorer"]}, "'not_a_scorer' failed to load"),
        ({"metrics": ["misses"], "weight": "amount"}, "misses cannot be computed with sample weights"),
        ({"metrics": ["partial_auc"], "task": "regression"}, "partial_auc does not suit a regression target"),
    ],
)
def test_what_a_plug_in_cannot_do_is_refused_by_name(request_fields, named):
    assert named in offline.refusal(TABLE, **request_fields).message


def test_a_new_version_ends_the_reuse_of_what_it_tuned(operators_metrics):
    tuned = LINEAR | {"tune": {"grid": {"C": [1, 2]}}}
    _, experiment = offline.experiment_of(TABLE, models=[tuned], metrics=["our_f1"])
    before = identity_of("", experiment, experiment.request.models[0])

    operator_scorers.install(operators_metrics, version="2")
    plugin_metrics.cache_clear()

    assert "our_f1" in list(METRICS)
    assert identity_of("", experiment, experiment.request.models[0]).fit_key != before.fit_key
