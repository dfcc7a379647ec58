"""Deliveries to a real receiver on loopback, verified by the Standard Webhooks library."""

import ssl
import subprocess
import time
from datetime import datetime
from email.utils import formatdate

import httpx
import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from foldwise.infra.network import Network
from tests.support.api import model, ok, refused
from tests.support.inprocess import in_process
from tests.support.receiver import HANG, Receiver
from tests.support.servers import required, wait_until
from tests.support.tables import mixed_table

SMALL = {"models": [model("GaussianNB", "bayes")], "cv": {"repeats": 1}}


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def service(request, tmp_path_factory):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
    settings = {"database_url": url, "webhook_allow": "127.0.0.0/8", "webhook_retry_seconds": 0.02}
    with in_process(tmp_path_factory.mktemp("hooks"), network=Network(), **settings) as service:
        yield service


@pytest.fixture
def caller(service, request):
    """In a project of its own, where evaluations stay queued."""
    with service.caller(f"p{abs(hash(request.node.name))}") as api:
        yield api


def send_test(api, webhook):
    return ok(api.post(f"/v1/webhooks/{webhook['id']}/test"), 202)


def settled(api, delivery):
    path = f"/v1/webhooks/{delivery['webhook_id']}/deliveries/{delivery['id']}"
    return wait_until(lambda: (found := ok(api.get(path)))["status"] != "pending" and found)


def cancel_one(api):
    evaluation = ok(api.submit(mixed_table(), "y", **SMALL), 202)
    return ok(api.post(f"/v1/evaluations/{evaluation['id']}/cancel"))


def test_a_finished_evaluation_sends_one_signed_event_with_its_summary_and_gate(both, receiver):
    webhook = receiver.subscribe(both)
    gate = {"challenger": "bayes", "rules": [{"metric": "roc_auc", "require": "at_least", "value": 0.999}]}
    evaluation = both.evaluate(mixed_table(), "y", **SMALL, gate=gate, metadata={"run": "zürich <1>"})

    [received] = receiver.about(evaluation)
    both.delete(f"/v1/webhooks/{webhook['id']}")

    event = Webhook(webhook["secret"]).verify(received.body, received.headers)
    assert event["type"] == "evaluation.succeeded" and datetime.fromisoformat(event["timestamp"]).tzinfo
    assert event["data"] == {
        "id": evaluation["id"],
        "status": "succeeded",
        "metadata": {"run": "zürich <1>"},
        "summary": evaluation["result"]["summary"],
        "gate": evaluation["result"]["gate"],
    }
    assert event["data"]["gate"]["passed"] is False


def test_failing_and_awaiting_predictions_are_events_too(api, receiver):
    webhook = receiver.subscribe(api)
    failed = api.evaluate(mixed_table(), "y", models=[model("MultinomialNB")], cv={"repeats": 1}, status="failed")
    awaiting = api.evaluate(mixed_table(), "y", models=[{"name": "x", "external": True}], status="awaiting_predictions")

    kinds = [receiver.about(one)[0].event["type"] for one in (failed, awaiting)]
    api.delete(f"/v1/webhooks/{webhook['id']}")

    assert kinds == ["evaluation.failed", "evaluation.awaiting_predictions"]


def test_a_webhook_gets_only_its_own_projects_events_of_the_kinds_it_chose(service, caller, receiver):
    stranger = service.caller("stranger")
    foreign = receiver.subscribe(stranger, "/foreign")
    choosy = receiver.subscribe(caller, "/choosy", events=["evaluation.succeeded"])
    receiver.subscribe(caller)

    [received] = receiver.about(cancel_one(caller))

    assert (received.path, received.event["type"]) == ("/", "evaluation.canceled")
    assert caller.everything(f"/v1/webhooks/{choosy['id']}/deliveries") == []
    assert stranger.everything(f"/v1/webhooks/{foreign['id']}/deliveries") == []


def test_retries_keep_the_id_and_the_body_and_every_attempt_is_logged(caller, receiver):
    webhook = receiver.subscribe(caller, replies=[500, (307, {"Location": f"{receiver.url}/elsewhere"})])

    delivery = settled(caller, send_test(caller, webhook))

    assert delivery["status"] == "succeeded"
    assert [attempt["status_code"] for attempt in delivery["attempts"]] == [500, 307, 204]
    assert [(one.path, one.id) for one in receiver.received] == [("/", delivery["event_id"])] * 3
    assert [Webhook(webhook["secret"]).verify(one.body, one.headers) for one in receiver.received] == [
        delivery["body"]
    ] * 3


@pytest.mark.parametrize("spell", [lambda: "3600", lambda: formatdate(time.time() + 3600, usegmt=True)])
def test_retry_after_puts_off_the_retry_and_the_receivers_other_deliveries(caller, receiver, spell):
    busy = receiver.subscribe(caller, "/busy", replies=[(503, {"Retry-After": spell()})])
    path = f"/v1/webhooks/{busy['id']}/deliveries"
    send_test(caller, busy)
    [first] = wait_until(lambda: [one for one in caller.everything(path) if one["attempts"]])

    calm = receiver.subscribe(caller, "/calm")
    cancel_one(caller)
    settled(caller, send_test(caller, calm))

    assert datetime.fromisoformat(first["next_attempt_at"]).timestamp() == pytest.approx(time.time() + 3600, abs=60)
    assert len(receiver.at("/calm", 2)) == 2 and len(receiver.at("/busy")) == 1
    assert len(caller.everything(path, status="pending")) == 2


def test_a_410_disables_the_webhook_until_it_is_enabled_and_replayed(caller, receiver):
    webhook = receiver.subscribe(caller, replies=[410])
    path = f"/v1/webhooks/{webhook['id']}"
    gone = settled(caller, send_test(caller, webhook))
    cancel_one(caller)

    assert (gone["status"], ok(caller.get(path))["status"]) == ("failed", "disabled")
    assert caller.everything(f"{path}/deliveries") == [gone]
    assert refused(caller.post(f"{path}/test"), 409)["code"] == "webhook_disabled"

    ok(caller.post(f"{path}/enable"))
    replayed = settled(caller, ok(caller.post(f"{path}/deliveries/{gone['id']}/replay"), 202))

    first, second = receiver.received
    assert replayed["status"] == "succeeded" and (second.id, second.body) == (first.id, first.body)


def test_after_a_rotation_the_old_secret_verifies_only_during_the_overlap(caller, receiver):
    webhook = receiver.subscribe(caller)
    path = f"/v1/webhooks/{webhook['id']}"
    second = ok(caller.post(f"{path}/rotate"))["secret"]
    settled(caller, send_test(caller, webhook))
    third = ok(caller.post(f"{path}/rotate", json={"overlap_seconds": 0}))["secret"]
    settled(caller, send_test(caller, webhook))

    during, after = receiver.received
    for secret, received in [(webhook["secret"], during), (second, during), (third, after)]:
        assert Webhook(secret).verify(received.body, received.headers)["type"] == "webhook.test"
    with pytest.raises(WebhookVerificationError):
        Webhook(second).verify(after.body, after.headers)
    assert "whsec_" not in caller.get(path).text + caller.get("/v1/webhooks").text


def test_a_hanging_receiver_holds_four_connections_and_delays_no_other(caller, receiver):
    hanging = receiver.subscribe(caller, "/hanging", replies=[HANG] * 12)
    for _ in range(12):
        send_test(caller, hanging)
    receiver.at("/hanging", 4)

    assert settled(caller, send_test(caller, receiver.subscribe(caller)))["status"] == "succeeded"
    assert len(receiver.at("/hanging")) == 4
    assert not any(one["attempts"] for one in caller.everything(f"/v1/webhooks/{hanging['id']}/deliveries"))
    assert caller.delete(f"/v1/webhooks/{hanging['id']}").status_code == 204


@pytest.mark.full
def test_a_silent_receiver_times_out_and_a_delivery_is_given_up_after_twelve_attempts(tmp_path, receiver):
    settings = {"webhook_allow": "127.0.0.1", "webhook_retry_seconds": 1e-6, "webhook_timeout_seconds": 1}
    with in_process(tmp_path, network=Network(), **settings) as service:
        webhook = receiver.subscribe(service.api, replies=[HANG, *[500] * 20])
        delivery = settled(service.api, send_test(service.api, webhook))

    assert (delivery["status"], len(delivery["attempts"]), delivery["next_attempt_at"]) == ("failed", 12, None)
    assert delivery["attempts"][0]["error"]["code"] == "timeout"


def test_a_shutdown_hands_an_attempt_back_for_the_next_start(tmp_path, receiver):
    settings = {"network": Network(), "webhook_allow": "127.0.0.1", "webhook_timeout_seconds": 600}
    with in_process(tmp_path, **settings) as service:
        delivery = send_test(service.api, receiver.subscribe(service.api, replies=[HANG]))
        receiver.at("/")
    with in_process(tmp_path, **settings) as service:
        assert [attempt["status_code"] for attempt in settled(service.api, delivery)["attempts"]] == [204]


@pytest.mark.full
def test_a_pinned_https_connection_checks_the_certificate_against_the_name(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    options = [
        "req",
        "-x509",
        "-nodes",
        "-newkey",
        "rsa:2048",
        "-subj",
        "/CN=right.test",
        "-addext",
        "subjectAltName=DNS:right.test",
    ]
    subprocess.run(
        [required("openssl"), *options, "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    served, trusted = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context(cafile=certificate)
    served.load_cert_chain(certificate, key)

    async def resolve(_):
        return ["127.0.0.1"]

    network = Network(resolve, lambda: httpx.AsyncHTTPTransport(verify=trusted))
    settings = {"webhook_allow": "127.0.0.1", "webhook_retry_seconds": 1e-6}
    with Receiver(served) as receiver, in_process(tmp_path, network=network, **settings) as service:
        urls = [f"https://{name}:{receiver.server_port}/" for name in ("right.test", "wrong.test")]
        webhooks = [ok(service.api.post("/v1/webhooks", json={"url": url}), 201) for url in urls]
        right, wrong = (settled(service.api, send_test(service.api, webhook)) for webhook in webhooks)

    assert (right["status"], wrong["attempts"][0]["error"]["code"]) == ("succeeded", "untrusted_certificate")
    assert [one.headers["host"] for one in receiver.received] == [f"right.test:{receiver.server_port}"]
