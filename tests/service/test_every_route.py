"""Walks and fuzzes whatever the OpenAPI document lists, so a new route is covered as soon as it exists."""

import json
import re

import pytest

from foldwise.web import examples
from tests.support.api import ok, refused
from tests.support.inprocess import in_process
from tests.support.tables import mixed_table

KEYLESS = {"/healthz", "/readyz", "/metrics"}
SIGNED = "/v1/shared/"
FUZZED_EXAMPLES = 12


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with in_process(tmp_path_factory.mktemp("routes"), workers=1, max_wait_seconds=120, max_fits=400) as service:
        service.fake.names["receiver.test"] = ["93.184.216.34"]
        yield service


@pytest.fixture(scope="module")
def document(service):
    return ok(service.api.get("/openapi.json"))


def furnish(api):
    """One of everything, as the values of path parameters and of the examples' placeholders."""
    webhook = ok(api.post("/v1/webhooks", json={"url": "https://receiver.test/"}), 201)
    request = {name: examples.EVALUATION[name] for name in ("models", "metrics")} | {"cv": {"folds": 2, "repeats": 2}}
    dataset = api.upload(examples.TABLE.encode())
    final = {"final_fit": {"test_dataset_id": dataset["id"]}}
    first, second = (
        api.evaluate(dataset, "passed", analyses=final, **request),
        api.evaluate(mixed_table(), "y", **request),
    )
    ranking = ok(api.post("/v1/rankings", json={"evaluation_ids": [first["id"], second["id"]]}), 201)
    return {
        "dataset_id": dataset["id"],
        "evaluation_id": first["id"],
        "comparison_id": first["result"]["comparisons"][0]["id"],
        "ranking_id": ranking["id"],
        "webhook_id": webhook["id"],
        "delivery_id": api.everything(f"/v1/webhooks/{webhook['id']}/deliveries")[0]["id"],
        "name": "linear",
        examples.DATASET_ID: dataset["id"],
        examples.EVALUATION_ID: first["id"],
        examples.RANKING["evaluation_ids"][1]: second["id"],
    }


def with_ids(body, ids):
    return json.loads(re.sub(r"\b(ds|ev)_(from|on)_\w+", lambda found: ids[found[0]], json.dumps(body)))


def example_of(operation):
    media = operation.get("requestBody", {}).get("content", {}).get("application/json")
    return media and next(iter(media["schema"].get("examples", [])), None)


@pytest.fixture(scope="module")
def walk(service, document):
    """The owner, and a request on the owner's objects for each route that takes a key."""
    owner = service.caller("owner")
    ids = furnish(owner)
    requests = [
        {"method": method.upper(), "url": path.format(**ids), "json": with_ids(example_of(operation), ids)}
        for path, operations in document["paths"].items()
        if path not in KEYLESS and not path.startswith(SIGNED)
        for method, operation in operations.items()
    ]
    return owner, requests, [value for name, value in ids.items() if name != "name"]


def test_every_route_refuses_a_caller_with_no_key_or_a_wrong_one(service, walk):
    _, requests, _ = walk

    assert len(requests) > 30
    for request in requests:
        assert refused(service.api.request(**request), 401)["code"] == "key_required", request
        assert refused(service.api.request(**request, headers={"Authorization": "Bearer x"}), 401), request
    for path in (*KEYLESS, "/docs", "/openapi.json"):
        assert service.api.get(path).status_code == 200


def test_no_route_shows_or_changes_another_projects_objects(service, walk):
    owner, requests, ids = walk
    stranger = service.caller("stranger")

    for request in requests:
        reply = stranger.request(**request)
        if any(one in str(request) for one in ids):
            assert refused(reply, 404)["code"].endswith("_not_found"), request
        else:
            assert reply.status_code < 500 and not any(one in reply.text for one in ids), request
    for request in requests:
        if request["method"] == "GET":
            assert owner.request(**request).status_code == 200, request


def test_a_read_only_key_reads_everything_and_changes_nothing(service, walk):
    reader = service.caller("owner", read_only=True)

    for request in walk[1]:
        harmless = request["method"] == "GET" or request["url"].endswith(("/preview", "/link"))
        reply = reader.request(**request)
        assert reply.is_success if harmless else refused(reply, 403)["code"] == "read_only_key", request


def test_every_post_that_stores_something_takes_an_idempotency_key(document):
    for path, operations in document["paths"].items():
        if "post" in operations and not path.endswith(("/preview", "/link")):
            assert "idempotency-key" in [one["name"] for one in operations["post"]["parameters"]], path


@pytest.mark.filterwarnings("ignore:Do not use the `random` module")
@pytest.mark.full
def test_schemathesis_finds_no_server_error_and_no_reply_outside_the_schema(service, document):
    # These take a second to import, which the quick tests need not spend.
    import schemathesis
    from hypothesis import HealthCheck, Phase, given, settings
    from hypothesis import strategies as st
    from schemathesis.specs.openapi import checks as openapi_checks

    checks = [
        schemathesis.checks.not_a_server_error,
        openapi_checks.status_code_conformance,
        openapi_checks.content_type_conformance,
        openapi_checks.response_schema_conformance,
    ]
    api = service.caller("fuzzed")
    ids, statuses = furnish(api), set()
    schema = schemathesis.openapi.from_dict(document)
    operations = [result.ok() for result in schema.get_all_operations()]

    def fuzz(operation):
        example = example_of(operation.definition.raw)
        modes = st.one_of([operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode])

        @settings(
            max_examples=FUZZED_EXAMPLES,
            deadline=None,
            database=None,
            derandomize=True,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(case=modes, real=st.booleans())
        def run(case, real):
            # Made-up ids stop at a 404, so half of the cases name objects that exist.
            if real:
                case.path_parameters = {name: ids.get(name, one) for name, one in (case.path_parameters or {}).items()}
                if example and isinstance(case.body, dict):
                    known = {"dataset_id", "target", "a", "b", "evaluation_ids"} & set(example)
                    case.body |= with_ids({name: example[name] for name in known}, ids)
            reply = case.call(base_url=service.url, headers={"Authorization": api.headers["authorization"]})
            statuses.add(reply.status_code)
            case.validate_response(reply, checks=checks)

        run()

    for operation in sorted(operations, key=lambda one: one.method.upper() == "DELETE"):
        fuzz(operation)

    assert {200, 201, 202, 204, 404, 422} <= statuses
    assert service.fake.requests
    assert not [
        one for one in api.everything("/v1/evaluations") if (one["error"] or {}).get("code") == "internal_error"
    ]
