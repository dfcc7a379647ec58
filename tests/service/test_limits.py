"""Each limit is stated in the catalogue, and refuses with the name of its setting."""

import gzip
import http.client
from contextlib import closing

import pytest

from tests.support.api import model, ok, refused
from tests.support.inprocess import in_process
from tests.support.tables import mixed_table

LIMITS = {
    "max_upload_bytes": 50_000,
    "max_columns": 6,
    "max_models": 2,
    "max_fits": 200,
    "max_estimators": 200,
    "max_hidden_units": 120,
    "max_json_bytes": 2000,
    "max_json_depth": 6,
    "max_webhooks": 1,
}
LARGE = b"a,b\n" + b"1,2\n" * 20_000


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with in_process(tmp_path_factory.mktemp("limits"), **LIMITS) as service:
        yield service


@pytest.fixture(scope="module")
def dataset(service):
    return service.api.upload(mixed_table())


def test_the_catalogue_states_the_limits_in_force(service):
    assert ok(service.api.get("/v1/catalog"))["limits"].items() >= LIMITS.items()


@pytest.mark.parametrize(
    "body", [LARGE, [LARGE[:40_000], LARGE[40_000:]], gzip.compress(LARGE)], ids=["whole", "chunked", "packed"]
)
def test_an_upload_over_the_limit_is_refused_and_leaves_nothing(service, body):
    before = set(service.settings.data_dir.glob("*/**/*.*"))

    problem = refused(service.api.post("/v1/datasets", content=body), 413)

    assert "FOLDWISE_MAX_UPLOAD_BYTES" in problem["remedy"]
    assert set(service.settings.data_dir.glob("*/**/*.*")) == before
    assert not list(service.settings.data_dir.glob("scratch/*"))


def test_a_declared_size_is_refused_before_any_of_the_body_is_sent(service):
    with closing(http.client.HTTPConnection(service.url.removeprefix("http://"), timeout=30)) as connection:
        connection.request("POST", "/v1/datasets", headers={"Content-Length": str(3 * 1024**3)})

        assert connection.getresponse().status == 413


def test_too_many_columns_are_refused(service):
    reply = service.api.post("/v1/datasets", content=b"a,b,c,d,e,f,g\n1,2,3,4,5,6,7\n")

    assert reply.status_code in (413, 422) and "FOLDWISE_MAX_COLUMNS" in reply.json()["remedy"]


@pytest.mark.parametrize(
    ("setting", "status", "fields"),
    [
        ("MODELS", 422, {"models": [model("GaussianNB", name) for name in "abc"]}),
        ("FITS", 422, {"cv": {"repeats": 41}}),
        ("ESTIMATORS", 422, {"models": [model("RandomForestClassifier", n_estimators=201)]}),
        ("HIDDEN_UNITS", 422, {"models": [model("MLPClassifier", hidden_layer_sizes=[100, 21])]}),
        ("JSON_BYTES", 413, {"metadata": {"note": "x" * 2000}}),
        ("JSON_DEPTH", 422, {"metadata": {"note": [[[[[1]]]]]}}),
    ],
)
def test_a_request_over_a_limit_is_refused_with_its_setting(service, dataset, setting, status, fields):
    reply = service.api.submit(dataset, "y", **{"models": [model("GaussianNB")]} | fields)

    assert f"FOLDWISE_MAX_{setting}" in refused(reply, status)["remedy"]


def test_a_request_right_at_the_limits_is_accepted(service, dataset):
    models = [model("RandomForestClassifier", n_estimators=200), model("MLPClassifier", hidden_layer_sizes=[100, 20])]

    reply = service.api.submit(dataset, "y", models=models, cv={"repeats": 20}, metadata={"note": '"' + "[" * 50})

    assert ok(reply, 202)["progress"]["fits_total"] == 200


def test_a_project_has_only_so_many_webhooks(service):
    first, second = (service.api.post("/v1/webhooks", json={"url": "https://a.test/"}) for _ in range(2))

    assert first.status_code == 201 and "FOLDWISE_MAX_WEBHOOKS" in refused(second, 409)["remedy"]
