"""Telling visitors apart: by address for their allowance, and by what only they know for their caches."""

import hashlib
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import gradio as gr
from starlette.requests import HTTPConnection
from starlette.types import Scope

from engines.internal import visitor_at

ADDRESS = "quartet.address"  # keys of a request's scope
SALTS = "quartet.salts"
CLAIMED = "quartet.claimed"
BROWSER_HEADER = "x-quartet-browser"  # a random id; a cookie would be blocked in a frame on another site
SECRET_HEADERS = ("authorization", "x-api-key", BROWSER_HEADER)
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
    request = HTTPConnection(scope)
    hops = [hop.strip() for line in request.headers.getlist("x-forwarded-for") for hop in line.split(",")]
    hops = [*filter(None, hops), _peer(request)]
    if trusted_proxies is None:
        found = next((hop for hop in reversed(hops) if not _is_inner(hop)), hops[0])
    else:
        found = hops[max(0, len(hops) - 1 - trusted_proxies)]
    if trusted_proxies == 0:
        # A proxy that the owner has not declared earns nobody an allowance, but its word still keeps caches apart.
        scope[CLAIMED] = hops[-2:]
    address = parse_address(found)
    if isinstance(address, IPv6Address):
        scope[ADDRESS] = str(ip_network((int(address), IPV6_PREFIX), strict=False) if address.is_global else address)
    else:
        scope[ADDRESS] = str(address or found)


def add_salts(request: HTTPConnection, *salts: str | None) -> None:
    """Narrow the request's visitor by what its body says. Requests with other salts then share no cache with it."""
    if any(salts):
        request.scope[SALTS] = salts


def visitor_of(request: HTTPConnection | gr.Request | None) -> str:
    """The name under which the engines serve a request. None is the owner's own program."""
    session = None
    if isinstance(request, gr.Request):
        session, request = request.session_hash, request.request
    if request is None:
        return ""
    # Gradio's own components cannot send a header, so each page load is a visitor. /call makes up a session each time.
    if BROWSER_HEADER in request.headers or "/call/" in request.scope.get("path", ""):
        session = None
    secrets = [*map(request.headers.get, SECRET_HEADERS), *map(request.scope.get, (SALTS, CLAIMED)), session]
    digest = hashlib.sha256(ascii(secrets).encode()).hexdigest()
    return visitor_at(request.scope.get(ADDRESS) or _peer(request), digest)


def is_forwarded(request: HTTPConnection) -> bool:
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


def _peer(request: HTTPConnection) -> str:
    return request.client.host if request.client else "unknown"
