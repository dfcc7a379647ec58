"""One attempt at one delivery."""

import asyncio
import socket
import time
from contextlib import suppress
from dataclasses import dataclass, field

import httpx

from foldwise.infra.leases import Lease
from foldwise.infra.services import Services
from foldwise.webhooks.addresses import checked_addresses, parse
from foldwise.webhooks.signing import signed_headers
from foldwise_client.errors import Invalid
from foldwise_client.retry_after import seconds_asked
from foldwise_client.schemas.common import Reason

LONGEST_RETRY_AFTER = 24 * 3600


@dataclass(frozen=True)
class Outgoing:
    """A claimed delivery, with all that sending it takes."""

    lease: Lease
    webhook_id: str
    event_id: str
    url: str = field(repr=False)
    body: str = field(repr=False)
    secrets: list[str] = field(repr=False)


@dataclass(frozen=True)
class Answer:
    status_code: int | None
    error: Reason | None
    retry_after: float = 0


async def send(services: Services, outgoing: Outgoing) -> Answer:
    seconds = services.settings.webhook_timeout_seconds
    try:
        # httpx has no deadline for a whole request, so a trickling reply could hold it for ever.
        async with asyncio.timeout(seconds):
            return await _post(services, outgoing)
    except Invalid as refusal:
        code, message = refusal.code, refusal.message
    except (TimeoutError, httpx.TimeoutException):
        code, message = "timeout", f"No reply came within {seconds:g} seconds."
    except socket.gaierror:
        code, message = "unknown_host", "The host name has no address."
    except Exception as error:
        # Only the kind: an error's text can quote the reply.
        certificate = "CERTIFICATE_VERIFY_FAILED" in str(error)
        code = "untrusted_certificate" if certificate else "connection_failed"
        message = "The certificate is not valid for this host." if certificate else f"{type(error).__name__}."
    return Answer(None, Reason(code=code, message=message))


async def _post(services: Services, outgoing: Outgoing) -> Answer:
    url = parse(outgoing.url)
    *earlier, last = addresses = await checked_addresses(services, url)
    for address in earlier:
        with suppress(httpx.ConnectError, httpx.ConnectTimeout):
            share = services.settings.webhook_timeout_seconds / len(addresses)
            return await _post_to(services, outgoing, url, address, connect_seconds=share)
    return await _post_to(services, outgoing, url, last, connect_seconds=None)


async def _post_to(
    services: Services, outgoing: Outgoing, url: httpx.URL, address: str, *, connect_seconds: float | None
) -> Answer:
    """Posts straight on the transport, which knows no proxies or redirects. The reply's body is never read."""
    headers = {"Host": url.netloc.decode(), "Content-Type": "application/json", "User-Agent": "Foldwise"}
    request = httpx.Request(
        "POST",
        url.copy_with(host=address),
        content=outgoing.body,
        headers=headers | signed_headers(outgoing.secrets, outgoing.event_id, int(time.time()), outgoing.body),
        extensions={"sni_hostname": url.raw_host.decode(), "timeout": {"connect": connect_seconds}},
    )
    async with services.network.transport() as transport:
        reply = await transport.handle_async_request(request)
        await reply.aclose()
    if reply.is_success:
        return Answer(reply.status_code, None)
    note = " Redirects are not followed." if reply.is_redirect else ""
    error = Reason(code="rejected", message=f"The receiver answered {reply.status_code}.{note}")
    return Answer(
        reply.status_code, error, min(seconds_asked(reply.headers.get("retry-after", "")), LONGEST_RETRY_AFTER)
    )
