"""Makes one attempt at one delivery: a signed POST to an address that has just been checked."""

import asyncio
import socket
import time
from contextlib import suppress
from dataclasses import dataclass, field

import httpx
from opentelemetry.trace import SpanKind

from foldwise.infra.leases import Lease
from foldwise.infra.services import Services
from foldwise.infra.tracing import mark_failed
from foldwise.webhooks.addresses import checked_addresses, parse_url
from foldwise.webhooks.signing import signed_headers
from foldwise_client.errors import Invalid
from foldwise_client.retry_after import seconds_asked
from foldwise_client.schemas.common import Reason

LONGEST_RETRY_AFTER_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Outgoing:
    """A claimed delivery, with all that sending it takes."""

    lease: Lease
    webhook_id: str
    event_id: str
    url: str = field(repr=False)
    body: str = field(repr=False)
    secrets: list[str] = field(repr=False)
    traceparent: str | None = None


@dataclass(frozen=True)
class Answer:
    """How an attempt ended."""

    status_code: int | None
    """None if no reply came."""
    error: Reason | None
    """None if the receiver accepted the delivery."""
    retry_after: float = 0
    """The seconds for which the receiver asked to be left alone."""


async def send(services: Services, outgoing: Outgoing) -> Answer:
    """Attempt the delivery. A failure is returned as the answer's `error`, and never raised."""
    # A webhook's URL is left out, since it often holds a secret.
    ids = {"foldwise.webhook_id": outgoing.webhook_id, "foldwise.delivery_id": outgoing.lease.id}
    with services.tracing.span("webhook delivery", outgoing.traceparent, ids, SpanKind.CLIENT) as span:
        answer = await _send_in_time(services, outgoing)
        if answer.status_code is not None:
            span.set_attribute("http.response.status_code", answer.status_code)
        if answer.error is not None:
            mark_failed(span, answer.error.code)
    return answer


async def _send_in_time(services: Services, outgoing: Outgoing) -> Answer:
    seconds = services.settings.webhook_timeout_seconds
    try:
        # httpx has no deadline for a whole request, so a trickling reply could hold it for ever.
        async with asyncio.timeout(seconds):
            return await _post(services, outgoing)
    except Exception as error:
        return Answer(status_code=None, error=_reason_for(error, timeout_seconds=seconds))


def _reason_for(error: Exception, *, timeout_seconds: float) -> Reason:
    if isinstance(error, Invalid):
        return Reason(code=error.code, message=error.message)
    if isinstance(error, TimeoutError | httpx.TimeoutException):
        return Reason(code="timeout", message=f"No reply came within {timeout_seconds:g} seconds.")
    if isinstance(error, socket.gaierror):
        return Reason(code="unknown_host", message="The host name has no address.")
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return Reason(code="untrusted_certificate", message="The certificate is not valid for this host.")
    # Only the error's class is given, since its text can quote the reply.
    return Reason(code="connection_failed", message=f"{type(error).__name__}.")


async def _post(services: Services, outgoing: Outgoing) -> Answer:
    """Post to the first of the host's addresses that takes a connection."""
    url = parse_url(outgoing.url)
    addresses = await checked_addresses(services, url)
    *earlier_addresses, last_address = addresses

    # Each gets only its share of the time, so that a dead address leaves some for the next.
    seconds_each = services.settings.webhook_timeout_seconds / len(addresses)
    for address in earlier_addresses:
        with suppress(httpx.ConnectError, httpx.ConnectTimeout):
            return await _post_to(services, outgoing, url, address, connect_seconds=seconds_each)
    return await _post_to(services, outgoing, url, last_address, connect_seconds=None)


async def _post_to(
    services: Services, outgoing: Outgoing, url: httpx.URL, address: str, *, connect_seconds: float | None
) -> Answer:
    """Post to one address, under the URL's host name. The reply's body is never read.

    The request goes straight to the transport, which knows no proxies or redirects.
    """
    headers = {"Host": url.netloc.decode(), "Content-Type": "application/json", "User-Agent": "Foldwise"}
    headers |= signed_headers(outgoing.secrets, outgoing.event_id, timestamp=int(time.time()), body=outgoing.body)
    traceparent = services.tracing.current_traceparent()
    if traceparent is not None:
        headers["traceparent"] = traceparent

    request = httpx.Request(
        "POST",
        url.copy_with(host=address),
        content=outgoing.body,
        headers=headers,
        extensions={"sni_hostname": url.raw_host.decode(), "timeout": {"connect": connect_seconds}},
    )

    async with services.network.transport() as transport:
        reply = await transport.handle_async_request(request)
        await reply.aclose()
    return _answer_from(reply)


def _answer_from(reply: httpx.Response) -> Answer:
    if reply.is_success:
        return Answer(reply.status_code, error=None)

    message = f"The receiver answered {reply.status_code}."
    if reply.is_redirect:
        message += " Redirects are not followed."
    retry_after = seconds_asked(reply.headers.get("retry-after", ""))
    return Answer(
        reply.status_code,
        error=Reason(code="rejected", message=message),
        retry_after=min(retry_after, LONGEST_RETRY_AFTER_SECONDS),
    )
