"""How a route is declared. The guard serves these declarations, and refuses whatever has none."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from demos.web.access import Credential
from demos.web.errors import ErrorShape

Method = Literal["GET", "POST", "WEBSOCKET"]  # GET stands for HEAD too


class SizeLimit(Enum):
    """How much of a request's body is read."""

    NO_BODY = auto()
    LOGIN = auto()  # a few kilobytes, since anyone may send it
    BODY = auto()  # `body_mb`, in memory
    UPLOAD = auto()  # `upload_mb`, on disk


@dataclass(frozen=True)
class Route:
    """What a request must pass, and what then answers it. To refuse a request, `app` raises."""

    method: Method
    path: str  # in Starlette's syntax, as in /v1/models/{name:path}
    credential: Credential
    size: SizeLimit
    errors: ErrorShape
    app: ASGIApp
    padded: bool = False  # a slow answer may be padded, to keep a proxy waiting
    # For /openapi.json:
    summary: str = ""
    body: type[BaseModel] | None = None  # the fields of its JSON, or of its form


def as_app(handler: Callable[[Request], Awaitable[Response]]) -> ASGIApp:
    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        response = await handler(Request(scope, receive))
        await response(scope, receive, send)

    return app
