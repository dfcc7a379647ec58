"""Looks up other hosts and connects to them. Only webhooks use it."""

import asyncio
import socket
import ssl
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import httpx


async def look_up(host: str) -> list[str]:
    """The host's IP addresses, each once, in the order in which to try them."""
    # RFC 6761 reserves these names and asks that they never be sent to a name server.
    if host.rstrip(".").endswith(".invalid"):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    loop = asyncio.get_running_loop()
    answers = await loop.getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM)
    addresses = [str(socket_address[0]) for *_, socket_address in answers]
    return list(dict.fromkeys(addresses))


def fresh_transport(ca_file: Path | None = None) -> httpx.AsyncBaseTransport:
    """Makes a transport that has no connections yet. A pooled connection could serve another name unchecked."""
    return httpx.AsyncHTTPTransport(verify=_ssl_context(ca_file))


@cache
def _ssl_context(ca_file: Path | None) -> ssl.SSLContext:
    """Loads the usual certificate authorities, and the operator's own."""
    context = httpx.create_ssl_context()
    if ca_file:
        context.load_verify_locations(ca_file)
    return context


@dataclass(frozen=True)
class Network:
    """The two ways out to other hosts, together so that a test can replace them."""

    resolve: Callable[[str], Awaitable[list[str]]] = look_up
    transport: Callable[[], httpx.AsyncBaseTransport] = fresh_transport
