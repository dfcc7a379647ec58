"""Exposure, costs by row and the metrics of each field, through the client, the report and the script."""

import json
import runpy
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import cohen_kappa_score, make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

import foldwise
from foldwise.cli.main import main
from foldwise.core.scoring.plugins import plugin_metrics
from foldwise_client.errors import Conflict
from tests.support.api import model, ok
from tests.support.inprocess import in_process
from tests.support.scripts import assert_reproduced
from tests.support.tables import claims_table, loan_table

QUICK = {"folds": 2, "repeats": 1}
LINEAR = model("LogisticRegression", "linear")
BY_COST = LINEAR | {"threshold": {"metric": "cost"}}
COSTS = {"false_negative": {"column": "amount", "times": 0.6}, "false_positive": 20, "true_negative": -3}
CURVES = ("<h3>Decision curve", "<h3>Lorenz curve", "<h3>Lift")


def page_of(api, evaluation):
    return api.get(f"/v1/evaluations/{evaluation['id']}/report").raise_for_status().text


@pytest.mark.full
def test_a_decision_by_each_rows_cost_is_refused_as_a_pipeline_and_works_in_the_script(api, client, download, run_here):
    table = loan_table().assign(y=lambda frame: frame.y.map({1: "late", 0: "paid"}))
    new = loan_table(40, seed=1).drop(columns="y")
    final_fit = {"model": "linear", "test_dataset_id": api.upload(new)["id"]}
    searched = BY_COST | {"tune": {"grid": {"C": [0.001, 1]}, "folds": 2}}

    evaluation = api.evaluate(
        table, "y", positive_label="late", models=[searched], costs=COSTS, cv=QUICK, analyses={"final_fit": final_fit}
    )

    assert_reproduced(api, evaluation, run_here(evaluation).out)
    with pytest.raises(Conflict, match="linear predicts each row's label of least expected cost"):
        client.pipeline(evaluation["id"])
    shipped = runpy.run_path(download(evaluation)[0])["final_model"]().fit(table, table.y)
    assert shipped.predict(new).tolist() == client.final_predictions(evaluation["id"]).prediction.tolist()


def test_a_curve_is_drawn_only_when_its_metric_is_asked_for(api):
    dataset = api.upload(loan_table())
    metrics = ["net_benefit(threshold=0.2)", "lift_at(share=0.2)"]

    page = page_of(api, api.evaluate(dataset, "y", models=[LINEAR], metrics=metrics, cv=QUICK))

    assert [title in page for title in CURVES] == [True, False, True]


@pytest.mark.full
def test_rates_are_the_same_in_the_service_in_an_external_model_and_in_the_script(api, client, run_here):
    table = claims_table()
    table.loc[3, "years"] = 0
    inside = {"estimator": "PoissonRegressor", "preprocessing": {"scale": "none"}}
    models = {"inside": inside, "outside": foldwise.External(PoissonRegressor())}

    evaluation = client.evaluate(table, "y", exposure="years", models=models, cv=QUICK).model_dump(mode="json")

    means = [result["scores"]["mean_poisson_deviance"]["mean"] for result in evaluation["result"]["models"]]
    assert means[0] == pytest.approx(means[1])
    assert_reproduced(api, evaluation, run_here(evaluation, "train=true").out, without=["outside"])
    page = page_of(api, evaluation)
    assert [title in page for title in CURVES] == [False, True, False]
    assert "<code>gini</code> measures" in page


@pytest.mark.full
def test_the_script_repeats_constrained_thresholds_and_least_cost_among_three_classes(api, run_here):
    rule = {"metric": "cost", "at_least": {"recall": 0.5}, "at_most": {"selection_rate": 0.6}}
    constrained = api.evaluate(loan_table(), "y", models=[LINEAR | {"threshold": rule}], costs=COSTS, cv=QUICK)
    table = loan_table().assign(y=lambda frame: frame.y + (frame.risk > 0))
    matrix = {"0": {"1": 1, "2": 2}, "1": {"0": 9, "2": 1}, "2": {"0": {"column": "amount"}, "1": 5, "2": -1}}
    three_classes = api.evaluate(table, "y", models=[BY_COST], costs={"matrix": matrix}, cv=QUICK)

    assert_reproduced(api, constrained, run_here(constrained).out)
    assert_reproduced(api, three_classes, run_here(three_classes, "train=true").out)
    assert "cost, with recall at least 0.5 and selection_rate at most 0.6" in page_of(api, constrained)


@pytest.mark.full
def test_a_search_by_quadratic_kappa_chooses_as_at_home(client):
    table = loan_table().assign(y=lambda frame: 3 + frame.y + np.digitize(frame.risk, [-1, 0, 1]))
    scoring = make_scorer(cohen_kappa_score, weights="quadratic")
    search = GridSearchCV(DecisionTreeClassifier(random_state=0), {"max_depth": [1, 2, 3, 8]}, scoring=scoring, cv=3)

    evaluation = client.evaluate(
        table, "y", models={"tree": search}, metrics=["quadratic_kappa"], cv=QUICK, analyses={"final_fit": {}}
    )

    best_depth = search.fit(table.drop(columns="y"), table.y).best_params_["max_depth"]
    assert evaluation.result.analyses.final_fit.params["max_depth"] == best_depth


@pytest.mark.full
def test_an_operators_metric_works_in_the_script_and_its_results_outlive_it(operators_metrics, tmp_path, capsys):
    chosen = LINEAR | {"threshold": {"metric": "our_f1"}}
    models = [chosen, model("DummyClassifier")]
    with in_process(tmp_path / "service", workers=1) as service:
        api = service.api
        evaluation = api.evaluate(loan_table(), "y", models=models, metrics=["misses", "partial_auc"], cv=QUICK)
        base = f"/v1/evaluations/{evaluation['id']}"
        dataset = f"/v1/datasets/{evaluation['request']['dataset_id']}"
        downloads = {"script.py": f"{base}/script", "data": f"{dataset}/data", "splits": f"{base}/splits?inner=true"}
        for name, path in downloads.items():
            (tmp_path / name).write_bytes(api.get(path).raise_for_status().content)

        capsys.readouterr()
        runpy.run_path(str(tmp_path / "script.py"))["main"](tmp_path / "data", tmp_path / "splits")
        assert_reproduced(api, evaluation, capsys.readouterr().out)

        sys.path.remove(str(operators_metrics))
        plugin_metrics.cache_clear()
        assert "misses" not in [metric["name"] for metric in ok(api.get("/v1/catalog"))["metrics"]]
        assert "misses" in page_of(api, evaluation)
        (board,) = ok(api.get(f"{dataset}/leaderboard"))["data"]
        assert [entry["model"] for entry in board["entries"]] == ["linear", "DummyClassifier"]


@pytest.mark.full
def test_claim_frequency_ends_in_a_model_whose_rates_times_exposure_add_up_to_the_claims(client, shared_data):
    file = shared_data / "singapore_auto.csv"
    policies = pd.read_csv(file)
    dataset = client.upload(file)
    final_fit = {"test_dataset_id": dataset.id}

    evaluation = client.evaluate(
        dataset,
        "Clm_Count",
        exposure="Exp_weights",
        exclude=["LNWEIGHT"],
        cv={"repeats": 2},
        analyses={"final_fit": final_fit},
    )

    by_name = {result.name: result for result in evaluation.result.models}
    assert by_name["baseline"].rank == 4 and by_name["linear"].scores["gini"].interval[0] > 0.1
    rates = client.final_predictions(evaluation).prediction
    assert (rates * policies.Exp_weights).sum() == pytest.approx(policies.Clm_Count.sum(), rel=1e-3)
    observed_rates = policies.Clm_Count / policies.Exp_weights
    shipped = client.pipeline(evaluation).fit(policies, observed_rates, model__sample_weight=policies.Exp_weights)
    assert shipped.predict(policies) == pytest.approx(rates, rel=1e-3)


@pytest.mark.full
def test_the_command_line_takes_a_cost_column_and_a_constraint(embedded, tmp_path, capsys):
    loan_table().to_csv(tmp_path / "loans.csv", index=False)
    flags = "--target y --model GaussianNB --repeats 1 --cost false_negative=amount --cost false_positive=20"
    flags += " --threshold cost --at-least fbeta(beta=2)=0.5"

    main(["evaluate", str(tmp_path / "loans.csv"), "--url", embedded.url, *flags.split(), "--json"])

    evaluation = json.loads(capsys.readouterr().out)
    assert evaluation["request"]["costs"]["false_negative"]["column"] == "amount"
    assert evaluation["result"]["models"][0]["threshold"]["constraint"] == "fbeta(beta=2) at least 0.5"
