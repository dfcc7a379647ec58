"""Findings about how a model is put together."""

from collections.abc import Iterator

import numpy as np

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.table import Values
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.libraries.tree import FromTraining, Node, nodes
from foldwise.core.models.pipelines import entry_of
from foldwise.core.models.preprocessing import MAX_ONE_HOT_LEVELS
from foldwise.core.models.spec import ModelSpec
from foldwise.core.splitting.inner import rows_are_dependent
from foldwise_client.errors import listed, quoted
from foldwise_client.schemas.common import Finding

FEWEST_WORDS = 5

inner_splits = finding_kind("inner_splits_ignore_structure", "warning", "A step's own splits ignore groups or time.")
free_text = finding_kind("text_as_category", "warning", "A column of free text is treated as a category.")


def inner_split_findings(experiment: Experiment) -> Iterator[Finding]:
    if not rows_are_dependent(experiment.targets, experiment.request.cv):
        return
    ignored = "time" if experiment.design.forward else "groups"
    for name, specs in experiment.candidates.items():
        found = {node.cls.name for spec in specs for node in nodes(spec.pipeline) if _splits(node, spec, experiment)}
        if found:
            splitter = "TimeSeriesSplit, on a table in time order" if ignored == "time" else "GroupKFold"
            yield inner_splits(
                f"In {name}, the training rows are split without regard to {ignored} by {listed(sorted(found))}. "
                "No test row is involved, so the scores hold, but the model may be worse than it could be.",
                remedy=f"In a pipeline, give the step a cv of {splitter}. Otherwise, do without the step.",
                model=name,
                steps=sorted(found),
            )


def _splits(node: Node, spec: ModelSpec, experiment: Experiment) -> bool:
    if (entry := entry_of(node)) is None:
        return False
    params = entry.defaults | dict(node.params)
    validation = entry.adapter.validation(params, int(experiment.plan.train_sizes.max()))
    if validation == "own" or (validation == "either" and (node is not spec.model or spec.resamples)):
        return True
    if "cv" not in params:
        return params.get("probability") is True
    if experiment.design.forward:
        return not (isinstance(params["cv"], Node) and params["cv"].cls.name == "TimeSeriesSplit")
    return not isinstance(params["cv"], FromTraining)


def as_free_text(name: str, values: Values) -> Finding | None:
    if len(values.levels) <= min(MAX_ONE_HOT_LEVELS, len(values.data) / 2):
        return None
    words = np.median([len(level.split()) for level in values.levels[:: len(values.levels) // 500 + 1]])
    if words < FEWEST_WORDS:
        return None
    return free_text(
        f"{quoted(name)} holds free text, of about {words:.0f} words a row. Default preprocessing takes each text "
        "for a category of its own, so models learn nothing from the words.",
        remedy=f"Set text to {quoted(name)}.",
        column=name,
    )
