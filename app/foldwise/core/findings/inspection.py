"""Every finding that needs no fit. Columns are read one at a time, so memory does not grow with their number."""

import warnings

import numpy as np

from foldwise.core.findings.columns import (
    reading_findings,
    scale_findings,
    shape_findings,
    target_findings,
)
from foldwise.core.findings.dependence import (
    as_group,
    as_identifier,
    direction_in_time,
    duplicate_rows,
    serial_order,
    time_order,
)
from foldwise.core.findings.determination import FEWEST_ROWS
from foldwise.core.findings.guesses import guess_findings
from foldwise.core.findings.leaks import leak_findings, rows_to_examine
from foldwise.core.findings.plans import plan_findings
from foldwise.core.setup import Setup
from foldwise.core.table import Table, with_column
from foldwise.schemas.common import Finding

# Of each kind, so that a table of a thousand odd columns stays readable.
MOST_PER_CODE = 5


def inspect(table: Table, setup: Setup) -> list[Finding]:
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        found = [*reading_findings(table, setup), *guess_findings(table, setup), *plan_findings(setup)]
        return [*found, *target_findings(table, setup), *shape_findings(table, setup), *_column_findings(table, setup)]


def _column_findings(table: Table, setup: Setup) -> list[Finding]:
    request, sample = setup.request, setup.sample
    features = set(setup.features or request.features)
    shuffles_rows = sample.group is None and not setup.design.forward and request.cv.scheme != "predefined"
    in_table_order = setup.design.forward and sample.time is None
    examined = rows_to_examine(sample, len(features))
    hashes = with_column(np.zeros(sample.size, dtype=np.uint64), sample.target)
    found: list[Finding] = []
    groups: list[tuple[float, Finding]] = []
    sampled, directions = {}, {}
    for name, column in table.columns.items():
        if name in (request.target, request.weight) or not (shuffles_rows or in_table_order or name in features):
            continue
        values = table.values(name).take(sample.rows)
        if name in features:
            hashes, sampled[name] = with_column(hashes, values.data), values.take(examined)
            found += [*as_identifier(column, values), *scale_findings(name, values, setup)]
        if shuffles_rows:
            groups += as_group(column, values, setup)
        if (shuffles_rows or in_table_order) and (direction := direction_in_time(column, values)) is not None:
            directions[name] = direction
    distinct = np.sort(np.unique(hashes[examined], return_index=True)[1])
    distinct = distinct if len(distinct) >= FEWEST_ROWS else np.arange(len(examined))
    leaks = list(leak_findings(sampled, sample.target[examined], sample.classes, distinct))
    leaked = {
        finding.evidence["column"] for finding in leaks if finding.evidence["columns"] == [finding.evidence["column"]]
    }
    groups = [one for one in groups if one[1].evidence["column"] not in leaked]
    group = max(groups, key=lambda scored: scored[0], default=(0, None))[1]
    time = time_order(directions, in_table_order=in_table_order)
    time = time or (serial_order(setup) if shuffles_rows and not group else None)
    found += [*leaks, *filter(None, (group, time)), *(duplicate_rows(hashes, setup) if features else ())]
    by_code: dict[str, list[Finding]] = {}
    for finding in found:
        by_code.setdefault(finding.code, []).append(finding)
    return [finding for findings in by_code.values() for finding in findings[:MOST_PER_CODE]]
