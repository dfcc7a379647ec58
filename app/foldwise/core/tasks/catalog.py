"""Every task that a request may name. A new one is a file beside this one and an entry here."""

from collections.abc import Sequence

from foldwise.core.tasks.classification import Classification
from foldwise.core.tasks.rates import Rates
from foldwise.core.tasks.regression import Regression
from foldwise.core.tasks.scores import Scores
from foldwise.core.tasks.survival import Survival
from foldwise.core.tasks.task import Task, TaskName
from foldwise_client.schemas.requests import EvaluationRequest

TASKS: dict[TaskName, type[Task]] = {
    "classification": Classification,
    "regression": Regression,
    "scores": Scores,
    "survival": Survival,
}


def stored_task(request: EvaluationRequest, labels: Sequence[str] | None) -> Task:
    """Make an evaluation's task without its table, from its resolved request and the labels of its plan."""
    assert request.task is not None
    task = TASKS[request.task].from_labels(labels or (), request.positive_label).with_times(request)
    if request.exposure is not None:
        # The kinds of rates differ only in their defaults, which a resolved request has already.
        return Rates()
    if request.costs is None:
        return task
    return task.with_costs(request.costs)
