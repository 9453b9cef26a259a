"""Who may use this server, and who counts as its owner."""

import base64
import os
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from starlette.applications import Starlette
from starlette.requests import HTTPConnection, Request

from demos.web.errors import HttpError
from demos.web.visitors import is_forwarded, parse_address
from engines import Settings


@dataclass(frozen=True)
class Credential:
    """What a route asks of a request's headers, before any of its body is read."""

    name: str  # for the message of a refusal
    is_shown: Callable[[Settings, HTTPConnection], Awaitable[bool]]

    async def check(self, settings: Settings, connection: HTTPConnection) -> None:
        if not await self.is_shown(settings, connection):
            raise HttpError(401, f"This route needs {self.name}.", "invalid_api_key", {"WWW-Authenticate": "Bearer"})


async def _always(settings: Settings, connection: HTTPConnection) -> bool:
    return True


async def _shows_key(settings: Settings, connection: HTTPConnection) -> bool:
    """Anthropic's clients send the key in a header of their own."""
    headers = connection.headers
    shown = (headers.get("authorization", ""), f"Bearer {headers.get('x-api-key', '')}")
    return not is_locked(settings) or any(accepts_header(settings, each) for each in shown)


async def _shows_login(settings: Settings, connection: HTTPConnection) -> bool:
    """Gradio keeps the logins, and takes everyone for logged in where it was launched with no `auth`."""
    has_key = accepts_header(settings, connection.headers.get("authorization", ""))
    return has_key or bool(await connection.app.is_authenticated(connection))


ANYONE = Credential("nothing", _always)
KEY = Credential("a valid API key", _shows_key)
LOGIN = Credential("a login", _shows_login)


def on_space() -> bool:
    return bool(os.environ.get("SPACE_ID"))


def is_locked(settings: Settings) -> bool:
    return bool(settings.auth or settings.api_key)


def accepts_login(settings: Settings, user: str, password: str) -> bool:
    """The login of `--auth`, or any name with the API key as its password."""
    return _same(f"{user}:{password}", settings.auth) | _same(password, settings.api_key)


def accepts_header(settings: Settings, authorization: str) -> bool:
    """Bearer with the key or with USER:PASSWORD, since OpenAI's clients can send nothing else; or Basic."""
    scheme, _, credential = authorization.partition(" ")
    credential = credential.strip()
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = base64.b64decode(credential).decode().partition(":")
            return accepts_login(settings, user, password)
    return scheme.lower() == "bearer" and _same(credential, settings.api_key) | _same(credential, settings.auth)


def is_own_server(app: Starlette) -> bool:
    """False for someone else's page, where the settings do not say who can reach it."""
    return hasattr(app.state, "own_server")


def is_owner(settings: Settings, request: Request | None) -> bool:
    """Someone at this machine, on a start that nobody else can reach."""
    if request is None or not is_own_server(request.app):
        return False
    if settings.share or on_space() or settings.trusted_proxies:
        return False
    return is_loopback(settings.host) and _is_from_this_machine(request)


def may_watch(settings: Settings, request: Request) -> bool:
    """Whether a request may see figures of everyone's work. The API key is not enough, since visitors have it."""
    if settings.metrics_key:
        return _same(request.headers.get("x-metrics-key", ""), settings.metrics_key)
    return not on_space() and _is_from_this_machine(request)


def _is_from_this_machine(request: Request) -> bool:
    """A proxy or a tunnel shows in the forwarding headers, and a site whose name points at 127.0.0.1 shows in Host."""
    hosts = (request.client.host if request.client else "", request.url.hostname or "")
    return not is_forwarded(request) and all(map(is_loopback, hosts))


def is_loopback(host: str) -> bool:
    address = parse_address(host)
    return address.is_loopback if address else host == "localhost" or host.endswith(".localhost")


def _same(given: str, expected: str | None) -> bool:
    return expected is not None and secrets.compare_digest(given.encode(errors="replace"), expected.encode())
