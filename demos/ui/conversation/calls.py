"""The one endpoint through which the browser calls the server. assets/js/conversation/server.js is its client.

A call names an action, and is answered with a stream of frames, each a JSON object. Hanging up stops the work.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gradio as gr
from engines.internal import parse_json

from demos.ui.conversation.tab import ConversationTab
from demos.ui.runs import Run
from demos.web.large_work import work_on
from engines import BadInput, Progress, Quartet, QuartetError

Frame = dict[str, Any]
Frames = AsyncIterator[Frame]

# Gradio notices a hang-up only between frames, so an action that has nothing to say sends empty ones.
TICK_SECONDS = 1.0
MAX_NODES = 200_000  # lists, objects and keys; enough for every page of the most documents


@dataclass(frozen=True)
class Call:
    """All that an action is given."""

    quartet: Quartet
    tab: ConversationTab
    arguments: dict[str, Any]
    file: str | None
    run: Run
    request: gr.Request

    @property
    def upload(self) -> Path:
        if not self.file:
            raise BadInput("No file was uploaded.")
        return Path(self.file)


Action = Callable[[Call], Frames]


def add_endpoint(quartet: Quartet, tab: ConversationTab, name: str, actions: Mapping[str, Action]) -> None:
    async def act(action: str, body: str, file: str | None, run: Run, request: gr.Request) -> Frames:
        try:
            arguments = await work_on(len(body), lambda: parse_json(body, quartet.settings.limits, max_nodes=MAX_NODES))
            if action not in actions or not isinstance(arguments, dict):
                raise BadInput("The server does not know this call. Reload the page.")
            call = Call(quartet=quartet, tab=tab, arguments=arguments, file=file, run=run, request=request)
            async for frame in actions[action](call):
                yield frame
        except QuartetError as error:
            yield {"error": str(error)}

    async def serve(action: str, body: str, file: str | None, request: gr.Request) -> AsyncIterator[str]:
        run = Run(request)
        try:
            yield "{}"  # Gradio never closes a generator that has yet to yield
            async for frame in _with_ticks(act(action, body or "{}", file, run, request)):
                yield json.dumps(frame)
            yield "{}"  # it sends the last value a second time
        finally:
            run.stop()

    with gr.Group(visible=False):
        inputs = [gr.Textbox(), gr.Textbox(), gr.File()]
        gr.Button().click(
            serve, inputs, gr.Textbox(), api_name=name, api_visibility="undocumented", concurrency_limit=None
        )


def progress_frame(progress: Progress) -> Frame:
    return {"progress": {"stage": progress.stage, "fraction": progress.fraction}}


async def _with_ticks(frames: Frames) -> Frames:
    while True:
        coming = asyncio.ensure_future(anext(frames, None))
        try:
            while not coming.done():
                await asyncio.wait([coming], timeout=TICK_SECONDS)
                if not coming.done():
                    yield {}
        finally:
            coming.cancel()
        frame = coming.result()
        if frame is None:
            return
        yield frame
