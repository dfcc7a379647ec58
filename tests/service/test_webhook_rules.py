"""Where deliveries may go, and when. The resolver and the transport are fakes, so nothing is sent."""

from collections import Counter
from itertools import chain, repeat

import httpx
import pytest

from foldwise.infra.database import now
from foldwise.infra.services import Services
from foldwise.infra.settings import Settings
from foldwise.webhooks import deliveries, outbox
from foldwise.webhooks import service as webhooks
from foldwise.webhooks.sending import Answer
from foldwise.webhooks.tables import DeliveryRow
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.webhooks import WebhookRequest
from foldwise_migrations.runner import migrate
from tests.support.api import ok, refused
from tests.support.inprocess import in_process
from tests.support.servers import wait_until

PUBLIC, OTHER_PUBLIC = "93.184.216.34", "2606:2800:220:1::1"
PRIVATE = [
    *("127.0.0.1", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "224.0.0.1"),
    *("::1", "::", "fe80::1", "fd00::1", "fec0::1", "ff0e::1"),
    *("::ffff:10.0.0.1", "::a00:1", "64:ff9b::a00:1", "2002:a00:1::"),
]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with in_process(tmp_path_factory.mktemp("rules"), webhook_allow="CI.test, 10.9.0.0/16") as service:
        yield service


def create(service, url, **more):
    return service.api.post("/v1/webhooks", json={"url": url, **more})


def first_attempt(service, url):
    path = f"/v1/webhooks/{ok(create(service, url), 201)['id']}"
    service.fake.requests.clear()
    ok(service.api.post(f"{path}/test"), 202)
    attempts = wait_until(lambda: service.api.everything(f"{path}/deliveries")[0]["attempts"])
    service.api.delete(path)
    return attempts[0]


@pytest.mark.parametrize("address", PRIVATE)
def test_a_private_address_is_refused_as_itself_or_among_a_names_answers(service, address):
    service.fake.names["mixed.test"] = [PUBLIC, address]

    for host in (f"[{address}]" if ":" in address else address, "mixed.test"):
        problem = refused(create(service, f"http://{host}/hook"))
        assert problem["code"] == "destination_refused" and "FOLDWISE_WEBHOOK_ALLOW" in problem["remedy"]


@pytest.mark.parametrize("host", ["ci.test", "10.9.3.4", "inside.test"])
def test_listed_hosts_and_networks_are_reached(service, host):
    service.fake.names |= {"ci.test": ["192.168.0.7"], "inside.test": ["10.9.0.1"]}

    assert first_attempt(service, f"http://{host}/")["status_code"] == 204


def test_the_request_goes_to_the_checked_address_under_the_original_name(service):
    answers = chain([[PUBLIC], [PUBLIC]], repeat(["10.0.0.1"]))
    service.fake.names["shifty.test"] = lambda: next(answers)

    first_attempt(service, "https://shifty.test:8443/hook?token=1")

    [request] = service.fake.requests
    assert str(request.url) == f"https://{PUBLIC}:8443/hook?token=1"
    assert (request.headers["host"], request.extensions["sni_hostname"]) == ("shifty.test:8443", "shifty.test")


def test_a_name_that_turns_private_after_it_was_accepted_gets_no_request(service):
    answers = chain([[PUBLIC]], repeat(["10.0.0.1"]))
    service.fake.names["turncoat.test"] = lambda: next(answers)

    error = first_attempt(service, "https://turncoat.test/")["error"]

    assert error["code"] == "destination_refused" and "FOLDWISE_WEBHOOK_ALLOW" in error["message"]
    assert service.fake.requests == []


def test_the_next_address_is_tried_when_one_takes_no_connection(service, monkeypatch):
    def answer(request):
        if request.url.host == OTHER_PUBLIC:
            raise httpx.ConnectError("unreachable")
        return httpx.Response(200)

    monkeypatch.setattr(service.fake, "answer", answer)
    service.fake.names["dual.test"] = [OTHER_PUBLIC, PUBLIC]

    assert first_attempt(service, "https://dual.test/")["status_code"] == 200
    assert [request.url.host for request in service.fake.requests] == [OTHER_PUBLIC, PUBLIC]


def test_a_name_with_no_address_is_accepted_and_its_attempts_say_so(service):
    assert first_attempt(service, "https://later.test/")["error"]["code"] == "unknown_host"


@pytest.mark.parametrize(
    "url", ["", "ftp://a.test/", "http://", "/hook", "http://u:p@a.test/", "http://a.test:99999/", "http://a..test/"]
)
def test_a_url_that_cannot_be_used_is_refused(service, url):
    assert refused(create(service, url))["code"] == "invalid_url"


def test_a_misspelt_event_is_refused_with_the_nearest_name(service):
    problem = refused(create(service, "https://a.test/", events=["evaluation.cancelled"]))

    assert "'evaluation.canceled'" in problem["remedy"]


@pytest.fixture
def idle(tmp_path):
    """A webhook in a database that no courier serves."""
    services = Services.of(Settings(data_dir=tmp_path, database_url=None, broker_url=None))
    migrate(services.database)
    with services.database.write() as db:
        webhook = webhooks.create(services, db, "p", WebhookRequest(url="https://a.test/"))
    return services, webhook


def test_an_event_is_lost_with_the_transaction_that_caused_it(idle):
    services, _ = idle

    def change_state(*, then_fail):
        with services.database.write() as db:
            outbox.emit(services, db, "p", "evaluation.failed", {"kept": not then_fail})
            db.flush()
            if then_fail:
                raise RuntimeError

    change_state(then_fail=False)
    with pytest.raises(RuntimeError):
        change_state(then_fail=True)

    with services.database.read() as db:
        assert [webhooks.delivery_view(row).body["data"] for row in db.query(DeliveryRow)] == [{"kept": True}]


def test_retries_back_off_with_jitter_from_five_seconds_over_three_days(idle):
    services, webhook = idle
    failure = Answer(500, Reason(code="rejected", message="No."))

    def gaps(db):
        row = db.get(DeliveryRow, webhooks.send_test(services, db, webhook))
        while row.status == "pending":
            row.next_attempt_at = now(db)
            [outgoing] = deliveries.claim(db, services.settings, Counter({webhook.id: 1}))
            deliveries.record(db, services.settings, outgoing, failure, 0)
            if row.next_attempt_at:
                yield (row.next_attempt_at - now(db)).total_seconds()

    with services.database.write() as db:
        first, second = list(gaps(db)), list(gaps(db))

    assert 3.5 < first[0] <= 6 and first[:8] == sorted(first[:8])
    assert 2.5 < sum(first) / 86_400 < 3.8
    assert max(abs(one - other) for one, other in zip(first, second, strict=True)) > 10
