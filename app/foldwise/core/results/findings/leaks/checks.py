"""Warns of features that give the target away. The checks read a sample of rows, and never change what is fitted."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import sklearn

from foldwise.core.data.arrays import Array, Ints
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.table import Table, Values
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.models.libraries.sklearn_arrays import arrays_known_at_once
from foldwise.core.results.advice.changes import dropping_features, without_features
from foldwise.core.results.findings.leaks import search
from foldwise.core.results.findings.leaks.classification import SampledLabels
from foldwise.core.results.findings.leaks.patterns import suspect_pattern
from foldwise.core.results.findings.leaks.predictors import Predictor, predictors_of
from foldwise.core.results.findings.leaks.regression import SampledNumbers
from foldwise.core.results.findings.leaks.survival import suspect_outcome
from foldwise.core.results.findings.leaks.target import SampledTarget, Suspicion
from foldwise.core.tasks.targets import Targets
from foldwise_client.errors import in_words, quoted
from foldwise_client.schemas.common import Finding

FEWEST_ROWS = 20
MOST_ROWS = 2000
MOST_CELLS = 2_000_000
MOST_NAMED = 20
EXACT = 0.9999

# By the name of the task.
SAMPLED_TARGETS: dict[str, type[SampledLabels | SampledNumbers]] = {
    "classification": SampledLabels,
    "regression": SampledNumbers,
    "survival": SampledNumbers,
}

possible_leak = finding_kind(
    "possible_leak",
    "warning",
    "One or a few features, or their missing values, give the target away.",
    tasks=list(SAMPLED_TARGETS),
    voids_scores=True,
)


class _Search(NamedTuple):
    sample: tuple[object, ...]
    """All that the search depends on. The rows' hashes stand for their features and their target."""
    determination: search.Determination | None


_LATEST_SEARCH: WeakKeyDictionary[Table, _Search] = WeakKeyDictionary()


def rows_to_examine(targets: Targets, features: int) -> Ints:
    """Draw the sample, with enough rows of a rare class added for it to be judged."""
    if not possible_leak.applies_to(targets.task):
        return np.zeros(0, dtype=int)

    shuffled = np.random.default_rng(0).permutation(targets.size)
    affordable_rows = MOST_CELLS // max(features, 1)
    sample = shuffled[: min(MOST_ROWS, affordable_rows)]
    rows_by_class = _target_of(targets).rows_of_each_class(shuffled)
    return np.unique(np.concatenate([sample, *rows_by_class]))


def leak_findings(
    table: Table, experiment: Experiment, examined: Ints, features: Mapping[str, Values], row_hashes: Array
) -> Iterator[Finding]:
    """Check each feature alone, and then sets of them. `features` and `row_hashes` are of the `examined` rows."""
    if len(examined) < FEWEST_ROWS:
        return
    target = _target_of(experiment.targets).take(examined)

    suspects = {}
    for name, values in features.items():
        suspicion = target.suspect(values) or suspect_pattern(values, target.y)
        if experiment.targets.task.predicts_survival:
            suspicion = suspicion or suspect_outcome(values, experiment.targets.row_data.take(examined))
        if suspicion:
            suspects[name] = suspicion

    named_together: list[str] = []
    determination = _search_once(table, features, target, row_hashes)
    if determination and _says_more(determination, suspects):
        named_together = _columns(determination.predictors)
        parts = [_describe(predictor) for predictor in determination.predictors]
        message = f"The target follows almost exactly from {in_words(parts, most=MOST_NAMED)}."
        yield _finding(experiment, message, named_together, determination.strength)

    for name, suspicion in suspects.items():
        if name not in named_together:
            yield _finding(experiment, f"{quoted(name)} {suspicion.description}.", [name], suspicion.strength)


def _target_of(targets: Targets) -> SampledTarget:
    return SAMPLED_TARGETS[targets.task.name](targets.y, targets.classes)


def _search_once(
    table: Table, features: Mapping[str, Values], target: SampledTarget, row_hashes: Array
) -> search.Determination | None:
    """Search, unless the table's latest search was of the same sample. People try many models on one table."""
    sample = (type(target), target.classes, tuple(features), row_hashes.tobytes())
    latest = _LATEST_SEARCH.get(table)
    if latest is None or latest.sample != sample:
        latest = _Search(sample, _search(features, target, row_hashes))
        _LATEST_SEARCH[table] = latest
    return latest.determination


def _search(features: Mapping[str, Values], target: SampledTarget, row_hashes: Array) -> search.Determination | None:
    """Search without the repeated rows, which any column would predict from their copies, if enough are left."""
    _, first_rows = np.unique(row_hashes, return_index=True)
    rows = np.sort(first_rows)
    if len(rows) < search.FEWEST_ROWS:
        rows = np.arange(len(row_hashes))

    predictors: list[Predictor] = []
    for name, values in features.items():
        predictors += predictors_of(name, values.take(rows))
    # The search fits many small models, whose parameters are our own.
    with sklearn.config_context(skip_parameter_validation=True), arrays_known_at_once():
        return search.determining_set(predictors, target.take(rows))


def _says_more(determination: search.Determination, suspects: Mapping[str, Suspicion]) -> bool:
    """Say whether the set is worth naming. If only some of it is suspect already, it must be an exact formula."""
    is_suspect = [predictor.column in suspects for predictor in determination.predictors]
    if all(is_suspect):
        return False
    return not any(is_suspect) or determination.strength > EXACT


def _columns(predictors: list[Predictor]) -> list[str]:
    return list(dict.fromkeys(predictor.column for predictor in predictors))


def _describe(predictor: Predictor) -> str:
    if predictor.is_missingness:
        return f"whether {quoted(predictor.column)} is missing"
    return quoted(predictor.column)


def _finding(experiment: Experiment, message: str, columns: list[str], strength: float) -> Finding:
    remedy = f"Unless really known before the target is, {without_features(experiment, columns)}."
    change = dropping_features(experiment, columns)
    return possible_leak(
        message, remedy=remedy, change=change, column=columns[0], columns=columns, strength=float(strength)
    )
