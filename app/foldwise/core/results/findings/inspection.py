"""Gathers every finding that needs no fit. Columns are read one at a time, so memory does not grow with them."""

import warnings
from collections.abc import Collection, Iterable, Iterator

import numpy as np

from foldwise.core.data.periods import period_format_of
from foldwise.core.data.table import Table, Values, with_column
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.results.findings.columns import scale_findings, shape_findings
from foldwise.core.results.findings.decisions import decision_findings
from foldwise.core.results.findings.duplicates import duplicate_findings
from foldwise.core.results.findings.groups import SuspectedGroup, group_finding, identifier_findings, suspected_groups
from foldwise.core.results.findings.guesses import guess_findings
from foldwise.core.results.findings.items import item_findings
from foldwise.core.results.findings.leaks.checks import leak_findings, rows_to_examine
from foldwise.core.results.findings.models import inner_split_findings, label_findings, threshold_findings
from foldwise.core.results.findings.own_lags import own_lag_findings
from foldwise.core.results.findings.plans import few_groups_findings, plan_findings
from foldwise.core.results.findings.preprocessing import (
    as_free_text,
    as_periods,
    parsed_string_findings,
    preprocessing_findings,
)
from foldwise.core.results.findings.searches import search_findings
from foldwise.core.results.findings.series import series_findings
from foldwise.core.results.findings.target import target_findings
from foldwise.core.results.findings.time_order import (
    autocorrelation_finding,
    share_of_steps_forward,
    time_column_finding,
)
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.reading import Column
from foldwise_client.schemas.requests import as_list

# So that the findings about a table of a thousand odd columns stay readable.
MOST_PER_CODE = 5


def inspect(table: Table, experiment: Experiment, unfinished: Collection[str] = ()) -> list[Finding]:
    """Check the table and the request. Nothing is said of the `unfinished` models, which failed or lost a race."""
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        if experiment.is_one_test_set:
            return list(_inspect_test_set(table, experiment))

        findings = [
            *_reading_findings(table, experiment),
            *guess_findings(table, experiment),
            *plan_findings(experiment),
            *inner_split_findings(experiment),
            *search_findings(experiment),
            *threshold_findings(experiment),
            *decision_findings(table, experiment),
            *label_findings(experiment),
            *preprocessing_findings(table, experiment),
            *parsed_string_findings(table, experiment),
            *target_findings(table, experiment),
            *shape_findings(table, experiment),
            *series_findings(table, experiment),
            *_first_of_each_code(own_lag_findings(table, experiment)),
            *_first_of_each_code(ColumnScan(table, experiment).findings()),
        ]
    return [finding for finding in findings if finding.model not in unfinished]


def _inspect_test_set(table: Table, experiment: Experiment) -> Iterator[Finding]:
    """Make the checks that concern neither folds nor features."""
    yield from _reading_findings(table, experiment)
    yield from guess_findings(table, experiment)
    yield from few_groups_findings(experiment)
    yield from threshold_findings(experiment)
    if experiment.targets.task.has_long_table:
        yield from item_findings(table, experiment.request)
    else:
        yield from target_findings(table, experiment)


def _reading_findings(table: Table, experiment: Experiment) -> Iterator[Finding]:
    """Repeat the upload's warnings about the columns in use, since the result's reader may not have seen them."""
    request = experiment.request
    in_use = {*experiment.features, *request.weight_columns, *request.cost_columns}
    for role in (request.target, request.group, request.time, request.series, request.cv.column, request.key):
        in_use.update(as_list(role))
    in_use.update(as_list(request.model_column))
    in_use.update(as_list(request.event))
    for model in request.models:
        in_use.update(model.columns.names if model.columns else [])

    for finding in table.findings:
        # A warning that names no column is about the whole table.
        column = finding.evidence.get("column", request.target)
        # Free text is split into lower-case words, so its case and spacing do not matter.
        is_harmless = finding.code == "similar_labels" and column in as_list(request.text)
        if finding.severity == "warning" and column in in_use and not is_harmless:
            yield finding


def _first_of_each_code(findings: Iterable[Finding]) -> Iterator[Finding]:
    by_code: dict[str, list[Finding]] = {}
    for finding in findings:
        by_code.setdefault(finding.code, []).append(finding)

    for alike in by_code.values():
        yield from alike[:MOST_PER_CODE]


class ColumnScan:
    """One pass over the columns, which keeps only what the checks across columns need."""

    def __init__(self, table: Table, experiment: Experiment) -> None:
        self.table = table
        self.experiment = experiment
        targets = experiment.targets
        resampling = experiment.resampling

        self.features = set(experiment.features or experiment.request.features)
        self.encoded_features = set(experiment.columns(framed=False))
        self.examined_rows = rows_to_examine(targets, len(self.features))

        folds_are_ordered = resampling.forward or resampling.scheme.has_given_folds
        self.looks_for_groups = targets.group is None and not folds_are_ordered
        follows_table_order = resampling.forward and targets.time is None
        self.looks_for_time = self.looks_for_groups or follows_table_order

        self.feature_hashes = np.zeros(targets.size, dtype=np.uint64)
        self.samples: dict[str, Values] = {}
        self.suspected_groups: list[SuspectedGroup] = []
        self.steps_forward: dict[str, float] = {}

    def findings(self) -> Iterator[Finding]:
        request = self.experiment.request
        for name, column in self.table.columns.items():
            is_needed = name in self.features or self.looks_for_time
            if is_needed and name not in (request.target, *request.weight_columns):
                yield from self._read(column)

        leaks = self._leaks()
        yield from leaks
        yield from self._group_and_time(leaks)
        if self.features:
            yield from duplicate_findings(self.table, self.experiment, list(self.features), self.feature_hashes)

    def _read(self, column: Column) -> Iterator[Finding]:
        """Check one column by itself, and note what the later checks need of it."""
        experiment = self.experiment
        name = column.name
        values = self.table.values(name).take(experiment.targets.rows)
        if name in self.features:
            self.feature_hashes = with_column(self.feature_hashes, values.data)

        if name in as_list(experiment.request.text):
            return
        free_text = as_free_text(name, values, experiment)
        if free_text:
            if name in self.encoded_features:
                yield free_text
            return

        if name in self.features:
            self.samples[name] = values.take(self.examined_rows)
            if period_format_of(values.levels):
                yield from as_periods(name, values, experiment)
            else:
                yield from identifier_findings(column, values, experiment)
            yield from scale_findings(name, values, experiment)
        if self.looks_for_groups:
            self.suspected_groups += suspected_groups(column, values, experiment.targets)
        if self.looks_for_time:
            share = share_of_steps_forward(column, values)
            if share is not None:
                self.steps_forward[name] = share

    def _leaks(self) -> list[Finding]:
        rows = self.examined_rows
        row_hashes = with_column(self.feature_hashes[rows], self.experiment.targets.y[rows])
        return list(leak_findings(self.table, self.experiment, rows, self.samples, row_hashes))

    def _group_and_time(self, leaks: list[Finding]) -> Iterator[Finding]:
        """Warn of one group and one order in time at most."""
        # A column that leaks by itself also explains the target, but that does not make it a group.
        leaking_sets = [leak.evidence["columns"] for leak in leaks]
        suspects = [suspect for suspect in self.suspected_groups if [suspect.column] not in leaking_sets]
        if suspects:
            strongest = max(suspects, key=lambda suspect: suspect.strength)
            yield group_finding(self.table, self.experiment, strongest)

        time_order = time_column_finding(self.table, self.experiment, self.steps_forward)
        # Groups that come in blocks also make each row resemble the last.
        if time_order is None and self.looks_for_groups and not suspects:
            time_order = autocorrelation_finding(self.table, self.experiment)
        if time_order:
            yield time_order
