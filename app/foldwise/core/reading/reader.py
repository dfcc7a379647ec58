"""Reads an uploaded file into typed Parquet and a profile."""

import logging
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq

from foldwise.core.data.plain import hash_of_values
from foldwise.core.reading.cells.chunks import Reading, Source
from foldwise.core.reading.cells.limits import ReadLimits
from foldwise.core.reading.columns.declared import type_of
from foldwise.core.reading.columns.labels import respellings, warn_of_amounts
from foldwise.core.reading.columns.missing import USUAL_MARKERS
from foldwise.core.reading.columns.names import name_columns, stated_types
from foldwise.core.reading.columns.plans import ColumnPlan, plan_columns
from foldwise.core.reading.columns.selection import select_columns
from foldwise.core.reading.columns.stand_ins import warn_of_stand_ins
from foldwise.core.reading.formats.decoding import decoded
from foldwise.core.reading.formats.delimited import read_delimited
from foldwise.core.reading.formats.json_records import read_json
from foldwise.core.reading.formats.layout import no_rows
from foldwise.core.reading.formats.parquet import read_parquet
from foldwise.core.reading.formats.recognition import SEND_A_TABLE, binary_format, text_format, unpacked
from foldwise.core.reading.formats.stray_rows import POSSIBLE_TOTALS
from foldwise.core.reading.formats.weka import read_arff
from foldwise.core.reading.formats.workbook import read_workbook
from foldwise.core.reading.profiling import count_columns
from foldwise.core.reading.staging import respell, stage, write
from foldwise_client.errors import FoldwiseError, Invalid, quoted
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.reading import Column, Profile, ReadAs, ReadOptions

__all__ = ["ReadLimits", "read_table"]

logger = logging.getLogger(__name__)

_READERS = {
    "csv": read_delimited,
    "parquet": read_parquet,
    "xlsx": read_workbook,
    "jsonl": read_json,
    "json": read_json,
    "arff": read_arff,
}
_FINDINGS_PER_CODE = 20


def read_table(source: Path, destination: Path, *, options: ReadOptions, limits: ReadLimits) -> Profile:
    """Writes the table to `destination`, with columns named c0, c1, ... in the order of the profile's.

    A fault in the file raises `Invalid` or `TooLarge`, and nothing is written. A fault of the machine, such as a
    full disk, stays an `OSError` or a `MemoryError`.
    """
    limits.check_bytes(source.stat().st_size, "The file has")
    read_as = ReadAs(format=options.format or "csv")
    try:
        with TemporaryDirectory(dir=destination.parent, prefix=".reading-") as scratch:
            reading = Reading(options, limits, Path(scratch), read_as)
            table = reading.scratch / "table.parquet"
            profile = _read(source, table, reading)
            table.replace(destination)
            return profile
    except (FoldwiseError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in the workbook parser is not an Exception.
        if isinstance(error, OSError) and error.errno is not None:
            raise
        logger.warning("A %s file could not be read", read_as.format, exc_info=True)
        message = f"The file could not be read as {read_as.format}: it is damaged or of another format."
        raise Invalid("damaged_file", message, remedy=SEND_A_TABLE) from error
    finally:
        pa.default_memory_pool().release_unused()


def _open(path: Path, reading: Reading) -> Source:
    path = unpacked(path, reading)
    stated = reading.options.format
    if (kind := stated or binary_format(path)) not in ("parquet", "xlsx"):
        path = decoded(path, reading)
        found = text_format(path)
        kind = stated or found
    options, read_as = reading.options, reading.read_as
    read_as.format = kind
    if (markers := options.missing_markers()) is None:
        markers = [] if reading.has_types else list(USUAL_MARKERS)
    read_as.missing_values = [marker for marker in markers if marker]
    read_as.merge_labels = not reading.has_types if options.merge_labels is None else options.merge_labels
    return _READERS[kind](path, reading)


def _read(path: Path, table: Path, reading: Reading) -> Profile:
    source = _open(path, reading)
    staged = stage(source, reading)
    for copy in set(reading.scratch.iterdir()).difference(staged.parts):
        copy.unlink()  # The unpacked and decoded text, whose room the next pass can use.
    kept = select_columns(source.names, staged.column_stats, staged.first, reading)
    if not kept:
        raise no_rows()
    reading.limits.check_columns(len(kept))
    positions = dict(zip(name_columns([source.names[position] for position in kept], reading), kept, strict=True))
    declared = {name: source.declared[position] for name, position in positions.items() if position in source.declared}
    column_stats = {name: staged.column_stats[position] for name, position in positions.items()}
    plans = plan_columns(column_stats, declared, reading, source.place)
    write(staged, {positions[name]: plan for name, plan in plans.items()}, table, reading)
    stated = {*stated_types(list(positions), reading), *(name for name, field in declared.items() if type_of(field))}
    columns = _profile_columns(table, plans, stated, reading)
    with pq.ParquetFile(table, pre_buffer=False) as file:
        content = hash_of_values(file, columns)
    findings = _capped(reading.findings)
    return Profile(rows=staged.rows, columns=columns, read_as=reading.read_as, findings=findings, content=content)


def _profile_columns(table: Path, plans: dict[str, ColumnPlan], stated: set[str], reading: Reading) -> list[Column]:
    names = list(plans)
    settled = stated | {finding.evidence.get("column") for finding in reading.findings}
    columns, changes, summed = [], {}, []
    for position, counts in enumerate(count_columns(table, [plan.type for plan in plans.values()])):
        name, merged = names[position], {}
        if counts.levels is not None:
            if merged := respellings(name, counts.levels, reading):
                changes[position] = merged
            if name not in settled:
                warn_of_amounts(name, counts.levels, reading)
        if counts.stand_ins:
            warn_of_stand_ins(name, counts.stand_ins, reading)
        if counts.ends_in_total:
            summed.append(name)
        distinct = counts.distinct - len(merged)
        columns.append(Column(name=name, type=plans[name].type, missing=counts.missing, distinct=distinct))
    if changes:
        respell(table, changes, reading)
    warned = any(finding.code == POSSIBLE_TOTALS.code for finding in reading.findings)
    if summed and reading.options.skip_footer is None and not warned:
        message = f"In the last row, {quoted(summed[0])} is the sum of the values above it. The row was kept."
        remedy = f"If it is a totals row, remove it{' or set skip_footer=1' * (reading.read_as.header is not None)}."
        reading.findings.append(POSSIBLE_TOTALS(message, remedy=remedy, columns=summed[:20]))
    return columns


def _capped(findings: list[Finding]) -> list[Finding]:
    """Keeps the first few findings of each code. The last one kept says how many more there were."""
    totals = Counter(finding.code for finding in findings)
    seen: Counter[str] = Counter()
    kept = []
    for finding in findings:
        seen[finding.code] += 1
        if seen[finding.code] == _FINDINGS_PER_CODE and (more := totals[finding.code] - _FINDINGS_PER_CODE):
            finding.message += f" The same goes for {more} more columns."
        if seen[finding.code] <= _FINDINGS_PER_CODE:
            kept.append(finding)
    return kept
