"""Who may use this server, and who counts as its owner."""

import base64
import os
import secrets
from contextlib import suppress

from starlette.requests import Request

from demos.web.visitors import is_forwarded, is_identified, parse_address
from engines import Settings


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


def is_owner(settings: Settings, request: Request | None) -> bool:
    """Someone at this machine, on a start that nobody else can reach.

    A proxy or a tunnel in front of the loopback port shows in the forwarding headers, and a foreign page that
    has pointed its own name at 127.0.0.1 shows in Host.
    """
    if request is None or request.client is None or not is_identified(request):
        return False
    if settings.share or on_space() or settings.trusted_proxies:
        return False
    hosts = (settings.host, request.client.host, request.url.hostname or "")
    return not is_forwarded(request) and all(map(is_loopback, hosts))


def is_loopback(host: str) -> bool:
    address = parse_address(host)
    return address.is_loopback if address else host == "localhost" or host.endswith(".localhost")


def _same(given: str, expected: str | None) -> bool:
    return expected is not None and secrets.compare_digest(given.encode(errors="replace"), expected.encode())
