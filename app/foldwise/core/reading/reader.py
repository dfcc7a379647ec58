"""Reads an uploaded file into typed Parquet and a profile.

`formats/` turns the file into chunks of cells. `staging.py` surveys them all, `columns/` decides each column's type,
`writing.py` converts and stores them, and `profiling.py` counts what was stored.
"""

import logging
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq

from foldwise.core.data.plain import hash_of_values, kept_text_name
from foldwise.core.reading.cells.chunks import RawTable
from foldwise.core.reading.cells.limits import ReadLimits
from foldwise.core.reading.cells.reading import Reading
from foldwise.core.reading.columns.amounts import warn_of_amounts
from foldwise.core.reading.columns.column_types import choose_conversions
from foldwise.core.reading.columns.conversion import Conversion
from foldwise.core.reading.columns.declared import type_of
from foldwise.core.reading.columns.labels import respellings
from foldwise.core.reading.columns.missing import USUAL_MARKERS
from foldwise.core.reading.columns.names import name_columns, stated_types
from foldwise.core.reading.columns.selection import select_columns
from foldwise.core.reading.columns.stand_ins import warn_of_stand_ins
from foldwise.core.reading.formats.archives import unpacked
from foldwise.core.reading.formats.decoding import decoded
from foldwise.core.reading.formats.delimited import read_delimited
from foldwise.core.reading.formats.first_rows import no_rows
from foldwise.core.reading.formats.json_records import read_json
from foldwise.core.reading.formats.parquet import read_parquet
from foldwise.core.reading.formats.recognition import SEND_A_TABLE, binary_format, text_format
from foldwise.core.reading.formats.weka import read_arff
from foldwise.core.reading.formats.workbook import read_workbook
from foldwise.core.reading.profiling import count_columns
from foldwise.core.reading.staging import StagedTable, stage
from foldwise.core.reading.totals import warn_of_sums
from foldwise.core.reading.writing import respell, write
from foldwise_client.errors import FoldwiseError, Invalid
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
    """Write the table to `destination`, with columns named c0, c1, ... in the order of the profile's.

    A fault in the file raises `Invalid` or `TooLarge`, and nothing is written. A fault of the machine, such as a
    full disk, stays an `OSError` or a `MemoryError`.
    """
    limits.check_bytes(source.stat().st_size, "The file has")
    stated_options = list(options.model_dump(exclude_none=True))
    read_as = ReadAs(format=options.format or "csv", latest_year=options.latest_year, stated=stated_options)
    try:
        with TemporaryDirectory(dir=destination.parent, prefix=".reading-") as scratch:
            reading = Reading(options, limits, Path(scratch), read_as)
            stored = reading.scratch / "table.parquet"
            profile = _read(source, stored, reading)
            stored.replace(destination)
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


def _read(source: Path, stored: Path, reading: Reading) -> Profile:
    raw = _open(source, reading)
    staged = stage(raw, reading)
    # The next pass can use the room of the unpacked and decoded copies.
    for copy in set(reading.scratch.iterdir()) - set(staged.chunk_files):
        copy.unlink()

    positions = _kept_columns(raw, staged, reading)
    column_stats = {name: staged.column_stats[position] for name, position in positions.items()}
    declared = {name: raw.declared[position] for name, position in positions.items() if position in raw.declared}
    conversions = choose_conversions(column_stats, declared, reading)
    conversions_by_position = {positions[name]: conversion for name, conversion in conversions.items()}
    write(staged, conversions_by_position, stored, reading)

    typed_names = {name for name, field in declared.items() if type_of(field)}
    typed_names.update(stated_types(list(positions), reading))
    reading.read_as.parsed_strings = [
        name for name in declared if name not in typed_names and conversions[name].type != "category"
    ]
    columns, label_changes = _profile_columns(stored, conversions, typed_names, reading)
    if label_changes:
        respell(stored, label_changes, reading, keep_text=reading.options.merge_labels is None)

    with pq.ParquetFile(stored, pre_buffer=False) as file:
        content = hash_of_values(file, columns)
        stored_names = set(file.schema_arrow.names)
    text_kept = [name for number, name in enumerate(positions) if kept_text_name(number) in stored_names]
    reading.read_as.text_kept = text_kept
    findings = _first_few_of_each_code(reading.findings)
    return Profile(rows=staged.rows, columns=columns, read_as=reading.read_as, findings=findings, content=content)


def _open(path: Path, reading: Reading) -> RawTable:
    """Unpack and decode the file, and hand it to the reader of its format."""
    options = reading.options
    path = unpacked(path, reading)
    file_format = options.format or binary_format(path)
    if file_format not in ("parquet", "xlsx"):
        path = decoded(path, reading)
        # This also refuses an empty file, whatever format was stated.
        recognised_format = text_format(path)
        file_format = options.format or recognised_format
    reading.read_as.format = file_format

    markers = options.missing_markers()
    if markers is None:
        markers = [] if reading.has_types else list(USUAL_MARKERS)
    reading.read_as.missing_values = [marker for marker in markers if marker]
    reading.read_as.merge_labels = not reading.has_types if options.merge_labels is None else options.merge_labels
    return _READERS[file_format](path, reading)


def _kept_columns(raw: RawTable, staged: StagedTable, reading: Reading) -> dict[str, int]:
    """Give the final name of each column that holds data, with its position in the uploaded file."""
    positions = select_columns(raw.names, staged.column_stats, staged.first_chunk, reading)
    if not positions:
        raise no_rows()
    reading.limits.check_columns(len(positions))
    names = name_columns([raw.names[position] for position in positions], reading)
    return dict(zip(names, positions, strict=True))


def _profile_columns(
    stored: Path, conversions: dict[str, Conversion], typed_names: set[str], reading: Reading
) -> tuple[list[Column], dict[int, dict[str, str]]]:
    """Count each stored column, and report what the counts show. Also give the labels to merge, by column position.

    `typed_names` are the columns whose type came from the file or the caller.
    """
    names = list(conversions)
    types = [conversion.type for conversion in conversions.values()]
    reported_names = {finding.evidence.get("column") for finding in reading.findings}

    columns = []
    label_changes = {}
    summed_names = []
    for position, counts in enumerate(count_columns(stored, types)):
        name = names[position]
        distinct = counts.distinct
        if counts.levels is not None:
            changes = respellings(name, counts.levels, reading)
            if changes:
                label_changes[position] = changes
                distinct -= len(changes)
            if name not in typed_names and name not in reported_names:
                warn_of_amounts(name, counts.levels["label"].combine_chunks(), reading)
        if counts.stand_ins:
            warn_of_stand_ins(name, counts.stand_ins, reading)
        if counts.ends_in_sum:
            summed_names.append(name)
        columns.append(Column(name=name, type=types[position], missing=counts.missing, distinct=distinct))

    warn_of_sums(summed_names, reading)
    return columns, label_changes


def _first_few_of_each_code(findings: list[Finding]) -> list[Finding]:
    """Shorten the list. The last finding that is kept of a code says how many more there were."""
    totals = Counter(finding.code for finding in findings)
    seen: Counter[str] = Counter()
    kept = []
    for finding in findings:
        seen[finding.code] += 1
        left_out = totals[finding.code] - _FINDINGS_PER_CODE
        if seen[finding.code] == _FINDINGS_PER_CODE and left_out:
            finding.message += f" The same goes for {left_out} more columns."
        if seen[finding.code] <= _FINDINGS_PER_CODE:
            kept.append(finding)
    return kept
