"""Gives each request an id and one log line, and answers with a problem for any error that nothing else caught."""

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

SAFE_REQUEST_ID = re.compile(r"[\w.-]{1,100}", re.ASCII)
EVALUATION_ID = re.compile(r"\bev_[0-9a-f]+")
# Monitors call these all the time, so they are logged only at the debug level.
QUIET_PATHS = ("/healthz", "/readyz", "/metrics")
BUCKET_SECONDS = (0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)


class RequestLog:
    """The layer round the guard, the body limits and the routes."""

    def __init__(self, app: ASGIApp, metrics: CollectorRegistry) -> None:
        self._app = app
        self._durations = Histogram(
            "foldwise_request_seconds",
            "Requests to this process, waits included.",
            labelnames=["route", "status"],
            registry=metrics,
            buckets=BUCKET_SECONDS,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        ids = _ids_to_log(scope)
        started = time.perf_counter()
        status: int | None = None

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                headers["X-Request-Id"] = ids["request_id"]
                headers["X-Content-Type-Options"] = "nosniff"
            await send(message)

        with log_context(**ids):
            try:
                await self._app(scope, receive, send_with_id)
            except ClientDisconnect:
                pass
            except Exception as error:
                if status is not None:
                    # The reply has begun, so all that can be done is to break it off.
                    raise
                response = response_to(error)
                await response(scope, receive, send_with_id)
            finally:
                self._record(scope, status, seconds=time.perf_counter() - started)

    def _record(self, scope: Scope, status: int | None, *, seconds: float) -> None:
        """Count the request in the metrics, and log it. It has no status if the caller left before the reply."""
        route_name = getattr(scope.get("route"), "name", "none")
        self._durations.labels(route_name, status or "none").observe(seconds)

        # The query is left out: it can hold a signed link or cell values.
        facts = {"method": scope["method"], "path": scope["path"][:200], "status": status, "seconds": round(seconds, 4)}
        level = logging.DEBUG if route_path(scope) in QUIET_PATHS else logging.INFO
        logger.log(level, "Request", extra=facts)


def _ids_to_log(scope: Scope) -> dict[str, str]:
    """Return the ids that every log line of this request carries. The caller's own request id is kept if it is safe."""
    request_id = Headers(scope=scope).get("x-request-id", "")
    if not SAFE_REQUEST_ID.fullmatch(request_id):
        request_id = f"req_{secrets.token_hex(8)}"
    ids = {"request_id": request_id}

    evaluation_id = EVALUATION_ID.search(scope["path"])
    if evaluation_id:
        ids["evaluation_id"] = evaluation_id.group()
    return ids
