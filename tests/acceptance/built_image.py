"""Runs the image that `.ci/image` has built. Only that script runs this file, so its name has no `test_`."""

import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from tests.support.api import Api, model, refused
from tests.support.deployment import clean_environment
from tests.support.servers import Process, free_port, wait_until
from tests.support.trials import TABLE, undisturbed_scores

PLAIN_USER = 10001
DURATIONS = TABLE.assign(died=(TABLE.y == "yes").astype(int)).drop(columns="y")


class Container:
    """A container of the image, with `volume` as its data folder. It shares this machine's network."""

    def __init__(self, volume, variables):
        storage = Path(os.environ["IMAGE_STORAGE"])
        buildah = ["buildah", "--root", storage / "root", "--runroot", storage / "run", "--storage-driver", "vfs"]
        name = output_of([*buildah, "from", "--pull-never", "foldwise"])

        # buildah lays a private folder over the image's own volume, /data, whatever else is mounted there.
        options = ["--isolation", "chroot", "--volume", f"{volume}:/shared", "--env=FOLDWISE_DATA_DIR=/shared"]
        options += [f"--env={variable}={value}" for variable, value in variables.items()]
        self._prefix = [*buildah, "run", *options, name, "--"]

    def run(self, *command):
        return output_of([*self._prefix, *command])

    def start(self, log, *command):
        return Process([*self._prefix, *command], log, env=clean_environment()).start()


def output_of(command):
    done = subprocess.run(command, env=clean_environment(), stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_an_api_and_a_worker_from_the_image_run_a_job_as_a_plain_user(postgres, redis, tmp_path):
    volume = tmp_path / "data"
    volume.mkdir()
    os.chown(volume, PLAIN_USER, PLAIN_USER)
    variables = {"FOLDWISE_DATABASE_URL": postgres.new_database(), "FOLDWISE_BROKER_URL": redis.new_database()}
    api_container = Container(volume, variables)
    worker_container = Container(volume, variables)
    port = free_port()
    models = [
        model("GaussianNB") | {"preprocessing": {"scale": "standard"}},
        model("LGBMClassifier", n_estimators=5),
        model("XGBClassifier", n_estimators=5),
    ]

    api_container.run("foldwise", "migrate")
    key = api_container.run("foldwise", "keys", "create", "--project", "default")
    with ExitStack() as stack:
        server = api_container.start(tmp_path / "api.log", "foldwise", "serve", "--port", str(port))
        stack.callback(server.kill)
        worker = worker_container.start(tmp_path / "worker.log", "foldwise", "worker", "--concurrency", "1")
        stack.callback(worker.kill)
        api = stack.enter_context(Api(f"http://127.0.0.1:{port}", key))
        stranger = stack.enter_context(Api(f"http://127.0.0.1:{port}"))

        def has_worker():
            for process in (server, worker):
                assert process.running, process.log.read_text()
            return api.get("/readyz").json().get("workers") == 1

        wait_until(has_worker, 300, what="the API and the worker", ignoring=[httpx.TransportError])
        evaluation = api.evaluate(TABLE, "y", models=models, cv={"repeats": 1, "seed": 0}, analyses={"final_fit": {}})
        path = f"/v1/evaluations/{evaluation['id']}"
        # Survival and the fitted model each load a library that nothing else does.
        survival = api.evaluate(DURATIONS, "b", event="died", models=[model("CoxPH")], cv={"repeats": 1})

        assert [result["status"] for result in evaluation["result"]["models"]] == ["succeeded"] * 3
        assert api.scores(evaluation) == pytest.approx(undisturbed_scores(repeats=1), abs=1e-9)
        assert "<svg" in api.get(f"{path}/report").text
        assert api.get(f"{path}/final/model").is_success
        assert survival["request"]["task"] == "survival"
        refused(stranger.get("/v1/evaluations"), 401)

    assert {file.stat().st_uid for file in volume.rglob("*.npz")} == {PLAIN_USER}
