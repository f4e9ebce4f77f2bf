"""Where a webhook may be sent. An admin's URL must not be a way into the network behind the server."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx2
from django.conf import settings

from access.errors import BadInput

Address = IPv4Address | IPv6Address
MAX_URL_CHARACTERS = 2000
# IPv6 ranges whose last 32 bits are an IPv4 address, which is where the packets go.
_CARRYING = [ip_network(network) for network in ("::ffff:0:0/96", "64:ff9b::/96", "::/96")]


def checked_url(text: str) -> httpx2.URL:
    unfit = BadInput(f"Give an http:// or https:// address of up to {MAX_URL_CHARACTERS:,} characters.")
    try:
        url = httpx2.URL(text)
        host = url.host
    except (httpx2.InvalidURL, UnicodeError):
        raise unfit from None
    if url.scheme not in ("http", "https") or not host or len(text) > MAX_URL_CHARACTERS or " " in text:
        raise unfit
    if not 0 < (1 if url.port is None else url.port) < 65536:
        raise unfit
    if url.userinfo:
        raise BadInput("Leave the password out of the address: the receiver checks each delivery's signature.")
    return url


def is_allowed(address: Address) -> bool:
    if any(address in network for network in settings.AGENTOPS_WEBHOOK_NETWORKS):
        return True
    if isinstance(address, IPv6Address):
        if any(address in network for network in _CARRYING):
            return is_allowed(IPv4Address(int(address) & 0xFFFFFFFF))
        if address.sixtofour or address.teredo or address.is_site_local or address.is_reserved:
            return False
    return address.is_global and not address.is_multicast


def look_up(host: str) -> list[Address]:
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(ip_address(str(entry[4][0]).partition("%")[0]) for entry in found))


def allowed_addresses(url: httpx2.URL) -> list[Address]:
    """The caller connects to one of these, and not to the name, which could meanwhile lead elsewhere."""
    try:
        found = look_up(url.raw_host.decode())
    except (OSError, UnicodeError):
        raise BadInput(f"The name {url.host} cannot be found.") from None
    if not all(map(is_allowed, found)):
        raise BadInput(
            f"{url.host} is a private address. Whoever runs this server can allow it in AGENTOPS_WEBHOOK_NETWORKS."
        )
    return found
