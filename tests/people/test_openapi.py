"""The OpenAPI document: it is current, its examples run, and a standard generator makes a working client from it."""

import importlib
import json
import re
from urllib.parse import parse_qsl, urlsplit

import jsonschema_rs
import openapi_generator_cli
import pytest
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB

from foldwise.infra.network import Network
from tests.support.api import WAIT, ok
from tests.support.inprocess import in_process
from tests.support.openapi import COMMITTED
from tests.support.receiver import Receiver
from tests.support.tables import mixed_table


def test_the_committed_document_is_the_one_that_is_served(api):
    assert json.loads(COMMITTED.read_text()) == ok(api.get("/openapi.json")), "Run: python -m tests.support.openapi"


def test_a_field_of_a_request_has_its_default_in_words_so_that_typescript_leaves_it_optional(api):
    schemas = ok(api.get("/openapi.json"))["components"]["schemas"]
    requests = {name: schema for name, schema in schemas.items() if schema.get("additionalProperties") is False}

    with_keyword = [name for name, schema in requests.items() if '"default":' in json.dumps(schema)]

    assert {"EvaluationRequest", "Tune", "RotationRequest"} <= requests.keys() and not with_keyword
    assert schemas["Compare"]["properties"]["alpha"]["description"].endswith("Default: `0.05`.")
    assert schemas["ModelResult"]["properties"]["external"]["default"] is False


def test_deliveries_are_as_the_document_describes_them(tmp_path):
    with in_process(tmp_path, webhook_allow="127.0.0.1", network=Network()) as service, Receiver() as receiver:
        api = service.api
        document = ok(api.get("/openapi.json"))
        webhook = receiver.subscribe(api)
        api.post(f"/v1/webhooks/{webhook['id']}/test")
        waiting = ok(api.submit(mixed_table(), "y", models=[{"external": True}]), 201, 202)
        api.post(f"/v1/evaluations/{waiting['id']}/cancel")
        deliveries = receiver.at(count=3)

    assert set(webhook["events"]) < document["webhooks"].keys()
    for delivery in deliveries:
        operation = document["webhooks"][delivery.event["type"]]["post"]
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        jsonschema_rs.validate(schema | {"components": document["components"]}, delivery.event)
        assert delivery.event["data"].keys() == document["components"]["schemas"]["EventData"]["properties"].keys()
        signing_headers = {name for name in delivery.headers if name.startswith("webhook-")}
        assert signing_headers == {parameter["name"] for parameter in operation["parameters"]}


@pytest.mark.full
def test_a_generated_client_runs_the_main_job(embedded, tmp_path, monkeypatch):
    (document := tmp_path / "openapi.json").write_bytes(embedded.api.get("/openapi.json").content)
    only = "apis,models,supportingFiles,apiTests=false,apiDocs=false,modelTests=false,modelDocs=false"
    # A short run ends sooner without Java's optimising compiler.
    monkeypatch.setenv("JAVA_OPTS", "-XX:TieredStopAtLevel=1")
    arguments = ["generate", "-g", "python", "-i", str(document), "-o", str(tmp_path), "--global-property", only]
    assert openapi_generator_cli.run(arguments).returncode == 0
    monkeypatch.syspath_prepend(tmp_path)
    generated = importlib.import_module("openapi_client")
    table = mixed_table(gaps=False).drop(columns="colour")

    connection = generated.ApiClient(generated.Configuration(embedded.url))
    dataset = generated.DatasetsApi(connection).upload_dataset(body=table.to_csv(index=False))
    request = generated.EvaluationRequest(dataset_id=dataset.id, target="y", models=[{"estimator": "GaussianNB"}])
    evaluations = generated.EvaluationsApi(connection)
    evaluation = evaluations.get_evaluation(evaluations.create_evaluation(request).id, prefer="wait=60")

    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=10, random_state=0)
    expected = cross_val_score(GaussianNB(), table.drop(columns="y").to_numpy(), table.y, cv=folds).mean()
    assert evaluation.result.models[0].scores["accuracy"].mean == pytest.approx(expected)


class Reader:
    """Tries each example as a person would, putting earlier replies' ids where the examples ask for them."""

    def __init__(self, api):
        self.api, self.ids, self.link = api, {}, {}
        paths = ok(api.get("/openapi.json"))["paths"]
        self.operations = {one["operationId"]: (verb, path, one) for path in paths for verb, one in paths[path].items()}

    def example(self, name):
        kind, media = next(iter(self.operations[name][2]["requestBody"]["content"].items()))
        return kind, media["example"] if "example" in media else json.dumps(media["schema"]["examples"][0])

    def filled(self, text):
        return re.sub(r"\b[a-z]+_(from|on)_\w+", lambda found: self.ids[found[0]], text)

    def send(self, name, body=None, **ids):
        verb, path, operation = self.operations[name]
        parameters = [one for one in operation.get("parameters", []) if "examples" in one["schema"]]
        values = {one["name"]: self.filled(one["schema"]["examples"][0]) for one in parameters} | ids
        query = {one["name"]: values[one["name"]] for one in parameters if one["in"] == "query"}
        kind, example = self.example(name) if "requestBody" in operation else ("text/plain", "")
        reply = self.api.request(
            verb,
            path.format(**values),
            params=self.link if "shared" in path else query,
            content=self.filled(body or example),
            headers=WAIT | {"Content-Type": kind},
        )
        assert reply.is_success and str(reply.status_code) in operation["responses"], f"{name}: {reply.text}"
        return reply

    def variant(self, **changes):
        body = json.loads(self.example("create_evaluation")[1]) | changes
        return self.send("create_evaluation", json.dumps(body)).json()["id"]


GIVES = {
    "upload_dataset": "ds_from_the_upload",
    "create_evaluation": "ev_from_the_submission",
    "create_comparison": "cmp_from_the_comparison",
    "create_ranking": "rk_from_the_ranking",
    "create_webhook": "wh_from_its_creation",
    "test_webhook": "dl_from_the_test",
}


@pytest.mark.full
def test_every_routes_example_runs_in_order(tmp_path):
    with in_process(tmp_path, workers=1) as service:
        reader, waiting = Reader(service.api), {"models": [{"name": "production", "external": True}]}
        deletions = [name for name, (verb, *_) in reader.operations.items() if verb == "delete"]
        for name in (name for name in reader.operations if name not in deletions):
            if name == "cancel_evaluation":
                spare = reader.variant(**waiting)
                assert reader.send(name, evaluation_id=spare).json()["status"] == "canceled"
            elif name == "put_predictions":
                outside = reader.variant(**waiting)
                body = completed(reader.example(name)[1], service.api.frame({"id": outside}, "splits"))
                assert reader.send(name, body, evaluation_id=outside).json()["status"] == "succeeded"
            elif name in ("get_final_predictions", "get_fitted_model"):
                final = {"final_fit": {"test_dataset_id": reader.ids[GIVES["upload_dataset"]]}}
                reader.send(name, evaluation_id=(tested := reader.variant(analyses=final)))
                reader.send("delete_evaluation", evaluation_id=tested)
            elif name == "create_ranking":
                other = reader.send("upload_dataset", reader.example("upload_dataset")[1] + "3,3,maths,no\n").json()
                reader.ids["ev_on_another_dataset"] = reader.variant(dataset_id=other["id"])
                reader.ids[GIVES[name]] = reader.send(name).json()["id"]
            elif name == "create_evaluation_report_link":
                link = urlsplit(reader.send(name).json()["url"])
                reader.ids["ev_from_the_link"], reader.link = link.path.split("/")[-1], dict(parse_qsl(link.query))
            elif name in GIVES:
                reader.ids[GIVES[name]] = reader.send(name).json()["id"]
            else:
                reader.send(name)
        for evaluation_id in (spare, outside):
            reader.send("delete_evaluation", evaluation_id=evaluation_id)
        for name in reversed(deletions):
            reader.send(name)

        assert [one["id"] for one in service.api.everything("/v1/datasets")] == [other["id"]]


def completed(example, splits):
    """The example shows a file's first lines."""
    rest = splits[(splits.repeat > 0) | (splits.row > example.count("\n") - 2)]
    return example + "".join(f"{one.row},{one.repeat},{one.fold},no,0.5,0.5\n" for one in rest.itertuples())
