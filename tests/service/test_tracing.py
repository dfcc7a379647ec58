"""One trace runs from the caller's request through the units to the webhook, and holds nothing of the table."""

import sys

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from foldwise.infra.network import Network
from foldwise.infra.tracing import Tracing
from tests.support.api import WAIT, model, ok
from tests.support.deployment import Deployment
from tests.support.inprocess import in_process
from tests.support.receiver import Receiver
from tests.support.servers import wait_until

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
CALLER = "00f067aa0ba902b7"
SECRET = "confidential"
TABLE = {f"{SECRET}_column": range(40), "y": [f"{SECRET} yes", f"{SECRET} no"] * 20}


def spans_at(collector):
    spans = []
    for batch in collector.at("/v1/traces"):
        for of_resource in ExportTraceServiceRequest.FromString(batch.body).resource_spans:
            for of_scope in of_resource.scope_spans:
                spans.extend(of_scope.spans)
    return spans


def evaluate_with_a_webhook(api, receiver):
    """The receiver refuses the first attempt."""
    receiver.subscribe(api, f"/{SECRET}", replies=[500])
    dataset = api.upload(TABLE, missing_values=SECRET)
    models = [model("GaussianNB"), model("KNeighborsClassifier", n_neighbors=999)]
    request = {"dataset_id": dataset["id"], "target": "y", "models": models, "cv": {"folds": 2, "repeats": 1}}

    ok(api.post("/v1/evaluations", json=request, headers=WAIT | {"traceparent": f"00-{TRACE}-{CALLER}-01"}), 201)
    return receiver.at(f"/{SECRET}", count=2)


def assert_one_trace(collector, deliveries):
    def is_whole():
        names = [span.name for span in spans_at(collector)]
        return names.count("webhook delivery") == 2 and {"POST /v1/evaluations", "unit fit", "unit summary"} <= {*names}

    wait_until(is_whole, what="every span")
    spans = [span for span in spans_at(collector) if span.trace_id.hex() == TRACE]
    (request,) = [span for span in spans if span.parent_span_id.hex() == CALLER]
    children = [span for span in spans if span.parent_span_id == request.span_id]
    attempts = sorted((span for span in children if "webhook" in span.name), key=lambda span: span.start_time_unix_nano)

    assert request.name == "POST /v1/evaluations" and len(children) == len(spans) - 1
    assert {span.name for span in children} == {"unit fit", "unit summary", "webhook delivery"}
    assert [span.status.code == span.status.STATUS_CODE_ERROR for span in attempts] == [True, False]
    assert [sent.headers["traceparent"] for sent in deliveries] == [
        f"00-{TRACE}-{span.span_id.hex()}-01" for span in attempts
    ]

    everything = b"".join(batch.body for batch in collector.received)
    assert b"POST /v1/datasets" in everything
    assert SECRET.encode() not in everything and b"readyz" not in everything


def test_a_trace_runs_from_the_caller_to_the_webhook(tmp_path, monkeypatch):
    settings = {"webhook_allow": "127.0.0.1", "webhook_retry_seconds": 0.01}
    with Receiver() as collector, Receiver() as receiver:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
        with in_process(tmp_path, workers=1, network=Network(), **settings) as service:
            service.api.get("/readyz")
            deliveries = evaluate_with_a_webhook(service.api, receiver)
            wait_until(lambda: service.api.everything(deliveries_of(service.api))[0]["status"] == "succeeded")

        # The service has stopped before the first batch was due.
        assert_one_trace(collector, deliveries)


def deliveries_of(api):
    (webhook,) = api.everything("/v1/webhooks")
    return f"/v1/webhooks/{webhook['id']}/deliveries"


def test_a_trace_crosses_from_an_api_to_a_celery_worker(tmp_path, postgres, redis):
    settings = {"webhook_allow": "127.0.0.1", "webhook_retry_seconds": 0.01}
    with Receiver() as collector, Receiver() as receiver:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": "100"}
        with Deployment(tmp_path, postgres=postgres, redis=redis, slots=1, env=env, **settings) as cluster:
            assert_one_trace(collector, evaluate_with_a_webhook(cluster.api, receiver))


def test_traces_are_off_without_an_endpoint(monkeypatch, caplog):
    monkeypatch.delenv("OTEL_EXPORTER_OTLP_ENDPOINT", raising=False)

    assert Tracing.from_environment().provider is None and not caplog.text


@pytest.mark.parametrize(("protocol", "words"), [("grpc", "only as http/protobuf"), ("", "install the extra")])
def test_the_log_says_why_traces_cannot_be_sent(monkeypatch, caplog, protocol, words):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
    monkeypatch.setitem(sys.modules, "foldwise.infra.trace_export", None)

    assert Tracing.from_environment().provider is None and words in caplog.text
