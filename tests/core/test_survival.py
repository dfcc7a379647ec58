"""Survival: its metrics and estimators against scikit-survival's recorded answers, its folds, and its refusals."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold

from foldwise.core.experiment.predictions import Predictions
from foldwise.core.models.libraries.survival_estimators import CoxPH, KaplanMeier, XGBSurvival, survival_target
from foldwise.core.results.analyses import permutation_test
from foldwise.core.results.guessing import guessing
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.influence import influence
from foldwise.core.tasks.outputs import Outputs
from tests.support import offline, survival
from tests.support.api import findings, model, score
from tests.support.survival import TIMES, patients, survival_at

EXTERNAL = [{"external": True}]
BASELINE = model("KaplanMeier", "baseline")
COX = model("CoxPH", "cox")
QUICK = {"folds": 3, "repeats": 1}
UNSHUFFLED = {"folds": 3, "shuffle": False}
SCORED = {"event": "event", "survival_times": TIMES, "metrics": survival.METRICS}
PATIENTS = patients()


def predicted_by_x(table, **request):
    """The rows of three folds, with the predictions of a model that knows `x`."""
    _, experiment = offline.experiment_of(table, models=EXTERNAL, **SCORED | {"cv": UNSHUFFLED} | request)
    rows, _ = experiment.plan.tested()
    curves = survival_at(table, experiment.targets.task.predicted_times)
    outputs = Outputs(table.x.to_numpy(), survival=curves).take(rows)
    return Predictions(experiment, store=None).by_split(outputs)


def all_scores(predicted):
    return np.column_stack([METRICS[name].score(predicted) for name in survival.METRICS])


def with_prediction_columns(table):
    columns = {f"lasts_{time}": curve for time, curve in zip(TIMES, survival_at(table, TIMES).T, strict=True)}
    given = {"prediction": "x", "survival": {str(time): f"lasts_{time}" for time in TIMES}}
    return table.assign(**columns), {"name": "by_x", "columns": given}


# Metrics


@pytest.mark.parametrize("seed", survival.SEEDS)
def test_every_metric_equals_scikit_survivals_on_each_fold(seed):
    table = patients(seed=seed)
    assert table.y.nunique() < 50 and table.x.nunique() < 60

    expected = survival.recorded()["seeded"][seed]["folds"]

    assert all_scores(predicted_by_x(table)) == pytest.approx(np.array(expected), abs=1e-12)


def test_predictions_from_columns_equal_scikit_survivals_and_have_intervals():
    table, by_x = with_prediction_columns(PATIENTS)

    evaluation = offline.evaluate(table, models=[by_x], event="event", metrics=survival.METRICS)

    assert evaluation["request"]["survival_times"] == TIMES
    assert evaluation["request"]["compare"]["test"] == "paired_rows"
    for name, expected in zip(survival.METRICS, survival.recorded()["seeded"][0]["test_set"], strict=True):
        low, high = score(evaluation, name)["interval"]
        assert score(evaluation, name)["mean"] == pytest.approx(expected, abs=1e-12)
        assert low < expected < high


def test_a_weight_counts_as_so_many_copies_of_the_row():
    table = PATIENTS.assign(w=np.arange(150) % 3, fold=np.arange(150) % 2)
    copied = table.loc[table.index.repeat(table.w)].reset_index(drop=True)
    cv = {"scheme": "predefined", "column": "fold"}

    weighted = all_scores(predicted_by_x(table, weight="w", cv=cv))

    assert weighted == pytest.approx(all_scores(predicted_by_x(copied, cv=cv)), abs=1e-12)


@pytest.mark.parametrize("name", survival.METRICS)
def test_a_rows_influence_is_how_far_its_weight_moves_the_score(name):
    predicted = predicted_by_x(PATIENTS).reweighted(np.linspace(0.5, 2, 150))
    metric = METRICS[name]
    rows = np.arange(0, 150, 13)

    changes = []
    for row in rows:
        heavier = predicted.reweighted(1 + 1e-6 * (np.arange(150) == row))
        changes.append((metric.score(heavier) - metric.score(predicted)).sum() / 1e-6)

    assert influence(metric, predicted)[rows] == pytest.approx(changes, abs=1e-7)


def test_risks_that_differ_by_rounding_are_tied():
    predicted = predicted_by_x(PATIENTS)
    jitter = np.random.default_rng(0).normal(scale=1e-12, size=150)
    jittered = replace(predicted, outputs=predicted.outputs.with_prediction(predicted.prediction + jitter))

    assert all_scores(jittered) == pytest.approx(all_scores(predicted), abs=1e-12)


# Estimators


@pytest.mark.parametrize("ties", ["breslow", "efron"])
def test_penalised_cox_predicts_scikit_survivals_curves(ties):
    features = np.column_stack([10 * PATIENTS.x, PATIENTS.arm == "c"])

    fitted = CoxPH(alpha=5, ties=ties).fit(features, survival_target(PATIENTS.y, PATIENTS.event))

    expected = np.array(survival.recorded()["fitted"][ties])
    assert fitted.predict_survival(features[:5], TIMES) == pytest.approx(expected, abs=1e-5)


def test_kaplan_meier_predicts_scikit_survivals_curve():
    fitted = KaplanMeier().fit(PATIENTS, survival_target(PATIENTS.y, PATIENTS.event))

    assert fitted.predict_survival(PATIENTS[:1], TIMES)[0] == pytest.approx(
        survival.recorded()["fitted"]["kaplan_meier"]
    )


def test_cox_on_rotterdam_gives_scikit_survivals_fold_scores(shared_data):
    evaluation = offline.evaluate(
        shared_data / "rotterdam.csv",
        "dtime",
        event="death",
        features=survival.ROTTERDAM_FEATURES,
        models=[COX],
        metrics=survival.ROTTERDAM_METRICS,
        survival_times=survival.ROTTERDAM_TIMES,
        cv={"repeats": 1},
    )

    scores = np.column_stack([offline.scores(evaluation, name) for name in survival.ROTTERDAM_METRICS])
    assert scores == pytest.approx(np.array(survival.recorded()["rotterdam"]), abs=1e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("estimator", [CoxPH(), CoxPH(alpha=0), XGBSurvival(n_estimators=5)], ids=repr)
@pytest.mark.parametrize("events", [1, 0])
def test_a_column_that_orders_the_events_perfectly_or_no_event_at_all_still_gives_probabilities(estimator, events):
    duration = np.arange(20.0)
    features = np.column_stack([-duration, -duration, np.ones(20)])

    curves = estimator.fit(features, survival_target(duration, np.full(20, events))).predict_survival(features, [1, 15])

    assert ((curves >= 0) & (curves <= 1)).all()
    assert curves[0, 1] < curves[-1, 1] if events else (curves == 1).all()


def test_boosting_comes_near_the_true_curves():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=2000)})
    until_event = rng.exponential(12 * np.exp(-table.x))
    until_censored = rng.exponential(25, 2000)
    y = survival_target(np.minimum(until_event, until_censored), until_event < until_censored)

    fitted = XGBSurvival(n_estimators=60, learning_rate=0.1).fit(table, y)

    assert np.abs(fitted.predict_survival(table, [5]) - survival_at(table, [5])).mean() < 0.04


# Whole evaluations


def test_the_defaults_stratify_by_the_event_and_find_that_cox_beats_the_baseline():
    evaluation = offline.evaluate(PATIENTS, event="event", cv=QUICK)

    request = evaluation["request"]
    assert (request["task"], request["features"]) == ("survival", ["x", "arm"])
    assert request["metrics"] == ["concordance", "integrated_brier"]
    expected = StratifiedKFold(3, shuffle=True, random_state=0).split(PATIENTS, PATIENTS.event)
    assert [test.tolist() for _, test in offline.splits(evaluation)] == [test.tolist() for _, test in expected]
    assert offline.scores(evaluation, "concordance", "baseline") == [0.5] * 3
    assert [pair["verdict"] for pair in evaluation["result"]["comparisons"]] == ["b_better"]
    assert offline.preview(PATIENTS, **request)["plan"]["fingerprint"] == evaluation["plan"]["fingerprint"]


def test_changing_a_folds_outcomes_changes_neither_its_predictions_nor_its_choice():
    table = PATIENTS.assign(fold=np.arange(150) % 2)
    changed = table.assign(y=table.y.where(table.fold == 1, table.y + 1), event=table.event ^ (table.fold == 0))
    tuned = COX | {"tune": {"grid": {"alpha": [1, 30]}, "folds": 2, "metric": "integrated_brier"}}
    request = SCORED | {"models": [tuned], "cv": {"scheme": "predefined", "column": "fold"}}

    before, after = (offline.fit_all(one, **request)[1][0] for one in (table, changed))

    assert np.array_equal(before.cut(0, 1).outputs.survival, after.cut(0, 1).outputs.survival)
    assert before.records["inner_score"][0] == after.records["inner_score"][0]
    assert before.records["inner_score"][1] != after.records["inner_score"][1]


def test_a_raced_search_segments_a_gate_and_the_analyses_work_together():
    tuned = COX | {"tune": {"grid": {"alpha": [1, 1e6]}, "folds": 2, "race": True}}
    rules = [
        {"metric": "concordance", "require": "better"},
        {"metric": "brier_at(time=7)", "require": "at_most", "value": 0.01},
    ]
    analyses = {
        "segments": {"columns": ["arm"], "metrics": ["integrated_brier", "auc_at(time=5)"]},
        "heterogeneity": {"column": "arm"},
        "importance": {"repeats": 1},
        "selection_bias": {"bootstraps": 10},
    }

    evaluation = offline.evaluate(
        PATIENTS,
        event="event",
        models=[tuned, BASELINE],
        metrics=["integrated_brier"],
        cv=QUICK,
        analyses=analyses,
        gate={"champion": "baseline", "challenger": "cox", "rules": rules},
    )

    result = evaluation.result
    assert [fold["best_params"] for fold in offline.folds(evaluation, "cox")] == [{"alpha": 1}] * 3
    assert [rule.passed for rule in result.gate.rules] == [True, False]
    assert result.analyses.importance.models[0].features[0].feature == "x"
    segments = evaluation["result"]["analyses"]["segments"]["segments"]
    assert len(segments) == 3
    for segment in segments:
        auc = segment["metrics"]["cox"]["auc_at(time=5)"]
        assert auc["interval"][0] < auc["value"] <= auc["interval"][1]


def test_an_inner_fold_without_events_is_passed_over():
    table = PATIENTS.assign(event=np.isin(PATIENTS.index, PATIENTS.query("y == 2").index[:4]))
    tuned = COX | {"tune": {"grid": {"alpha": [1, 10]}, "folds": 3}}

    evaluation = offline.evaluate(table, event="event", models=[tuned], cv={"folds": 2, "repeats": 1})

    assert 0 <= evaluation.result.models[0].tuning.inner_score <= 1


def test_the_guess_that_a_model_must_beat_is_the_kaplan_meier_curve():
    evaluation = offline.evaluate(PATIENTS, event="event", models=[BASELINE], metrics=["integrated_brier"], cv=QUICK)

    assert guessing(evaluation.predictions).scores == pytest.approx(offline.scores(evaluation))


def test_a_permutation_test_moves_each_event_with_its_duration():
    _, experiment = offline.experiment_of(PATIENTS, event="event", analyses={"permutation_test": {}})

    shuffled = permutation_test.ANALYSIS.variant(experiment, 0).targets.row_data

    assert not np.array_equal(shuffled.y, PATIENTS.y)
    assert sorted(zip(shuffled.y, shuffled.event, strict=True)) == sorted(zip(PATIENTS.y, PATIENTS.event, strict=True))


def test_a_test_table_is_scored_as_a_fold_with_the_training_tables_censoring():
    new = patients(80, seed=1)
    both = pd.concat([PATIENTS.assign(part="train"), new.assign(part="test")])
    final_fit = {"final_fit": {"test_dataset_id": offline.upload(new)["id"]}}

    final = offline.evaluate(PATIENTS, models=[COX], cv=QUICK, analyses=final_fit, **SCORED).result.analyses.final_fit
    as_fold = offline.evaluate(both, models=[COX], cv={"scheme": "predefined", "column": "part"}, **SCORED)

    for name in survival.METRICS:
        assert final.scores[name].value == pytest.approx(score(as_fold, name)["mean"])
        assert final.scores[name].interval == pytest.approx(score(as_fold, name)["interval"])


def test_a_test_table_that_ends_before_a_time_has_a_reason_in_place_of_its_score():
    brief = patients(80, seed=1).query("y < 8")
    final_fit = {"final_fit": {"test_dataset_id": offline.upload(brief)["id"]}}

    evaluation = offline.evaluate(PATIENTS, models=[BASELINE], cv=QUICK, analyses=final_fit, **SCORED)

    scores = evaluation.result.analyses.final_fit.scores
    assert scores["integrated_brier"].reasons["value"].code == "not_followed"
    assert scores["brier_at(time=4)"].value > 0


# Planning


@pytest.mark.parametrize("unit", [1e-3, 1, 365.25])
def test_every_fold_can_score_the_default_times_even_where_the_study_ends_for_most_rows_at_once(unit):
    table = PATIENTS.assign(y=np.minimum(PATIENTS.y, 5) * unit, event=PATIENTS.event * (PATIENTS.y < 5))

    evaluation = offline.evaluate(table, event="event", models=[BASELINE], cv={"repeats": 2})

    times = evaluation["request"]["survival_times"]
    assert len(times) >= 5 and 4 * unit <= times[-1] < 5 * unit
    assert None not in offline.scores(evaluation, "integrated_brier")


@pytest.mark.parametrize("name", ["auc_at", "brier_at"])
def test_a_time_that_some_fold_cannot_score_is_refused_with_the_limit(name):
    request = {"event": "event", "models": [BASELINE], "cv": QUICK}

    refusal = offline.refusal(PATIENTS, metrics=[f"{name}(time={PATIENTS.y.max() - 1})"], **request)
    limit = float(re.search(r"before (\d+)", refusal.remedy)[1])

    assert refusal.code == "time_not_scorable"
    assert offline.refusal(PATIENTS, metrics=[f"{name}(time={limit})"], **request).code == "time_not_scorable"
    assert None not in offline.scores(offline.evaluate(PATIENTS, metrics=[f"{name}(time={limit - 0.5})"], **request))


@pytest.mark.parametrize("cv", [{}, {"scheme": "leave_one_out"}])
def test_a_fold_without_events_is_refused_with_folds_that_work(cv):
    table = PATIENTS.assign(event=np.isin(PATIENTS.index, PATIENTS.query("y == 2").index[:3]))

    refusal = offline.refusal(table, event="event", cv=cv)

    assert (refusal.code, refusal.remedy) == ("no_events", 'Set cv to {"folds": 3}.')
    assert offline.preview(table, event="event", cv=json.loads(refusal.remedy[10:-1]))["plan"]["folds"] == 3


def with_step(name):
    return [
        {"pipeline": {"class": "Pipeline", "params": {"steps": [["a", {"class": name}], ["b", {"class": "CoxPH"}]]}}}
    ]


@pytest.mark.parametrize(
    ("changes", "fields", "code", "words"),
    [
        ({"y": PATIENTS.y - 1}, {}, "invalid_duration", "is negative in row"),
        ({"y": pd.date_range("2020-01-01", periods=150)}, {}, "wrong_column_type", "holds dates"),
        ({"event": np.arange(150) % 3}, {}, "invalid_event", "several kinds of event"),
        ({"event": PATIENTS.event + 1}, {}, "invalid_event", "holds '1', '2'"),
        ({"event": PATIENTS.event.where(PATIENTS.index > 0)}, {}, "gap_in_role_column", "empty in row 0"),
        ({"event": 0}, {}, "no_events", "No row has an event"),
        ({}, {"event": None, "task": "survival"}, "missing_field", "`event`"),
        ({}, {"event": None, "models": [COX]}, "wrong_task", "Set `event`"),
        ({}, {"task": "regression"}, "conflicting_fields", "makes the task survival"),
        ({}, {"features": ["x", "event"]}, "target_reused", "cannot be a feature"),
        ({}, {"models": [model("Ridge")]}, "wrong_task", "KaplanMeier or CoxPH"),
        ({}, {"models": [COX | {"preprocessing": {"encode": "target"}}]}, "not_applicable", "censored"),
        (
            {},
            {"models": [COX | {"preprocessing": {"steps": [{"transformer": "SelectKBest"}]}}]},
            "not_applicable",
            "censored",
        ),
        ({}, {"models": with_step("TargetEncoder")}, "not_applicable", "censored"),
        ({}, {"auto": {"seconds": 60}}, "not_applicable", "not for survival"),
        ({}, {"models": [COX | {"prediction_interval": {"coverage": 0.9}}]}, "not_applicable", "regression"),
        ({}, {"metrics": ["auc_at"]}, "unknown_metric", "needs its time"),
        ({}, {"metrics": ["rmse"]}, "metric_not_suited", "concordance"),
        ({"y": PATIENTS.y + 1}, {"metrics": ["auc_at(time=0.5)"]}, "time_not_scorable", "Choose a time after"),
        ({}, {"survival_times": [1, 1000]}, "time_not_scorable", "Time 1000"),
        ({}, {"survival_times": [3], "metrics": ["integrated_brier"]}, "metric_not_suited", "brier_at(time=3)"),
        (
            {},
            {"models": [{"columns": {"prediction": "x"}}], "metrics": ["integrated_brier"]},
            "metric_not_available",
            "survival",
        ),
        (
            {"a": 0.2, "b": 0.4},
            {"models": [{"columns": {"survival": {"2": "a", "4": "b"}}}]},
            "invalid_predictions",
            "rises",
        ),
    ],
)
def test_what_cannot_be_scored_is_refused_in_plain_words(changes, fields, code, words):
    refusal = offline.refusal(PATIENTS.assign(**changes), **{"event": "event", "cv": {"repeats": 1}} | fields)

    assert refusal.code == code
    assert words in f"{refusal.message} {refusal.remedy}"


@pytest.mark.parametrize("words", [(False, True), ("No", "Yes")])
def test_an_event_may_be_written_in_words(words):
    table = offline.upload(PATIENTS.assign(event=np.take(words, PATIENTS.event))).table

    assert offline.experiment_of(table, event="event")[1].targets.row_data.event.tolist() == PATIENTS.event.tolist()


# Findings


@pytest.mark.parametrize(
    ("target", "other", "is_found"),
    [
        ("dtime", "death", True),
        ("OS_MONTHS", "OS_STATUS", True),
        ("tenure", "Churn", True),
        ("price", "status", False),
        ("hours_per_week", "status", False),
        ("days", "marital_status", False),
        ("days", "sex", False),
    ],
)
def test_a_regression_on_a_duration_beside_its_event_is_found(target, other, is_found):
    table = PATIENTS.rename(columns={"y": target, "event": other})

    found = findings(offline.preview(table, target, cv=QUICK), "censored_target")

    assert [finding["change"]["event"] for finding in found] == [other] * is_found


def test_an_event_of_any_name_is_found_if_the_other_rows_all_last_to_the_end():
    table = PATIENTS.assign(week=np.minimum(PATIENTS.y, 15), back=PATIENTS.y < 15)[["x", "arm", "week", "back"]]

    [finding] = findings(offline.preview(table, "week", cv=QUICK), "censored_target")

    assert finding["evidence"]["column"] == "back"


def test_columns_that_were_measured_during_follow_up_are_leaks():
    relapse = PATIENTS.y.where(PATIENTS.index % 2 == 0, np.arange(150) % 3)
    table = PATIENTS.assign(relapse=relapse, has_autopsy=PATIENTS.event)

    found = findings(offline.preview(table, event="event", cv=QUICK), "possible_leak")

    assert {finding["evidence"]["column"] for finding in found} == {"relapse", "has_autopsy"}
    assert not findings(offline.preview(PATIENTS, event="event", cv=QUICK), "possible_leak")


def test_a_segment_or_a_test_table_that_was_followed_for_less_time_is_found():
    table = patients(600)
    is_cut_short = (table.arm == "c") & (table.y > 3) & (table.index % 8 > 0)
    table = table.assign(y=table.y.mask(is_cut_short, 3), event=table.event.mask(is_cut_short, 0))
    request = SCORED | {"models": [BASELINE], "metrics": ["concordance", "integrated_brier"], "cv": QUICK}

    def found(**segments):
        preview = offline.preview(table, analyses={"segments": {"columns": ["arm"], **segments}}, **request)
        return findings(preview, "censoring_differs")

    final_fit = {"test_dataset_id": offline.upload(table.query("arm == 'c'"))["id"]}
    evaluation = offline.evaluate(table.query("arm != 'c'"), analyses={"final_fit": final_fit}, **request)

    assert not found()
    assert "The rows whose 'arm' is" in found(metrics=["integrated_brier"])[0]["message"]
    assert "The rows of the test table" in findings(evaluation["result"], "censoring_differs")[0]["message"]


def test_a_segment_whose_few_events_are_all_ranked_first_is_not_sure_of_it():
    few = pd.DataFrame({"x": [9, 8] + [0] * 98, "arm": "few", "y": [1, 2] + [20] * 98, "event": [1, 1] + [0] * 98})
    models = [{"name": "by_x", "columns": {"prediction": "x"}}]

    evaluation = offline.evaluate(
        pd.concat([PATIENTS, few]), event="event", models=models, analyses={"segments": {"columns": ["arm"]}}
    )

    [segment] = [one for one in evaluation["result"]["analyses"]["segments"]["segments"] if one["value"] == "few"]
    concordance = segment["metrics"]["by_x"]["concordance"]
    assert concordance["value"] == 1 and concordance["interval"][0] < 0.6
