"""HTTP with safe retries, paging, and refusals turned back into the service's own errors."""

import os
import time
import uuid
from collections.abc import Iterator, Mapping
from typing import IO, Any
from urllib.parse import quote

import httpx
from pydantic import ValidationError

from foldwise_client.errors import FoldwiseError, Invalid, Unauthorized, Unavailable, quoted
from foldwise_client.retry_after import seconds_asked
from foldwise_client.schemas.common import Problem

DEFAULT_URL = "http://127.0.0.1:8000"
LOOPBACK = ("127.0.0.1", "localhost", "::1")
PASSING = (429, 502, 503, 504)
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.25, 30
CHECK_URL = "Check the URL (FOLDWISE_URL), or start the service with `foldwise serve`."


class Connection:
    def __init__(self, url: str | None, api_key: str | None, *, timeout: float, retries: int) -> None:
        base = _parsed(url or os.environ.get("FOLDWISE_URL") or DEFAULT_URL)
        key = (os.environ.get("FOLDWISE_API_KEY", "") if api_key is None else api_key).strip()
        if not (key.isascii() and key.isprintable()):
            raise Unauthorized("invalid_key", "The API key holds characters that no key has.", remedy="Copy it again.")
        self.url = str(base.copy_with(userinfo=b"")).rstrip("/")
        self._retries = retries
        self._http = httpx.Client(
            base_url=base,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(timeout, connect=5),
            # A proxy from the environment cannot reach this machine's loopback.
            trust_env=base.host not in LOOPBACK,
        )

    def close(self) -> None:
        self._http.close()

    def send(
        self,
        method: str,
        *path: str,
        params: Mapping[str, Any] | None = None,
        json: Any = None,
        file: IO[bytes] | None = None,
        wait: float = 0,
        idempotency_key: str | None = None,
    ) -> httpx.Response:
        """Sends a request. Every try of a POST carries one idempotency key, so a lost reply repeats no work."""
        headers = {"Prefer": f"wait={wait:.3f}"} if wait else {}
        if method == "POST":
            headers["Idempotency-Key"] = idempotency_key or uuid.uuid4().hex
        # Dots too, or a name of ".." would climb the path.
        target = "/v1/" + "/".join(quote(part, safe="").replace(".", "%2E") for part in path)
        given = {name: value for name, value in (params or {}).items() if value is not None}
        tries = 0
        while True:
            pause, last = FIRST_PAUSE_SECONDS * 2**tries, tries >= self._retries
            if file:
                file.seek(0)
            try:
                reply = self._http.request(method, target, params=given, json=json, content=file, headers=headers)
            except httpx.TransportError as error:
                if last:
                    message = f"Cannot reach {self.url}: {str(error).rstrip('.') or type(error).__name__}."
                    raise Unavailable("unreachable", message, remedy=CHECK_URL) from None
            else:
                # A 404 on a later try means that an earlier one deleted it.
                if reply.is_success or (tries and method == "DELETE" and reply.status_code == 404):
                    return reply
                if last or reply.status_code not in PASSING:
                    raise self._refusal(reply)
                pause = max(pause, seconds_asked(reply.headers.get("retry-after", "")))
            time.sleep(min(pause, LONGEST_PAUSE_SECONDS))
            tries += 1

    def json(self, method: str, *path: str, **options: Any) -> Any:
        reply = self.send(method, *path, **options)
        try:
            return reply.json()
        except ValueError:
            raise self._stranger(reply) from None

    def pages(self, *path: str, **params: Any) -> Iterator[Any]:
        page = {"next": ""}
        while page["next"] is not None:
            page = self.json("GET", *path, params=params | {"after": page["next"] or None})
            yield from page["data"]

    def _refusal(self, reply: httpx.Response) -> FoldwiseError:
        try:
            problem = Problem.model_validate_json(reply.content)
        except ValidationError:
            return self._stranger(reply)
        kind = next((one for one in FoldwiseError.__subclasses__() if one.status == problem.status), FoldwiseError)
        remedy = "Set FOLDWISE_API_KEY to a key from `foldwise keys create`." if kind is Unauthorized else None
        field = problem.errors[0].field if problem.errors else None
        return kind(problem.code, problem.detail, remedy=remedy or problem.remedy, field=field)

    def _stranger(self, reply: httpx.Response) -> FoldwiseError:
        message = f"{self.url} answered {reply.status_code}, but not as Foldwise does."
        return Unavailable("unexpected_reply", message, remedy=CHECK_URL)


def _parsed(url: str) -> httpx.URL:
    refusal = Invalid(
        "invalid_url", f"{quoted(url)} is not an http or https URL.", remedy=f"Write it as {DEFAULT_URL}."
    )
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        raise refusal from None
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise refusal
    return parsed
