"""An ensemble on one split: a weighted mean of its members' predictions, with weights from the training rows alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.fitting.greedy_weights import Merits, greedy_weights
from foldwise.core.fitting.grids import predict
from foldwise.core.fitting.models import ModelToFit
from foldwise.core.fitting.out_of_fold import OutOfFold, out_of_fold_of_each
from foldwise.core.fitting.prediction_intervals import Members, with_intervals
from foldwise.core.fitting.searches.inner_fits import ROWS_AT_ONCE
from foldwise.core.fitting.searches.tuning import decide
from foldwise.core.fitting.split import Split
from foldwise.core.fitting.thresholds import (
    THRESHOLDS,
    ThresholdChoice,
    at_least_cost,
    at_threshold,
    counts_by_threshold,
)
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.scoring.training_rows import TrainingRows
from foldwise.core.tasks.outputs import NO_LABEL, Outputs


@dataclass(frozen=True)
class Mixture:
    """What an ensemble chose on one split's training rows."""

    weights: dict[int, float]
    """By the member's position. A member that could not be fitted has none."""
    threshold: float | None

    @property
    def used(self) -> dict[int, float]:
        """The weights that are not zero."""
        return {position: weight for position, weight in self.weights.items() if weight > 0}


def choose_mixture(split: Split, ensemble: ModelToFit, choices: Mapping[int, int]) -> Mixture:
    """Predict the training rows with each member's chosen candidate, and choose the weights on those predictions."""
    assert ensemble.out_of_fold is not None
    specs = [ensemble.members[position].candidates[choice] for position, choice in choices.items()]
    outcomes = out_of_fold_of_each(split, specs, ensemble.out_of_fold)

    predictions = {}
    errors = []
    for position, outcome in zip(choices, outcomes, strict=True):
        if isinstance(outcome, Exception):
            errors.append(outcome)
        else:
            predictions[position] = outcome

    if not predictions:
        raise no_member_left(errors[0])
    return mixture_from(split, ensemble, predictions)


def mixture_from(split: Split, ensemble: ModelToFit, predictions: Mapping[int, OutOfFold]) -> Mixture:
    """Choose the weights, and then the threshold, on the members' out-of-fold predictions for the same rows."""
    assert ensemble.metric is not None
    rows = next(iter(predictions.values())).rows
    values = np.array([_averaged_part(member.outputs) for member in predictions.values()])

    weights = greedy_weights(values, _merits_on(split, rows, ensemble.metric, members=len(values)))
    if weights is None:
        raise ValueError(f"{ensemble.metric.name} is undefined on the inner folds, so no weights can be chosen.")

    threshold = ensemble.fixed_threshold
    if isinstance(ensemble.threshold, ThresholdChoice):
        targets = split.context.targets
        outputs = _as_outputs(np.average(values, axis=0, weights=weights))
        predicted = PredictedRows.in_one_part(targets.task, targets.row_data.take(rows), outputs)
        best = ensemble.threshold.best(counts_by_threshold(predicted), targets.task)
        threshold = float(THRESHOLDS[best])
    return Mixture(dict(zip(predictions, weights.tolist(), strict=True)), threshold)


def choose_candidates(split: Split, ensemble: ModelToFit) -> dict[int, int]:
    """Run the search of each member that has one. A member whose search fails is left out."""
    choices = {}
    errors = []
    for position, member in ensemble.members.items():
        try:
            split.before_inner_fit()
            choices[position] = decide(split, member).choice
        except MemoryError:
            raise
        except Exception as error:
            errors.append(error)

    if not choices:
        raise no_member_left(errors[0])
    return choices


def predict_as_mixed(split: Split, ensemble: ModelToFit, choices: Mapping[int, int], mixture: Mixture) -> Outputs:
    """Fit the members that have any weight, and mix their predictions for the test rows."""
    member_outputs = {}
    for position in mixture.used:
        split.before_inner_fit()
        spec = ensemble.members[position].candidates[choices[position]]
        member_outputs[position] = predict(split, spec, None)
    return mixed(split, ensemble, choices, mixture, member_outputs)


def mixed(
    split: Split,
    ensemble: ModelToFit,
    choices: Mapping[int, int],
    mixture: Mixture,
    member_outputs: Mapping[int, Outputs],
) -> Outputs:
    """Mix the members' predictions for the test rows, and label the rows as the ensemble's `threshold` says."""
    targets = split.context.targets
    outputs = at_threshold(weighted_mean(mixture, member_outputs), mixture.threshold, targets.positive)
    if ensemble.decides_by_cost:
        return at_least_cost(outputs, targets.task, targets.cost_values_of(split.test))
    return with_intervals(split, ensemble, weighted_specs(ensemble, choices, mixture), outputs)


def weighted_specs(ensemble: ModelToFit, choices: Mapping[int, int], mixture: Mixture) -> Members:
    """List the chosen candidate of each member that has any weight, with that weight."""
    specs = [ensemble.members[position].candidates[choices[position]] for position in mixture.used]
    return list(zip(specs, mixture.used.values(), strict=True))


def weighted_mean(mixture: Mixture, member_outputs: Mapping[int, Outputs]) -> Outputs:
    """Average the members' probabilities, or their numbers. The label is the likeliest class."""
    weights = mixture.used
    values = [_averaged_part(member_outputs[position]) for position in weights]
    return _as_outputs(np.average(values, axis=0, weights=list(weights.values())))


def no_member_left(first_error: Exception) -> ValueError:
    """Make the error of an ensemble whose members have all failed."""
    return ValueError(f"No member could be fitted. The first raised {type(first_error).__name__}: {first_error}")


def _averaged_part(outputs: Outputs) -> Array:
    return outputs.prediction if outputs.probability is None else outputs.probability


def _as_outputs(mean: Array) -> Outputs:
    if mean.ndim == 1:
        return Outputs(mean)
    return Outputs(mean.argmax(axis=1).astype(np.int32), probability=mean)


def _merits_on(split: Split, rows: Ints, metric: Metric, *, members: int) -> Merits:
    """Make the function that scores one mean for each member, on all these rows together."""
    # Few rows are scored for all members in one call.
    at_once = members if members * len(rows) <= ROWS_AT_ONCE else 1
    part = np.repeat(np.arange(at_once), len(rows))
    targets = split.context.targets
    training = TrainingRows(targets, np.zeros_like(part), lambda _: split.train)

    # The metric reads no labels, so none are worked out.
    no_labels = np.full(len(part), NO_LABEL)
    blank = PredictedRows.of(
        targets, np.tile(rows, at_once), Outputs(no_labels), part=part, parts=at_once, training=training
    )

    def merits_of(means: Array) -> Floats:
        scores = []
        for start in range(0, members, at_once):
            joined = np.concatenate(means[start : start + at_once])
            outputs = Outputs(joined) if joined.ndim == 1 else Outputs(no_labels, probability=joined)
            scores.append(metric.score(replace(blank, outputs=outputs, sorts={})))
        return metric.sign * np.concatenate(scores)

    return merits_of
