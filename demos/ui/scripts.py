"""Blocks that are run by a module in assets/js, and the route that serves those modules."""

import hashlib
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, cast

import gradio as gr
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from demos.ui.actions import Action, FramesResponse, has_upload
from demos.ui.archive import archived_conversation, archived_transcript
from demos.ui.widgets import ASSETS
from demos.web.async_stream import result_of
from engines import Limits, Quartet

SCRIPT_ROUTE = "/scripts/{version}/{name:path}"

# Gradio runs this with `element`, `server` and `trigger` in scope. Its `server` gives nothing for a failed request.
_LOADER = """
server.open_block({})
  .then(async (block) => {
    const { startBlock } = await import(new URL(`scripts/${block.version}/kit/client.js`, document.baseURI));
    await startBlock(block, element, trigger);
  })
  .catch((error) => {
    element.prepend("This tab could not be started. Reload the page.");
    console.error(error);
  });
"""


def scripted_block(
    name: str,
    script: str,
    quartet: Quartet,
    *,
    actions: Mapping[str, Callable[..., Any]] | None = None,
    setup: object = None,
    **options: Any,
) -> gr.HTML:
    """A block with the id `name`. Its `script` exports `start`, which is given `setup` and a client for `actions`."""
    limits = quartet.settings.limits
    functions: dict[str, Callable[..., Any]] = {
        "has_upload": has_upload,
        "check_conversation": partial(_check_record, quartet, archived_conversation),
        "check_transcript": partial(_check_record, quartet, archived_transcript),
        **(actions or {}),
    }
    known = {key: Action(function, limits) for key, function in functions.items()}
    version = _version()

    async def open_block(_: object, request: gr.Request) -> dict[str, Any]:
        _add_script_route(cast(Request, request))  # a server function is given Starlette's request
        address = {"component_id": block._id, "fn_name": call.__name__}
        return {"version": version, "script": script, "setup": setup, "address": address, "uploadMb": limits.upload_mb}

    async def call(body: object, request: gr.Request) -> Response:
        match body:
            case {"action": str(action), "values": str(values), "version": sent} if action in known and sent == version:
                return FramesResponse(known[action].frames(values, cast(Request, request)))
        return JSONResponse({"detail": "This page is from another version of Quartet. Reload it."}, 409)

    # After a restart with other tabs, this block's number may be another's. That one then has no such function.
    call.__name__ = f"call_{name}"
    block = gr.HTML(
        js_on_load=_LOADER, server_functions=[open_block, call], elem_id=name, apply_default_css=False, **options
    )
    return block


async def _check_record(quartet: Quartet, check: Callable[[str, Limits], object], text: str, visitor: str) -> object:
    """A long record takes seconds, so another process does the work."""
    return await result_of(quartet.pool.media.submit(partial(check, text, quartet.settings.limits), visitor), dict)


@cache
def _modules() -> dict[str, bytes]:
    """Read once, so that an upgrade under a running server cannot mix two versions."""
    folder = ASSETS / "js"
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in sorted(folder.rglob("*.js"))}


@cache
def _version() -> str:
    """It is part of each module's address, so browsers may keep a module for good."""
    return hashlib.sha256(repr(_modules()).encode()).hexdigest()[:16]


def _add_script_route(request: Request) -> None:
    """Someone else's `launch()` makes its app after the block is built, so the route is added at the first visit."""
    if not any(getattr(route, "path", None) == SCRIPT_ROUTE for route in request.app.routes):
        request.app.router.add_route(SCRIPT_ROUTE, _serve_module)


async def _serve_module(request: Request) -> Response:
    source = _modules().get(request.path_params["name"])
    if source is None or request.path_params["version"] != _version():
        return Response(status_code=404)
    return Response(source, media_type="text/javascript", headers={"Cache-Control": "max-age=31536000, immutable"})
