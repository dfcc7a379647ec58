"""The outermost layer: a request id, one log line, and a problem reply for whatever nothing else caught."""

import logging
import re
import secrets
import time

from prometheus_client import CollectorRegistry, Histogram
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foldwise.infra.logs import log_context
from foldwise.web.addresses import route_path
from foldwise.web.problems import response_to

logger = logging.getLogger(__name__)

SAFE_ID = re.compile(r"[\w.-]{1,100}", re.ASCII)
EVALUATION_ID = re.compile(r"\bev_[0-9a-f]+")
QUIET_PATHS = ("/healthz", "/readyz", "/metrics")
BUCKETS = (0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)


class RequestLog:
    def __init__(self, app: ASGIApp, metrics: CollectorRegistry) -> None:
        self._app = app
        text, labels = "Requests to this process, waits included.", ["route", "status"]
        self._seconds = Histogram("foldwise_request_seconds", text, labels, registry=metrics, buckets=BUCKETS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given = Headers(scope=scope).get("x-request-id", "")
        ids = {"request_id": given if SAFE_ID.fullmatch(given) else f"req_{secrets.token_hex(8)}"}
        if found := EVALUATION_ID.search(scope["path"]):
            ids["evaluation_id"] = found[0]
        started, status = time.perf_counter(), None

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update(
                    {"X-Request-Id": ids["request_id"], "X-Content-Type-Options": "nosniff"}
                )
            await send(message)

        with log_context(**ids):
            try:
                await self._app(scope, receive, send_with_id)
            except ClientDisconnect:
                pass
            except Exception as error:
                if status is not None:
                    raise
                await response_to(error)(scope, receive, send_with_id)
            finally:
                seconds = time.perf_counter() - started
                self._seconds.labels(getattr(scope.get("route"), "name", "none"), status or "none").observe(seconds)
                # The query is left out: it can hold a signed link or cell values.
                facts = {"method": scope["method"], "path": scope["path"][:200], "status": status}
                level = logging.DEBUG if route_path(scope) in QUIET_PATHS else logging.INFO
                logger.log(level, "Request", extra=facts | {"seconds": round(seconds, 4)})
        return None
