"""Keeps callers from using webhooks to reach the operator's own network."""

from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx

from foldwise.infra.services import Services
from foldwise_client.errors import Invalid, quoted

# Some Python releases call these global. They are special, or they wrap an IPv4 address that may be private.
NEVER_PUBLIC = [
    ip_network(network)
    for network in (
        *("192.0.0.0/24", "192.88.99.0/24", "224.0.0.0/4"),
        *("::/3", "2001::/23", "2002::/16", "fec0::/10", "ff00::/8"),
    )
]


def parse(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, ValueError):
        parsed = httpx.URL(url)
        has_port = parsed.port is None or 0 < parsed.port < 2**16
        if parsed.scheme in ("http", "https") and parsed.host and has_port and not parsed.userinfo:
            # Raises for an empty or overlong label, which TLS could not name.
            parsed.raw_host.decode().encode("idna")
            return parsed
    remedy = "Give an http or https URL with a host, and with no user name or password: deliveries are signed."
    raise Invalid("invalid_url", "This is not a URL that a webhook can use.", remedy=remedy, field="url")


async def checked_addresses(services: Services, url: httpx.URL) -> list[str]:
    """Connect to these and not to the name, whose next answer may differ. Raises OSError if it has none."""
    host = url.raw_host.decode()
    try:
        addresses = [ip_address(host)]
    except ValueError:
        addresses = [ip_address(found) for found in await services.network.resolve(host)]
    allowed = [entry.strip().lower() for entry in services.settings.webhook_allow.split(",")]
    named = {host.rstrip("."), url.host.rstrip(".")} & {entry.rstrip(".") for entry in allowed if entry}
    if not named and not all(_may_reach(address, allowed) for address in addresses):
        message = f"{quoted(host)} is a private, loopback or link-local destination, not in FOLDWISE_WEBHOOK_ALLOW."
        remedy = "Use a public address, or have the operator add the host or its network to FOLDWISE_WEBHOOK_ALLOW."
        raise Invalid("destination_refused", message, remedy=remedy, field="url")
    return [str(address) for address in addresses]


def _may_reach(address: IPv4Address | IPv6Address, allowed: list[str]) -> bool:
    address = getattr(address, "ipv4_mapped", None) or address
    for entry in allowed:
        with suppress(ValueError):
            if address in ip_network(entry, strict=False):
                return True
    return address.is_global and not any(address in network for network in NEVER_PUBLIC)
