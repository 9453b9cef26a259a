"""What every request passes first: which routes exist, credentials, sizes, and which files may be named.

Routes added to Gradio bypass its login and its upload limit, and its own routes take URLs and any JSON.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from engines.internal import parse_json
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from demos.api.http import error_body, error_response
from demos.api.keepalive import KeptAlive
from demos.server.intake import Intake
from demos.ui.widgets import ASSETS
from demos.web.access import accepts_header, is_locked, on_space
from demos.web.large_work import whole_body, work_on
from demos.web.uploads import needing_disk, upload_folder
from demos.web.visitors import identify, is_forwarded
from engines import BadInput, QuartetError, Settings, TooLarge

READING_METHODS = ("GET", "HEAD", "OPTIONS")
NEEDS_KEY = re.compile(r"/(v1/|metrics)")
# What the login form is made of. Gradio answers /config itself, with a 401 that holds the form's heading, and a page
# learns from app_id that the server has restarted.
NEEDS_NO_LOGIN = re.compile(
    r"/(|health|login|logout|config|theme\.css|favicon\.ico|manifest\.json|robots\.txt|gradio_api/app_id)/?"
    r"|/(assets|static|svelte)/.*"
)
STARTUP = "/gradio_api/startup-events"  # which Gradio calls once on itself
UPLOADS = re.compile(r"/(gradio_api/upload|v1/audio/(transcriptions|translations))")
GRADIO_JSON = re.compile(r"/gradio_api/(queue/join|cancel|reset/?|component_server/?|(run|api|call|stream)/.+)")
SERVER_FUNCTIONS = re.compile(r"/gradio_api/component_server/?")
# Gradio's routes that fetch or redirect to URLs, or that share or inspect sessions. Quartet uses none of them.
UNUSED = re.compile(r"(/gradio_api)*/(proxy=|file[=/]\w+:/|deep_link|runs|run-history|monitoring|profiling|dev/|vibe-)")

# Whatever a model writes, the page loads nothing from elsewhere.
POLICY = "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; object-src 'none'; form-action 'self'"
MAX_LOGIN_BYTES = 16_000
# Gradio walks an event's values several times on the event loop, and opens each file that they name.
MAX_EVENT_VALUES = 20_000
MAX_EVENT_FILES = 200
MAX_PATH_CHARS = 4096


class Guard:
    """ASGI middleware in front of both the page and the API."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings
        self._limits = settings.limits
        self._example_files = [file.resolve() for file in settings.examples.files]
        self._intake = Intake(settings.limits)
        self._proxies = settings.trusted_proxies
        if self._proxies is None and not (settings.share or on_space()):
            self._proxies = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        identify(scope, self._proxies)
        request = Request(scope, receive)
        path = _route_path(scope)
        send = _with_policy(send)
        try:
            if refusal := await self._refusal(request, path):
                await refusal(scope, receive, send)
            elif request.method in READING_METHODS:
                await self._app(scope, receive, send)
            else:
                await self._take(request, path, send)
        except QuartetError as error:
            await error_response(error)(scope, receive, send)
        except ClientDisconnect:
            return

    async def _refusal(self, request: Request, path: str) -> Response | None:
        """From the headers alone."""
        writes = request.method not in READING_METHODS
        is_login = path.rstrip("/") == "/login"
        known = is_login or NEEDS_KEY.match(path) or UPLOADS.fullmatch(path) or GRADIO_JSON.fullmatch(path)
        if UNUSED.match(path) or (writes and not known):
            return JSONResponse(error_body("There is no such route.", "invalid_request_error", None), 404)
        if is_locked(self._settings) and not await self._is_admitted(request, path):
            needed = "a valid API key" if NEEDS_KEY.match(path) else "a login"
            body = error_body(f"This route needs {needed}.", "invalid_request_error", "invalid_api_key")
            return JSONResponse(body, 401, {"WWW-Authenticate": "Bearer"})
        return None

    async def _is_admitted(self, request: Request, path: str) -> bool:
        if accepts_header(self._settings, request.headers.get("authorization", "")):
            return True
        if NEEDS_KEY.match(path):
            return False
        if NEEDS_NO_LOGIN.fullmatch(path) or (path == STARTUP and not request.app.startup_events_triggered):
            return True
        return bool(await request.app.is_authenticated(request))

    async def _take(self, request: Request, path: str, send: Send) -> None:
        """Serve a request that has a body."""
        with self._intake.taking(request, is_upload=bool(UPLOADS.fullmatch(path))) as body, needing_disk():

            async def unless_broken_off(message: Message) -> None:
                if not body.failure:
                    await send(message)

            scope = request.scope
            receive: Receive = body.receive
            if GRADIO_JSON.fullmatch(path):
                receive = await self._checked_json(Request(scope, receive), path)
            elif path.rstrip("/") == "/login":
                receive = await _short_login(Request(scope, receive))
            if NEEDS_KEY.match(path) and (self._settings.share or on_space() or is_forwarded(request)):
                await KeptAlive(scope, receive, unless_broken_off).serve(self._app)
            else:
                await self._app(scope, receive, unless_broken_off)
            if body.failure:  # the route has made an error of its own of it
                raise body.failure

    async def _checked_json(self, request: Request, path: str) -> Receive:
        body = await whole_body(request)
        await work_on(len(body), lambda: self._check_json(body, path))
        return _replay(bytes(body), request.receive)

    def _check_json(self, body: bytearray, path: str) -> None:
        limits = self._limits
        if not SERVER_FUNCTIONS.fullmatch(path):
            limits = replace(limits, json_values=min(limits.json_values, MAX_EVENT_VALUES))
        names = list(_named_files(parse_json(body or b"{}", limits)))
        if len(names) > MAX_EVENT_FILES:
            raise TooLarge(f"The request names {len(names):,} files; the limit is {MAX_EVENT_FILES}.")
        allowed = (upload_folder(), ASSETS, *self._example_files)
        for name in names:
            if not (
                _is_absolute_path(name) and any(Path(str(name)).resolve().is_relative_to(folder) for folder in allowed)
            ):
                raise BadInput("A file must be uploaded. The server opens no path or URL that a request names.")


async def _short_login(request: Request) -> Receive:
    """The one body that is parsed for a stranger."""
    body = b""
    async for piece in request.stream():
        body += piece
        if len(body) > MAX_LOGIN_BYTES:
            raise TooLarge("The login is too long.")
    return _replay(body, request.receive)


def _named_files(value: object) -> Iterator[object]:
    if isinstance(value, dict):
        if value.get("path"):
            yield value["path"]
        value = list(value.values())
    for child in value if isinstance(value, list) else ():
        if isinstance(child, dict | list):
            yield from _named_files(child)


def _is_absolute_path(name: object) -> bool:
    return isinstance(name, str) and len(name) < MAX_PATH_CHARS and "\0" not in name and Path(name).is_absolute()


def _route_path(scope: Scope) -> str:
    """The path as the router will see it, under a proxy's prefix too."""
    path = str(scope["path"])
    root = scope.get("root_path", "")
    return path.removeprefix(root) if path.startswith(f"{root}/") else path


def _replay(body: bytes, receive: Receive) -> Receive:
    pending: list[Message] = [{"type": "http.request", "body": body}]

    async def replayed() -> Message:
        return pending.pop() if pending else await receive()

    return replayed


def _with_policy(send: Send) -> Send:
    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            headers.setdefault("Content-Security-Policy", POLICY)
            headers.setdefault("X-Content-Type-Options", "nosniff")
        await send(message)

    return sending
