"""Copies a table that lies in a bucket, if the operator has allowed that place for the project."""

import logging
import shutil
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NoReturn
from urllib.parse import parse_qs, urlsplit

from pyarrow import fs

from foldwise.core.reading.cells.limits import ReadLimits
from foldwise.infra.bucket_paths import BucketPath, is_plain_name
from foldwise.infra.helpers import HELPERS
from foldwise.infra.services import Services
from foldwise.infra.settings import Settings
from foldwise_client.errors import Forbidden, Invalid, Unavailable, in_words, quoted
from foldwise_client.parts import COPY_BYTES, pack_parts, parts_among

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reference:
    """An object or a folder that a project may have copied."""

    place: BucketPath
    options: str = field(repr=False)
    """The operator's query, which says how to reach the bucket. Nothing in it comes from the caller."""


def allowed_reference(settings: Settings, project: str, address: str) -> Reference:
    """Check a caller's `source` against the settings. This connects to nothing."""
    try:
        place = BucketPath.parse(address)
    except ValueError as error:
        message = f"The source {quoted(address)} cannot be used: {error}."
        remedy = "Give an address such as s3://lake/churn/table.parquet, or send the file as the body."
        raise Invalid("invalid_source", message, remedy=remedy, field="source") from None

    options_by_prefix = {}
    for url in settings.sources.get(project, []):
        prefix, _, options = url.partition("?")
        options_by_prefix[BucketPath.parse(prefix)] = options

    holding = [prefix for prefix in options_by_prefix if prefix.holds(place)]
    if not holding:
        _refuse_unlisted(place, list(options_by_prefix))
    _refuse_own_storage(settings, place)

    nearest = max(holding, key=lambda prefix: len(prefix.names))
    return Reference(place, options_by_prefix[nearest] or _options_of_own_provider(settings))


def copy_reference(services: Services, reference: Reference, destination: Path) -> None:
    """Have a helper process make the copy, so that a vast folder or a slow bucket meets its limits."""
    limits = ReadLimits(max_bytes=services.settings.max_upload_bytes, max_columns=services.settings.max_columns)
    HELPERS.run(services, "Copying the table", partial(copy, reference, destination, limits))


def copy(reference: Reference, destination: Path, limits: ReadLimits) -> None:
    """Copy the object, or pack the folder's parts into one file."""
    place = reference.place
    try:
        files, _ = fs.FileSystem.from_uri(f"s3://{place.names[0]}?{reference.options}")
        entry = files.get_file_info(place.path)
        if entry.type == fs.FileType.File:
            limits.check_bytes(entry.size, "The object has")
            with files.open_input_file(entry.path) as content, destination.open("wb") as file:
                shutil.copyfileobj(content, file, COPY_BYTES)
        elif entry.type == fs.FileType.Directory:
            _copy_folder(files, place, destination, limits)
        else:
            message = f"There is no object or folder at {quoted(str(place))}."
            raise Invalid("source_not_found", message, remedy="Check the address.", field="source")
    except FileNotFoundError:
        message = f"{quoted(str(place))} changed while it was copied."
        raise Invalid("source_not_found", message, remedy="Try again once it is written.", field="source") from None
    except OSError as error:
        # Only a fault of this machine, such as a full disk, has a number.
        if error.errno is not None:
            raise
        raise _bucket_fault(place, error) from error


def _copy_folder(files: fs.FileSystem, folder: BucketPath, destination: Path, limits: ReadLimits) -> None:
    sizes = {}
    for entry in files.get_file_info(fs.FileSelector(folder.path, recursive=True)):
        if entry.is_file:
            sizes[entry.path.removeprefix(f"{folder.path}/")] = entry.size

    parts = parts_among(sizes)
    for part in parts:
        if not all(is_plain_name(name) for name in part.split("/")):
            message = f"The folder holds {quoted(part)}, which may lead out of it."
            raise Invalid("invalid_source", message, remedy="Remove that object.", field="source")
    limits.check_bytes(sum(sizes[part] for part in parts), "The folder has")

    with destination.open("wb") as file:
        pack_parts(parts, lambda part: files.open_input_file(f"{folder.path}/{part}"), file)


def _bucket_fault(place: BucketPath, error: OSError) -> Forbidden | Unavailable:
    """Word the library's error, whose own text names the endpoint. The log gets that."""
    logger.warning("A source could not be read", exc_info=error)
    if "ACCESS_DENIED" in str(error):
        message = f"The bucket does not let the service read {quoted(str(place))}."
        remedy = "Have the operator give the service's credentials the right to list and read it."
        return Forbidden("source_denied", message, remedy=remedy, field="source")
    message = f"The bucket of {quoted(str(place))} cannot be reached."
    remedy = "Try again shortly. If it goes on, the operator finds the cause in the log."
    return Unavailable("source_unavailable", message, remedy=remedy, field="source")


def _refuse_unlisted(place: BucketPath, prefixes: list[BucketPath]) -> NoReturn:
    remedy = "Upload the file itself, or have the operator add its folder to FOLDWISE_SOURCES."
    if prefixes:
        folders = [f"{prefix}/" for prefix in prefixes]
        remedy += f" Tables may come from {in_words(folders)}."
    message = f"This project may not copy from {quoted(str(place))}."
    raise Forbidden("source_not_allowed", message, remedy=remedy, field="source")


def _refuse_own_storage(settings: Settings, place: BucketPath) -> None:
    """The service's files hold every project's tables, so no setting makes them a source."""
    if settings.storage_url is None:
        return
    storage = BucketPath.of_url(settings.storage_url)
    if storage.holds(place) or place.holds(storage):
        message = f"{quoted(str(place))} overlaps the service's own storage, which is never a source."
        remedy = "Give the address of a table that lies elsewhere."
        raise Forbidden("source_not_allowed", message, remedy=remedy, field="source")


def _options_of_own_provider(settings: Settings) -> str:
    """A source without options of its own is with the same provider as the service's storage."""
    options = urlsplit(settings.storage_url or "").query
    return options if "endpoint_override" in parse_qs(options) else ""
