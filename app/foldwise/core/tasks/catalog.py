"""Every task that a request may name."""

from foldwise.core.tasks.classification import Classification
from foldwise.core.tasks.regression import Regression
from foldwise.core.tasks.task import Task, TaskName

TASKS: dict[TaskName, type[Task]] = {"classification": Classification, "regression": Regression}
