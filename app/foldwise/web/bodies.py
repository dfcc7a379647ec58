"""Limits on what a request may carry, applied before it is parsed."""

import asyncio
import json
import re
from contextlib import suppress
from itertools import accumulate

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foldwise.infra.settings import Settings
from foldwise.web.addresses import route_path
from foldwise_client.errors import Invalid, TimedOut, TooLarge
from foldwise_client.schemas.common import UNSTORABLE

UPLOAD = re.compile(r"POST (/v1)?/datasets|PUT /v1/evaluations/.+/predictions", re.DOTALL)
# An unclosed string runs to the end, so that no input makes the search quadratic.
JSON_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"?', re.DOTALL)
TREE = re.compile(r"models\.\d+\.(pipeline|tune)")


class BodyLimits:
    def __init__(self, app: ASGIApp, limits: Settings) -> None:
        self._app = app
        self._limits = limits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if "\x00" in scope["path"] or b"%00" in scope["query_string"]:
            raise Invalid("invalid_request", "The URL holds a NUL character.", remedy="Remove it.")
        is_upload = UPLOAD.fullmatch(f"{scope['method']} {route_path(scope)}")
        setting = "max_upload_bytes" if is_upload else "max_json_bytes"
        self._check_size(int(Headers(scope=scope).get("content-length") or 0), setting)
        received, body, complete = 0, bytearray(), False

        async def receive_within_limits() -> Message:
            nonlocal received, complete
            message = await (receive() if complete else self._in_time(receive))
            complete = not message.get("more_body")
            received += len(message.get("body", b""))
            self._check_size(received, setting)
            if not is_upload and message["type"] == "http.request":
                body.extend(message.get("body", b""))
                if not message.get("more_body"):
                    self._check_depth(body)
            return message

        return await self._app(scope, receive_within_limits, send)

    async def _in_time(self, receive: Receive) -> Message:
        try:
            async with asyncio.timeout(seconds := self._limits.body_timeout_seconds):
                return await receive()
        except TimeoutError:
            message = f"No more of the request came for {seconds:g} seconds (FOLDWISE_BODY_TIMEOUT_SECONDS)."
            raise TimedOut("request_stalled", message, remedy="Send it again. Nothing of it was stored.") from None

    def _check_size(self, size: int, setting: str) -> None:
        if size > (limit := getattr(self._limits, setting)):
            remedy = f"Send less, or have the operator raise FOLDWISE_{setting.upper()}."
            raise TooLarge("too_large", f"The request is larger than the limit of {limit:,} bytes.", remedy=remedy)

    def _check_depth(self, body: bytearray) -> None:
        brackets = re.sub(rb"[^][{}]+", b"", JSON_STRING.sub(b"", body))
        if max(accumulate(1 if one in b"[{" else -1 for one in brackets), default=0) <= self._limits.max_json_depth:
            return
        # A pipeline has a limit of its own, and only parsing tells where the nesting is.
        with suppress(ValueError, RecursionError):
            self._descend(json.loads(body), (), 0, "max_json_depth")
            return
        raise self._too_deep("max_json_depth", None)

    def _descend(self, value: object, path: tuple[object, ...], depth: int, setting: str) -> None:
        if not isinstance(value, dict | list):
            return
        if len(path) == 3 and TREE.fullmatch(".".join(map(str, path))):
            depth, setting = 0, "max_pipeline_depth"
        if depth == getattr(self._limits, setting):
            raise self._too_deep(setting, UNSTORABLE.sub("", ".".join(map(str, path))))
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            self._descend(item, (*path, name), depth + 1, setting)

    def _too_deep(self, setting: str, field: str | None) -> Invalid:
        message = f"The JSON is nested deeper than the limit of {getattr(self._limits, setting)} levels."
        remedy = f"Flatten it, or have the operator raise FOLDWISE_{setting.upper()}."
        return Invalid("too_deep", message, remedy=remedy, field=field)
