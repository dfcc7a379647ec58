"""Packs a folder of Parquet parts into one file, which the service reads as one table.

The client packs a local folder, and the service one in a bucket. The file is a zip archive with a comment that marks
it, since the files of just any archive may be different tables.
"""

import re
import shutil
import zipfile
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from typing import IO

from foldwise_client.errors import Invalid, quoted

MARK = b"Parquet parts"
MOST_PARTS = 10_000
COPY_BYTES = 4 * 1024**2
PARQUET_START = b"PAR1"
# In these formats a log says which files count. The folder also holds rows that were deleted or replaced.
LOG_FOLDERS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


def parts_among(paths: Collection[str]) -> list[str]:
    """Pick the parts from the relative paths of all the files in a folder, and put them in order."""
    for path in paths:
        table_format = _table_format_of(path)
        if table_format:
            message = f"The folder is a table of {table_format}, whose files also hold rows that are no longer in it."
            raise Invalid("unsupported_format", message, remedy="Write the table to plain Parquet, and give that.")

    parts = [path for path in paths if not _is_hidden(path)]
    if not parts:
        raise Invalid("empty_file", "The folder holds no Parquet parts.", remedy="Check the path.")
    if len(parts) > MOST_PARTS:
        message = f"The folder holds {len(parts):,} files, and the limit is {MOST_PARTS:,}."
        raise Invalid("too_many_parts", message, remedy="Write the table in fewer parts.")
    return sorted(parts, key=_with_numbers_by_value)


def pack_parts(
    parts: list[str], open_part: Callable[[str], AbstractContextManager[IO[bytes]]], destination: IO[bytes]
) -> None:
    """Write the archive. The same parts always give the same bytes, so a retry is known for one."""
    with zipfile.ZipFile(destination, "w") as archive:
        archive.comment = MARK
        for name in parts:
            with open_part(name) as part, archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                start = part.read(len(PARQUET_START))
                if start != PARQUET_START:
                    message = f"{quoted(name)} in the folder is not Parquet."
                    remedy = "Give one file, or a folder that holds only the Parquet parts of one table."
                    raise Invalid("unsupported_format", message, remedy=remedy)
                member.write(start)
                shutil.copyfileobj(part, member, COPY_BYTES)


def _table_format_of(path: str) -> str | None:
    if path.startswith("metadata/") and path.endswith(".metadata.json"):
        return "Iceberg"
    folders = path.split("/")[:-1]
    return next((LOG_FOLDERS[folder] for folder in folders if folder in LOG_FOLDERS), None)


def _is_hidden(path: str) -> bool:
    """Say whether a file is a writer's own note, such as _SUCCESS or a checksum. `_day=1` is a partition."""
    names = [name for name in path.split("/") if "=" not in name or name.startswith(".")]
    return any(name.startswith(("_", ".")) for name in names) or path.endswith("$folder$")


def _with_numbers_by_value(path: str) -> tuple[list[str | int], str]:
    """Make the key by which part.2 sorts before part.10."""
    pieces = re.split(r"([0-9]+)", path)
    # Splitting gives text and digits by turns.
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)], path
