"""Takes a file from a request without holding it in memory."""

import hashlib
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any, BinaryIO

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from foldwise_client.errors import Invalid

WRITE_BYTES = 4 * 1024**2


def file_body(example: str, *, required: bool = True) -> dict[str, Any]:
    """Describe, for OpenAPI, a body that `receive_file` takes."""
    binary = {"type": "string", "format": "binary"}
    form = {"type": "object", "properties": {"file": binary}, "required": ["file"]}
    content = {
        "text/csv": {"schema": {"type": "string"}, "example": example},
        "application/octet-stream": {"schema": binary},
        "multipart/form-data": {"schema": form},
    }
    return {"requestBody": {"required": required, "content": content}}


async def receive_file(request: Request, destination: Path, *, fields: Collection[str] = ()) -> dict[str, str]:
    """Save the raw body, or a form's file.

    For a form, give the file's `filename`, and the values of the other `fields` that the form may have.
    """
    content_type = request.headers.get("content-type", "").lower()
    with destination.open("wb") as file:
        if content_type.startswith("multipart/form-data"):
            return await _receive_form(request, file, fields)
        await _receive_body(request, file)
    return {}


def file_digest(path: Path) -> bytes:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


async def _receive_form(request: Request, file: BinaryIO, allowed_fields: Collection[str]) -> dict[str, str]:
    async with request.form(max_files=1, max_fields=20) as form:
        texts = {name: value for name, value in form.items() if isinstance(value, str)}
        uploads = [value for value in form.values() if isinstance(value, UploadFile)]
        if not uploads or any(name not in allowed_fields for name in texts):
            remedy = "Send one file, as in curl -F file=@table.csv, and put any options in the URL."
            raise Invalid("invalid_form", "The form must hold a file and nothing else.", remedy=remedy, field="file")

        upload = uploads[0]
        await run_in_threadpool(shutil.copyfileobj, upload.file, file, WRITE_BYTES)
        # Browsers and curl send a quote in a file's name as %22, and escape nothing else that a name is likely to hold.
        filename = (upload.filename or "").replace("%22", '"')
        return texts | {"filename": filename}


async def _receive_body(request: Request, file: BinaryIO) -> None:
    """Write in large pieces, since each write takes a turn in the thread pool."""
    pieces = []
    size = 0
    async for piece in request.stream():
        pieces.append(piece)
        size += len(piece)
        if size >= WRITE_BYTES:
            await run_in_threadpool(file.writelines, pieces)
            pieces = []
            size = 0
    file.writelines(pieces)
