"""Checks a webhook's URL and the addresses behind it, so that no caller can reach the operator's own network."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx

from foldwise.infra.services import Services
from foldwise_client.errors import Invalid, quoted

Address = IPv4Address | IPv6Address

# Some Python releases call these global. They are special, or they wrap an IPv4 address that may be private.
NEVER_PUBLIC = [
    ip_network("192.0.0.0/24"),
    ip_network("192.88.99.0/24"),
    ip_network("224.0.0.0/4"),
    ip_network("::/3"),
    ip_network("2001::/23"),
    ip_network("2002::/16"),
    ip_network("fec0::/10"),
    ip_network("ff00::/8"),
]


def parse_url(text: str) -> httpx.URL:
    """Parse a webhook's URL, or refuse it."""
    try:
        url = httpx.URL(text)
        # Raises for an empty or overlong label, which TLS could not name.
        url.raw_host.decode().encode("idna")
        if _is_usable(url):
            return url
    except (httpx.InvalidURL, ValueError):
        pass

    raise Invalid(
        "invalid_url",
        "This is not a URL that a webhook can use.",
        remedy="Give an http or https URL with a host, and with no user name or password: deliveries are signed.",
        field="url",
    )


def _is_usable(url: httpx.URL) -> bool:
    if url.scheme not in ("http", "https"):
        return False
    if not url.host or url.userinfo:
        return False
    return url.port is None or 0 < url.port < 2**16


async def checked_addresses(services: Services, url: httpx.URL) -> list[str]:
    """Look up the URL's addresses, and refuse it if any is private and not on the operator's list.

    Connect to these and not to the name, whose next answer may differ. Raises OSError if the name has no address.
    """
    host = url.raw_host.decode()
    addresses = await _addresses_of(services, host)

    allow_list = [entry.strip().lower() for entry in services.settings.webhook_allow.split(",")]
    all_reachable = all(_may_reach(address, allow_list) for address in addresses)
    if not all_reachable and not _is_listed_by_name(url, allow_list):
        raise Invalid(
            "destination_refused",
            f"{quoted(host)} is a private, loopback or link-local destination, not in FOLDWISE_WEBHOOK_ALLOW.",
            remedy="Use a public address, or have the operator add the host or its network to FOLDWISE_WEBHOOK_ALLOW.",
            field="url",
        )
    return [str(address) for address in addresses]


async def _addresses_of(services: Services, host: str) -> list[Address]:
    try:
        return [ip_address(host)]
    except ValueError:
        answers = await services.network.resolve(host)
        return [ip_address(answer) for answer in answers]


def _is_listed_by_name(url: httpx.URL, allow_list: list[str]) -> bool:
    """Tell whether the list names the URL's host, in its ASCII or its Unicode spelling."""
    listed_names = {entry.rstrip(".") for entry in allow_list if entry}
    ascii_name = url.raw_host.decode().rstrip(".")
    unicode_name = url.host.rstrip(".")
    return ascii_name in listed_names or unicode_name in listed_names


def _may_reach(address: Address, allow_list: list[str]) -> bool:
    if isinstance(address, IPv6Address) and address.ipv4_mapped is not None:
        address = address.ipv4_mapped
    return _is_in_listed_network(address, allow_list) or _is_public(address)


def _is_in_listed_network(address: Address, allow_list: list[str]) -> bool:
    for entry in allow_list:
        try:
            network = ip_network(entry, strict=False)
        except ValueError:
            # This entry is a host name.
            continue
        if address in network:
            return True
    return False


def _is_public(address: Address) -> bool:
    return address.is_global and not any(address in network for network in NEVER_PUBLIC)
