"""The chat tab's action for `gradio_client`. Its arguments stay the same however the page changes."""

from collections.abc import AsyncIterator

import gradio as gr

from demos.ui.conversation import read_conversation
from demos.ui.runs import Runs, warn_of_cuts
from engines import Message, Quartet, Reply, Sampling

MAX_TOKENS = 512


def add_endpoint(quartet: Quartet) -> None:
    runs = Runs()
    with gr.Group(visible=False):
        inputs = [
            gr.Textbox(label="message"),
            gr.JSON([], label="history"),
            gr.Textbox("", label="system"),
            gr.Number(label="temperature"),
            gr.Number(label="max_tokens", precision=0),
            gr.Textbox("chat", label="model"),
        ]
        answer = gr.Textbox(label="answer")
        trigger = gr.Button()

    async def chat(
        request: gr.Request,
        message: str,
        history: object,
        system: str,
        temperature: float | None = None,
        max_tokens: int | None = None,
        model: str = "chat",
    ) -> AsyncIterator[str]:
        """Answer a message. `history` is a list of {"role", "content"}. Sampling that is left out is the model's."""
        with runs.begin(request) as run:
            messages = [*_earlier_messages(system, history), Message("user", message or "")]
            configured = quartet.chat.model(model).spec.options.sampling or Sampling()
            length = Sampling(max_tokens=configured.max_tokens or MAX_TOKENS)
            sampling = Sampling(temperature=temperature, max_tokens=max_tokens).over(length)
            stream = quartet.chat.stream(messages, sampling, model=model, trim=True, visitor=run.visitor)
            reply = Reply()
            async for events in run.follow(stream):
                yield _with_reasoning(reply.add(events))
            warn_of_cuts(reply)

    trigger.click(chat, inputs, answer, api_name="chat")


def _earlier_messages(system: str, history: object) -> list[Message]:
    """Without their reasoning, which models are trained not to see again."""
    conversation = read_conversation({"system": system, "messages": history or []})
    messages = [Message(message.role, message.content) for message in conversation.messages]
    if conversation.settings.system.strip():
        messages.insert(0, Message("system", conversation.settings.system))
    return messages


def _with_reasoning(reply: Reply) -> str:
    """The endpoint has one text to give, so the reasoning stands before the answer, in its tags."""
    if not reply.reasoning:
        return reply.text
    return f"<think>{reply.reasoning}</think>{reply.text}" if reply.text else f"<think>{reply.reasoning}"
