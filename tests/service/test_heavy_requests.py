"""Requests that are slow, large or stalled leave the others alone."""

import gzip
import http.client
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from email.utils import formatdate
from functools import partial

import psutil
import pytest

from foldwise.datasets import reading as datasets
from foldwise.infra.helpers import HELPERS
from foldwise.infra.services import Services
from foldwise.infra.settings import Settings
from foldwise_client.errors import FoldwiseError
from foldwise_client.retry_after import seconds_asked
from tests.support.api import model, ok, refused
from tests.support.inprocess import in_process
from tests.support.servers import wait_until
from tests.support.tables import mixed_table

CSV = mixed_table().to_csv(index=False).encode()


@pytest.mark.full
@pytest.mark.parametrize(
    ("limit", "named"),
    [({"max_fit_seconds": 0.3}, "MAX_FIT_SECONDS"), ({"max_fit_memory_bytes": 10**8}, "MEMORY_BYTES")],
)
def test_reading_and_planning_stop_at_the_limits_of_a_fit_and_leave_nothing(tmp_path, limit, named):
    with in_process(tmp_path) as service:
        dataset = service.api.upload(b"x,y\n" + b"1,a\n2,b\n" * 1_000_000)

    with in_process(tmp_path, **limit) as service:
        upload = service.api.post("/v1/datasets", content=gzip.compress(b"x,y\n" + b"1,a\n2,b\n" * 10_000_000, 1))
        for reply in (upload, service.api.submit(dataset, "y")):
            assert named in refused(reply, 413)["detail"]
        assert [file.name for file in tmp_path.glob("*/**/*") if file.is_file()] == ["table.parquet"]


@pytest.mark.full
def test_a_helper_that_dies_is_a_refusal_and_is_replaced(tmp_path):
    services = Services.of(Settings(data_dir=tmp_path))

    with pytest.raises(FoldwiseError, match="Reading ended its process with exit code 3"):
        HELPERS.run(services, "Reading", partial(os._exit, 3))

    assert HELPERS.run(services, "Reading", partial(os.getppid)) == os.getpid()


@pytest.mark.full
def test_a_service_has_helpers_of_its_own_and_leaves_none_behind(tmp_path, monkeypatch):
    services = Services.of(Settings(data_dir=tmp_path))
    with in_process(tmp_path):
        first_helper = HELPERS.run(services, "Asking", os.getpid)

    monkeypatch.setenv("SET_BETWEEN_SERVICES", "yes")
    with in_process(tmp_path):
        assert HELPERS.run(services, "Asking", partial(os.getenv, "SET_BETWEEN_SERVICES")) == "yes"
    assert not psutil.pid_exists(first_helper)


@pytest.mark.full
def test_uploads_that_wait_for_their_turn_hold_up_no_other_request(tmp_path, monkeypatch):
    with in_process(tmp_path) as service, ThreadPoolExecutor(45) as pool:
        dataset, turn, waiting = service.api.upload(CSV), datasets.LARGE_FILE_TURNS, []
        monkeypatch.setattr(datasets, "in_turn", lambda _: waiting.append(1) or turn)
        with turn:
            uploads = [pool.submit(service.api.upload, CSV) for _ in range(45)]
            wait_until(lambda: len(waiting) == 45, 20)

            assert service.api.preview(dataset, "y")["fits_total"] == 200
            assert len(service.api.everything("/v1/datasets")) == 1
        assert {one.result()["rows"] for one in uploads} == {120}


def test_a_stalled_upload_times_out_and_a_long_wait_does_not(tmp_path):
    with in_process(tmp_path, body_timeout_seconds=0.3) as service:
        evaluation = ok(service.api.submit(CSV, "y", models=[model("GaussianNB")]), 202)
        with closing(http.client.HTTPConnection(service.url.removeprefix("http://"), timeout=30)) as connection:
            connection.request("POST", "/v1/datasets", CSV[:50], {"Content-Length": len(CSV)})
            assert json.load(connection.getresponse())["code"] == "request_stalled"

        assert ok(service.api.get(f"/v1/evaluations/{evaluation['id']}", headers={"Prefer": "wait=0.6"}))
        assert not list((tmp_path / "scratch").iterdir())


def test_a_sparse_file_is_refused_before_its_rows_are_read(tmp_path):
    header = "@relation r\n" + "".join(f"@attribute a{one} numeric\n" for one in range(100)) + "@data\n"

    with in_process(tmp_path, max_upload_bytes=10**6) as service:
        reply = service.api.post("/v1/datasets", content=header + "{0 not a number}\n" + "{1 1}\n" * 10_000)

    assert refused(reply, 413)["code"] == "dataset_too_large"


def test_every_prefer_line_counts(api):
    lines = [("Prefer", "handling=lenient"), ("Prefer", "respond-async")]

    assert api.post("/v1/datasets", content=CSV, headers=lines).status_code == 202


def test_retry_after_is_read_in_every_form_of_http_whatever_the_local_zone(monkeypatch):
    later = time.time() + 100
    forms = ["100", formatdate(later, usegmt=True), time.asctime(time.gmtime(later))]
    forms.append(time.strftime("%A, %d-%b-%y %H:%M:%S GMT", time.gmtime(later)))

    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        found = list(map(seconds_asked, [*forms, "", "soon", "-5"]))
    time.tzset()

    assert found == pytest.approx([100] * 4 + [0] * 3, abs=20)
