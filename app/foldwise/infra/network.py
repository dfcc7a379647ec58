"""The way out to other hosts. Only webhooks use it."""

import asyncio
import socket
import ssl
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import httpx


async def look_up(host: str) -> list[str]:
    # RFC 6761 reserves these names and asks that they never be sent to a name server.
    if host.rstrip(".").endswith(".invalid"):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    found = await asyncio.get_running_loop().getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


@cache
def _trusted(ca_file: Path | None) -> ssl.SSLContext:
    """The trusted certificate authorities, loaded once."""
    context = httpx.create_ssl_context()
    if ca_file:
        context.load_verify_locations(ca_file)
    return context


def fresh_transport(ca_file: Path | None = None) -> httpx.AsyncBaseTransport:
    """A transport without pooling. A pooled connection could serve another name unchecked."""
    return httpx.AsyncHTTPTransport(verify=_trusted(ca_file))


@dataclass(frozen=True)
class Network:
    resolve: Callable[[str], Awaitable[list[str]]] = look_up
    transport: Callable[[], httpx.AsyncBaseTransport] = fresh_transport
