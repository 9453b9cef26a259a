"""The functions that the page's scripts call. assets/js/kit/client.js is the other end.

A call is one POST to a server function of Gradio's, so it passes the login of whatever page holds the block.
It needs no session, and so outlives a restart of the server. Its answer is a stream of server-sent events: any number
of `{"frame": ...}`, and then `{"end": true}` or `{"error": message}`. Hanging up stops the work.
"""

import asyncio
import inspect
import json
import logging
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Annotated, Any

import gradio as gr
from pydantic import AfterValidator, ConfigDict, ValidationError, create_model
from pydantic_core import to_jsonable_python
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from demos.ui.runs import Run
from demos.web.uploads import needing_disk, upload_folder
from demos.web.work import while_connected, work_on
from engines import BadInput, Limits, QuartetError
from engines.internal import parse_json

KEEP_ALIVE_SECONDS = 10  # proxies give up on a silent answer
FILLED_IN = ("request", "run", "visitor")

Frames = AsyncGenerator[object, None]

logger = logging.getLogger(__name__)


def has_upload(path: str) -> bool:
    try:
        return Path(path).resolve().is_relative_to(upload_folder().resolve()) and Path(path).is_file()
    except (OSError, ValueError):
        return False


def _checked_upload(path: str) -> str:
    if not has_upload(path):
        raise BadInput("The server no longer has the file. Add it again.")
    return path


Upload = Annotated[str, AfterValidator(_checked_upload)]  # the path of a file that the page sent or was given


class Action:
    """A function whose parameters come from a script, and are checked against their annotations.

    Parameters named `request`, `run` or `visitor` are filled in here. An async generator gives many frames, and any
    other function gives one. A plain function runs in a thread, to its end.
    """

    def __init__(self, function: Callable[..., Any], limits: Limits) -> None:
        self._function = function
        self._limits = limits
        parameters = inspect.signature(function, eval_str=True).parameters
        self._filled_in = parameters.keys() & FILLED_IN
        fields: dict[str, Any] = {
            name: (parameter.annotation, ... if parameter.default is parameter.empty else parameter.default)
            for name, parameter in parameters.items()
            if name not in FILLED_IN
        }
        self._parameters = create_model("Parameters", __config__=ConfigDict(extra="forbid"), **fields)

    async def frames(self, values: str, request: Request) -> Frames:
        """`values` is JSON text, so that a large one is parsed here, and not by Gradio on the event loop."""
        arguments = await work_on(len(values), lambda: self._arguments(values))
        run = Run(gr.Request(request))
        context = {"request": request, "run": run, "visitor": run.visitor}
        arguments |= {name: context[name] for name in self._filled_in}
        try:
            if inspect.isasyncgenfunction(self._function):
                async with aclosing(self._function(**arguments)) as frames:
                    async for frame in frames:
                        yield frame
            elif inspect.iscoroutinefunction(self._function):
                yield await self._function(**arguments)
            else:
                yield await run_in_threadpool(lambda: self._function(**arguments))
        finally:
            run.stop()

    def _arguments(self, values: str) -> dict[str, Any]:
        try:
            return dict(self._parameters.model_validate(parse_json(values, self._limits)))
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"]))
            raise BadInput(f"The request is not valid at {place[:100] or 'its top'}: {fault['msg']}.") from None


class FramesResponse(StreamingResponse):
    """Sends a call's frames, and cancels the work behind them as soon as the page hangs up."""

    def __init__(self, frames: Frames) -> None:
        self._events = _events(frames)
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        super().__init__(self._events, media_type="text/event-stream", headers=headers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        keeping_alive = asyncio.create_task(_keep_alive(send))
        try:
            with suppress(ClientDisconnect):
                await while_connected(Request(scope, receive), self._send_events(send))
        finally:
            keeping_alive.cancel()

    async def _send_events(self, send: Send) -> None:
        async with aclosing(self._events):
            await self.stream_response(send)


async def _events(frames: Frames) -> AsyncGenerator[str, None]:
    try:
        with needing_disk():
            async with aclosing(frames):
                async for frame in frames:
                    yield _event(frame=frame)
    except QuartetError as error:
        yield _event(error=str(error))
    except Exception:  # a broken stream would look like a lost connection, and the page would ask again
        logger.exception("A call from the page failed.")
        yield _event(error="The server failed. Its log has the details.")
    else:
        yield _event(end=True)


def _event(**fields: object) -> str:
    return f"data: {json.dumps(fields, default=to_jsonable_python)}\n\n"


async def _keep_alive(send: Send) -> None:
    while True:
        await asyncio.sleep(KEEP_ALIVE_SECONDS)
        await send({"type": "http.response.body", "body": b":\n\n", "more_body": True})
