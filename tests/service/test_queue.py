from foldwise.work import queue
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
