"""Sending a request that no polite client would: of any size, with a false length, or to hang up on."""

import http.client
import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Literal

import httpx2

from benchmarks.stress.connection import Connection, Refused, parsed

CALLS = "/gradio_api/call/"
PATIENCE_SECONDS = 4.0


@dataclass(frozen=True)
class Request:
    """Built whole beforehand, so that building it is no part of what is measured."""

    path: str
    body: bytes
    content_type: str = "application/json"
    declared: int | None = None  # a Content-Length that the body never reaches
    signed: bool = True
    copies: int = 1  # sent at once
    patience: float = PATIENCE_SECONDS  # after which the sender hangs up


@dataclass(frozen=True)
class Ending:
    kind: Literal["answered", "refused", "left", "failed"]
    message: str = ""


def send(sender: Connection, request: Request) -> list[httpx2.Response | Ending]:
    """A response is left unparsed, since parsing a large one would hold up the bystander's threads."""
    with ThreadPoolExecutor(request.copies) as threads:
        return list(threads.map(lambda _: _send_one(sender, request), range(request.copies)))


def ending_of(result: httpx2.Response | Ending) -> Ending:
    if isinstance(result, Ending):
        return result
    try:
        parsed(result)
    except Refused as error:
        return _refusal(error)
    return Ending("answered")


def answer_to(sender: Connection, request: Request, **options: Any) -> Any:
    """As a polite client would send it."""
    return sender.post(request.path, content=request.body, headers={"Content-Type": request.content_type}, **options)


@contextmanager
def posted(sender: Connection, request: Request) -> Iterator[http.client.HTTPConnection]:
    """The request is in flight until the block ends, when its sender hangs up."""
    url = sender.http.base_url
    headers = {
        "Content-Type": request.content_type,
        "Content-Length": str(request.declared or len(request.body)),
        "X-Forwarded-For": sender.http.headers["X-Forwarded-For"],
    }
    if request.signed:
        headers["Authorization"] = sender.http.headers["Authorization"]
        headers["Cookie"] = "; ".join(f"{name}={value}" for name, value in sender.http.cookies.items())
    with closing(http.client.HTTPConnection(url.host, url.port, timeout=request.patience)) as connection:
        with suppress(BrokenPipeError, ConnectionResetError):  # a refusal may come before the body is through
            connection.request("POST", request.path, request.body, headers)
        yield connection


def _send_one(sender: Connection, request: Request) -> httpx2.Response | Ending:
    try:
        with posted(sender, request) as connection:
            answer = connection.getresponse()
            response = httpx2.Response(answer.status, content=answer.read())
    except TimeoutError:
        return Ending("left")
    except (OSError, http.client.HTTPException) as error:
        return Ending("failed", repr(error))
    if request.path.startswith(CALLS) and response.is_success:
        return _follow(sender, request, response.json()["event_id"])
    return response


def _follow(sender: Connection, request: Request, event: str) -> Ending:
    endpoint = request.path.removeprefix(CALLS)
    deadline = time.perf_counter() + request.patience
    try:
        for _ in sender.follow(endpoint, event, timeout=request.patience):
            if time.perf_counter() > deadline:
                return Ending("left")
    except httpx2.TimeoutException:
        return Ending("left")
    except Refused as error:
        return _refusal(error)
    return Ending("answered")


def _refusal(error: Refused) -> Ending:
    is_clear = error.status < 500 and error.message != "None" and "log has the details" not in error.message
    return Ending("refused" if is_clear else "failed", str(error))


def json_request(path: str, body: object, **more: object) -> Request:
    return Request(path, json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(), **more)
