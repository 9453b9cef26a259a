"""Methods that the page's scripts call, through assets/js/speech/server.js.

Gradio's events belong to a session, which ends at any break in the connection, and one that fails reloads the page.
Its server functions are plain requests behind the same login, so a script can simply ask again.
"""

import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, cast

import gradio as gr
from pydantic import AfterValidator, ValidationError, validate_call
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from demos.web.connection import while_connected
from demos.web.uploads import needing_disk, upload_folder
from demos.web.visitors import visitor_of
from engines import BadInput, QuartetError


def is_upload(path: str) -> bool:
    try:
        return Path(path).resolve().is_relative_to(upload_folder().resolve()) and Path(path).is_file()
    except (OSError, ValueError):
        return False


def _checked_upload(path: str) -> str:
    if not is_upload(path):
        raise BadInput("The server no longer has the file. Add it again.")
    return path


Upload = Annotated[str, AfterValidator(_checked_upload)]  # the path of a file that the page sent or was given


def server_function(method: Callable[..., Any], *, stop_on_leaving: bool = False) -> Callable[..., Any]:
    """The script sends an object with the method's parameters, and is answered `{result}` or `{error}`.

    The parameters are checked against their annotations. One named `visitor` is filled in here.
    A call outlives its connection unless it is to `stop_on_leaving`, which only a coroutine can.
    """
    checked = validate_call(method)
    takes_visitor = "visitor" in inspect.signature(method).parameters

    async def result_of(parameters: object, request: Request) -> object:
        if not isinstance(parameters, dict):
            raise BadInput("The parameters must be an object.")
        if takes_visitor:
            parameters["visitor"] = visitor_of(request)
        try:
            if stop_on_leaving:
                return await while_connected(request, checked(**parameters))
            if inspect.iscoroutinefunction(method):
                return await checked(**parameters)
            return await run_in_threadpool(lambda: checked(**parameters))
        except ValidationError as error:
            fault = error.errors()[0]
            raise BadInput(f"The parameter {'.'.join(map(str, fault['loc']))} is wrong: {fault['msg']}.") from None

    async def call(parameters: object, request: gr.Request) -> Response:
        try:
            with needing_disk():
                # Where a server function asks for `gr.Request`, Gradio gives it Starlette's.
                answer = {"result": await result_of(parameters, cast(Request, request))}
        except QuartetError as error:
            answer = {"error": str(error)}
        except ClientDisconnect:
            answer = {}
        return Response(json.dumps(answer), media_type="application/json")

    call.__name__ = method.__name__
    return call
