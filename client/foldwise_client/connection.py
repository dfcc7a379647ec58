"""Sends the client's HTTP requests. It retries safely, follows pages, and raises a refusal as a FoldwiseError."""

import os
import ssl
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
LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")
RETRIED_STATUSES = (429, 502, 503, 504)
FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 30
CHECK_URL = "Check the URL (FOLDWISE_URL), or start the service with `foldwise serve`."


class Connection:
    """Calls one service. A path is given as its parts after /v1, such as `"datasets", dataset_id`."""

    def __init__(self, url: str | None, api_key: str | None, *, timeout: float, retries: int) -> None:
        base_url = _parse_url(url or os.environ.get("FOLDWISE_URL") or DEFAULT_URL)
        without_password = base_url.copy_with(userinfo=b"")
        self.url = str(without_password).rstrip("/")
        self._retries = retries

        is_loopback = base_url.host in LOOPBACK_HOSTS
        may_use_tls = base_url.scheme == "https" or not is_loopback
        self._http = httpx.Client(
            base_url=base_url,
            headers=_authorization(api_key),
            timeout=httpx.Timeout(timeout, connect=5),
            # A proxy from the environment cannot reach this machine's loopback.
            trust_env=not is_loopback,
            # Loading the certificate authorities takes longer than many calls do. A context without any trusts nobody.
            verify=True if may_use_tls else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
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
        """Send a request, and try again after a passing fault. Parameters that are None are left out.

        `wait` is the seconds for which the service may hold the reply until the work ends. Every try of a POST carries
        one idempotency key, so a lost reply repeats no work.
        """
        headers = {}
        if wait:
            headers["Prefer"] = f"wait={wait:.3f}"
        if method == "POST":
            headers["Idempotency-Key"] = idempotency_key or uuid.uuid4().hex
        url = "/v1/" + "/".join(map(_escape_path_part, path))
        query = {name: value for name, value in (params or {}).items() if value is not None}

        failed_tries = 0
        while True:
            is_last_try = failed_tries >= self._retries
            pause = FIRST_PAUSE_SECONDS * 2**failed_tries
            if file:
                file.seek(0)

            try:
                reply = self._http.request(method, url, params=query, json=json, content=file, headers=headers)
            except httpx.TransportError as error:
                if is_last_try:
                    raise self._unreachable(error) from None
            else:
                deleted_by_earlier_try = failed_tries > 0 and method == "DELETE" and reply.status_code == 404
                if reply.is_success or deleted_by_earlier_try:
                    return reply
                if is_last_try or reply.status_code not in RETRIED_STATUSES:
                    raise self._refusal(reply)
                retry_after = reply.headers.get("retry-after", "")
                pause = max(pause, seconds_asked(retry_after))

            time.sleep(min(pause, LONGEST_PAUSE_SECONDS))
            failed_tries += 1

    def json(self, method: str, *path: str, **options: Any) -> Any:
        """Send a request as `send` does, and parse the reply."""
        reply = self.send(method, *path, **options)
        try:
            return reply.json()
        except ValueError:
            raise self._unexpected_reply(reply) from None

    def pages(self, *path: str, **params: Any) -> Iterator[Any]:
        """Yield the items of a list. Each page is fetched when it is needed."""
        cursor = None
        while True:
            page = self.json("GET", *path, params=params | {"after": cursor})
            yield from page["data"]
            cursor = page["next"]
            if cursor is None:
                return

    def _refusal(self, reply: httpx.Response) -> FoldwiseError:
        """Rebuild the error that the service raised."""
        try:
            problem = Problem.model_validate_json(reply.content)
        except ValidationError:
            return self._unexpected_reply(reply)

        error_class = _error_class(problem.status)
        remedy = problem.remedy
        if error_class is Unauthorized:
            remedy = "Set FOLDWISE_API_KEY to a key from `foldwise keys create`."
        field = problem.errors[0].field if problem.errors else None
        return error_class(problem.code, problem.detail, remedy=remedy, field=field)

    def _unreachable(self, error: httpx.TransportError) -> FoldwiseError:
        cause = str(error).rstrip(".") or type(error).__name__
        return Unavailable("unreachable", f"Cannot reach {self.url}: {cause}.", remedy=CHECK_URL)

    def _unexpected_reply(self, reply: httpx.Response) -> FoldwiseError:
        message = f"{self.url} answered {reply.status_code}, but not as Foldwise does."
        return Unavailable("unexpected_reply", message, remedy=CHECK_URL)


def _parse_url(url: str) -> httpx.URL:
    message = f"{quoted(url)} is not an http or https URL."
    refusal = Invalid("invalid_url", message, remedy=f"Write it as {DEFAULT_URL}.")
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        raise refusal from None
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise refusal
    return parsed


def _authorization(api_key: str | None) -> dict[str, str]:
    """Make the header that carries the key. None means the key in the environment, and "" means no key."""
    if api_key is None:
        api_key = os.environ.get("FOLDWISE_API_KEY", "")
    api_key = api_key.strip()
    if not (api_key.isascii() and api_key.isprintable()):
        raise Unauthorized("invalid_key", "The API key holds characters that no key has.", remedy="Copy it again.")
    return {"Authorization": f"Bearer {api_key}"} if api_key else {}


def _escape_path_part(part: str) -> str:
    # Dots too, or a name of ".." would climb the path.
    return quote(part, safe="").replace(".", "%2E")


def _error_class(status: int) -> type[FoldwiseError]:
    for error_class in FoldwiseError.__subclasses__():
        if error_class.status == status:
            return error_class
    return FoldwiseError
