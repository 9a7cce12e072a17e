"""What a downloader owes to others: no private addresses, and respect for what a response asks."""

import ipaddress
import socket
import time
from collections.abc import Iterable
from email.utils import parsedate_to_datetime
from typing import Any

from ratta._base.version import VERSION
from ratta._workflows.harvest import causes

AGENT = "ratta"
USER_AGENT = f"{AGENT}/{VERSION} (collects captioned images for an image classifier)"
LONGEST_WAIT = 60
"""The most seconds that a server may ask ratta to wait."""
_OPT_OUTS = {"noai", "noimageai", "noindex", "noimageindex", "none"}
_DIRECTIVES_WITH_VALUES = ("max-", "unavailable_after")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_IPV4_BYTES = 4


def is_public(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        if address in _NAT64:
            return is_public(str(ipaddress.IPv4Address(address.packed[-_IPV4_BYTES:])))
        if inner := address.ipv4_mapped or address.sixtofour:
            return is_public(str(inner))
        if address.is_site_local or address.is_reserved:
            return False
    return address.is_global and not address.is_multicast


def public_socket(target: Any) -> socket.socket:
    """Judge the very address that is about to be dialled, so no DNS answer or redirect gets past it."""
    family, kind, protocol, _, address = target
    try:
        allowed = is_public(address[0])
    except ValueError:  # Such as 0177.1, which the system would read as an address of its own choosing.
        allowed = False
    if not allowed:
        raise causes.Failure(causes.PRIVATE)
    return socket.socket(family, kind, protocol)


def opts_out(robots_tags: Iterable[str]) -> bool:
    """Return whether the headers opt out. A directive after `name:` is only for that crawler."""
    for header in robots_tags:
        agent = AGENT
        for part in header.lower().split(","):
            name, colon, rest = (each.strip() for each in part.partition(":"))
            if colon and " " not in name and not name.startswith(_DIRECTIVES_WITH_VALUES):
                agent = name
                name = rest
            if agent in (AGENT, "*") and _OPT_OUTS.intersection(name.split()):
                return True
    return False


def seconds_to_wait(retry_after: str) -> float:
    if retry_after.strip().isdecimal():
        return float(retry_after)
    try:
        return max(0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    except (ValueError, OverflowError):
        return 0
