"""Limits on what a request may carry, applied before it is parsed."""

import re
from itertools import accumulate

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foldwise_client.errors import Invalid, TooLarge
from foldwise_client.schemas.limits import Limits

UPLOAD = re.compile(r"POST /v1/datasets|PUT /v1/evaluations/.+/predictions", re.DOTALL)
# An unclosed string runs to the end, so that no input makes the search quadratic.
JSON_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"?', re.DOTALL)


class BodyLimits:
    def __init__(self, app: ASGIApp, limits: Limits) -> None:
        self._app = app
        self._limits = limits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if "\x00" in scope["path"] or b"%00" in scope["query_string"]:
            raise Invalid("invalid_request", "The URL holds a NUL character.", remedy="Remove it.")
        is_upload = UPLOAD.fullmatch(f"{scope['method']} {scope['path']}")
        setting = "max_upload_bytes" if is_upload else "max_json_bytes"
        self._check_size(int(Headers(scope=scope).get("content-length") or 0), setting)
        received, body = 0, bytearray()

        async def receive_within_limits() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            self._check_size(received, setting)
            if not is_upload and message["type"] == "http.request":
                body.extend(message.get("body", b""))
                if not message.get("more_body"):
                    self._check_depth(body)
            return message

        return await self._app(scope, receive_within_limits, send)

    def _check_size(self, size: int, setting: str) -> None:
        if size > (limit := getattr(self._limits, setting)):
            remedy = f"Send less, or have the operator raise FOLDWISE_{setting.upper()}."
            raise TooLarge("too_large", f"The request is larger than the limit of {limit:,} bytes.", remedy=remedy)

    def _check_depth(self, body: bytearray) -> None:
        brackets = re.sub(rb"[^][{}]+", b"", JSON_STRING.sub(b"", body))
        if max(accumulate(1 if one in b"[{" else -1 for one in brackets), default=0) > self._limits.max_json_depth:
            message = f"The JSON is nested deeper than the limit of {self._limits.max_json_depth} levels."
            raise Invalid("too_deep", message, remedy="Flatten it, or have the operator raise FOLDWISE_MAX_JSON_DEPTH.")
