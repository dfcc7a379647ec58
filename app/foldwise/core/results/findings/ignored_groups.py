"""Warns when the rows of one test set go right or wrong in sets, such as by speaker, and no `group` says so."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.inference.row_sample import RowSample
from foldwise.core.results.advice.folds import with_groups
from foldwise.core.results.findings.groups import MANY_NAMED_GROUPS, Grouping, groupings_of, is_nominal
from foldwise.core.results.findings.names import names_a_group
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.reading import Column
from foldwise_client.schemas.requests import as_list

# Groups that multiply the variance by less than this make an interval about a fifth wider at most.
LEAST_DESIGN_EFFECT = 1.5
# Many columns are tried, so the effect must be this many standard deviations above what chance gives.
LEAST_DEVIATIONS = 4

errors_in_groups = finding_kind(
    "errors_in_groups", "warning", "The rows of a test set go right or wrong in groups that the intervals ignore."
)


class Suspect(NamedTuple):
    design_effect: float
    """The factor by which the variance of a score grows if these are the groups."""
    column: str
    grouping: Grouping


def ignored_group_findings(table: Table, experiment: Experiment, leaders: Sequence[RowSample]) -> Iterator[Finding]:
    """Name the column by which the best model's score, or its lead over the second best, varies most."""
    if experiment.targets.group is not None:
        return
    influences = _influences_to_examine(leaders)
    if not influences:
        return

    suspects = []
    for column, grouping in _possible_groupings(table, experiment):
        for by_row in influences:
            effect = _design_effect_beyond_chance(by_row, grouping.codes)
            if effect < LEAST_DESIGN_EFFECT:
                continue
            # Errors also vary with an amount such as age, but that does not make it a group.
            if names_a_group(column.name) or is_nominal(column, grouping.codes, by_row):
                suspects.append(Suspect(effect, column.name, grouping))

    suspects.sort(key=lambda suspect: suspect.design_effect, reverse=True)
    for effect, name, grouping in suspects:
        groups = len(np.unique(grouping.codes))
        change = with_groups(table, experiment, name, pattern=grouping.pattern, groups=groups)
        if change is None:
            continue
        yield errors_in_groups(
            f"{grouping.subject} puts the rows in {groups:,} sets that tend to go right or wrong together. If new "
            f"data will bring other sets, intervals should be about {math.sqrt(effect):.1f} times as wide.",
            remedy=f"To allow for that, {change.clause}.",
            change=change,
            column=name,
            groups=groups,
            design_effect=effect,
        )
        return


def _influences_to_examine(leaders: Sequence[RowSample]) -> list[Floats]:
    """Give each row's influence on the best model's score, and on its lead. A row that a model lacks has none."""
    influences = []
    for sample in leaders[:2]:
        if math.isnan(sample.score) or sample.own.influences is None:
            break
        by_row = np.zeros(sample.size)
        is_predicted = slice(None) if sample.present is None else sample.present
        by_row[is_predicted] = sample.own.influences
        influences.append(by_row)

    if len(influences) == 2:
        best, second_best = influences
        return [best, best - second_best]
    return influences


def _possible_groupings(table: Table, experiment: Experiment) -> Iterator[tuple[Column, Grouping]]:
    """Yield the groupings by columns that are named like a group, or that have many values."""
    request = experiment.request
    # The labels and the predictions go with the errors, but they are no groups.
    outcomes = {request.target, *as_list(request.model_column)}
    for model in request.models:
        outcomes.update(model.columns.names if model.columns else [])

    for name, column in table.columns.items():
        is_like_a_group = column.distinct >= MANY_NAMED_GROUPS or names_a_group(name)
        # A text that differs in every row may still begin with the name of its group.
        repeats_its_values = column.type == "category" or column.distinct <= table.rows / 2
        if name in outcomes or not (is_like_a_group and repeats_its_values):
            continue
        values = table.values(name).take(experiment.targets.rows)
        for grouping in groupings_of(column, values):
            yield column, grouping


def _design_effect_beyond_chance(influences: Floats, group_of_row: Ints) -> float:
    """Divide a score's variance with these groups by its variance without. Give 1 if chance explains the excess."""
    largest = np.abs(influences).max()
    if not 0 < largest < math.inf:
        return 1.0
    scaled = influences / largest
    squares = np.square(scaled)

    variance_without = squares.sum()
    variance_with = np.square(np.bincount(group_of_row, weights=scaled)).sum()

    # The excess is a sum of products of two rows in one group. Among independent rows each product averages zero.
    squares_by_group = np.bincount(group_of_row, weights=squares)
    squared_products = np.square(squares_by_group).sum() - np.square(squares).sum()
    deviation_by_chance = math.sqrt(2 * max(squared_products, 0))
    if variance_with - variance_without < LEAST_DEVIATIONS * deviation_by_chance:
        return 1.0
    return float(variance_with / variance_without)
