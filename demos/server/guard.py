"""What every request passes first: which routes exist, credentials, sizes, and which files may be named.

Routes added to Gradio bypass its login and its upload limit, and its own routes take URLs and any JSON.
"""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from demos.api.http import error_body, error_response
from demos.ui.widgets import ASSETS
from demos.web.access import accepts_header, is_locked, on_space
from demos.web.uploads import upload_folder
from demos.web.visitors import identify
from engines import MEGABYTE, BadInput, Busy, QuartetError, Settings, parse_json

NEEDS_KEY = re.compile(r"/(v1/|metrics)")
UPLOADS = re.compile(r"/(gradio_api/upload|v1/audio/.*)")
GRADIO_JSON = re.compile(r"/gradio_api/(queue/join|cancel|reset/?|component_server/?|(run|api|call|stream)/.+)")
# Gradio's routes that fetch or redirect to URLs, or that share or inspect sessions. Quartet uses none of them.
UNUSED = re.compile(r"(/gradio_api)*/(proxy=|file[=/]\w+:/|deep_link|runs|run-history|monitoring|profiling|dev/|vibe-)")

# Whatever a model writes, the page loads nothing from elsewhere.
POLICY = "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; object-src 'none'; form-action 'self'"
DISK_RESERVE = 200 * MEGABYTE


class Guard:
    """ASGI middleware in front of both the page and the API."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings
        self._limits = settings.limits
        self._example_files = [file.resolve() for file in settings.examples.files]
        behind_one = int(settings.share or on_space())
        self._proxies = behind_one if settings.trusted_proxies is None else settings.trusted_proxies

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        identify(scope, self._proxies)
        request = Request(scope)
        path = _route_path(scope)
        try:
            if refusal := self._refusal(request, path):
                await refusal(scope, receive, send)
                return
            receive = self._limited(request, path, receive)
            if request.method == "POST" and GRADIO_JSON.fullmatch(path):
                body = await Request(scope, receive).body()
                await run_in_threadpool(self._check_json, body)
                receive = _replay(body, receive)
            await self._app(scope, receive, _with_policy(send))
        except QuartetError as error:
            await error_response(error)(scope, receive, send)
        except ClientDisconnect:
            return

    def _refusal(self, request: Request, path: str) -> Response | None:
        writes = request.method not in ("GET", "HEAD", "OPTIONS")
        known = NEEDS_KEY.match(path) or UPLOADS.fullmatch(path) or GRADIO_JSON.fullmatch(path)
        if UNUSED.match(path) or (writes and not known and path.rstrip("/") != "/login"):
            return JSONResponse(error_body("There is no such route.", "invalid_request_error", None), 404)
        needs_key = NEEDS_KEY.match(path) and is_locked(self._settings)
        if needs_key and not accepts_header(self._settings, request.headers.get("authorization", "")):
            body = error_body("This route needs a valid API key.", "invalid_request_error", "invalid_api_key")
            return JSONResponse(body, 401, {"WWW-Authenticate": "Bearer"})
        return None

    def _limited(self, request: Request, path: str, receive: Receive) -> Receive:
        """Refuse on the declared length at once, and on the real one as it arrives."""
        limit = "upload_mb" if UPLOADS.fullmatch(path) else "body_mb"
        length = request.headers.get("content-length", "")
        declared = int(length) if length.isdecimal() else 0
        received = 0
        self._limits.check(limit, declared / MEGABYTE, "The request has {} MB")
        if limit == "upload_mb" and shutil.disk_usage(upload_folder()).free < 2 * declared + DISK_RESERVE:
            raise Busy("The server has no room for this upload just now. Try again later.")

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            self._limits.check(limit, received / MEGABYTE, "The request has more than {} MB")
            return message

        return counted

    def _check_json(self, body: bytes) -> None:
        allowed = (upload_folder(), ASSETS, *self._example_files)
        for name in _named_files(parse_json(body or b"{}", self._limits)):
            usable = isinstance(name, str) and "\0" not in name and Path(name).is_absolute()
            if not (usable and any(Path(str(name)).resolve().is_relative_to(folder) for folder in allowed)):
                raise BadInput("A file must be uploaded. The server opens no path or URL that a request names.")


def _named_files(value: object) -> Iterator[object]:
    if isinstance(value, dict):
        if value.get("path"):
            yield value["path"]
        value = list(value.values())
    for child in value if isinstance(value, list) else ():
        yield from _named_files(child)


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
