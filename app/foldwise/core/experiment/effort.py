"""Guesses how long fits take, from the size of the table and of each model. Expect to be off by a factor of three."""

from foldwise.core.experiment.experiment import Experiment, fits_per_split
from foldwise.core.fitting.grids import families_of
from foldwise.core.models.libraries.estimator import Estimator
from foldwise.core.models.libraries.tree import Node, nodes
from foldwise.core.models.pipelines import entry_of
from foldwise.core.models.spec import ModelSpec
from foldwise_client.schemas.requests import Model


def seconds_per_split(experiment: Experiment, model: Model) -> float:
    """On one core, with the inner fits, and without racing."""
    if not (specs := experiment.candidates.get(model.name or "")):
        return 0
    # A shortcut fits a whole family for about the cost of its dearest member.
    families = families_of(specs)
    sample = families[:: len(families) // 20 + 1]
    costs = [max(_seconds(experiment, specs[one]) for one in family.members) * family.fits for family in sample]
    rounds = (fits_per_split(model, experiment.plan.folds) - 1) / len(specs)
    return (rounds * len(families) + 1) * sum(costs) / len(costs)


def _seconds(experiment: Experiment, spec: ModelSpec) -> float:
    classes = experiment.targets.classes
    size = float(experiment.plan.train_sizes.mean()), len(spec.features), classes if classes > 2 else 1
    parts = (
        (entry, node) for node in nodes(spec.pipeline if spec.takes_frame else spec.model) if (entry := entry_of(node))
    )
    return sum(_of_one(entry, node, size) for entry, node in parts)


def _of_one(entry: Estimator, node: Node, size: tuple[float, int, int]) -> float:
    given = {name: value for name, value in node.params.items() if isinstance(value, int | float | str | list | tuple)}
    return entry.adapter.seconds(entry.defaults | given, *size)
