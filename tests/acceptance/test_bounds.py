"""What one project's work may take of the service's memory and disk, and how a lost table is mended."""

import json
import re
from pathlib import Path

import numpy as np
import psycopg
import pytest

from foldwise.auth.service import create_key
from foldwise.infra.database import Database
from foldwise.infra.settings import Settings
from tests.support.api import Api, model, ok, refused
from tests.support.deployment import Deployment
from tests.support.servers import wait_until
from tests.support.tables import mixed_table

MEGABYTE = 10**6
QUOTA = 5 * MEGABYTE
MAX_RESULT = 6 * MEGABYTE
SETTINGS = {"slots": 1, "max_result_bytes": MAX_RESULT, "project_quotas": f'{{"small": {QUOTA}}}'}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("bounds"), **SETTINGS) as deployment:
        yield deployment


def caller(service, project):
    database = Database(Settings(data_dir=service.data_dir, database_url=None))
    with database.write() as db:
        key = create_key(db, project)
    database.engine.dispose()
    return Api(service.url, key)


def finished(api, evaluation):
    return wait_until(lambda: api.wait(evaluation)["finished_at"] and api.wait(evaluation), 600)


def peak_memory(process):
    status = Path(f"/proc/{process.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024


def test_an_api_that_has_run_a_job_holds_none_of_scikit_learns_models(service):
    caller(service, "plain").evaluate(mixed_table(), "y", models=[model("LogisticRegression")], cv={"repeats": 1})

    loaded_files = Path(f"/proc/{service.server.process.pid}/maps").read_text()

    packages = set(re.findall(r"/sklearn/(\w+)/", loaded_files))
    assert "utils" in packages and not packages & {"linear_model", "metrics", "neighbors", "svm", "tree"}


def test_fifty_models_in_fifty_segments_give_a_few_megabytes_and_a_larger_result_is_never_loaded(service):
    api = caller(service, "segments")
    table = mixed_table(rows=3000, classes=0, gaps=False).drop(columns="colour")
    table["shop"] = [f"shop {row % 50}" for row in range(3000)]
    table["clerk"] = [f"clerk {row // 60}" for row in range(3000)]
    dataset = api.upload(table)
    models = [model("Ridge", f"ridge {number}", alpha=alpha) for number, alpha in enumerate(np.logspace(0, 4, 50))]
    job = {"models": models, "exclude": ["shop", "clerk"], "cv": {"folds": 3, "repeats": 1}, "metrics": ["rmse"]}

    def by_segment(*columns):
        submitted = api.submit(dataset, "y", analyses={"segments": {"columns": columns}}, **job)
        return finished(api, ok(submitted, 202))

    evaluation = by_segment("shop")
    too_large = by_segment("shop", "clerk")

    assert evaluation["status"] == "succeeded", evaluation["error"]
    assert MAX_RESULT / 2 < len(api.get(f"/v1/evaluations/{evaluation['id']}").content) < MAX_RESULT
    assert (too_large["status"], too_large["error"]["code"]) == ("failed", "result_too_large")
    assert "FOLDWISE_MAX_RESULT_BYTES" in too_large["error"]["message"]
    assert peak_memory(service.server) < 1000 * MEGABYTE


@pytest.mark.parametrize("prefer", ["", "respond-async"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_bytes(b"PAR1")], ids=["gone", "cut short"])
def test_uploading_a_lost_table_again_mends_every_dataset_that_shares_it(service, prefer, damage, request):
    api = caller(service, re.sub(r"\W", "", request.node.callspec.id))
    table = mixed_table().to_csv(index=False).encode()
    datasets = [api.upload(table) for _ in range(2)]
    paths = [f"/v1/datasets/{dataset['id']}" for dataset in datasets]
    rows = api.get(f"{paths[0]}/data").text
    stored_bytes = ok(api.get("/v1/usage"))["bytes"]

    damage(service.data_dir / "blobs" / "datasets" / datasets[0]["id"] / "table.parquet")
    assert not api.submit(datasets[1], "y").is_success
    again = ok(api.post("/v1/datasets", content=table, headers={"Prefer": prefer}), 201, 202)
    wait_until(lambda: ok(api.get(f"/v1/datasets/{again['id']}"))["status"] == "ready")

    assert ok(api.get("/v1/usage"))["bytes"] == stored_bytes
    assert api.delete(f"/v1/datasets/{again['id']}").status_code == 204
    assert [api.get(f"{path}/data").text for path in paths] == [rows, rows]
    for path in paths:
        api.delete(path)
    assert ok(api.get("/v1/usage"))["bytes"] == 0


def test_jobs_that_were_queued_up_to_the_quota_stay_within_it_when_they_run(postgres, redis, tmp_path):
    deployment = Deployment(tmp_path, postgres=postgres, redis=redis, **SETTINGS)
    worker = deployment.workers.pop()
    models = [model("GaussianNB"), model("LogisticRegression")]
    jobs = [
        {"cv": {"repeats": 1}},
        {"cv": {"repeats": 3}, "compare": {"test": "corrected_t"}},
        {"cv": {"repeats": 1}, "analyses": {"learning_curve": {"fractions": [0.3, 0.6, 1]}}},
    ]
    with deployment:
        api = Api(deployment.url, deployment.run("keys", "create", "--project", "small").strip())
        dataset = api.upload(mixed_table(rows=4000))
        queued = []
        for job in jobs * 20:
            reply = api.submit(dataset, "y", models=models, **job)
            if reply.status_code != 202:
                break
            queued.append(reply.json())
        assert refused(reply, 507)["code"] == "quota_exceeded"

        deployment.workers.append(worker.start())
        statuses = {finished(api, evaluation)["status"] for evaluation in queued}

        stored_bytes = sum(file.stat().st_size for file in deployment.stored_files())
        print(f"{len(queued)} jobs stored {stored_bytes:,} bytes")
        assert statuses == {"succeeded"}
        assert 0.5 * QUOTA < stored_bytes < 1.1 * QUOTA
        assert ok(api.get("/v1/usage"))["bytes"] == stored_bytes


def test_wrappers_that_would_fit_without_end_are_refused_and_store_nothing(service):
    api = caller(service, "wrappers")
    dataset = api.upload(mixed_table(gaps=False).drop(columns="colour"))
    bagged = {"class": "BaggingClassifier", "params": {"estimator": {"class": "XGBClassifier"}, "n_estimators": 5000}}
    calibrated = {"class": "LogisticRegression"}
    for _ in range(12):
        calibrated = {"class": "CalibratedClassifierCV", "params": {"estimator": calibrated}}

    refusals = [refused(api.submit(dataset, "y", models=[{"pipeline": one}])) for one in (bagged, calibrated)]

    assert [refusal["code"] for refusal in refusals] == ["over_limit", "over_limit"]
    assert "FOLDWISE_MAX_NESTED_ESTIMATORS" in refusals[0]["remedy"]
    assert "FOLDWISE_MAX_FIT_SECONDS" in refusals[1]["remedy"]
    assert api.everything("/v1/evaluations") == []


def test_an_api_lists_huge_results_without_loading_them(postgres, redis, tmp_path):
    """Earlier releases stored results of any size. A list shows only their summaries and their warnings."""
    huge = 80 * MEGABYTE
    with Deployment(tmp_path, postgres=postgres, redis=redis, slots=1) as deployment:
        api = deployment.api
        dataset = api.upload(mixed_table())
        evaluation = api.evaluate(dataset, "y", models=[model("GaussianNB")], cv={"repeats": 1})
        lists = ["/", f"/datasets/{dataset['id']}", f"/v1/datasets/{dataset['id']}/leaderboard"]
        lists.append("/v1/evaluations?view=brief")
        before = [api.get(path).raise_for_status().text for path in lists]
        peak_before = peak_memory(deployment.server)

        with psycopg.connect(deployment.settings["database_url"]) as connection:
            [(result,)] = connection.execute("SELECT result FROM evaluations")
            result["reasons"]["analyses"] = {"code": "padding", "message": "x" * huge}
            connection.execute("SET foldwise.checks_schema = on")
            connection.execute("UPDATE evaluations SET result = %s", [json.dumps(result)])

        after = [api.get(path).raise_for_status().text for path in lists]
        assert after[-1] == before[-1]
        assert peak_memory(deployment.server) < peak_before + huge / 4

        # Loading it does show.
        api.get(f"/v1/evaluations/{evaluation['id']}").raise_for_status()
        assert peak_memory(deployment.server) > peak_before + huge / 2
