"""Checks an external model's uploaded predictions against the plan, and puts them in the plan's order.

Each line of the upload has a place: its `row`, `repeat` and `fold`. Every place that the plan tests needs one line.
"""

from collections.abc import Iterable

import numpy as np

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.data.prediction_cells import SUM_TOLERANCE, UNKNOWN_LABEL, as_labels, as_numbers, rises_with_time
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.reading.columns.names import unique_names
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.tasks.outputs import Outputs
from foldwise.core.tasks.task import Task
from foldwise_client.errors import Invalid, quoted, suggest
from foldwise_client.events import survival_column

PLACE_COLUMNS = ("row", "repeat", "fold")
# The downloads hold these, and a download may be sent back as it is.
IGNORED_COLUMNS = ("model", "actual", "event", "role")
PLACES_SHOWN = 5
COLUMNS_SHOWN = 20


class _Faults:
    """Collects every kind of fault, so that one reply is enough to correct the file."""

    def __init__(self) -> None:
        self._sentences: list[str] = []

    def note(self, description: str, places: Array) -> None:
        """Count the places that have a fault, if any do, and show the first few."""
        if len(places) == 0:
            return
        examples = []
        for row, repeat, fold in places[:PLACES_SHOWN]:
            examples.append(f"row {row:.15g}, repeat {repeat:.15g}, fold {fold:.15g}")
        self._sentences.append(f"{len(places):,} {description} (first: {'; '.join(examples)}).")

    def raise_if_any(self) -> None:
        if self._sentences:
            message = f"The predictions were not stored. {' '.join(self._sentences)}"
            raise _invalid(message, remedy="Send one line for each line of the splits.")


def checked_outputs(upload: Table, experiment: Experiment) -> Outputs:
    """Read the uploaded predictions in the order of `Plan.tested`, or refuse them with all their faults."""
    task = experiment.targets.task
    _refuse_unexpected_columns(upload, task)
    _require_columns(upload, experiment)

    faults = _Faults()
    places = np.column_stack([as_numbers(upload.values(name)) for name in PLACE_COLUMNS])
    order = _align(places, experiment, faults)

    given_probabilities = _filled_columns(upload, _probability_columns(task))
    given_score = _filled_columns(upload, ["score"])
    given_survival = _filled_columns(upload, _survival_columns(task.predicted_times))
    numbers = {name: as_numbers(upload.values(name)) for name in given_probabilities + given_score + given_survival}

    prediction: Array
    if task.predicts_classes:
        prediction = as_labels(upload.values("prediction"), task.labels)
        faults.note(f"with a label that is not one of {quoted(list(task.labels))}", places[prediction == UNKNOWN_LABEL])
    else:
        prediction = as_numbers(upload.values("prediction"))

    is_finite = np.isfinite(prediction)
    for values in numbers.values():
        is_finite &= np.isfinite(values)
    faults.note("with a value that is missing or not a finite number", places[~is_finite])

    probability = None
    if given_probabilities:
        probability = _probability_matrix(numbers, task)
        is_impossible = _are_impossible(probability)
        faults.note("with probabilities outside 0 to 1 or not summing to one", places[is_impossible & is_finite])

    survival = None
    if given_survival:
        given = np.column_stack([numbers[name] for name in given_survival])
        faults.note("with survival outside 0 to 1", places[((given < 0) | (given > 1)).any(axis=1)])
        faults.note(
            "with survival that rises with time, as the probability of the event would", places[rises_with_time(given)]
        )
        not_given = np.full(upload.rows, np.nan)
        survival = np.column_stack([numbers.get(name, not_given) for name in _survival_columns(task.predicted_times)])
    faults.raise_if_any()

    score = numbers.get("score")
    if score is not None and task.positive == 0:
        # An uploaded score rises toward the positive label, and a stored one toward the later label.
        score = -score
    return Outputs(prediction, probability=probability, score=score, survival=survival).take(order)


def _invalid(message: str, *, remedy: str) -> Invalid:
    return Invalid("invalid_predictions", message, remedy=remedy)


# The columns


def _probability_columns(task: Task) -> list[str]:
    """Name the probability column of each class, as the reader trims and numbers them."""
    return unique_names([f"probability_{label}" for label in task.labels])


def _survival_columns(times: Iterable[float]) -> list[str]:
    return [survival_column(time) for time in times]


def _survival_columns_in_use(experiment: Experiment) -> list[str]:
    """Name the columns of the times at which some metric scores the probability of survival."""
    task = experiment.targets.task
    times: set[float] = set()
    for name in experiment.request.metrics:
        if METRICS[name].needs == "survival":
            times.update(METRICS[name].argument_values.values() or task.survival_times)
    return _survival_columns(sorted(times))


def _filled_columns(upload: Table, names: list[str]) -> list[str]:
    """Pick the names that are columns with at least one value. A download has empty ones where a model gave nothing."""
    return [name for name in names if name in upload.columns and upload.columns[name].missing < upload.rows]


def _refuse_unexpected_columns(upload: Table, task: Task) -> None:
    allowed = [*PLACE_COLUMNS, "prediction", *_probability_columns(task)]
    if "score" in task.output_names:
        allowed.append("score")
    allowed.extend(_survival_columns(task.predicted_times))
    allowed.extend(IGNORED_COLUMNS)

    for name in upload.columns:
        if name not in allowed:
            remedy = suggest(name, allowed, listed_in="The header of GET /v1/evaluations/{id}/predictions")
            raise _invalid(f"The column {quoted(name)} is not expected.", remedy=remedy)


def _require_columns(upload: Table, experiment: Experiment) -> None:
    required = [*PLACE_COLUMNS, "prediction"]
    if _needs_every_probability(upload, experiment):
        required.extend(_probability_columns(experiment.targets.task))
    required.extend(_survival_columns_in_use(experiment))

    filled = _filled_columns(upload, required)
    missing = [name for name in required if name not in filled]
    if missing:
        names = ", ".join(quoted(name) for name in missing[:COLUMNS_SHOWN])
        remedy = "Add them. Probabilities are needed by metrics such as roc_auc and log_loss."
        if experiment.targets.task.predicts_survival:
            remedy = "Add them. If the model gives only a risk, submit again with concordance as the only metric."
        raise _invalid(f"These columns are missing or empty: {names}.", remedy=remedy)


def _needs_every_probability(upload: Table, experiment: Experiment) -> bool:
    """Tell whether each class needs a probability column: because some have one, or because a metric needs them."""
    task = experiment.targets.task
    if _filled_columns(upload, _probability_columns(task)):
        # Of two classes, one is enough.
        return not task.is_binary

    needs = {METRICS[name].needs for name in experiment.request.metrics}
    if "probability" in needs:
        return True
    return "ranking" in needs and not _filled_columns(upload, ["score"])


# The values


def _probability_matrix(numbers: dict[str, Floats], task: Task) -> Floats:
    """Put the classes' probabilities side by side. If one of two is not given, it is the rest of the other."""
    names = _probability_columns(task)
    given = [numbers[name] for name in names if name in numbers]
    rest = 1 - given[0]
    return np.column_stack([numbers.get(name, rest) for name in names])


def _are_impossible(probability: Floats) -> Array:
    """Mark the lines whose probabilities are outside 0 to 1, or do not sum to one."""
    with np.errstate(invalid="ignore"):
        is_outside = (probability < 0) | (probability > 1)
        sum_error = np.abs(probability.sum(axis=1) - 1)
        return np.asarray(is_outside.any(axis=1) | (sum_error > SUM_TOLERANCE))


# The order


def _align(places: Floats, experiment: Experiment, faults: _Faults) -> Ints:
    """For each of the plan's predictions, find the line that holds it. Note the missing, extra and repeated lines."""
    planned_places = _planned_places(experiment)
    positions = _positions_in_plan(places, planned_places, experiment)
    is_planned = positions >= 0

    line_counts = np.bincount(positions[is_planned], minlength=len(planned_places))
    faults.note("missing", planned_places[line_counts == 0])
    faults.note("extra, which the splits do not test there", places[~is_planned])
    faults.note("given more than once", planned_places[line_counts > 1])

    order = np.zeros(len(planned_places), dtype=np.int64)
    order[positions[is_planned]] = np.flatnonzero(is_planned)
    return order


def _planned_places(experiment: Experiment) -> Ints:
    """List the row, repeat and fold of every prediction that the plan needs, in the plan's order."""
    rows, splits = experiment.plan.tested()
    repeats, folds = np.divmod(splits, experiment.plan.folds)
    return np.column_stack([experiment.targets.rows[rows], repeats, folds])


def _positions_in_plan(places: Floats, planned_places: Ints, experiment: Experiment) -> Ints:
    """Give each line's position among the planned places, or -1 if its place is not one of them."""
    plan = experiment.plan
    row_count = experiment.targets.rows[-1] + 1

    # A repeat tests a row at most once, so the row and the repeat are enough to look a place up.
    planned_rows, planned_repeats, _ = planned_places.T
    position_by_repeat_and_row = np.full((plan.repeats, row_count), -1)
    position_by_repeat_and_row[planned_repeats, planned_rows] = np.arange(len(planned_places))

    # A number out of range is looked up as 0, and its place then fails the comparison below.
    is_in_range = (places >= 0) & (places < [row_count, plan.repeats, plan.folds])
    rows, repeats, _ = np.where(is_in_range, places, 0).astype(np.int64).T
    positions = position_by_repeat_and_row[repeats, rows]

    # This also catches a wrong fold, and a number that is not whole.
    matches_plan = (planned_places[positions] == places).all(axis=1)
    return np.where(matches_plan, positions, -1)
