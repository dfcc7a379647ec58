"""Who gets the next free slot."""

import pytest
from sqlalchemy import select

from foldwise.work import queue
from foldwise.work.tables import EvaluationRow
from tests.support.api import model, ok
from tests.support.inprocess import in_process
from tests.support.tables import mixed_table


def test_hundreds_of_slots_can_hold_units_of_one_job(tmp_path):
    with in_process(tmp_path) as service:
        slow = model("RandomForestClassifier", n_estimators=5000)
        ok(service.api.submit(mixed_table(), "y", models=[slow], cv={"repeats": 42}), 202)

        with service.database.write() as db:
            starts = [queue.claim(db, worker="many", seconds=600)[1].start for _ in range(210)]

            assert starts == list(range(210))
            assert queue.claim(db, worker="many", seconds=600) is None


JOB = {"models": [model("GaussianNB")], "cv": {"repeats": 1}, "reuse": False}


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    return request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None


def queued(api, count):
    dataset = api.upload(mixed_table())
    return [ok(api.submit(dataset, "y", **JOB), 202)["id"] for _ in range(count)]


def test_slots_are_shared_evenly_between_projects_however_much_each_has_queued(tmp_path, url):
    with in_process(tmp_path, database_url=url) as service:
        for project, count in (("flood", 8), ("a", 2), ("b", 2)):
            queued(service.caller(project), count)

        with service.database.write() as db:
            served = [queue.claim(db, worker="w", seconds=600)[0].project for _ in range(6)]

    assert sorted(served[:3]) == sorted(served[3:]) == ["a", "b", "flood"]


def test_with_one_slot_a_project_waits_for_as_long_as_it_has_just_run(tmp_path, url):
    with in_process(tmp_path, database_url=url) as service:
        for project in ("slow", "quick"):
            queued(service.caller(project), 2)

        served = []
        for _ in range(5):
            with service.database.write() as db:
                row, unit = queue.claim(db, worker="w", seconds=600)
                queue.charge(db, row, 60 if row.project == "slow" else 0.01)
                queue.hand_back(db, unit)
                served.append(row.project)

    assert served.count("slow") == 1 and "slow" in served[:2]


def test_a_claim_passes_over_a_locked_evaluation(tmp_path, postgres):
    with in_process(tmp_path, database_url=postgres.new_database()) as service:
        first, second = queued(service.api, 2)

        with service.database.write() as holding, service.database.write() as db:
            holding.execute(select(EvaluationRow).filter_by(id=first).with_for_update())

            assert queue.claim(db, worker="w", seconds=600)[0].id == second


@pytest.mark.full
def test_an_evaluation_that_cannot_be_prepared_fails_and_blocks_no_other(tmp_path):
    with in_process(tmp_path) as service:
        damaged, sound = queued(service.api, 2)
        with service.database.write() as db:
            row = db.get(EvaluationRow, damaged)
            row.request = row.request | {"cv": "damaged"}

    with in_process(tmp_path, workers=1) as service:
        assert service.api.wait({"id": sound})["status"] == "succeeded"
        assert service.api.wait({"id": damaged})["error"]["code"] == "internal_error"
