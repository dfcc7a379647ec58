"""A job that stops midway until it is told to go on, so that a fault lands while fits are running."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
import pytest
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from standardwebhooks import Webhook

from tests.support import misbehaving
from tests.support.api import model, ok
from tests.support.deployment import Deployment
from tests.support.receiver import Receiver
from tests.support.servers import wait_until
from tests.support.tables import mixed_table

TABLE = mixed_table(gaps=False).drop(columns="colour")


def undisturbed_scores(repeats, seed=0):
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=repeats, random_state=seed)
    pipeline = make_pipeline(StandardScaler(), GaussianNB())
    return cross_val_score(pipeline, TABLE.drop(columns="y"), TABLE.y, cv=folds, scoring="roc_auc").tolist()


class Ground:
    """A deployment with the misbehaving estimators, a dataset and a webhook."""

    def __init__(self, deployment, receiver):
        self.deployment, self.receiver, self.api = deployment, receiver, deployment.api
        self.webhook, self.dataset = receiver.subscribe(self.api), self.api.upload(TABLE)

    def submit(self, repeats=3, *, held=True):
        gate = Path(tempfile.mkdtemp(dir=self.deployment.folder))
        if not held:
            (gate / "open").touch()
        request = {"models": [model("Gated", gate=str(gate))], "cv": {"repeats": repeats}, "reuse": False}
        return Trial(self, ok(self.api.submit(self.dataset, "y", **request), 202), gate)

    def midway(self, repeats=3, *, holders=1):
        trial = self.submit(repeats)
        wait_until(lambda: len(trial.held()) >= holders and self.api.folds(trial.evaluation), 120, what="held fits")
        trial.early_folds = self.api.folds(trial.evaluation)
        return trial

    def ready(self):
        """Starts whatever an earlier fault left stopped."""
        for process in (self.deployment.server, *self.deployment.workers):
            if not process.running:
                process.start()
        self.deployment.wait_ready()
        return self

    def events_about(self, evaluation):
        """Verified, once nothing is left to send."""
        self.receiver.about(evaluation)
        pending = f"/v1/webhooks/{self.webhook['id']}/deliveries"
        wait_until(lambda: not self.api.everything(pending, status="pending"), ignoring=[httpx.TransportError])
        verifier = Webhook(self.webhook["secret"])
        return {one.id: verifier.verify(one.body, one.headers)["type"] for one in self.receiver.about(evaluation)}

    def close_gates(self):
        """So that a failed test leaves no slot held."""
        for marker in self.deployment.folder.glob("*/fit-*"):
            marker.with_name("open").touch()


class Trial:
    def __init__(self, ground, evaluation, gate):
        self.ground, self.evaluation, self.gate, self.early_folds = ground, evaluation, gate, []
        self.path = f"/v1/evaluations/{evaluation['id']}"

    def held(self):
        """The living fit processes that have stopped at the gate."""
        pids = [int(marker.name.removeprefix("held-")) for marker in self.gate.glob("held-*")]
        return [pid for pid in pids if is_alive(pid)]

    def holder(self):
        """The worker that one of them belongs to."""
        held, deployment = self.held(), self.ground.deployment
        candidates = deployment.workers or [deployment.server]
        return next(one for one in candidates if any(member.pid in held for member in one.family()))

    def go_on(self):
        (self.gate / "open").touch()

    def assert_undisturbed(self):
        self.go_on()
        api, repeats = self.ground.api, self.evaluation["request"]["cv"]["repeats"]
        finished = api.wait(self.evaluation)
        folds = api.folds(finished)
        expected = undisturbed_scores(repeats)

        assert finished["status"] == "succeeded", finished["error"]
        assert [(fold["repeat"], fold["fold"]) for fold in folds] == [divmod(one, 5) for one in range(5 * repeats)]
        assert [fold["scores"]["roc_auc"] for fold in folds] == pytest.approx(expected, abs=1e-9)
        summary = finished["result"]["models"][0]["scores"]["roc_auc"]
        assert (summary["folds_scored"], finished["progress"]["fits_done"]) == (5 * repeats, 5 * repeats)
        assert summary["mean"] == pytest.approx(sum(expected) / len(expected), abs=1e-9)
        # Their timings would differ if they had been fitted again.
        assert all(fold in folds for fold in self.early_folds)
        assert list(self.ground.events_about(finished).values()) == ["evaluation.succeeded"]
        return finished


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@contextmanager
def proving_ground(folder, **options):
    settings = {"webhook_allow": "127.0.0.1", "webhook_timeout_seconds": 3, "webhook_retry_seconds": 0.2}
    options = settings | {"lease_seconds": 3, "slots": 1} | options
    with Receiver() as receiver, Deployment(folder, env=misbehaving.install(folder), **options) as deployment:
        yield Ground(deployment, receiver)
