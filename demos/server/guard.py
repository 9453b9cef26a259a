"""What every request passes: its route's credential and size limit. What fails gets the route's error shape."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext

from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.routing import compile_path
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from demos.server.intake import Intake
from demos.server.sites import SiteGuard
from demos.server.sockets import Sockets, read_protocols
from demos.web.access import on_space
from demos.web.errors import ErrorShape, HttpError, anthropic_error, as_http_error, openai_error
from demos.web.outgoing import OutgoingResponse
from demos.web.routes import Route, SizeLimit
from demos.web.uploads import needing_disk
from demos.web.visitors import identify, is_forwarded
from engines import Settings

# Whatever a model writes, the page loads nothing from elsewhere.
POLICY = "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; object-src 'none'; form-action 'self'"
STORAGE_PATHS = ("/v1/responses/", "/v1/conversations", "/v1/files", "/v1/messages/batches")  # which clients may try


class Guard:
    """An ASGI app that serves `routes`. Any other request is refused, or given to `others` in someone else's page."""

    def __init__(
        self,
        routes: Sequence[Route],
        settings: Settings,
        share_url: Callable[[], str | None],
        others: ASGIApp | None = None,
    ) -> None:
        self._routes = [(compile_path(route.path)[0], route) for route in routes]
        self._settings = settings
        self._share_url = share_url  # known only once the server runs
        self._others = others
        self._intake = Intake(settings.limits)
        self._sockets = Sockets(settings.limits)

    def install(self, app: Starlette) -> None:
        """Take the place of a started app's router. Sites are checked outside its middleware, and routes inside."""
        assert app.middleware_stack
        app.router.middleware_stack = self
        app.middleware_stack = SiteGuard(app.middleware_stack, self._settings, self._share_url, self._error_shape)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = self._find(scope)
        if not route and self._others:
            await self._others(scope, receive, send)
            return
        response = OutgoingResponse(scope, receive, _with_policy(send))
        try:
            if not route:
                raise self._no_route(scope)
            if route.method == "WEBSOCKET":
                read_protocols(scope)
            identify(scope, self._trusted_proxies)
            await route.credential.check(self._settings, HTTPConnection(scope))
            with needing_disk():
                if route.method == "WEBSOCKET":
                    await self._sockets.serve(route.app, scope, receive, response.send)
                elif route.size is SizeLimit.NO_BODY:
                    await route.app(scope, receive, response.send)
                else:
                    await self._serve_with_body(route, Request(scope, receive), response)
        except ClientDisconnect:
            return
        except Exception as error:
            await response.fail(as_http_error(error), self._error_shape(scope))

    @property
    def _is_behind_host(self) -> bool:
        """Whether the proxies of a share link or of a Space stand in front."""
        return bool(self._settings.share or self._share_url() or on_space())

    @property
    def _trusted_proxies(self) -> int | None:
        """None for a host's, whose number is unknown."""
        stated = self._settings.trusted_proxies
        return 0 if stated is None and not self._is_behind_host else stated

    def _find(self, scope: Scope) -> Route | None:
        method = scope.get("method", "WEBSOCKET")
        path = _route_path(scope)
        for pattern, route in self._routes:
            if route.method == ("GET" if method == "HEAD" else method) and (match := pattern.fullmatch(path)):
                scope["path_params"] = match.groupdict()
                return route
        return None

    def _error_shape(self, scope: Scope) -> ErrorShape:
        """Anthropic's clients also ask for /v1/models, and for routes that are not here."""
        if "anthropic-version" in HTTPConnection(scope).headers:
            return anthropic_error
        route = self._find(scope)
        return route.errors if route else openai_error

    def _no_route(self, scope: Scope) -> HttpError:
        path = _route_path(scope)
        if allowed := ", ".join(sorted({route.method for pattern, route in self._routes if pattern.fullmatch(path)})):
            return HttpError(405, f"This route takes {allowed}.", "method_not_allowed", {"Allow": allowed})
        message = f"There is no route {scope.get('method', 'WEBSOCKET')} {path[:100]}."
        if path.startswith(STORAGE_PATHS):
            message += " This server stores no responses, conversations or files, and no batches."
        return HttpError(404, message, "unknown_url")

    async def _serve_with_body(self, route: Route, request: Request, response: OutgoingResponse) -> None:
        is_padded = route.padded and (self._is_behind_host or is_forwarded(request))
        with self._intake.taking(request, route.size) as body:

            async def unless_broken_off(message: Message) -> None:
                if not body.failure:
                    await response.send(message)

            try:
                with response.padded(body.arrived) if is_padded else nullcontext():
                    await route.app(request.scope, body.receive, unless_broken_off)
            except Exception:
                if not body.failure:
                    raise
            if body.failure:  # whatever the route has made of it, this is the cause
                raise body.failure


def _route_path(scope: Scope) -> str:
    """The path without a proxy's prefix, or a slash at its end."""
    path = str(scope["path"])
    root = scope.get("root_path", "")
    return (path.removeprefix(root) if path.startswith(f"{root}/") else path).removesuffix("/") or "/"


def _with_policy(send: Send) -> Send:
    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            headers.setdefault("Content-Security-Policy", POLICY)
            headers.setdefault("X-Content-Type-Options", "nosniff")
        await send(message)

    return sending
