"""Reads the recordings, and starts today's service on the data that a release left behind."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from foldwise import Client
from tests.support.api import Api, ok
from tests.support.inprocess import in_process
from tests.support.servers import program

FIRST = "3d47bfe"
SECOND = "cfeb24b"
RELEASES = [FIRST, SECOND]


def recorded(release, name):
    return json.loads((Path(__file__).with_name(release) / f"{name}.json").read_text())


def assert_holds(now, then, place="", tolerance=1e-9):
    """All that was there is still there. Objects may have gained fields."""
    if isinstance(then, dict):
        for name, value in then.items():
            assert name in now, f"{place}.{name}"
            assert_holds(now[name], value, f"{place}.{name}", tolerance)
    elif isinstance(then, list):
        assert len(now) == len(then), place
        for position, value in enumerate(then):
            assert_holds(now[position], value, f"{place}.{position}", tolerance)
    elif isinstance(then, float):
        assert now == pytest.approx(then, rel=tolerance, abs=tolerance), place
    else:
        assert now == then, place


class Upgraded:
    """Today's service on a release's data, with the facts that were recorded beside it."""

    def __init__(self, service, facts):
        self.service = service
        self.facts = facts
        self.api = self.api_with("key")
        self.client = Client(service.url, api_key=facts["keys"]["key"])

    def api_with(self, key):
        return Api(self.service.url, self.facts["keys"][key])

    def evaluation(self, name, key="key"):
        with self.api_with(key) as api:
            return api.wait({"id": self.facts["evaluations"][name]})

    def dataset(self, name):
        return ok(self.api.get(f"/v1/datasets/{self.facts['datasets'][str(name)]}"))

    def cancel_unfinished_work(self):
        for name, evaluation_id in self.facts["evaluations"].items():
            if name.startswith(("half done", "queued")):
                case = name.removeprefix("half done").removeprefix("queued").strip()
                with self.api_with(case or "key") as api:
                    ok(api.post(f"/v1/evaluations/{evaluation_id}/cancel"))


@contextmanager
def upgraded(release, folder, postgres=None, *, resume):
    """Unpack the release's data into the folder, or into a new Postgres database, and serve it.

    Without `resume`, the work that it left unfinished is canceled before a worker can take it.
    """
    database = "postgres" if postgres else "sqlite"
    [archive] = Path(__file__).with_name(release).glob(f"{database}.*")
    shutil.unpack_archive(archive, folder)
    url = postgres.new_database() if postgres else None
    if url:
        restore = [program("psql"), "--quiet", "-v", "ON_ERROR_STOP=1", "--file", folder / "database.sql", url]
        subprocess.run(restore, check=True, capture_output=True)

    facts = json.loads((folder / "facts.json").read_text())
    with pytest.MonkeyPatch.context() as patch:
        # The recording's deadlines have passed by now.
        patch.setattr("foldwise.work.states.expire_overdue", lambda *_: None)
        patch.setattr("foldwise.operations.sweeper.forget_old_deliveries", lambda *_: None)
        if not resume:
            with in_process(folder, database_url=url, webhook_allow="127.0.0.1") as without_workers:
                Upgraded(without_workers, facts).cancel_unfinished_work()
        with in_process(folder, workers=1, database_url=url, webhook_allow="127.0.0.1") as service:
            yield Upgraded(service, facts)
