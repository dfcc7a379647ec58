"""What a visitor who has signed in can and cannot do through the pages' forms."""

import pytest

from tests.support.api import Api, model, ok, refused
from tests.support.tables import mixed_table

CSV = mixed_table().to_csv(index=False).encode()


@pytest.fixture
def service(service_with_keys):
    return service_with_keys


@pytest.fixture
def key(service, tmp_path):
    """Of a new project."""
    return service.key(tmp_path.name)


def session(service, key):
    (visitor := Api(service.url)).post("/sign-in", data={"key": key})
    return visitor


@pytest.mark.parametrize(
    "headers", [{"Origin": "http://other.test"}, {"Origin": "null"}, {"Sec-Fetch-Site": "cross-site"}]
)
def test_every_form_refuses_another_origin(service, key, headers):
    visitor = session(service, key)

    for path in ("/sign-in", "/sign-out", "/datasets", "/datasets/ds_1/evaluate", "/evaluations/ev_1/again"):
        reply = visitor.post(path, data={"key": key}, headers=headers)
        assert reply.status_code == 403 and "cross_site_form" in reply.text


def test_no_page_reaches_another_projects_objects(service, key):
    owner = Api(service.url, key)
    evaluation = ok(owner.submit(owner.upload(CSV, name="secret.csv"), "y", models=[model("GaussianNB")]), 202)
    dataset, stranger = evaluation["request"]["dataset_id"], session(service, service.key("stranger"))

    replies = [stranger.get(f"/datasets/{dataset}"), stranger.get(evaluation["links"]["report"])]
    replies += [stranger.post(f"/evaluations/{evaluation['id']}/{action}") for action in ("again", "cancel", "delete")]
    replies += [stranger.get(f"/evaluations/{evaluation['id']}/{action}") for action in ("share", "delete")]
    replies.append(stranger.post(f"/evaluations/{evaluation['id']}/share", data={"expires_in": 60}))
    replies += [stranger.get(f"/datasets/{dataset}{rest}") for rest in ("?target=y", "/evaluations", "/delete")]
    replies += [stranger.post(f"/datasets/{dataset}/{action}", data={"newest": "z"}) for action in ("read", "delete")]
    replies.append(stranger.post(f"/datasets/{dataset}/evaluate", data={"target": "y"}))

    assert [reply.status_code for reply in replies] == [404] * 14
    assert ok(owner.get(f"/v1/evaluations/{evaluation['id']}"))["status"] == "queued"
    assert not any("secret" in one.text for one in [*replies, stranger.get("/"), stranger.get("/?q=csv")])


def test_a_session_does_no_more_than_its_key_and_ends_at_sign_out(service, key, tmp_path):
    reader, writer = session(service, service.key(tmp_path.name, read_only=True)), session(service, key)
    upload = {"files": {"file": CSV}}

    assert reader.post("/datasets", **upload).status_code == 403 and 'type="file"' not in reader.get("/").text
    assert writer.post("/datasets", **upload).headers["location"].startswith("/datasets/ds_")
    refused(writer.post("/v1/datasets", **upload), 401)
    for back in ("//other.test", "//other.test?q=1", "/\\other.test", "/?q=1\r\nSet-Cookie: a=b"):
        assert writer.post("/sign-in", data={"key": key, "back": back}).headers["location"] == "/"
    copied = {"Cookie": f"foldwise_session={writer.cookies['foldwise_session']}"}
    assert service.api.get("/", headers=copied).status_code == 200
    writer.post("/sign-out")
    assert service.api.get("/", headers=copied).status_code == 401


def test_an_open_server_needs_no_sign_in_and_the_api_still_refuses_in_json(api):
    reply = api.post("/datasets", files={"file": ("mine.csv", CSV)}, data={"target": "y"})

    assert reply.status_code == 303 and "mine.csv" in api.get("/").text
    assert api.post(reply.headers["location"].replace("/report", "/cancel")).json()["dataset_name"] == "mine.csv"
    refused(api.get("/v1/evaluations/ev_0/report"), 404)
    refused(api.get("/v1/evaluations/ev_0", headers={"Accept": "text/html"}), 404)
