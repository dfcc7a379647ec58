"""Warnings about the final fit's test table: what makes its score flattering, or hard to believe."""

from collections.abc import Iterator

import numpy as np

from foldwise.core.data.conforming import JoinedTable
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.held_out import row_hashes
from foldwise_client.digits import Digits
from foldwise_client.errors import listed
from foldwise_client.schemas.analyses import FinalFitResult, HeldOutScore
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.requests import as_list
from foldwise_client.schemas.results import Score

UNEXPECTED = finding_kind("test_score_unexpected", "warning", "The test score is far from the cross-validated one.")
OVERLAP = finding_kind("test_rows_in_training", "warning", "Rows of the test table also occur in the training table.")
REUSED = finding_kind("test_table_reused", "warning", "The test table has been used before.")
COLUMNS_DIFFER = finding_kind("test_columns_differ", "warning", "A test column is mostly new levels, or newly empty.")
NO_GROUPS = finding_kind("test_groups_missing", "warning", "The test table lacks the group column.")


def findings_on_test(
    experiment: Experiment, training: Table, test: Table, answer: FinalFitResult, expected: Score
) -> Iterator[Finding]:
    """Make every check of a test table. `expected` is the model's cross-validated score by the primary metric."""
    yield from test.findings
    yield from _check_overlap(experiment, training, test)
    yield from _check_reuse(answer)
    yield from _check_columns(experiment, training, test)
    yield from _check_groups(experiment, test, answer)
    yield from _check_score(experiment, answer, expected)


def rows_in_training(experiment: Experiment, training: Table, test: Table) -> tuple[int, float]:
    """Count the test rows that have a training row's features.

    Also give the share of training rows that have another training row's features.
    """
    hashes = row_hashes(JoinedTable(training, test), experiment.features)
    training_hashes = hashes[experiment.targets.rows]
    test_hashes = hashes[training.rows :]
    copies = np.isin(test_hashes, training_hashes).sum()

    _, counts = np.unique(training_hashes, return_counts=True)
    repeated_rows = counts[counts > 1].sum()
    return int(copies), float(repeated_rows / len(training_hashes))


def _check_overlap(experiment: Experiment, training: Table, test: Table) -> Iterator[Finding]:
    copies, usual_share = rows_in_training(experiment, training, test)
    # A table of few distinct rows repeats them by chance.
    standard_error = np.sqrt(usual_share * (1 - usual_share) / test.rows)
    most_by_chance = min(usual_share + 3 * standard_error, 1)
    if copies / test.rows > most_by_chance:
        yield OVERLAP(
            f"{copies:,} of the {test.rows:,} test rows also occur in the training table, which flatters the model.",
            remedy="Judge the model by a test table of rows that training never saw.",
            rows=copies,
        )


def _check_reuse(answer: FinalFitResult) -> Iterator[Finding]:
    times_tested = answer.times_tested or 0
    if answer.scores and times_tested > 1:
        message = f"This test table has now been used {times_tested} times. Choosing by it flatters the choice."
        yield REUSED(message, remedy="Choose by cross-validation, and test once.", times_tested=times_tested)


def _check_columns(experiment: Experiment, training: Table, test: Table) -> Iterator[Finding]:
    changed = [name for name in experiment.features if _has_changed(name, experiment, training, test)]
    if changed:
        message = f"In the test table, these are empty, or mostly levels that training never saw: {listed(changed)}."
        yield COLUMNS_DIFFER(message, remedy="Check that both tables write them alike.", columns=changed)


def _has_changed(name: str, experiment: Experiment, training: Table, test: Table) -> bool:
    """Whether the test table's column is newly empty, or holds mostly new levels."""
    training_column = training.columns[name]
    values = test.values(name)
    if values.missing.all():
        return training_column.missing < training.rows / 2

    # New values are to be expected in numbers, identifiers and free text.
    has_few_levels = training_column.type == "category" and training_column.distinct <= training.rows / 10
    if not has_few_levels or name in as_list(experiment.request.text):
        return False

    level_is_known = np.isin(values.levels, training.values(name).levels)
    codes = values.data[~values.missing]
    return bool(level_is_known[codes].mean() < 0.5)


def _check_groups(experiment: Experiment, test: Table, answer: FinalFitResult) -> Iterator[Finding]:
    names = as_list(experiment.request.group)
    has_groups = any(name in test.columns for name in names)
    if answer.scores and names and not has_groups:
        yield NO_GROUPS(
            f"The test table lacks {listed(names)}, so its intervals take every row for a group of its own. "
            "They are too narrow if several rows belong to one group.",
            remedy="Add the group column to the test table.",
            columns=names,
        )


def _check_score(experiment: Experiment, answer: FinalFitResult, expected: Score) -> Iterator[Finding]:
    metric = experiment.primary.name
    score = answer.scores.get(metric, HeldOutScore())
    if score.value is None or not score.interval or expected.mean is None or not expected.interval:
        return

    # How far each interval reaches toward the other score.
    if score.value > expected.mean:
        test_reach = score.value - score.interval[0]
        expected_reach = expected.interval[1] - expected.mean
    else:
        test_reach = score.interval[1] - score.value
        expected_reach = expected.mean - expected.interval[0]
    # Independent errors add in squares.
    if abs(score.value - expected.mean) <= np.hypot(test_reach, expected_reach):
        return

    digits = Digits.of([score.value, *expected.interval])
    yield UNEXPECTED(
        f"{answer.model}'s {metric} on the test table is {digits(score.value)}, where cross-validation led "
        f"one to expect {digits.span(expected.interval)}.",
        remedy="Look for drift between the tables, or for groups, time order or a leak that the folds ignore.",
        model=answer.model,
        value=score.value,
        expected=expected.interval,
    )
