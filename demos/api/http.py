"""What every route shares: OpenAI's error shape, and server-sent events."""

import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from http import HTTPMethod
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, RedirectResponse, Response, StreamingResponse
from starlette.routing import Route

from demos.api.keepalive import EVENTS
from demos.web.uploads import needing_disk
from engines import BadInput, Busy, ContextOverflow, Quartet, QuartetError, TooLarge, Unavailable, UnknownModel

log = logging.getLogger("quartet.api")

Json = dict[str, Any]
Handler = Callable[[Quartet, Request], Awaitable[Response]]

# The one place where errors for users become HTTP's: status, OpenAI's type, and its code.
ERRORS: dict[type, tuple[int, str, str | None]] = {
    TooLarge: (413, "invalid_request_error", "limit_exceeded"),
    ContextOverflow: (400, "invalid_request_error", "context_length_exceeded"),
    UnknownModel: (404, "invalid_request_error", "model_not_found"),
    BadInput: (400, "invalid_request_error", None),
    Busy: (429, "rate_limit_error", "rate_limit_exceeded"),
    Unavailable: (503, "server_error", "model_unavailable"),
}
STORAGE_ROUTES = ("/v1/responses/", "/v1/conversations", "/v1/files")
CLIENT_LEFT = 499  # nginx's code; it only ever reaches the metrics


def error_body(message: str, kind: str, code: str | None) -> Json:
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def _as_http(error: QuartetError) -> tuple[int, str, str | None]:
    return next(ERRORS[kind] for kind in type(error).__mro__ if kind in ERRORS)


def error_fields(error: QuartetError) -> Json:
    _, kind, code = _as_http(error)
    fields: Json = error_body(str(error), kind, code)["error"]
    return fields


def error_response(error: QuartetError) -> Response:
    status, _, _ = _as_http(error)
    headers = {"Retry-After": "2"} if status in (429, 503) else None
    # Plain ASCII, since a message may quote input that is not valid Unicode.
    return Response(json.dumps({"error": error_fields(error)}), status, headers, "application/json")


def route(path: str, method: str, handler: Handler, quartet: Quartet) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            with needing_disk():
                return await handler(quartet, request)
        except QuartetError as error:
            return error_response(error)
        except ClientDisconnect:
            return Response(status_code=CLIENT_LEFT)
        except Exception:
            log.exception("%s %s failed", method, path)
            return JSONResponse(error_body("The server failed. Its log has the details.", "server_error", None), 500)

    return Route(path, endpoint, methods=[method])


def fallback(routes: Sequence[Route]) -> Route:
    """For a request under /v1 that none of `routes` takes. It must come after them."""

    async def endpoint(request: Request) -> Response:
        path = f"/v1/{request.path_params['rest']}"
        for known in routes:
            if known.path_regex.fullmatch(path):
                allowed = ", ".join(sorted(known.methods or ()))
                body = error_body(f"This route takes {allowed}.", "invalid_request_error", "method_not_allowed")
                return JSONResponse(body, 405, {"Allow": allowed})
            if known.path == path.rstrip("/"):
                return RedirectResponse(request.url.replace(path=request.url.path.rstrip("/")))
        message = f"There is no route {request.method} {path[:100]}."
        if path.startswith(STORAGE_ROUTES):
            message += " This server stores no responses, conversations or files."
        return JSONResponse(error_body(message, "invalid_request_error", "unknown_url"), 404)

    return Route("/v1/{rest:path}", endpoint, methods=list(HTTPMethod))


async def event_stream(batches: AsyncIterator[list[Json]], *, named: bool = False) -> Response:
    """Server-sent events. The first batch is awaited here, so that a refusal still gets its status code.

    `named` is the framing of Responses: each event is named after its `type`, and no [DONE] follows the last.
    """
    first = await anext(batches)

    def frame(payload: Json) -> str:
        name = f"event: {payload.get('type', 'error')}\n" if named else ""
        return f"{name}data: {json.dumps(payload)}\n\n"

    async def body() -> AsyncIterator[str]:
        yield "".join(map(frame, first))
        try:
            async for batch in batches:
                yield "".join(map(frame, batch))
        except QuartetError as error:
            yield frame({"error": error_fields(error)})
        if not named:
            yield "data: [DONE]\n\n"

    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(body(), headers=headers, media_type=EVENTS)
