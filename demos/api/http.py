"""What every route shares: OpenAI's error shape, server-sent events, and noticing a client that has left."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from engines import BadInput, Busy, ContextOverflow, Quartet, QuartetError, TooLarge, Unavailable, UnknownModel

log = logging.getLogger("quartet.api")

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
CLIENT_LEFT = 499  # nginx's code; it only ever reaches the metrics


def error_body(message: str, kind: str, code: str | None) -> dict[str, Any]:
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def error_response(error: QuartetError) -> Response:
    status, kind, code = ERRORS[type(error)]
    headers = {"Retry-After": "2"} if status in (429, 503) else None
    # Plain ASCII, since a message may quote input that is not valid Unicode.
    return Response(json.dumps(error_body(str(error), kind, code)), status, headers, "application/json")


def route(path: str, method: str, handler: Handler, quartet: Quartet) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            return await handler(quartet, request)
        except QuartetError as error:
            return error_response(error)
        except ClientDisconnect:
            return Response(status_code=CLIENT_LEFT)
        except Exception:
            log.exception("%s %s failed", method, path)
            return JSONResponse(error_body("The server failed. Its log has the details.", "server_error", None), 500)

    return Route(path, endpoint, methods=[method])


async def while_connected(request: Request, work: Awaitable[Response]) -> Response:
    """Starlette lets a handler run on after its client has left. This cancels it. Read the body first."""

    async def disconnected() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, watching = asyncio.ensure_future(work), asyncio.ensure_future(disconnected())
    try:
        await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
        return working.result() if working.done() else Response(status_code=CLIENT_LEFT)
    finally:
        working.cancel()
        watching.cancel()


async def event_stream(batches: AsyncIterator[list[dict[str, Any]]]) -> Response:
    """The first batch is awaited here, so that a refusal still gets its status code."""
    first = await anext(batches)

    def framed(payloads: list[dict[str, Any]]) -> str:
        return "".join(f"data: {json.dumps(payload)}\n\n" for payload in payloads)

    async def body() -> AsyncIterator[str]:
        yield framed(first)
        try:
            async for batch in batches:
                yield framed(batch)
        except QuartetError as error:
            yield framed([error_body(str(error), *ERRORS[type(error)][1:])])
        yield "data: [DONE]\n\n"

    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(body(), headers=headers, media_type="text/event-stream")
