"""Takes a file from a request without holding it in memory."""

import hashlib
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from foldwise_client.errors import Invalid

WRITE_BYTES = 4 * 1024**2


def file_body(example: str) -> dict[str, Any]:
    """The OpenAPI description of a body that `receive_file` takes."""
    binary = {"type": "string", "format": "binary"}
    content = {
        "text/csv": {"schema": {"type": "string"}, "example": example},
        "application/octet-stream": {"schema": binary},
        "multipart/form-data": {"schema": {"type": "object", "properties": {"file": binary}, "required": ["file"]}},
    }
    return {"requestBody": {"required": True, "content": content}}


async def receive_file(request: Request, destination: Path, *, fields: Collection[str] = ()) -> dict[str, str]:
    """Saves the raw body, or a form's file. Returns the `filename` that a form gave it, and the form's `fields`."""
    with destination.open("wb") as written:
        if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            async with request.form(max_files=1, max_fields=20) as form:
                texts = {name: value for name, value in form.items() if isinstance(value, str)}
                files = [value for value in form.values() if isinstance(value, UploadFile)]
                if not files or texts.keys() - fields:
                    remedy = "Send one file, as in curl -F file=@table.csv, and put any options in the URL."
                    raise Invalid(
                        "invalid_form", "The form must hold a file and nothing else.", remedy=remedy, field="file"
                    )
                await run_in_threadpool(shutil.copyfileobj, files[0].file, written, WRITE_BYTES)
                return texts | {"filename": files[0].filename or ""}
        chunks, held = [], 0
        async for chunk in request.stream():
            chunks.append(chunk)
            if (held := held + len(chunk)) >= WRITE_BYTES:
                await run_in_threadpool(written.writelines, chunks)
                chunks, held = [], 0
        written.writelines(chunks)
    return {}


def file_digest(path: Path) -> bytes:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()
