"""Estimates how long a model's fits take, in processor seconds on the reference core of `libraries/prices.py`."""

from foldwise.core.experiment.experiment import Experiment, fits_per_split
from foldwise.core.fitting.greedy_weights import ROUNDS
from foldwise.core.fitting.grids import candidate_sets
from foldwise.core.models.fit_work import Tally, count_fit
from foldwise.core.models.libraries.work import seconds_of
from foldwise.core.models.spec import ModelSpec
from foldwise.core.splitting.inner import InnerFolds
from foldwise_client.schemas.requests import Model

# About this many of a search's sets of candidates are costed.
SAMPLED_SETS = 20
# Of the time of an ensemble's members, about this share is that of members which get a weight.
SHARE_WITH_WEIGHT = 0.75
# Each round of choosing the weights scores one more mean for each member.
SECONDS_PER_TRIAL = 2e-5
SECONDS_PER_TRIED_OUTPUT = 1e-8


def seconds_per_split(experiment: Experiment, model: Model) -> float:
    """Estimate the time of a model's fits on one split: with its inner fits, and without racing."""
    if model.ensemble:
        # Its members' own fits are counted with them.
        return sum(seconds_as_member(experiment, member) for member in experiment.members_of(model).values())

    seconds = _seconds_on_rows(experiment, model, training_rows(experiment))
    if model.needs_inner_predictions:
        seconds += _seconds_out_of_fold(experiment, model)
    return seconds


def seconds_as_member(experiment: Experiment, model: Model) -> float:
    """Estimate what a model adds to an ensemble on one split: its inner fits, and its part in choosing the weights."""
    outputs = training_rows(experiment) * max(experiment.targets.classes, 1)
    seconds_per_round = SECONDS_PER_TRIAL + SECONDS_PER_TRIED_OUTPUT * outputs
    return _seconds_out_of_fold(experiment, model) + ROUNDS * seconds_per_round


def seconds_in_final_fit(experiment: Experiment, model: Model, *, as_member: bool = False) -> float:
    """Estimate a model's procedure on all rows, with the further fit that is saved as a file."""
    if model.ensemble:
        members = experiment.members_of(model).values()
        return sum(seconds_in_final_fit(experiment, member, as_member=True) for member in members)

    specs = experiment.candidates.get(model.name or "")
    if not specs:
        return 0
    rows = experiment.targets.size
    seconds = _seconds_on_rows(experiment, model, rows) + _seconds_per_fit(experiment, specs[0], rows)
    if not as_member:
        return seconds

    # With shared folds, the weights come from predictions that are stored already.
    choosing_weights = 0 if experiment.out_of_fold_plan.shared else seconds_as_member(experiment, model)
    return choosing_weights + SHARE_WITH_WEIGHT * seconds


def _seconds_out_of_fold(experiment: Experiment, model: Model) -> float:
    """Estimate the fits that predict one split's training rows. A shared one counts half."""
    specs = experiment.candidates.get(model.name or "")
    if not specs:
        return 0
    plan = experiment.out_of_fold_plan
    folds = experiment.plan.folds - 1 if plan.shared else plan.folds
    fits = folds / 2 if plan.shared else folds
    # Folds in time order train on half the rows, on average.
    share_of_rows = 1 / 2 if experiment.resampling.forward else 1 - 1 / folds
    return fits * _seconds_per_fit(experiment, specs[0], training_rows(experiment) * share_of_rows)


def _seconds_on_rows(experiment: Experiment, model: Model, rows: float) -> float:
    """Estimate a model's search, if it has one, and its fit on this many training rows."""
    specs = experiment.candidates.get(model.name or "")
    if not specs:
        return 0

    inner_folds = InnerFolds.of(model)
    if inner_folds is None:
        return _seconds_per_fit(experiment, specs[0], rows)

    folds = experiment.plan.folds - 1 if inner_folds.shared else inner_folds.folds
    inner_rows = rows * (1 - 1 / max(folds, 2))

    # A shortcut fits a whole set of candidates for about the cost of its dearest member.
    sets = candidate_sets(specs)
    stride = len(sets) // SAMPLED_SETS + 1
    costs = []
    for together in sets[::stride]:
        dearest = max(_seconds_per_fit(experiment, specs[member], inner_rows) for member in together.members)
        costs.append(dearest * together.fits)

    # Every set is fitted on every inner fold, and then the chosen candidate once more.
    inner_fits_per_candidate = (fits_per_split(model, experiment.plan.folds) - 1) / len(specs)
    fits = inner_fits_per_candidate * len(sets) + rows / inner_rows
    return fits * sum(costs) / len(costs)


def fewest_nested_fits(experiment: Experiment, model: Model) -> float:
    """Count the calls of `fit`, at every depth, in one fit of the model's simplest candidate."""
    specs = experiment.candidates[model.name or ""]
    rows = training_rows(experiment)
    return min(count_work(experiment, spec, rows).fits for spec in specs)


def training_rows(experiment: Experiment) -> float:
    return float(experiment.plan.train_sizes.mean())


def count_work(experiment: Experiment, spec: ModelSpec, rows: float) -> Tally:
    """Count one fit on this many rows, with its predictions for a test fold."""
    predicted = float(experiment.plan.test_sizes.mean())
    return count_fit(spec, experiment.column_sizes, rows=rows, predicted=predicted, task=experiment.targets.task)


def _seconds_per_fit(experiment: Experiment, spec: ModelSpec, rows: float) -> float:
    known = experiment.estimated_fits
    if (spec.key, rows) not in known:
        known[spec.key, rows] = seconds_of(dict(count_work(experiment, spec, rows).operations))
    return known[spec.key, rows]
