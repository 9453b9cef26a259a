"""Telling visitors apart, for their allowance and their place in the queue."""

from starlette.requests import Request
from starlette.types import Scope

KEY = "quartet.visitor"


def identify(scope: Scope, trusted_proxies: int) -> None:
    """Each proxy appends the address it saw to X-Forwarded-For. Anything before those is the client's own claim."""
    request = Request(scope)
    hops = [hop.strip() for line in request.headers.getlist("x-forwarded-for") for hop in line.split(",")]
    believed = hops[-trusted_proxies:] if trusted_proxies else []
    scope[KEY] = next(iter(believed), "") or _peer(request)


def visitor_of(request: Request | None) -> str:
    return str(request.scope.get(KEY) or _peer(request)) if request else ""


def is_identified(request: Request) -> bool:
    """False inside somebody else's page, where no guard has seen the request."""
    return KEY in request.scope


def _peer(request: Request) -> str:
    return request.client.host if request.client else "unknown"
