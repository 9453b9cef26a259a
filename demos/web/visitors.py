"""Telling visitors apart, for their allowance and their place in the queue."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from starlette.requests import Request
from starlette.types import Scope

KEY = "quartet.visitor"
FORWARDING_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip")
# Where a host's own proxies stand. Nobody on the internet has one of these addresses.
INNER_NETWORKS = [
    *map(ip_network, ("10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")),
    *map(ip_network, ("::1/128", "fc00::/7")),
]
IPV6_PREFIX = 64  # bits; one subscriber has all the addresses under it


def identify(scope: Scope, trusted_proxies: int | None) -> None:
    """Each proxy appends the address it saw to X-Forwarded-For. Anything before those is the client's own claim.

    None stands for a host's proxies, whose number is unknown. They are recognised by their private addresses.
    """
    request = Request(scope)
    hops = [hop.strip() for line in request.headers.getlist("x-forwarded-for") for hop in line.split(",")]
    hops = [*filter(None, hops), _peer(request)]
    if trusted_proxies is None:
        visitor = next((hop for hop in reversed(hops) if not _is_inner(hop)), hops[0])
    else:
        visitor = hops[max(0, len(hops) - 1 - trusted_proxies)]
    address = parse_address(visitor)
    if isinstance(address, IPv6Address):
        scope[KEY] = str(ip_network((int(address), IPV6_PREFIX), strict=False) if address.is_global else address)
    else:
        scope[KEY] = str(address or visitor)


def visitor_of(request: Request | None) -> str:
    return str(request.scope.get(KEY) or _peer(request)) if request else ""


def is_identified(request: Request) -> bool:
    """False inside somebody else's page, where no guard has seen the request."""
    return KEY in request.scope


def is_forwarded(request: Request) -> bool:
    return any(name in request.headers for name in FORWARDING_HEADERS)


def parse_address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text.strip("[]"))
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def _is_inner(hop: str) -> bool:
    address = parse_address(hop)
    return address is not None and any(address in network for network in INNER_NETWORKS)


def _peer(request: Request) -> str:
    return request.client.host if request.client else "unknown"
