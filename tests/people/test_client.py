"""The Python client, against the real service."""

import base64
import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import httpx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import standardwebhooks
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import foldwise
from foldwise_client import connection
from tests.support import referee
from tests.support.inprocess import in_process
from tests.support.tables import mixed_table

QUICK = {"folds": 3, "repeats": 2}
SECRET = "whsec_" + base64.b64encode(b"k" * 32).decode()
EVENT = json.dumps({"type": "evaluation.succeeded", "timestamp": "2030-01-01T00:00:00Z", "data": {"id": "ev_1"}})


@pytest.fixture
def idle(tmp_path):
    with in_process(tmp_path) as service, foldwise.Client(service.url, api_key="") as client:
        yield client


def test_a_frame_and_an_estimator_object_give_scikit_learns_scores(client):
    wine = load_wine(as_frame=True)

    evaluation = client.evaluate(wine.frame, "target", models=[GaussianNB(var_smoothing=1e-3)], cv=QUICK)

    folds = RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0)
    expected = cross_val_score(GaussianNB(var_smoothing=1e-3), wine.data, wine.target, cv=folds)
    assert list(client.folds(evaluation).accuracy) == pytest.approx(expected)
    assert client.scores(evaluation).set_index("metric").loc["accuracy", "mean"] == pytest.approx(expected.mean())
    assert f"{expected.mean():.3f}" in evaluation.summary


def test_only_parameters_that_matter_are_sent(idle):
    forest = RandomForestClassifier(np.int64(7), n_jobs=-1, verbose=2, class_weight={"yes": 2}, max_depth=None)
    tuned = {"estimator": LogisticRegression(max_iter=50), "tune": {"grid": {"C": np.array([0.5, 2])}}}

    sent = idle.preview(mixed_table(), "y", models={"forest": forest, "tuned": tuned}).request["models"]

    assert sent[0]["params"] == {"n_estimators": 7, "class_weight": {"yes": 2}}
    assert (sent[1]["name"], sent[1]["params"], sent[1]["tune"]["grid"]) == ("tuned", {"max_iter": 50}, {"C": [0.5, 2]})


@pytest.mark.parametrize(
    "model", [make_pipeline(FunctionTransformer(lambda x: x), GaussianNB()), type("GaussianNB", (GaussianNB,), {})()]
)
def test_an_object_outside_the_catalogue_is_refused_before_any_upload(idle, model):
    with pytest.raises(foldwise.FoldwiseError) as refusal:
        idle.submit(mixed_table(), "y", models=[model])

    assert "External" in refusal.value.remedy and list(idle.datasets()) == []


def test_a_frames_types_survive_the_upload(client):
    frame = pd.DataFrame(
        {"zip": pd.Categorical(["10", "20", "10"]), 7: [0.1, 1 / 3, None], "mixed": ["a", 1, None]}, index=[9, 4, 2]
    ).assign(day=pd.to_datetime(["2024-02-01", "2024-03-01", "2024-01-02"]))

    dataset = client.upload(frame)

    kinds = {"zip": "category", "7": "number", "mixed": "category", "day": "datetime"}
    assert {column.name: column.type for column in dataset.columns} == kinds
    assert client.data(dataset)["7"][1] == 1 / 3


def test_an_outside_pipeline_scores_as_the_same_model_does_inside(client):
    table = mixed_table(1).rename(columns={"count": "row"})
    outside = foldwise.External(referee.pipeline(table.drop(columns="y"), LogisticRegression(), scale=True))

    evaluation = client.evaluate(table, "y", models={"in": LogisticRegression(), "../out": outside}, cv=QUICK)

    folds = client.folds(evaluation).set_index("model")[["roc_auc", "accuracy", "log_loss"]]
    assert folds.loc["../out"].to_numpy() == pytest.approx(folds.loc["in"].to_numpy(), abs=1e-9)


def test_polars_goes_in_and_comes_out_and_any_object_can_be_trained(embedded):
    class Mean:
        def fit(self, features, target, sample_weight):
            self.mean = np.average(target, weights=sample_weight)

        def predict(self, features):
            return [self.mean] * len(features)

    table = pl.from_pandas(mixed_table(2, classes=0))
    models = {"dummy": "DummyRegressor", "mine": foldwise.External(Mean()), "ridge": Ridge()}
    with foldwise.Client(embedded.url, frames="polars") as client:
        folds = client.folds(client.evaluate(table, "y", models=models, weight="count", cv=QUICK))

    assert folds.filter(model="mine")["rmse"].to_list() == pytest.approx(folds.filter(model="dummy")["rmse"].to_list())


def test_a_lost_reply_is_retried_without_repeating_the_work(idle, monkeypatch):
    deliver, tries = httpx.HTTPTransport.handle_request, []

    def lose_every_other_reply(transport, request):
        reply = deliver(transport, request)
        tries.append(request.method)
        if len(tries) % 2:
            reply.close()
            raise httpx.ReadError("The connection was reset")
        return reply

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", lose_every_other_reply)
    monkeypatch.setattr(connection, "FIRST_PAUSE_SECONDS", 0)
    evaluation = idle.submit(mixed_table(), "y")

    assert tries == ["POST"] * 4
    assert [one.id for one in idle.evaluations()] == [evaluation.id]
    assert [one.rows for one in idle.datasets()] == [120]


def test_a_rerun_with_the_callers_own_key_gets_the_same_evaluation(idle):
    first, again, other = (idle.submit(mixed_table(), "y", idempotency_key=key) for key in ("a", "a", "b"))

    assert first.id == again.id != other.id


def test_lists_are_followed_past_their_first_page(client):
    table = mixed_table(3, rows=1001, classes=0)

    evaluation = client.evaluate(table, "y", models=["Ridge"], features=["a"], cv={"scheme": "leave_one_out"})

    assert list(client.folds(evaluation).fold) == list(range(1001))


def test_a_wait_can_time_out_and_the_evaluation_be_canceled(idle, capsys):
    evaluation = idle.submit(mixed_table(), "y", metadata={"run": 7}, cv=QUICK, models=["GaussianNB"])

    with pytest.raises(foldwise.FoldwiseError, match="0 of 6 fits"):
        idle.wait(evaluation, timeout=0, progress=True)

    assert "0/6" in capsys.readouterr().err
    assert idle.cancel(evaluation.id).status == "canceled"
    assert [len(list(idle.evaluations(metadata={"run": run}))) for run in (7, 8)] == [1, 0]


def test_an_evaluation_whose_models_all_fail_raises_with_the_cause(client):
    model = {"estimator": "KNeighborsClassifier", "params": {"n_neighbors": 999}}

    with pytest.raises(foldwise.FoldwiseError, match="n_neighbors") as failure:
        client.evaluate(mixed_table(), "y", models=[model], cv=QUICK)

    assert failure.value.code == "evaluation_failed"


def test_evaluations_are_ranked_across_datasets_and_then_deleted(client):
    models = {"guess": "DummyClassifier", "linear": "LogisticRegression"}
    evaluations = [client.evaluate(mixed_table(seed), "y", models=models, cv=QUICK) for seed in (31, 32)]

    ranking = client.rank(evaluations)
    client.delete_evaluation(evaluations[0])
    client.delete_dataset(gone := evaluations[0].request["dataset_id"])

    assert {model.name: model.mean_rank for model in ranking.models} == {"linear": 1, "guess": 2}
    assert "linear (1.00)" in client.report(ranking) and "LogisticRegression" in client.script(evaluations[1])
    assert gone not in [dataset.id for dataset in client.datasets()]


def test_the_star_is_explained_only_where_there_is_one(client):
    alone = client.evaluate(mixed_table(), "y", models=["GaussianNB"], cv=QUICK)
    rivals = client.evaluate(mixed_table(), "y", models=["GaussianNB", "DummyClassifier"], cv=QUICK)

    assert "*" not in str(alone)
    assert "1*" in str(rivals) and "* could be best." in str(rivals)


def test_markup_in_a_name_stays_text_in_a_notebook_and_a_terminal(client):
    evaluation = client.evaluate(mixed_table(), "y", models={"<i>[red]\x1b[2J": "GaussianNB"}, cv=QUICK)

    assert "&lt;i&gt;[red]" in evaluation._repr_html_() and "<i>" not in evaluation._repr_html_()
    assert "<i>[red]\\x1b[2J" in str(evaluation) and "\x1b" not in str(evaluation) + repr(evaluation)


def signed(secret=SECRET, age=0):
    sent = datetime.now(UTC) - timedelta(seconds=age)
    signature = standardwebhooks.Webhook(secret).sign("msg_1", sent, EVENT)
    return {"Webhook-Id": "msg_1", "Webhook-Timestamp": str(int(sent.timestamp())), "Webhook-Signature": signature}


def test_a_delivery_signed_by_the_reference_library_is_accepted_among_other_signatures():
    headers = signed()
    headers["Webhook-Signature"] = f"v1,b2xk {headers['Webhook-Signature']}"

    assert foldwise.verify_webhook(EVENT.encode(), headers, SECRET).data.id == "ev_1"


@pytest.mark.parametrize(
    ("body", "headers", "code"),
    [
        (EVENT + " ", signed, "invalid_signature"),
        (EVENT, lambda: signed() | {"Webhook-Id": "msg_é"}, "invalid_signature"),
        (EVENT, lambda: signed(base64.b64encode(b"other").decode()), "invalid_signature"),
        (EVENT, dict, "invalid_signature"),
        (EVENT, lambda: signed(age=600), "stale_delivery"),
        (EVENT, lambda: signed(age=-600), "stale_delivery"),
    ],
)
def test_a_changed_or_replayed_delivery_is_refused(body, headers, code):
    with pytest.raises(foldwise.FoldwiseError) as refusal:
        foldwise.verify_webhook(body, headers(), SECRET)

    assert refusal.value.code == code


def test_the_client_and_the_help_load_no_server_library():
    code = "import sys; from foldwise import *; import foldwise.cli.main as cli, atexit\n"
    code += "atexit.register(lambda: print(*sys.modules)); cli.main(['evaluate', '--help'])"

    words = set(subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split())

    assert {"--target", "foldwise_client.client"} <= words
    assert not words & {"sklearn", "numpy", "pandas", "polars", "pyarrow", "fastapi", "sqlalchemy", "celery", "duckdb"}
