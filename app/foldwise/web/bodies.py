"""Limits a request body's size, nesting and slowness while it arrives, before anything parses it."""

import asyncio
import re

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foldwise.infra.settings import Settings
from foldwise.web.addresses import route_path
from foldwise.web.nesting import check_nesting
from foldwise_client.errors import Invalid, TimedOut, TooLarge

# The routes whose body is a file. Every other body is held to the smaller limits of JSON.
UPLOAD_ROUTES = re.compile(r"POST (/v1)?/datasets|PUT /v1/evaluations/.+/predictions", re.DOTALL)


class BodyLimits:
    """The layer that makes the application read each request's body through a `LimitedBody`."""

    def __init__(self, app: ASGIApp, limits: Settings) -> None:
        self._app = app
        self._limits = limits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        if "\x00" in scope["path"] or b"%00" in scope["query_string"]:
            raise Invalid("invalid_request", "The URL holds a NUL character.", remedy="Remove it.")

        route = f"{scope['method']} {route_path(scope)}"
        is_upload = UPLOAD_ROUTES.fullmatch(route) is not None
        body = LimitedBody(receive, self._limits, is_upload=is_upload)

        declared_size = Headers(scope=scope).get("content-length") or 0
        body.check_size(int(declared_size))
        await self._app(scope, body.receive, send)


class LimitedBody:
    """One request's body. It passes each chunk on, and raises as soon as a limit is broken."""

    def __init__(self, receive: Receive, limits: Settings, *, is_upload: bool) -> None:
        self._receive = receive
        self._limits = limits
        self._is_upload = is_upload
        self._bytes_received = 0
        self._json = bytearray()
        self._is_complete = False

    async def receive(self) -> Message:
        if self._is_complete:
            # The application now only listens for a disconnection, which may take any time.
            message = await self._receive()
        else:
            message = await self._receive_in_time()
        self._is_complete = not message.get("more_body")

        chunk = message.get("body", b"")
        self._bytes_received += len(chunk)
        self.check_size(self._bytes_received)

        if not self._is_upload and message["type"] == "http.request":
            self._json.extend(chunk)
            if self._is_complete:
                check_nesting(self._json, self._limits)
        return message

    def check_size(self, size: int) -> None:
        setting = "max_upload_bytes" if self._is_upload else "max_json_bytes"
        limit = getattr(self._limits, setting)
        if size > limit:
            raise TooLarge(
                "too_large",
                f"The request is larger than the limit of {limit:,} bytes.",
                remedy=f"Send less, or have the operator raise FOLDWISE_{setting.upper()}.",
            )

    async def _receive_in_time(self) -> Message:
        seconds = self._limits.body_timeout_seconds
        try:
            async with asyncio.timeout(seconds):
                return await self._receive()
        except TimeoutError:
            raise TimedOut(
                "request_stalled",
                f"No more of the request came for {seconds:g} seconds (FOLDWISE_BODY_TIMEOUT_SECONDS).",
                remedy="Send it again. Nothing of it was stored.",
            ) from None
