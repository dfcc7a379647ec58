"""What the service stands on and behind: a TLS proxy, Redis with TLS, Postgres's options, and backups."""

import asyncio
import re
import shutil
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import httpx
import psycopg
import pytest
from playwright.sync_api import expect

from foldwise.infra import network
from foldwise.infra.dispatch import CeleryDispatch, broker_warning, celery_app
from foldwise.infra.services import Services
from foldwise.infra.settings import Settings
from tests.support.api import Api, model, ok, refused
from tests.support.deployment import Deployment
from tests.support.inprocess import in_process
from tests.support.receiver import Receiver
from tests.support.servers import Process, Redis, certificate, free_port, required, wait_until
from tests.support.tables import mixed_table
from tests.support.trials import proving_ground

OPERATIONS = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()
JOB = {"models": [model("GaussianNB")], "cv": {"repeats": 2}}
CSV = mixed_table().to_csv(index=False).encode()


def in_the_manual(language, start):
    return re.search(rf"```{language}\n({re.escape(start)}.*?)```", OPERATIONS, re.DOTALL)[1]


def listening(port):
    wait_until(lambda: socket.create_connection(("127.0.0.1", port)).close() is None, ignoring=[OSError])


def test_behind_the_manuals_nginx_with_tls_and_a_prefix_every_link_leads_back_through_it(tmp_path, browser):
    port, (public, private) = free_port(), certificate(tmp_path, "proxy")
    url, trust = f"https://localhost:{port}/foldwise", ssl.create_default_context(cafile=public)
    with ExitStack() as stack:
        service = stack.enter_context(in_process(tmp_path / "data", workers=1, public_url=url))
        location = in_the_manual("nginx", "location").replace("http://127.0.0.1:8000", service.url)
        tls = f"listen 127.0.0.1:{port} ssl; ssl_certificate {public}; ssl_certificate_key {private};"
        folders = "".join(f"{one}_temp_path {one};" for one in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        alone = "daemon off; master_process off; pid pid; events {}"
        (tmp_path / "conf").write_text(f"{alone} http {{ access_log off; {folders} server {{ {tls} {location} }} }}")
        command = [required("nginx"), "-p", tmp_path, "-c", "conf", "-e", "stderr"]
        stack.callback(Process(command, tmp_path / "log").start().kill)
        listening(port)
        key = service.key("team")
        api = stack.enter_context(httpx.Client(base_url=url, verify=trust, trust_env=False, timeout=120))
        refused(api.get("/v1/datasets"), 401)
        api.headers["Authorization"] = f"Bearer {key}"

        uploaded = api.post("/v1/datasets", content=CSV * 300)
        assert ok(api.get(uploaded.url.join(uploaded.headers["location"]))) == uploaded.json()
        body = {"dataset_id": uploaded.json()["id"], "target": "y", **JOB}
        report = ok(api.post("/v1/evaluations", json=body), 202)["links"]["report"]
        assert report.startswith(url) and report in api.get(f"{report}?format=markdown").text
        assert api.get(ok(api.post(f"{report}/link"), 201)["url"], headers={"Authorization": ""}).is_success

        page = stack.enter_context(closing(browser.new_page(ignore_https_errors=True)))
        page.goto(f"{url}/")
        page.get_by_label("API key").fill(key)
        page.get_by_role("button", name="Sign in").click()
        page.get_by_role("link", name="y in table").click()
        expect(page).to_have_url(report)
        assert [(one["secure"], one["path"]) for one in page.context.cookies()] == [(True, "/foldwise")]
        page.get_by_role("link", name="API").click()
        page.locator("[data-path='/v1/usage']").click()
        with page.expect_response(f"{url}/v1/usage") as tried:
            page.get_by_role("button", name="Execute").click()
        assert tried.value.json()["project"] == "team"


def test_a_public_address_closes_a_server_that_has_no_keys(tmp_path):
    with in_process(tmp_path, public_url="https://ml.example.com") as service:
        refused(service.api.get("/v1/datasets"), 401)


def test_the_manuals_redis_url_checks_the_certificate_and_the_name(tmp_path, postgres):
    (public, private), (other, _), port = certificate(tmp_path, "redis"), certificate(tmp_path, "other"), free_port()
    query = re.search(r"rediss://[^?]+(\?\S+ssl_ca_certs=)", OPERATIONS)[1]
    with closing(Redis()) as redis:
        redis.command += ["--tls-port", str(port), "--tls-cert-file", public, "--tls-key-file", private]
        redis.command += ["--tls-auth-clients", "no"]
        redis.start().new_database = lambda: f"rediss://localhost:{port}/0{query}{public}"

        for wrong in (f"rediss://localhost:{port}/0{query}{other}", f"rediss://127.0.0.1:{port}/0{query}{public}"):
            with pytest.raises(Exception, match="CERTIFICATE_VERIFY_FAILED"):
                CeleryDispatch(celery_app(wrong)).waiting()
        elsewhere = dict.fromkeys(("CELERY_BROKER_WRITE_URL", "CELERY_BROKER_URL", "CELERY_RESULT_BACKEND"), "none://")
        with Deployment(tmp_path, postgres=postgres, redis=redis, slots=1, env=elsewhere) as deployment:
            deployment.api.evaluate(CSV, "y", **JOB)
            assert "not checked" not in deployment.server.log.read_text()
            deployment.env["FOLDWISE_BROKER_URL"] = f"rediss://localhost:{port}/0"
            started = subprocess.run([deployment.server.command[0], "migrate"], env=deployment.env, capture_output=True)

    assert b"certificate is not checked" in started.stderr and "unsupported" in broker_warning("amqp://localhost")


def test_a_private_authority_is_trusted_besides_the_usual_ones(tmp_path):
    public, private = certificate(tmp_path, "receiver")
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(public, private)

    async def post(port, **settings):
        transport = Services.of(Settings(data_dir=tmp_path, **settings)).network.transport()
        async with httpx.AsyncClient(transport=transport) as client:
            return await client.post(f"https://localhost:{port}/", content=b"{}")

    with Receiver(tls) as receiver, ThreadPoolExecutor(1) as apart:
        assert apart.submit(asyncio.run, post(receiver.server_port, webhook_ca_file=public)).result().status_code == 204
        with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
            apart.submit(asyncio.run, post(receiver.server_port)).result()
    with_private, usual = (network._ssl_context(file).cert_store_stats()["x509"] for file in (public, None))
    assert with_private == usual + 1


def test_listening_works_with_spaces_and_several_hosts_in_the_url(postgres, tmp_path):
    name = postgres.new_database().rsplit("/", 1)[1]
    hosts = "&".join([f"host=127.0.0.1:{postgres.port}"] * 2)
    url = f"postgresql://foldwise:two%20words@/{name}?{hosts}&options=-c%20work_mem%3D8MB"
    services, heard = Services.of(Settings(data_dir=tmp_path, database_url=url)), []
    services.notifications.deliver = heard.append
    threading.Thread(target=services.notifications.relay, args=(services.stopping,), daemon=True).start()

    with psycopg.connect(postgres.url(name), autocommit=True) as connection:
        wait_until(lambda: connection.execute("NOTIFY foldwise, 'topic'") and heard, 20)
    services.stopping.set()

    assert heard[0] == "topic"


def test_revoking_a_key_can_end_its_projects_links_and_no_others(tmp_path):
    with in_process(tmp_path / "data") as service:
        keys = [service.key(project) for project in ("ours", "ours", "theirs")]

        def link(key):
            api = Api(service.url, key)
            return ok(api.post(ok(api.submit(CSV, "y"), 202)["links"]["report"] + "/link"), 201)["url"]

        links = [link(key) for key in keys[1:]]
        Deployment(tmp_path).run("keys", "revoke", keys[0])
        assert [service.api.get(one).status_code for one in links] == [200, 200]
        Deployment(tmp_path).run("keys", "revoke", keys[0], "--end-links")
        assert [service.api.get(one).status_code for one in (link(keys[1]), *links)] == [200, 403, 200]


@pytest.mark.parametrize("mode", ["embedded", "cluster"])
def test_the_manuals_backup_restores_the_same_results_and_resumes_unfinished_work(tmp_path, request, mode):
    servers = {name: request.getfixturevalue(name) for name in ("postgres", "redis") if mode == "cluster"}
    with proving_ground(tmp_path, data_dir=tmp_path / "foldwise-data", **servers) as ground:
        deployment, api = ground.deployment, ground.api

        def run(start):
            path = {"PATH": f"{Path(required('pg_dump')).parent}:{deployment.env['PATH']}"}
            subprocess.run(
                ["bash", "-ec", in_the_manual("sh", start)], cwd=tmp_path, env=deployment.env | path, check=True
            )

        finished = api.evaluate(ground.dataset, "y", **JOB)
        predictions, unfinished = api.frame(finished, "predictions"), ground.midway()
        run(f"# Back up, {mode}")
        for process in (deployment.server, *deployment.workers):
            process.kill()
        shutil.rmtree(tmp_path / "foldwise-data")
        if servers:
            deployment.env["FOLDWISE_DATABASE_URL"] = servers["postgres"].new_database()
        run(f"# Restore, {mode}")
        ground.ready()

        assert api.wait(finished) == finished and api.frame(finished, "predictions").equals(predictions)
        unfinished.assert_undisturbed()
