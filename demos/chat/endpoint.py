"""The chat tab's action for `gradio_client`. Its arguments stay the same however the page changes."""

from collections.abc import AsyncIterator

import gradio as gr

from demos.chat.conversation import from_json
from demos.ui.runs import Runs
from engines import Capability, Message, Quartet, Reply, Sampling


def add_endpoint(quartet: Quartet, runs: Runs) -> None:
    with gr.Group(visible=False):
        inputs = [
            gr.Textbox(label="message"),
            gr.JSON([], label="history"),
            gr.Textbox("", label="system"),
            gr.Number(0.5, label="temperature"),
            gr.Number(min(512, quartet.settings.limits.output_tokens), label="max_tokens", precision=0),
            gr.Textbox("chat", label="model"),
        ]
        answer, trigger = gr.Textbox(label="answer"), gr.Button()

    async def chat(
        message: str, history: object, system: str, temperature: float, max_tokens: int, model: str, request: gr.Request
    ) -> AsyncIterator[str]:
        """Answer a message. `history` is a list of {"role", "content"}."""
        with runs.begin(request) as run:
            asked = from_json({"system": system, "messages": history or []}).plus(Message("user", message or ""))
            info = quartet.chat.model(model).info
            greedy_only = info is not None and Capability.TEMPERATURE not in info.features
            sampling = Sampling(temperature=None if greedy_only else temperature, max_tokens=max_tokens)
            stream = quartet.chat.stream(asked.prompt(), sampling, model=model, trim=True, visitor=run.visitor)
            reply = Reply()
            async for events in run.follow(stream):
                yield reply.add(events).text

    trigger.click(chat, inputs, answer, api_name="chat")
