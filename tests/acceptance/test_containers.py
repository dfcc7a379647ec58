"""The container files, as far as they can be checked with no Docker engine."""

import json
import os
import re
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest

from tests.support.api import Api, model, refused
from tests.support.deployment import clean_environment
from tests.support.servers import Process, free_port, program, required, wait_until
from tests.support.trials import TABLE

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def services():
    command = [required("docker-compose"), "--file", ROOT / "docker-compose.yml", "config", "--format", "json"]
    return json.loads(subprocess.run(command, env=clean_environment(), capture_output=True, check=True).stdout)[
        "services"
    ]


def test_the_dockerfile_passes_hadolint():
    done = subprocess.run([required("hadolint"), ROOT / "Dockerfile"], capture_output=True, text=True)

    assert done.returncode == 0, done.stdout


def test_the_image_is_given_every_file_that_the_wheel_needs_and_runs_as_a_plain_user():
    dockerfile, project = (ROOT / "Dockerfile").read_text(), tomllib.loads((ROOT / "pyproject.toml").read_text())
    copied = {name for line in re.findall(r"^COPY (?!--from)(.+)", dockerfile, re.M) for name in line.split()[:-1]}
    admitted = set(re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.M))
    roots = {Path(one).parts[0] for one in project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]}

    assert roots | {"pyproject.toml", "constraints.txt", project["project"]["readme"]} <= copied <= admitted
    assert int(re.findall(r"^USER (.+)", dockerfile, re.M)[-1]) > 0


def test_lasting_services_have_health_checks_and_restart_and_workers_can_be_scaled(services):
    for name in ("postgres", "redis", "api", "worker"):
        assert services[name]["healthcheck"]["test"] and services[name]["restart"] == "unless-stopped"
    assert not {"ports", "container_name"} & set(services["worker"])
    assert services["worker"]["volumes"] == services["api"]["volumes"]
    assert [name for name, service in services.items() if "ports" in service] == ["api"]


def test_the_compose_files_own_commands_and_environment_run_a_job(services, postgres, redis, tmp_path):
    given, wanted = (
        services["postgres"]["environment"],
        urlsplit(services["api"]["environment"]["FOLDWISE_DATABASE_URL"]),
    )
    assert (wanted.username, wanted.password) == (given["POSTGRES_USER"], given["POSTGRES_PASSWORD"])
    with psycopg.connect(postgres.url(), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {given['POSTGRES_DB']}")
    port = free_port()
    native = {"postgres:": "127.0.0.1:", "redis:6379": f"127.0.0.1:{redis.port}", "0.0.0.0": "127.0.0.1"}
    native |= {"5432": postgres.port, "6379": redis.port, services["api"]["ports"][0]["target"]: port}
    native = {str(name): str(value) for name, value in native.items()}
    native[services["api"]["volumes"][0]["target"]] = str(tmp_path)
    path = os.pathsep.join(
        [str(Path(sys.executable).parent), str(Path(program("pg_isready")).parent), os.environ["PATH"]]
    )

    def mapped(text):
        return re.sub("|".join(map(re.escape, native)), lambda found: native[found[0]], text)

    def inside(name, command):
        own = {variable: mapped(value) for variable, value in services[name].get("environment", {}).items()}
        return list(map(mapped, command)), clean_environment(**own, PATH=path)

    def run(name, command):
        command, env = inside(name, command)
        return subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)

    def is_healthy(name):
        return run(name, services[name]["healthcheck"]["test"][1:]).returncode == 0

    assert is_healthy("postgres") and is_healthy("redis") and not is_healthy("api")
    assert run("migrate", services["migrate"]["command"]).returncode == 0
    with ExitStack() as stack:
        for name in ("api", "worker"):
            command, env = inside(name, services[name]["command"])
            stack.callback(Process(command, tmp_path / f"{name}.log", env=env, cwd=tmp_path).start().kill)
        key = run("api", ["foldwise", "keys", "create", "--project", "default"]).stdout.strip()
        wait_until(lambda: is_healthy("api") and is_healthy("worker"), what="the health checks")
        api, stranger = (stack.enter_context(Api(f"http://127.0.0.1:{port}", one)) for one in (key, None))

        evaluation = api.evaluate(TABLE, "y", models=[model("GaussianNB")], cv={"repeats": 1})

        assert len(api.folds(evaluation)) == 5
        refused(stranger.get("/v1/evaluations"), 401)
