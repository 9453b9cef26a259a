"""Telling visitors apart, for their allowance and their place in the queue."""

from starlette.requests import Request
from starlette.types import Scope

KEY = "quartet.visitor"


def identify(scope: Scope, trusted_proxies: int) -> None:
    """Each proxy appends the address it saw to X-Forwarded-For. Anything before those is the client's own claim."""
    request = Request(scope)
    hops = [hop.strip() for line in request.headers.getlist("x-forwarded-for") for hop in line.split(",")]
    peer = request.client.host if request.client else "unknown"
    scope[KEY] = (hops[-trusted_proxies:][0] if hops and trusted_proxies else "") or peer


def visitor_of(request: Request | None) -> str:
    return str(request.scope.get(KEY, "unknown")) if request else ""
