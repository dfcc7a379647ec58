"""An unfinished evaluation whose files are gone."""

import pytest

from foldwise.work.restarts import MAX_RESTARTS
from foldwise_workers.runner import Runner
from tests.releases.objects import figures_of
from tests.support.api import model
from tests.support.inprocess import in_process
from tests.support.tables import mixed_table

TABLE = mixed_table(rows=300, gaps=False).drop(columns="colour")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with in_process(tmp_path_factory.mktemp("restarts"), workers=1) as service:
        yield service


@pytest.fixture
def lose_files(service, monkeypatch):
    """Makes the files of the fits vanish just before each of the first few summaries. Returns the summaries tried."""
    summarise = Runner._summarise

    def lose(times):
        tried = []

        def summarise_after_loss(runner, assignment, predictions):
            tried.append(assignment)
            if len(tried) <= times:
                for file in assignment.files:
                    (service.settings.data_dir / "blobs" / file.key).unlink(missing_ok=True)
            return summarise(runner, assignment, predictions)

        monkeypatch.setattr(Runner, "_summarise", summarise_after_loss)
        return tried

    return lose


def test_a_race_with_a_final_fit_is_fitted_again_and_ends_the_same(service, lose_files):
    test_table = service.api.upload(mixed_table(seed=1, gaps=False).drop(columns="colour"))
    job = {
        "models": [model("GaussianNB"), model("LinearDiscriminantAnalysis"), model("DummyClassifier")],
        "cv": {"repeats": 3, "race": True},
        "analyses": {"final_fit": {"test_dataset_id": test_table["id"]}, "learning_curve": {"fractions": [0.5, 1]}},
        "reuse": False,
    }
    undisturbed = service.api.evaluate(TABLE, "y", **job)
    summaries = lose_files(times=1)

    restarted = service.api.evaluate(TABLE, "y", **job)

    assert len(summaries) == 2
    assert undisturbed["result"]["models"][2]["dropped_after"]
    assert figures_of(service.api, restarted) == figures_of(service.api, undisturbed)
    assert restarted["progress"] == undisturbed["progress"] | {"fits_run": 2 * undisturbed["progress"]["fits_run"]}


def test_storage_that_keeps_losing_files_fails_the_evaluation(service, lose_files):
    summaries = lose_files(times=100)

    job = {"models": [model("GaussianNB")], "cv": {"repeats": 1}, "reuse": False}
    evaluation = service.api.evaluate(TABLE, "y", status="failed", **job)

    assert evaluation["error"]["code"] == "stored_file_missing"
    assert len({assignment.files[0].key for assignment in summaries}) == 1 + MAX_RESTARTS
