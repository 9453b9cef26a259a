"""Which remote server the key in the variable QUARTET_REMOTE_KEY belongs to."""

import logging
import os
from ipaddress import ip_address
from urllib.parse import SplitResult, urlsplit

from engines.models.names import display_name
from engines.types.roles import ROLES
from engines.types.settings import Settings

log = logging.getLogger("quartet")

VARIABLE = "QUARTET_REMOTE_KEY"
PREFIX = "openai:"


def remote_key(name: str, settings: Settings) -> str | None:
    """A model's own key, or else the variable's. That names no host, so it is sent only where there is no doubt."""
    own = settings.for_model(name).remote_key
    shared = os.environ.get(VARIABLE)
    if own is not None or not shared or not name.startswith(PREFIX):
        return own
    names = (other for role in ROLES for other in settings.names_of(role) if other.startswith(PREFIX))
    servers = {_address(other)[:2] for other in names if settings.for_model(other).remote_key is None}
    address = _address(name)
    if len(servers) > 1:
        cause = "it could be another server's"
    elif address.scheme == "http" and not _is_nearby(address.hostname or ""):
        cause = "it would cross the internet unencrypted"
    else:
        return shared
    log.warning("%s is not sent to %s, since %s. Set that model's remote_key.", VARIABLE, display_name(name), cause)
    return None


def _address(name: str) -> SplitResult:
    try:
        return urlsplit(name.removeprefix(PREFIX))
    except ValueError:  # its worker will say how a remote model is named
        return urlsplit("")


def _is_nearby(host: str) -> bool:
    """On this machine or its private network."""
    try:
        return not ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".internal"))
