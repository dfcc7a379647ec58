import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import mean_squared_error, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sqlalchemy import create_engine, text

from tests.support import referee
from tests.support.api import model, ok, refused, score
from tests.support.servers import wait_until
from tests.support.tables import mixed_table

TWO = {"models": [model("LogisticRegression", "linear"), model("GaussianNB", "bayes")], "cv": {"repeats": 2}}


def test_the_echoed_request_has_every_default_and_can_be_sent_again(api):
    dataset = api.upload(mixed_table())
    filled = ok(api.post("/v1/evaluations/preview", json={"dataset_id": dataset["id"], "target": "y"}))

    request = filled["request"]
    assert (request["task"], request["positive_label"]) == ("classification", "yes")
    assert (request["features"], request["metrics"]) == (
        ["a", "colour", "b", "count"],
        ["roc_auc", "accuracy", "log_loss"],
    )
    assert {"scheme": "stratified_kfold", "folds": 5, "repeats": 10, "seed": 0}.items() <= request["cv"].items()
    assert request["compare"] == {"test": "corrected_t", "baseline": None, "margin": None, "alpha": 0.05}
    assert (filled["fits_total"], len(filled["folds"]), filled["plan"]["train_size"]["mean"]) == (200, 50, 96)
    assert ok(api.post("/v1/evaluations/preview", json=request)) == filled
    assert ok(api.get("/v1/evaluations", params={"dataset_id": dataset["id"]}))["data"] == []


def test_a_default_metric_that_some_model_cannot_give_is_left_out(api):
    assert api.preview(mixed_table(), "y", models=[model("SVC")])["request"]["metrics"] == ["roc_auc", "accuracy"]


def test_a_submission_is_accepted_at_once_and_can_be_waited_for(both):
    reply = both.submit(mixed_table(), "y", reuse=False, **TWO)
    accepted = ok(reply, 202)

    finished = both.wait(accepted)

    assert reply.headers["location"] == f"/v1/evaluations/{accepted['id']}"
    assert finished["progress"] == {
        "fits_total": 20,
        "fits_done": 20,
        "fits_reused": 0,
        "fits_run": 20,
        "seconds_left": None,
    }
    assert finished["status"] == "succeeded" and finished["finished_at"].endswith("Z")
    assert both.submit(mixed_table(), "y", wait=True, **TWO).status_code == 201


def test_every_summary_follows_from_the_downloaded_predictions(both):
    frame = mixed_table(rows=103)
    evaluation = both.evaluate(frame, "y", **TWO)

    path = f"/v1/evaluations/{evaluation['id']}"
    rows = pd.read_csv(io.StringIO(both.get(f"{path}/predictions?model=bayes").text))
    assert list(rows.actual) == list(frame.y[rows.row])

    def areas(by):
        return rows.groupby(by).apply(lambda part: roc_auc_score(part.actual, part.probability_yes))

    by_fold, found = areas(["repeat", "fold"]), score(evaluation, position=1)
    assert both.scores(evaluation, model="bayes") == pytest.approx(list(by_fold))
    assert (found["mean"], found["fold_sd"]) == pytest.approx((by_fold.mean(), by_fold.std(ddof=0)))
    assert found["weighted_mean"] == pytest.approx(np.average(by_fold, weights=rows.groupby(["repeat", "fold"]).size()))
    assert found["pooled"] == pytest.approx(areas("repeat").mean())
    assert found["partition_sd"] == pytest.approx(by_fold.groupby("repeat").mean().std(ddof=1))
    assert both.get(f"{path}/splits").text.startswith("row,repeat,fold,role\n")
    as_csv = pd.read_csv(io.StringIO(both.get(f"{path}/folds", headers={"Accept": "text/csv"}).text))
    assert list(as_csv.roc_auc) == pytest.approx(
        [fold["scores"]["roc_auc"] for fold in both.folds(evaluation, limit=3)]
    )


def test_results_are_rows_in_the_database(deployment):
    evaluation = deployment.api.evaluate(mixed_table(), "y", **TWO)

    engine = create_engine(deployment.settings.get("database_url", f"sqlite:///{deployment.data_dir}/foldwise.db"))
    with engine.connect() as db:
        queries = [
            "count(*) FROM folds WHERE evaluation_id = :id",
            "fold_sd FROM scores WHERE evaluation_id = :id AND position = 0 AND metric = 'roc_auc'",
            "p_value FROM comparisons WHERE a_evaluation_id = :id",
        ]
        stored = [db.scalar(text(f"SELECT {query}"), {"id": evaluation["id"]}) for query in queries]
    engine.dispose()

    assert stored == [20, score(evaluation)["fold_sd"], evaluation["result"]["comparisons"][0]["p_value"]]


def test_a_fit_that_raises_fails_only_its_model(both):
    broken = model("KNeighborsClassifier", "broken", n_neighbors=500)

    evaluation = both.evaluate(mixed_table(), "y", cv={"repeats": 2}, models=[broken, *TWO["models"]])
    hopeless = both.evaluate(mixed_table(), "y", status="failed", models=[broken])

    assert [one["status"] for one in evaluation["result"]["models"]] == ["failed", "succeeded", "succeeded"]
    assert [(one["a"], one["b"]) for one in evaluation["result"]["comparisons"]] == [("linear", "bayes")]
    assert both.folds(evaluation, model="broken")[0]["status"] == "failed"
    assert hopeless["error"]["code"] == "all_models_failed" and "n_neighbors" in hopeless["error"]["message"]


@pytest.mark.full
def test_cancel_ends_a_job_and_keeps_its_finished_folds(both):
    slow = {"models": [model("RandomForestClassifier", n_estimators=300)], "cv": {"repeats": 500}, "reuse": False}
    evaluation = ok(both.submit(mixed_table(), "y", **slow), 202)
    done = wait_until(lambda: both.folds(evaluation))

    canceled = ok(both.post(f"/v1/evaluations/{evaluation['id']}/cancel"))

    assert (canceled["status"], canceled["result"]) == ("canceled", None)
    assert len(done) <= len(both.folds(evaluation)) == canceled["progress"]["fits_done"] < 2500
    finished = both.evaluate(mixed_table(), "y", **TWO)
    assert refused(both.post(f"/v1/evaluations/{finished['id']}/cancel"), 409)["code"] == "already_finished"


def test_lists_filter_by_status_dataset_and_metadata(both):
    dataset = both.upload(mixed_table())
    first, second = (both.evaluate(dataset, "y", metadata={"run": run, "it's": "a:b"}, **TWO)["id"] for run in (1, "2"))

    def listed(**filters):
        return [one["id"] for one in both.everything("/v1/evaluations", dataset_id=dataset["id"], limit=1, **filters)]

    assert listed(status="succeeded") == listed(metadata="it's:a:b") == [second, first]
    assert listed(metadata=["run:1", "it's:a:b"]) == listed(**{"metadata.run": 1}) == [first]
    assert listed(status="failed") == listed(metadata="run:3") == []


def test_weighted_nested_scores_equal_scikit_learns(both):
    frame, alphas = mixed_table(classes=0), [0.1, 10, 100]
    features, weight = frame.drop(columns="y"), np.arange(len(frame)) % 4 + 0.5
    tuned = model("Ridge") | {"tune": {"grid": {"alpha": alphas}, "folds": 2}}
    request = {"cv": {"repeats": 1, "folds": 3}, "metrics": ["mse"]}

    nested = both.evaluate(frame, "y", models=[tuned], **request)
    weighted = both.evaluate(frame.assign(w=weight), "y", weight="w", models=[model("LinearRegression")], **request)

    inner = KFold(2, shuffle=True, random_state=0)
    search = GridSearchCV(referee.pipeline(features, Ridge(), scale=True), {"model__alpha": alphas}, cv=inner)
    search.set_params(scoring="neg_mean_squared_error")
    expected = cross_validate(search, features, frame.y, cv=both.splits(nested), return_estimator=True)
    assert both.scores(nested) == pytest.approx(list(-expected["test_score"]), abs=1e-9)
    chosen = [one.best_params_["model__alpha"] for one in expected["estimator"]]
    assert [fold["best_params"]["alpha"] for fold in both.folds(nested)] == chosen
    tuning, best_inner = (
        nested["result"]["models"][0]["tuning"],
        -np.mean([one.best_score_ for one in expected["estimator"]]),
    )
    assert tuning["optimism"] == pytest.approx(-expected["test_score"].mean() - best_inner)
    assert tuning["stability"] == max(map(chosen.count, chosen)) / 3

    for found, (train, test) in zip(both.scores(weighted), both.splits(weighted), strict=True):
        peer = referee.pipeline(features, LinearRegression(), scale=True)
        peer.fit(features.iloc[train], frame.y[train], model__sample_weight=weight[train])
        assert found == pytest.approx(
            mean_squared_error(frame.y[test], peer.predict(features.iloc[test]), sample_weight=weight[test])
        )


@pytest.mark.full
def test_on_pure_noise_the_outer_score_is_chance_and_the_best_inner_score_is_not(api):
    grid = {"preprocessing.SelectKBest.k": [1, 2, 3, 5, 8, 13, 21, 55], "preprocessing.scale": ["none"]}
    spec = model("GaussianNB") | {
        "preprocessing": {"steps": [{"transformer": "SelectKBest"}]},
        "tune": {"grid": grid, "folds": 2},
    }
    tunings = []
    for seed in range(8):
        frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(80, 100))).add_prefix("x").assign(y=[0, 1] * 40)
        evaluation = api.evaluate(
            frame.to_parquet(), "y", models=[spec], cv={"repeats": 1, "folds": 4}, metrics=["accuracy"]
        )
        tunings.append(evaluation["result"]["models"][0]["tuning"])

    assert np.mean([one["outer_score"] for one in tunings]) == pytest.approx(0.5, abs=0.045)
    assert np.mean([one["inner_score"] for one in tunings]) > 0.555


def one(estimator="LogisticRegression", **fields):
    return {"models": [{"estimator": estimator, **fields}]}


@pytest.mark.parametrize(
    ("change", "code", "hint"),
    [
        ({"target": "Y"}, "unknown_column", "'y'"),
        ({"exclude": ["color"]}, "unknown_column", "'colour'"),
        ({"target": "same"}, "constant_target", "varies"),
        ({"target": "colour", "task": "regression"}, "wrong_column_type", "types"),
        ({"features": ["a", "y"]}, "target_reused", "Remove"),
        ({"group": "colour"}, "gap_in_role_column", "Fill"),
        ({"weight": "a"}, "invalid_weight", "zero or more"),
        ({"modles": []}, "unknown_field", "'models'"),
        ({"cv": {"fold": 3}}, "unknown_field", "'folds'"),
        ({"cv": {"scheme": "kfolds"}}, "unknown_scheme", "'kfold'"),
        ({"cv": {"scheme": "kfold", "folds": 121}}, "too_many_folds", "120"),
        ({"cv": {"shuffle": False, "repeats": 3}}, "conflicting_fields", "Shuffle"),
        ({"cv": {"gap": 3}}, "not_applicable", "folds"),
        ({"cv": {"repeats": 10**9}}, "over_limit", "FOLDWISE_MAX_FITS"),
        (one("LogisticRegresion"), "unknown_estimator", "'LogisticRegression'"),
        (one("os.system"), "unknown_estimator", "/v1/catalog"),
        (one("RandomForestRegressor"), "wrong_task", "'RandomForestClassifier'"),
        (one(params={"maxiter": 5}), "unknown_parameter", "'max_iter'"),
        (one(params={"C": -1}), "invalid_parameter", "range"),
        (one(params={"C": True}), "invalid_parameter", "range"),
        (one(params={"class_weight": {"yess": 2}}), "unknown_label", "'yes'"),
        (one(params={"C": float("nan")}), "invalid_request", "errors"),
        (one(name="a\x00b"), "invalid_request", "errors"),
        (one(preprocessing={"impute": "none"}), "not_applicable", "median"),
        (one(preprocessing={"steps": [{"transformer": "pca"}]}), "unknown_transformer", "'PCA'"),
        (one(tune={"grid": {"c": [1]}}), "unknown_parameter", "'C'"),
        (one(tune={"grid": {"C": [1, "x"]}}), "invalid_parameter", "float"),
        (one(tune={"random": {"C": {"low": 0, "high": 1, "log": True}}}), "invalid_parameter", "bounds"),
        (one(tune={"grid": {"C": [1]}, "folds": 60}), "too_many_folds", "48"),
        (one(tune={"random": {"C": {"low": -(10**400), "high": 1.0}}}), "invalid_request", "errors"),
        (one(tune={"random": dict.fromkeys("abcdefg", (1,) * 1000)}), "over_limit", "range"),
        (one("MLPClassifier", params={"hidden_layer_sizes": [10**400, 1.5]}), "invalid_parameter", "array"),
        ({"features": []}, "no_features", "Name some"),
        ({"group": "count", "cv": {"repeats": 501}}, "over_limit", "FOLDWISE_MAX_GROUPED_REPEATS"),
        (one("MLPClassifier", params={"early_stopping": True}) | {"group": "count"}, "early_stopping_leaks", "Tune"),
        (one("SVC") | {"metrics": ["log_loss"]}, "metric_not_available", "estimator"),
        ({"metrics": ["acuracy"]}, "unknown_metric", "'accuracy'"),
        ({"metrics": ["neg_brier_score"]}, "unknown_metric", "'brier'"),
        ({"metrics": ["rmse"]}, "metric_not_suited", ""),
        ({"compare": {"test": "mcnemar"}}, "test_not_valid", "corrected_t"),
        ({"compare": {"test": "5x2_f"}}, "test_not_valid", "corrected_t"),
        ({"compare": {"baseline": "linaer"}}, "unknown_model", "'linear'"),
        (
            {"gate": {"challenger": "tree", "rules": [{"metric": "f1", "require": "better"}]}},
            "invalid_rule",
            "champion",
        ),
        ({"metadata": {"note": "\ud800"}}, "invalid_request", "errors"),
    ],
)
def test_a_bad_request_names_its_cause_and_fix_and_stores_nothing(api, shaky_dataset, change, code, hint):
    body = json.dumps({"dataset_id": shaky_dataset["id"], "target": "y"} | change)

    problem = refused(api.post("/v1/evaluations", content=body, headers={"Content-Type": "application/json"}))

    assert (problem["code"], hint in problem["remedy"]) == (code, True), problem
    assert problem["errors"][0]["field"]
    assert ok(api.get("/v1/evaluations", params={"dataset_id": shaky_dataset["id"]}))["data"] == []


@pytest.fixture(scope="module")
def shaky_dataset(embedded):
    return embedded.api.upload(mixed_table().assign(same=1))


def test_the_catalogue_lists_what_requests_may_name(api):
    catalog = ok(api.get("/v1/catalog"))

    tree = next(entry for entry in catalog["estimators"] if entry["name"] == "DecisionTreeClassifier")
    assert tree["parameters"]["properties"]["max_depth"]["anyOf"] == [
        {"type": "integer", "minimum": 1},
        {"type": "null"},
    ]
    assert {entry["name"]: entry["higher_is_better"] for entry in catalog["metrics"]}["log_loss"] is False
    assert {"duplicate_rows", "large_swing", "few_datasets"} <= {entry["code"] for entry in catalog["findings"]}
    assert catalog["limits"]["max_upload_bytes"] == 2 * 1024**3
