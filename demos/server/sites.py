"""Which web sites may call the server, and which names it answers to.

Any page that its owner opens can send requests to a loopback port. It can read the answers too, by pointing its own
name at 127.0.0.1. The first shows in Origin, and the second in Host.
"""

from collections.abc import Callable
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from demos.web.access import is_loopback, on_space
from demos.web.errors import ErrorShape, HttpError, error_response
from demos.web.visitors import parse_address
from engines import Settings

PRIVATE_NAMES = ("*.localhost", "*.internal")  # no site can own one; Docker calls its host host.docker.internal
SHARE_NAMES = "*.gradio.live"
SPACE_ORIGIN = "https://huggingface.co"
LOCAL_FRAMERS = ("'self'", "localhost:*", "127.0.0.1:*")


class SiteGuard:
    """ASGI middleware. It must be the outermost, since Gradio's own answers every preflight."""

    def __init__(
        self,
        app: ASGIApp,
        settings: Settings,
        share_url: Callable[[], str | None],
        errors: Callable[[Scope], ErrorShape],
    ) -> None:
        self._app = app
        self._settings = settings
        self._share_url = share_url  # known only once the server runs
        self._errors = errors
        self._origins = (*settings.cors_origins, SPACE_ORIGIN) if on_space() else settings.cors_origins
        self._is_local = is_loopback(settings.host) and not settings.trusted_proxies and not on_space()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        headers = Headers(scope=scope)
        name = _host_name(f"//{headers.get('host', '')}")
        origin = headers.get("origin")

        async def with_permissions(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._permit(MutableHeaders(scope=message), name, origin)
            await send(message)

        if refusal := self._refusal(name, origin, headers):
            await error_response(refusal, self._errors(scope))(scope, receive, send)
        else:
            await self._app(scope, receive, with_permissions)

    def _refusal(self, name: str, origin: str | None, headers: Headers) -> HttpError | None:
        if not self._answers_to(name):
            return _forbidden(f"This server does not answer to the name {name[:100]}", "allowed_hosts")
        if origin is not None and not self._may_call(origin, headers):
            return _forbidden(f"This server takes no requests from {origin[:100]}", "cors_origins")
        return None

    def _answers_to(self, name: str) -> bool:
        """A server that was put before others cannot know its names, unless they are listed."""
        if not self._is_local and not self._settings.allowed_hosts:
            return True
        if "." not in name or parse_address(name):  # the public DNS has no say in either
            return True
        patterns = [*PRIVATE_NAMES, *self._settings.allowed_hosts]
        if self._settings.share:
            patterns.append(SHARE_NAMES)
        if share_url := self._share_url():
            patterns.append(_host_name(share_url))
        return any(fnmatchcase(name, pattern) for pattern in patterns)

    def _may_call(self, origin: str, headers: Headers) -> bool:
        """A proxy may have replaced Host. No other site's script can set either of the headers that then tell."""
        hosts = (headers.get("host", ""), headers.get("x-forwarded-host", "").partition(",")[0])
        scheme, _, authority = origin.lower().partition("://")
        default_port = ":443" if scheme == "https" else ":80"
        is_own = bool(authority) and authority in (host.lower().removesuffix(default_port) for host in hosts)
        if is_own or headers.get("sec-fetch-site") == "same-origin" or is_loopback(_host_name(origin)):
            return True
        return any(fnmatchcase(origin.lower(), pattern) for pattern in self._origins)

    def _permit(self, response: MutableHeaders, name: str, origin: str | None) -> None:
        if origin is not None and "access-control-allow-origin" not in response:
            response["Access-Control-Allow-Origin"] = origin
            response.add_vary_header("Origin")
        # In another site's frame, the owner could be led to click on the page.
        if self._is_local and is_loopback(name) and "content-security-policy" in response:
            response["Content-Security-Policy"] += f"; frame-ancestors {' '.join([*LOCAL_FRAMERS, *self._origins])}"


def _host_name(url: str) -> str:
    """In lower case and without the port. What is no URL is given back whole, so that it matches no name."""
    try:
        return (urlsplit(url).hostname or "").removesuffix(".")
    except ValueError:
        return url


def _forbidden(what: str, setting: str) -> HttpError:
    return HttpError(403, f"{what}. Its owner can list that in the setting {setting}.", "forbidden")
