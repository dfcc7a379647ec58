"""Which units an evaluation goes through. They are claimed, run and recorded here, one by one."""

from types import SimpleNamespace

import pytest

from foldwise.infra.services import Services
from foldwise.work import queue
from foldwise_workers import handlers
from foldwise_workers.messages import UNIT_OUTCOME, Assignment
from foldwise_workers.runner import Runner
from tests.support.api import model, ok
from tests.support.inprocess import in_process
from tests.support.tables import mixed_table

REQUEST = {"models": [model("GaussianNB")], "cv": {"folds": 2, "repeats": 1}}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with in_process(tmp_path_factory.mktemp("units")) as service:
        yield service


def run_all_units(service, *, as_released=False, **request):
    """The finished evaluation, and the kinds of its units in order. Units of one kind in a row count once."""
    evaluation = ok(service.api.submit(mixed_table(rows=40), "y", **REQUEST | request), 202)
    services = Services.of(service.settings)
    runner = Runner(service.settings, SimpleNamespace(announce=lambda position, split: None, threads=1))
    kinds = []
    while True:
        with service.database.write() as db:
            if (claimed := queue.claim(db, worker="test", seconds=60)) is None:
                return service.api.wait(evaluation), kinds
            row, unit = claimed
            if as_released and unit.kind == "plan" and "final_fit" not in kinds:
                # Once every split was fitted, releases queued a summary, which asked the planner first.
                unit.kind = "summary"
            assignment = Assignment.model_validate_json(handlers.assignment_for(db, row, unit).model_dump_json())
            outcome = UNIT_OUTCOME.validate_json(runner.run(assignment).model_dump_json())
            handlers.record(services, db, row, unit, assignment.key, outcome)
        if kinds[-1:] != [assignment.unit.kind]:
            kinds.append(assignment.unit.kind)


def test_a_plain_evaluation_spends_no_unit_on_planning(service):
    evaluation, kinds = run_all_units(service)

    assert evaluation["status"] == "succeeded"
    assert kinds == ["fit", "summary"]


@pytest.mark.parametrize("as_released", [False, True], ids=["planned today", "a summary that a release queued"])
def test_the_final_fit_is_a_stage_between_the_splits_and_the_summary(service, as_released):
    evaluation, kinds = run_all_units(service, as_released=as_released, analyses={"final_fit": {}})

    assert kinds == ["fit", "plan", "final_fit", "plan", "fitted_model", "plan", "summary"]
    assert evaluation["result"]["analyses"]["final_fit"]["model"] == "GaussianNB"
    assert evaluation["progress"]["fits_done"] == evaluation["progress"]["fits_total"] == 3
