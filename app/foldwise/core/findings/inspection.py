"""Every finding that needs no fit. Columns are read one at a time, so memory does not grow with their number."""

import numpy as np

from foldwise.core.findings.columns import extreme_values, reading_findings, shape_findings, target_findings
from foldwise.core.findings.leaks import Suspect, duplicate_rows, mixed_in, serial_order
from foldwise.core.findings.plans import plan_findings
from foldwise.core.setup import Setup
from foldwise.core.table import Table
from foldwise.schemas.common import Finding

# Of each kind, so that a table of a thousand odd columns stays readable.
MOST_PER_CODE = 5


def inspect(table: Table, setup: Setup) -> list[Finding]:
    with np.errstate(all="ignore"):
        found = [*plan_findings(setup), *target_findings(table, setup), *shape_findings(table, setup)]
        return [*reading_findings(table, setup), *found, *_column_findings(table, setup)]


def _column_findings(table: Table, setup: Setup) -> list[Finding]:
    request, sample = setup.request, setup.sample
    features = set(setup.features or request.features)
    free_rows = sample.group is None and not setup.design.forward and request.cv.scheme != "predefined"
    hashes = mixed_in(np.zeros(sample.size, dtype=np.uint64), sample.target)
    by_code: dict[str, list[Finding]] = {}
    groups, times = [], []
    for name, column in table.columns.items():
        if name in (request.target, request.weight) or not (free_rows or name in features):
            continue
        suspect = Suspect(column, table.values(name).take(sample.rows), setup)
        if name in features:
            hashes = mixed_in(hashes, suspect.values.data)
            for finding in (*suspect.as_identifier(), *suspect.as_leak(), *extreme_values(name, suspect.values, setup)):
                by_code.setdefault(finding.code, []).append(finding)
        if free_rows:
            groups.append(suspect.as_group())
            times.append(suspect.as_time())

    found = [finding for findings in by_code.values() for finding in findings[:MOST_PER_CODE]]
    group = max(filter(None, groups), key=lambda scored: scored[0], default=(0, None))[1]
    time = next(filter(None, times), None) or (serial_order(setup) if free_rows and not group else None)
    return [*found, *filter(None, (group, time)), *(duplicate_rows(hashes, setup) if features else ())]
