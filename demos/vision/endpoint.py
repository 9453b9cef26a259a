"""The vision tab's action for `gradio_client`. Its arguments stay the same however the page changes."""

from collections.abc import AsyncIterator
from pathlib import Path

import gradio as gr

from demos.ui.runs import Run, Runs, warn_of_cuts
from engines import BadInput, Message, Picture, Quartet, Reply, Sampling
from engines.internal import Detail

DEFAULT_QUESTION = "Describe this picture."
MAX_TOKENS = 384


def add_endpoint(quartet: Quartet) -> None:
    runs = Runs()
    configured = quartet.vision.model().spec.options.sampling or Sampling()
    sampling = Sampling(max_tokens=configured.max_tokens or MAX_TOKENS)

    async def load(image: str | None, detail: Detail, run: Run) -> list[Picture]:
        if not image:
            raise BadInput("Attach a picture first.")
        try:
            return await run.results(quartet.vision.read([(image, detail)], visitor=run.visitor))
        except BadInput as error:
            raise BadInput(f"{Path(image).name}: {error}") from None

    async def ask(image: str, question: str, detail: Detail, request: gr.Request) -> AsyncIterator[str]:
        """Answer a question about an image. `detail` is auto, low or high."""
        with runs.begin(request) as run:
            pictures = await load(image, detail, run)
            message = Message("user", (*pictures, (question or "").strip() or DEFAULT_QUESTION))
            reply = Reply()
            async for events in run.follow(quartet.vision.stream([message], sampling, visitor=run.visitor)):
                yield reply.add(events).text
            warn_of_cuts(reply)

    with gr.Group(visible=False):
        inputs = [gr.File(label="image"), gr.Textbox(DEFAULT_QUESTION), gr.Textbox("auto")]
        gr.Button().click(ask, inputs, gr.Textbox(label="answer"), api_name="vision")
