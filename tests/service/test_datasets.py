import gzip
import io

import pandas as pd
import pytest

from tests.support.api import model, ok, refused
from tests.support.servers import wait_until
from tests.support.tables import mixed_table

CSV = b"age,city,row,joined\n31,Oslo,7,2024-01-31\n,Lima,8,2024-02-01\n45.5,,9,\n"


def test_an_upload_is_profiled_and_comes_back_as_it_was_read(both):
    dataset = both.upload(CSV, name="people.csv")

    assert (dataset["name"], dataset["status"], dataset["rows"]) == ("people.csv", "ready", 3)
    assert [tuple(column.values()) for column in dataset["columns"]] == [
        ("age", "number", 1, 2),
        ("city", "category", 1, 2),
        ("row", "number", 0, 3),
        ("joined", "datetime", 1, 2),
    ]
    path = f"/v1/datasets/{dataset['id']}"
    assert ok(both.get(path)) == dataset
    assert both.get(f"{path}/data").text.splitlines() == [
        "row,age,city,row.1,joined",
        "0,31,Oslo,7,2024-01-31 00:00:00",
        "1,,Lima,8,2024-02-01 00:00:00",
        "2,45.5,,9,",
    ]
    first = both.get(f"{path}/data?limit=1", headers={"Accept": "application/vnd.apache.parquet"})
    assert pd.read_parquet(io.BytesIO(first.content)).iloc[:, :3].to_numpy().tolist() == [[0, 31, "Oslo"]]


def test_a_form_gzip_and_any_content_type_give_the_same_table(api):
    form = ok(api.post("/v1/datasets", files={"file": ("from form.csv", CSV)}), 201)
    as_curl = ok(
        api.post("/v1/datasets", content=CSV, headers={"Content-Type": "application/x-www-form-urlencoded"}), 201
    )

    assert form["name"] == "from form.csv"
    assert form["columns"] == as_curl["columns"] == api.upload(gzip.compress(CSV))["columns"]


def test_overrides_travel_in_the_query(api):
    dataset = api.upload(CSV, types="age:category", missing_values="Oslo")

    assert [(one["type"], one["missing"]) for one in dataset["columns"][:2]] == [("category", 1), ("category", 2)]
    assert "'delimiter'" in refused(api.post("/v1/datasets?delimeter=;", content=CSV))["remedy"]


@pytest.mark.parametrize(
    "content", [b"", b"a,b\n", b"a,b\n1,2\n3,4,5\n6,7\n", bytes(range(256)) * 9, gzip.compress(CSV * 50, mtime=0)[:-20]]
)
def test_a_bad_file_is_refused_and_nothing_is_stored(deployment, content):
    def stored():
        files = {path for path in deployment.stored_files() if "evaluations" not in path.parts}
        return files, ok(deployment.api.get("/v1/datasets?limit=1"))["data"]

    files, newest = stored()

    refused(deployment.api.post("/v1/datasets", content=content))

    assert stored()[0] <= files and stored()[1] == newest


@pytest.mark.parametrize(("content", "status"), [(CSV, "ready"), (b"a,b\n1,2\n3,4,5\n6,7\n", "failed")])
def test_a_background_read_ends_ready_or_failed(both, content, status):
    accepted = ok(both.post("/v1/datasets", content=content, headers={"Prefer": "respond-async"}), 202)

    def finished():
        dataset = ok(both.get(f"/v1/datasets/{accepted['id']}"))
        return dataset["status"] != "reading" and dataset

    dataset = wait_until(finished)
    assert (accepted["status"], dataset["status"]) == ("reading", status)
    if status == "ready":
        assert dataset["columns"] == both.upload(content)["columns"]
    else:
        assert "line 3" in dataset["error"]["message"].lower()
        assert refused(both.submit(dataset, "a"), 409)["code"] == "dataset_not_ready"


def test_lists_page_newest_first(both):
    ids = [both.upload(CSV)["id"] for _ in range(3)]

    first = ok(both.get("/v1/datasets", params={"limit": 2}))
    second = ok(both.get("/v1/datasets", params={"limit": 1, "after": first["next"]}))

    assert [one["id"] for one in first["data"] + second["data"]] == ids[::-1]
    refused(both.get("/v1/datasets", params={"limit": 1001}))


def test_a_dataset_goes_only_after_its_evaluations(deployment):
    api = deployment.api
    dataset = api.upload(mixed_table())
    evaluation = api.evaluate(dataset, "y", models=[model("GaussianNB")] * 2, cv={"repeats": 1})
    paths = f"/v1/evaluations/{evaluation['id']}", f"/v1/datasets/{dataset['id']}"

    assert refused(api.delete(paths[1]), 409)["code"] == "dataset_in_use"
    assert api.get(f"{paths[1]}/data").status_code == 200
    assert [api.delete(path).status_code for path in paths] == [204, 204]

    for path in (*paths, f"/v1/comparisons/{evaluation['result']['comparisons'][0]['id']}"):
        refused(api.get(path), 404)
    assert not [path for path in deployment.stored_files() if {dataset["id"], evaluation["id"]} & set(path.parts)]
