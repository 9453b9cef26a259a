"""Errors in HTTP's terms, and the shapes in which clients expect them."""

import json
import logging
from collections.abc import Callable, Mapping

from starlette.exceptions import HTTPException
from starlette.responses import Response

from demos.web import Json
from engines import BadInput, Busy, ContextOverflow, TooLarge, Unavailable, UnknownModel

log = logging.getLogger("quartet.http")

# The status and the code of each error for users. A subclass stands before its base.
STATUSES: list[tuple[type[Exception], int, str | None]] = [
    (TooLarge, 413, "limit_exceeded"),
    (ContextOverflow, 400, "context_length_exceeded"),
    (UnknownModel, 404, "model_not_found"),
    (BadInput, 400, None),
    (Busy, 429, "rate_limit_exceeded"),
    (Unavailable, 503, "model_unavailable"),
]
OPENAI_TYPES = {429: "rate_limit_error", 500: "server_error", 503: "server_error"}
ANTHROPIC_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    500: "api_error",
    503: "overloaded_error",
}
BUSY_SECONDS = 2  # after which a client should ask again


class HttpError(Exception):
    """A refusal or a failure, before it is given a route's shape. Its message may be shown to a visitor."""

    def __init__(
        self, status: int, message: str, code: str | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.headers = headers


ErrorShape = Callable[[HttpError], Json]


def openai_error(error: HttpError) -> Json:
    kind = OPENAI_TYPES.get(error.status, "invalid_request_error")
    return {"error": {"message": str(error), "type": kind, "param": None, "code": error.code}}


def anthropic_error(error: HttpError) -> Json:
    kind = ANTHROPIC_TYPES.get(error.status, "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": str(error)}}


def gradio_error(error: HttpError) -> Json:
    return {"detail": str(error)}


def as_http_error(error: Exception) -> HttpError:
    """An error that is not meant for users is logged, and its message is withheld."""
    if isinstance(error, HttpError):
        return error
    if isinstance(error, HTTPException):  # from Gradio's router
        return HttpError(error.status_code, str(error.detail), headers=error.headers)
    for kind, status, code in STATUSES:
        if isinstance(error, kind):
            return HttpError(status, str(error), code, _retry_header(error))
    log.error("A request failed.", exc_info=error)
    return HttpError(500, "The server failed. Its log has the details.")


def error_response(error: HttpError, shape: ErrorShape) -> Response:
    # As ASCII, since a message may quote input that is not valid Unicode.
    return Response(json.dumps(shape(error)), error.status, error.headers, "application/json")


def _retry_header(error: Exception) -> dict[str, str]:
    if isinstance(error, Busy):
        return {"Retry-After": str(BUSY_SECONDS)}
    if isinstance(error, Unavailable) and error.retry_after is not None:
        return {"Retry-After": str(error.retry_after)}
    return {}
