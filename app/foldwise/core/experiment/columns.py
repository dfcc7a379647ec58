"""Reads the predictions of the models that are columns of the table, and refuses the cells that cannot be scored."""

from collections.abc import Iterator

import numpy as np

from foldwise.core.data.arrays import Array, Bools, Floats, Ints
from foldwise.core.data.long_table import LongTable
from foldwise.core.data.prediction_cells import SUM_TOLERANCE, UNKNOWN_LABEL, as_labels, as_numbers, rises_with_time
from foldwise.core.data.request import ResolvedModel
from foldwise.core.data.table import Table, Values
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.fitting.thresholds import at_least_cost, at_threshold
from foldwise.core.models.sources import source_of
from foldwise.core.tasks.outputs import NO_LABEL, Outputs
from foldwise.core.tasks.targets import Targets
from foldwise_client.errors import Invalid, in_words, listed, quoted
from foldwise_client.schemas.requests import PredictionColumns

ROWS_SHOWN = 5
FAULTS_SHOWN = 10

FILL_OR_REMOVE = "Fill the empty cells, or remove their rows for every model."
WRITE_NUMBERS = "Write a finite number in every row."
USE_SCORE = "If the values only rank the rows, as logits do, name their column as `score`."
GIVE_SURVIVAL = "Give the probability of lasting beyond each time, which is one less that of the event by then."
SUM_TO_ONE = "Give every label its column, and divide each row by its sum."


def read_columns(table: Table, experiment: Experiment) -> Iterator[tuple[int, Outputs]]:
    """Yield the position and the predictions of each model from columns, one at a time.

    If any cell cannot be scored, it raises `Invalid` at the end, with the faults of all models.
    """
    request = experiment.request
    models = {position: model for position, model in enumerate(request.models) if source_of(model).is_in_table}

    if experiment.targets.task.has_long_table:
        long_table = LongTable.read(table, request)
        for position, model in models.items():
            yield position, Outputs(long_table.mean_scores(model.name))
        return

    reader = _ColumnReader(table, experiment.targets)
    for position, model in models.items():
        yield position, reader.outputs_of(model)
    reader.raise_if_faulty()


def check_columns(table: Table, experiment: Experiment) -> None:
    """Read every model's columns only to refuse their faults."""
    for _ in read_columns(table, experiment):
        pass


class _ColumnReader:
    """Reads columns in the rows that have a target. It collects all faults, so one reply is enough to mend a file."""

    def __init__(self, table: Table, targets: Targets) -> None:
        self._table = table
        self._rows = targets.rows
        self._task = targets.task
        self._cost_values = targets.row_data.cost_values
        self._remedy_of_fault: dict[str, str] = {}

    def outputs_of(self, model: ResolvedModel) -> Outputs:
        columns = model.columns
        assert columns is not None
        probability = self._probabilities(columns)
        score = self._scores(columns)
        survival = self._survival(columns)

        prediction: Array
        if columns.prediction is not None:
            read = self._labels if self._task.predicts_classes else self._numbers
            prediction = read(columns.prediction)
        elif survival is not None:
            prediction = self._risk_from_survival(columns)
        elif probability is not None:
            prediction = probability.argmax(axis=1).astype(np.int32)
        else:
            prediction = np.full(len(self._rows), NO_LABEL, dtype=np.int8)

        outputs = Outputs(prediction, probability=probability, score=score, survival=survival)
        if model.decides_by_cost:
            return at_least_cost(outputs, self._task, self._cost_values)
        if isinstance(model.threshold, float):
            return at_threshold(outputs, model.threshold, self._task.positive)
        return outputs

    def raise_if_faulty(self) -> None:
        faults = list(self._remedy_of_fault)
        if not faults:
            return

        sentences = faults[:FAULTS_SHOWN]
        remedies = dict.fromkeys(self._remedy_of_fault[fault] for fault in sentences)
        if len(faults) > FAULTS_SHOWN:
            sentences.append(f"There are {len(faults):,} such faults in all.")
        sentences.append("Rows count from 0.")
        raise Invalid("invalid_predictions", " ".join(sentences), remedy=" ".join(remedies), field="models")

    def _probabilities(self, columns: PredictionColumns) -> Floats | None:
        """Give a column of probabilities for each class. Of two classes, one that is not given gets the rest."""
        task = self._task
        if columns.probability is None:
            return None

        if isinstance(columns.probability, str):
            column_of_label = {task.labels[task.positive]: columns.probability}
        else:
            column_of_label = columns.probability
        given = {label: self._probability(name) for label, name in column_of_label.items()}

        rest = 1 - next(iter(given.values()))
        probability = np.column_stack([given.get(label, rest) for label in task.labels])
        if len(given) > 1:
            with np.errstate(invalid="ignore"):
                misses_one = np.abs(probability.sum(axis=1) - 1) > SUM_TOLERANCE
            names = listed(list(column_of_label.values()))
            self._note(f"The probabilities in {names} do not sum to one", misses_one, SUM_TO_ONE)
        return probability

    def _probability(self, name: str) -> Floats:
        numbers = self._numbers(name)
        is_outside = np.isfinite(numbers) & ((numbers < 0) | (numbers > 1))

        remedy = "Give probabilities from 0 to 1."
        if self._task.is_binary:
            remedy = f"{remedy} {USE_SCORE}"
        self._note(f"Column {quoted(name)} holds a probability outside 0 to 1", is_outside, remedy)
        return numbers

    def _survival(self, columns: PredictionColumns) -> Floats | None:
        """Give a column for each of the task's times. It is NaN for a time that the model does not give."""
        if columns.survival is None:
            return None

        by_time = {time: self._probability(name) for time, name in sorted(columns.survival_by_time.items())}
        rises = rises_with_time(np.column_stack(list(by_time.values())))
        self._note(
            f"The probability in {listed(list(columns.survival.values()))} rises with time", rises, GIVE_SURVIVAL
        )

        not_given = np.full(len(self._rows), np.nan)
        return np.column_stack([by_time.get(time, not_given) for time in self._task.predicted_times])

    def _risk_from_survival(self, columns: PredictionColumns) -> Floats:
        """Take as the risk the mean probability of having had the event, over the times that the model gives."""
        survival = [self._probability(name) for name in columns.survival_by_time.values()]
        return np.asarray(1 - np.mean(survival, axis=0))

    def _scores(self, columns: PredictionColumns) -> Floats | None:
        if columns.score is None:
            return None

        # A caller's score rises toward the positive label, and a stored one toward the later label.
        score = self._numbers(columns.score)
        return score if self._task.positive == 1 else -score

    def _numbers(self, name: str) -> Floats:
        values = self._filled(name)
        numbers = as_numbers(values)
        is_unreadable = ~np.isfinite(numbers) & ~values.missing
        self._note(f"Column {quoted(name)} holds something other than a finite number", is_unreadable, WRITE_NUMBERS)
        return numbers

    def _labels(self, name: str) -> Ints:
        values = self._filled(name)
        predicted = as_labels(values, self._task.labels)

        is_unknown = (predicted == UNKNOWN_LABEL) & ~values.missing
        if is_unknown.any():
            example = values.spell(values.data[is_unknown.argmax()])
            remedy = f"Use only the target's labels: {listed(self._task.labels)}."
            if values.type == "number" and self._task.is_binary:
                remedy += " If the column holds probabilities, name it as `probability`."
            fault = f"Column {quoted(name)} holds a label that the target lacks, such as {quoted(example)},"
            self._note(fault, is_unknown, remedy)
        return predicted

    def _filled(self, name: str) -> Values:
        values = self._table.values(name).take(self._rows)
        self._note(f"Column {quoted(name)} is empty", values.missing, FILL_OR_REMOVE)
        return values

    def _note(self, fault: str, is_faulty: Bools, remedy: str) -> None:
        """Record a fault with its first rows, if any row has it."""
        rows = self._rows[is_faulty]
        if not rows.size:
            return

        shown = [str(row) for row in rows[:ROWS_SHOWN]]
        if rows.size > ROWS_SHOWN:
            shown.append(f"{rows.size - ROWS_SHOWN:,} more")
        noun = "row" if rows.size == 1 else "rows"
        self._remedy_of_fault[f"{fault} in {noun} {in_words(shown, most=len(shown))}."] = remedy
