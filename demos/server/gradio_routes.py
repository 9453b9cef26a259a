"""The routes of Gradio's that are open, and what is checked before Gradio sees a request.

Those left out fetch or redirect to URLs, share or inspect sessions, or edit the program.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from gradio.route_utils import upload_fn
from gradio.routes import file_upload_statuses
from gradio.utils import is_static_file
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException
from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from demos.web.access import ANYONE, LOGIN, Credential
from demos.web.errors import HttpError, gradio_error
from demos.web.routes import Method, Route, SizeLimit, as_app
from demos.web.talk import LISTEN_ROUTE
from demos.web.uploads import new_folder, upload_folder
from demos.web.work import whole_body, work_on
from engines import BadInput, Limits, Settings, TooLarge
from engines.internal import parse_json

# What the login form is made of. Gradio answers /config itself, with a 401 that holds the form's heading, and a page
# learns from app_id that the server has restarted.
LOGIN_FORM = (
    "/",
    "/logout",
    "/config",
    "/theme.css",
    "/favicon.ico",
    "/manifest.json",
    "/robots.txt",
    "/gradio_api/app_id",
    "/assets/{path:path}",
    "/static/{path:path}",
    "/svelte/{path:path}",
)
READS = (
    "/gradio_api/info",
    "/gradio_api/openapi.json",
    "/gradio_api/login_check",
    "/gradio_api/heartbeat/{session_hash}",
    "/gradio_api/queue/data",
    "/gradio_api/call/{api_name}/{event_id}",
    "/gradio_api/call/v2/{api_name}/{event_id}",
    "/gradio_api/upload_progress",
    "/gradio_api/stream/{session_hash}/{run}/{component_id}/{piece}",
    "/gradio_api/custom_component/{id}/{environment}/{type}/{file_name}",
    "/scripts/{version}/{name:path}",  # which demos/ui adds to Gradio's app
)
EVENTS = (
    "/gradio_api/queue/join",
    "/gradio_api/call/{api_name}",
    "/gradio_api/call/v2/{api_name}",
    "/gradio_api/run/{api_name}",
    "/gradio_api/api/{api_name}",
    "/gradio_api/stream/{event_id}",
    "/gradio_api/stream/{event_id}/close",
    "/gradio_api/cancel",
    "/gradio_api/reset",
)

# Gradio walks an event's values several times on the event loop, and opens each file that they name.
MAX_EVENT_VALUES = 20_000
MAX_EVENT_FILES = 200
MAX_PATH_CHARS = 4096
ONLY_UPLOADS = "A file must be uploaded. The server opens no path or URL that a request names."

Exemption = Callable[[Request, object], bool]  # of a request and its JSON


async def _is_starting(settings: Settings, connection: HTTPConnection) -> bool:
    return not connection.app.startup_events_triggered


STARTUP = Credential("a server that is starting", _is_starting)  # Gradio makes one request of itself, with no login


def page_routes(gradio: ASGIApp) -> list[Route]:
    """What a browser or a client needs beside `action_routes`. `gradio` is its router."""
    return [
        *(_route("GET", path, ANYONE, SizeLimit.NO_BODY, gradio) for path in LOGIN_FORM),
        _route("POST", "/login", ANYONE, SizeLimit.LOGIN, gradio),
        _route("GET", "/gradio_api/startup-events", STARTUP, SizeLimit.NO_BODY, gradio),
        *(_route("GET", path, LOGIN, SizeLimit.NO_BODY, gradio) for path in READS),
        _route("GET", "/gradio_api/file={path:path}", LOGIN, SizeLimit.NO_BODY, _refusing_urls(gradio)),
    ]


def action_routes(gradio: ASGIApp, limits: Limits, is_exempt: Exemption | None = None) -> list[Route]:
    """The routes through which a tab is given work. An event that `is_exempt` is held only to the limits on JSON."""

    def check_event(request: Request, body: bytearray) -> None:
        if not (is_exempt and is_exempt(request, parse_json(body, limits))):
            _check_files(parse_json(body, replace(limits, json_values=min(limits.json_values, MAX_EVENT_VALUES))))

    def check_server_function(request: Request, body: bytearray) -> None:
        # Gradio's image editor sends its layers as a form, which holds files and names none.
        if not request.headers.get("content-type", "").startswith("multipart/form-data"):
            parse_json(body, limits)

    return [
        *(_route("POST", path, LOGIN, SizeLimit.BODY, _checking(check_event, gradio)) for path in EVENTS),
        _route("POST", "/gradio_api/component_server", LOGIN, SizeLimit.BODY, _checking(check_server_function, gradio)),
        _route("WEBSOCKET", LISTEN_ROUTE, LOGIN, SizeLimit.NO_BODY, gradio),  # which demos/ui adds to Gradio's app
        _route("POST", "/gradio_api/upload", LOGIN, SizeLimit.UPLOAD, as_app(_upload)),
    ]


def _route(method: Method, path: str, credential: Credential, size: SizeLimit, app: ASGIApp) -> Route:
    return Route(method, path, credential, size, gradio_error, app)


async def _upload(request: Request) -> Response:
    """Gradio names a folder after its file's content, so one visitor could ask whether another had sent that file."""
    page = request.app.get_blocks()
    upload_id = request.query_params.get("upload_id")
    progress = file_upload_statuses if upload_id else None
    with new_folder() as folder:
        try:
            paths, _, _ = await upload_fn(request, folder, page.max_file_size or math.inf, upload_id, True, progress)
        except (MultiPartException, HTTPException, TypeError) as error:
            cause = str(getattr(error, "detail", error))
            raise (TooLarge if "maximum allowed size" in cause else BadInput)(cause) from None
    page.upload_file_set.update(paths)  # for its `delete_cache`
    return JSONResponse(paths)


def _refusing_urls(gradio: ASGIApp) -> ASGIApp:
    """Gradio's route for files would fetch a URL, and pass it on."""

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if not _is_path(scope["path_params"]["path"]):
            raise HttpError(403, ONLY_UPLOADS)
        await gradio(scope, receive, send)

    return app


def _checking(check: Callable[[Request, bytearray], None], gradio: ASGIApp) -> ASGIApp:
    """Gradio is given the body once all of it has arrived and passed `check`."""

    async def checked_body(request: Request) -> bytes:
        body = await whole_body(request)
        if body:
            await work_on(len(body), lambda: check(request, body))
        return bytes(body)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        unread: list[Message] = [{"type": "http.request", "body": await checked_body(Request(scope, receive))}]

        async def replayed() -> Message:
            return unread.pop() if unread else await receive()

        await gradio(scope, replayed, send)

    return app


def _check_files(event: object) -> None:
    names = list(_named_files(event))
    if len(names) > MAX_EVENT_FILES:
        raise TooLarge(f"The request names {len(names):,} files; the limit is {MAX_EVENT_FILES}.")
    for name in names:
        file = Path(str(name)).resolve() if _is_path(name) else None
        if not file or not (file.is_relative_to(upload_folder().resolve()) or is_static_file(file)):
            raise BadInput(ONLY_UPLOADS)


def _named_files(value: object) -> Iterator[object]:
    if isinstance(value, dict):
        if value.get("path"):
            yield value["path"]
        value = list(value.values())
    for child in value if isinstance(value, list) else ():
        if isinstance(child, dict | list):
            yield from _named_files(child)


def _is_path(name: object) -> bool:
    return isinstance(name, str) and len(name) < MAX_PATH_CHARS and "\0" not in name and "://" not in name
