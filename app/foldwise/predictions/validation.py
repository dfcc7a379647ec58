"""Checks an external model's predictions against the plan, and puts them in the plan's order."""

from contextlib import suppress

import numpy as np

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.reading.columns.names import unique_names
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.tasks.outputs import Outputs
from foldwise_client.errors import Invalid, quoted, suggest
from foldwise_client.schemas.csv_text import unescape
from foldwise_client.schemas.requests import spell_label

PLACE = ("row", "repeat", "fold")
IGNORED = ("model", "actual", "role")
# Allows for probabilities that were rounded to four places or kept in single precision.
SUM_TOLERANCE = 1e-3
SHOWN = 5


class _Faults:
    """Collects every kind of fault, so that one reply is enough to correct the file."""

    def __init__(self) -> None:
        self.sentences: list[str] = []

    def note(self, what: str, places: Array) -> None:
        if len(places):
            first = "; ".join("row {:.15g}, repeat {:.15g}, fold {:.15g}".format(*one) for one in places[:SHOWN])
            self.sentences.append(f"{len(places):,} {what} (first: {first}).")


def checked_outputs(table: Table, experiment: Experiment) -> Outputs:
    targets = experiment.targets
    probabilities = _check_columns(table, experiment)
    places = np.column_stack([_numbers(table, name) for name in PLACE])
    faults = _Faults()
    order = _align(places, experiment, faults)

    numbers = {name: _numbers(table, name) for name in [*probabilities, *({"score"} & _filled(table))]}
    prediction: Array
    if targets.classes:
        prediction = _codes(table, targets.labels)
        faults.note(f"with a label that is not one of {quoted(list(targets.labels))}", places[prediction < 0])
    else:
        prediction = numbers["prediction"] = _numbers(table, "prediction")
    finite = np.asarray(np.isfinite([np.zeros(table.rows), *numbers.values()]).all(axis=0))
    faults.note("with a value that is missing or not a finite number", places[~finite])

    probability = None
    if probabilities:
        rest = 1 - numbers[probabilities[0]]
        probability = np.column_stack([numbers.get(name, rest) for name in _probability_columns(targets.labels)])
        with np.errstate(invalid="ignore"):
            outside = (probability < 0).any(axis=1) | (probability > 1).any(axis=1)
            wrong = outside | (np.abs(probability.sum(axis=1) - 1) > SUM_TOLERANCE)
        faults.note("with probabilities outside 0 to 1 or not summing to one", places[wrong & finite])
    if faults.sentences:
        raise _invalid(
            f"The predictions were not stored. {' '.join(faults.sentences)}",
            "Send one line for each line of the splits.",
        )
    score = numbers["score"] * (1 if targets.positive else -1) if "score" in numbers else None
    return Outputs(prediction, probability=probability, score=score).take(order)


def _invalid(message: str, remedy: str) -> Invalid:
    return Invalid("invalid_predictions", message, remedy=remedy)


def _probability_columns(labels: tuple[str, ...]) -> list[str]:
    """The names of the probability columns, as the reader trims and numbers them."""
    return unique_names([f"probability_{label}" for label in labels])


def _filled(table: Table) -> set[str]:
    return {name for name, column in table.columns.items() if column.missing < table.rows}


def _check_columns(table: Table, experiment: Experiment) -> list[str]:
    """Returns the probability columns. Of two classes, one is enough."""
    labels = experiment.targets.labels
    possible = _probability_columns(labels)
    allowed = [*PLACE, "prediction", *possible, *(["score"] if len(labels) == 2 else []), *IGNORED]
    if stray := next((name for name in table.columns if name not in allowed), None):
        raise _invalid(f"The column {quoted(stray)} is not expected.", suggest(stray, allowed))
    given = [name for name in possible if name in _filled(table)]
    needs = {METRICS[name].needs for name in experiment.request.metrics}
    wanted = given or "probability" in needs or ("ranking" in needs and "score" not in _filled(table))
    required = [*PLACE, "prediction", *(possible if wanted and not (given and len(labels) == 2) else [])]
    if missing := [name for name in required if name not in _filled(table)]:
        remedy = "Add them. Probabilities are needed by metrics such as roc_auc and log_loss."
        raise _invalid(f"These columns are missing or empty: {', '.join(map(quoted, missing[:20]))}.", remedy)
    return given


def _numbers(table: Table, name: str) -> Floats:
    """Reads a column as numbers. Other text becomes NaN, to be reported with its row."""
    values = table.values(name)
    if values.type == "number":
        return values.data
    parsed = np.full(len(values.levels) + 1, np.nan)
    for code, text in enumerate(values.levels):
        with suppress(ValueError):
            parsed[code] = float(text)
    return parsed[values.data] if values.type == "category" else np.full(table.rows, np.nan)


def _codes(table: Table, labels: tuple[str, ...]) -> Ints:
    known = {label: code for code, label in enumerate(labels)}

    def code(text: str) -> int:
        spellings = [text, unescape(text), *([text.lower()] if text in ("True", "False") else [])]
        with suppress(ValueError):
            spellings.append(spell_label(float(text)))
        return next((known[spelling] for spelling in spellings if spelling in known), -1)

    values = table.values("prediction")
    return np.array([*map(code, values.levels), -1], dtype=np.int32)[values.data]


def _align(places: Floats, experiment: Experiment, faults: _Faults) -> Ints:
    """For each of the plan's predictions, the line that holds it."""
    plan, targets = experiment.plan, experiment.targets
    rows, split = plan.tested()
    wanted = np.column_stack([targets.rows[rows], split // plan.folds, split % plan.folds])
    slots = np.full((plan.repeats, targets.rows[-1] + 1), -1)
    slots[wanted[:, 1], wanted[:, 0]] = np.arange(len(wanted))

    inside = np.asarray(((places >= 0) & (places < [slots.shape[1], plan.repeats, plan.folds])).all(axis=1))
    whole = np.where(inside[:, None], places, 0).astype(np.int64)
    slot = slots[whole[:, 1], whole[:, 0]]
    belongs = inside & (slot >= 0) & (wanted[slot] == places).all(axis=1)
    times = np.bincount(slot[belongs], minlength=len(wanted))
    faults.note("missing", wanted[times == 0])
    faults.note("extra, which the splits do not test there", places[~belongs])
    faults.note("given more than once", wanted[times > 1])
    order = np.zeros(len(wanted), dtype=np.int64)
    order[slot[belongs]] = np.flatnonzero(belongs)
    return order
