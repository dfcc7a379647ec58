"""Every finding that needs no fit. Columns are read one at a time, so memory does not grow with their number."""

import warnings
from collections.abc import Collection

import numpy as np

from foldwise.core.data.table import Table, with_column
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.results.findings.columns import (
    reading_findings,
    scale_findings,
    shape_findings,
    target_findings,
)
from foldwise.core.results.findings.dependence import (
    as_group,
    as_identifier,
    direction_in_time,
    duplicate_rows,
    serial_order,
    time_order,
)
from foldwise.core.results.findings.determination import FEWEST_ROWS
from foldwise.core.results.findings.guesses import guess_findings
from foldwise.core.results.findings.leaks import leak_findings, rows_to_examine
from foldwise.core.results.findings.models import (
    as_free_text,
    inner_split_findings,
    search_findings,
    threshold_findings,
)
from foldwise.core.results.findings.plans import plan_findings
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.requests import as_list

# Of each kind, so that a table of a thousand odd columns stays readable.
MOST_PER_CODE = 5


def inspect(table: Table, experiment: Experiment, unfinished: Collection[str] = ()) -> list[Finding]:
    """Says nothing of the `unfinished` models: those that failed, or that a race dropped."""
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        found = [*reading_findings(table, experiment), *guess_findings(table, experiment), *plan_findings(experiment)]
        found = [
            *found,
            *inner_split_findings(experiment),
            *search_findings(experiment),
            *threshold_findings(experiment),
            *target_findings(table, experiment),
            *shape_findings(table, experiment),
            *_column_findings(table, experiment),
        ]
    return [one for one in found if one.model not in unfinished]


def _column_findings(table: Table, experiment: Experiment) -> list[Finding]:
    request, targets = experiment.request, experiment.targets
    features = set(experiment.features or request.features)
    shuffles_rows = (
        targets.group is None and not experiment.resampling.forward and not experiment.resampling.scheme.has_given_folds
    )
    in_table_order = experiment.resampling.forward and targets.time is None
    examined = rows_to_examine(targets, len(features))
    hashes = with_column(np.zeros(targets.size, dtype=np.uint64), targets.y)
    found: list[Finding] = []
    groups: list[tuple[float, Finding]] = []
    sampled, directions = {}, {}
    text, encoded = as_list(request.text), set(experiment.columns(framed=False))
    for name, column in table.columns.items():
        if name in (request.target, request.weight) or not (shuffles_rows or in_table_order or name in features):
            continue
        values = table.values(name).take(targets.rows)
        hashes = with_column(hashes, values.data) if name in features else hashes
        if name in text:
            continue
        if prose := as_free_text(name, values):
            found += [prose] if name in encoded else []
            continue
        if name in features:
            sampled[name] = values.take(examined)
            found += [*as_identifier(column, values), *scale_findings(name, values, experiment)]
        if shuffles_rows:
            groups += as_group(column, values, experiment)
        if (shuffles_rows or in_table_order) and (direction := direction_in_time(column, values)) is not None:
            directions[name] = direction
    distinct = np.sort(np.unique(hashes[examined], return_index=True)[1])
    distinct = distinct if len(distinct) >= FEWEST_ROWS else np.arange(len(examined))
    leaks = list(leak_findings(sampled, targets.y[examined], targets.classes, distinct))
    leaked = {
        finding.evidence["column"] for finding in leaks if finding.evidence["columns"] == [finding.evidence["column"]]
    }
    groups = [one for one in groups if one[1].evidence["column"] not in leaked]
    group = max(groups, key=lambda scored: scored[0], default=(0, None))[1]
    time = time_order(directions, in_table_order=in_table_order)
    time = time or (serial_order(experiment) if shuffles_rows and not group else None)
    found += [*leaks, *filter(None, (group, time)), *(duplicate_rows(hashes, experiment) if features else ())]
    by_code: dict[str, list[Finding]] = {}
    for finding in found:
        by_code.setdefault(finding.code, []).append(finding)
    return [finding for findings in by_code.values() for finding in findings[:MOST_PER_CODE]]
