"""Guesses how long fits take, from the size of the table and of each model. Expect to be off by a factor of three."""

from foldwise.core.experiment.experiment import Experiment, fits_per_split
from foldwise.core.fitting.grids import candidate_sets
from foldwise.core.models.libraries.catalog import entry_of
from foldwise.core.models.libraries.tree import Node, nodes
from foldwise.core.models.spec import ModelSpec
from foldwise_client.schemas.requests import Model

# About this many of a search's sets of candidates are costed.
SAMPLED_SETS = 20


def seconds_per_split(experiment: Experiment, model: Model) -> float:
    """Guess the time of a model's fits on one split: on one core, with its inner fits, and without racing."""
    if model.ensemble:
        return _seconds_of_ensemble(experiment, model)
    specs = experiment.candidates.get(model.name or "")
    if not specs:
        return 0

    # A shortcut fits a whole set of candidates for about the cost of its dearest member.
    sets = candidate_sets(specs)
    stride = len(sets) // SAMPLED_SETS + 1
    costs = []
    for together in sets[::stride]:
        dearest = max(_seconds_per_fit(experiment, specs[member]) for member in together.members)
        costs.append(dearest * together.fits)

    # Every set is fitted on every inner fold, and then the chosen candidate once more.
    inner_fits_per_candidate = (fits_per_split(model, experiment.plan.folds) - 1) / len(specs)
    fits = inner_fits_per_candidate * len(sets) + 1
    return fits * sum(costs) / len(costs)


def _seconds_of_ensemble(experiment: Experiment, model: Model) -> float:
    """Guess the time of an ensemble's inner fits. Its members' own fits are counted with them."""
    first_specs = [experiment.candidates[member.name][0] for member in experiment.members_of(model).values()]
    seconds = [_seconds_per_fit(experiment, spec) for spec in first_specs]
    return experiment.out_of_fold_fits(model) * sum(seconds) / len(seconds)


def _seconds_per_fit(experiment: Experiment, spec: ModelSpec) -> float:
    """Add up the guesses for every estimator in the spec."""
    targets = experiment.targets
    rows = float(experiment.plan.train_sizes.mean())
    outputs = targets.classes if targets.task.kind == "multiclass" else 1

    seconds = 0.0
    for node in nodes(spec.pipeline if spec.takes_frame else spec.model):
        entry = entry_of(node)
        if entry:
            params = entry.defaults | entry.adapter.in_effect(_plain_params(node))
            seconds += entry.adapter.seconds(params, rows, len(spec.features), outputs)
    return seconds


def _plain_params(node: Node) -> dict[str, object]:
    """Leave out the parameters that are estimators, functions or None."""
    return {name: value for name, value in node.params.items() if isinstance(value, int | float | str | list | tuple)}
