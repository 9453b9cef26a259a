"""The action that answers: from the messages that the browser sends to the frames that it saves."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import groupby
from typing import Literal

from pydantic import Field

from demos.conversations.markdown import answer_html
from demos.conversations.saved import Attachment, ConversationSettings, Many, Record, Text
from demos.ui.conversation.calls import Call, Frame, Frames, progress_frame
from demos.ui.conversation.controls import chosen_sampling
from demos.ui.conversation.files import as_parts
from demos.ui.conversation.models import chat_model
from demos.ui.status import POLL_SECONDS
from demos.web.adaptation import read_adaptation
from engines import AnswerOptions, Message, Progress, Reply, Stream
from engines.internal import Capability, Model, ModelInfo, Part, SampledToken, TextEvent


class Turn(Record):
    """A message of the branch that is to be answered."""

    role: Literal["user", "assistant"]
    content: Text
    attachments: Many[Attachment] = Field(default_factory=list)


class Question(Record):
    turns: Many[Turn]
    settings: ConversationSettings

    @property
    def attachments(self) -> list[Attachment]:
        return [attachment for turn in self.turns for attachment in turn.attachments]

    @property
    def pictures(self) -> list[Attachment]:
        return [attachment for attachment in self.attachments if attachment.picture]


async def answer(call: Call) -> Frames:
    """Each frame holds the whole text so far, so that whichever was saved last is an answer by itself."""
    question = await asyncio.to_thread(Question.parse, call.arguments)
    call.quartet.settings.limits.check("images", len(question.pictures), "There are {} pictures to compare")
    model = _answering_model(call, question)
    yield {"model": model.name.rpartition("/")[2]}

    # What is sent depends on what the model can do, which is known once it has loaded.
    if model.status.state != "failed":
        model.start()
    while model.info is None and model.status.state == "loading":
        yield progress_frame(Progress(model.status.detail, model.status.fraction))
        await asyncio.sleep(POLL_SECONDS)
    info = await asyncio.to_thread(model.describe)

    attached = await as_parts(call, question.attachments)
    reply = Reply()
    async for events in call.run.follow(await asyncio.to_thread(_submit, call, question, attached, model, info)):
        had_sources = reply.sources is not None
        reply.add(events)
        frame = await asyncio.to_thread(_frame, reply, info)
        if reply.sources and not had_sources:
            frame["sources"] = asdict(reply.sources)
        yield frame


def prompt(question: Question, attached: Sequence[Part]) -> list[Message]:
    """`attached` has a part for each attachment.

    An answer that never began is left out. The questions around it are joined, since roles must alternate.
    """
    remaining = iter(attached)
    system = question.settings.system
    messages = [Message("system", system)] if system.strip() else []
    turns = [turn for turn in question.turns if turn.content or turn.attachments]
    for role, grouped in groupby(turns, key=lambda turn: turn.role):
        group = list(grouped)
        parts = [next(remaining) for turn in group for _ in turn.attachments]
        text = "\n\n".join(turn.content for turn in group)
        messages.append(Message(role, (*parts, text) if parts else text))
    return messages


def _answering_model(call: Call, question: Question) -> Model:
    model = chat_model(call.quartet, question.settings.model)
    sees = call.tab.name == "chat" and model.info is not None and Capability.IMAGES in model.info.capabilities
    return call.quartet.vision.model() if question.pictures and not sees else model


def _submit(
    call: Call, question: Question, attached: Sequence[Part], model: Model, info: ModelInfo
) -> Stream[TextEvent]:
    quartet = call.quartet
    visitor = call.run.visitor
    settings = question.settings
    sampling = chosen_sampling(settings.sampling, info, call.tab.sampling, quartet.settings.limits)
    if settings.adaptation and model.name == settings.model:
        sampling = replace(sampling, **read_adaptation(settings.adaptation.model_dump()))
    if info.base_model and not question.pictures:
        text = "".join(turn.content for turn in question.turns)
        return quartet.chat.complete(text, sampling, model=model.name, visitor=visitor)
    messages = prompt(question, attached)
    if model.spec.role == "vision":
        return quartet.vision.stream(messages, sampling, trim=True, visitor=visitor)
    options = AnswerOptions(thinking=settings.thinking)
    return quartet.chat.stream(messages, sampling, model=model.name, trim=True, visitor=visitor, options=options)


def _frame(reply: Reply, info: ModelInfo) -> Frame:
    frame: Frame = {"content": reply.text, "reasoning": reply.reasoning, "notice": _notice(reply)}
    if not info.base_model:
        frame["html"] = answer_html(reply.text)
    if reply.progress:
        frame |= progress_frame(reply.progress)
    if reply.finished:
        frame |= {"state": "finished", "facts": _facts(reply, info), "tokens": _tokens(reply.tokens)}
    return frame


def _notice(reply: Reply) -> str:
    notices = [reply.sources.notice] if reply.sources else []
    if reply.started and (dropped := reply.started.dropped_messages):
        notices.append(
            f"The conversation outgrew the context, so the model no longer sees its first {dropped} messages."
        )
    return " ".join(filter(None, notices))


def _facts(reply: Reply, info: ModelInfo) -> list[str]:
    finished = reply.finished
    assert finished
    facts = []
    if finished.tokens_per_second:
        facts.append(f"{finished.tokens_per_second:.1f} tokens/s")
    facts.append(f"first token in {finished.first_token_seconds:.2f} s")
    used = finished.prompt_tokens + finished.completion_tokens
    if used <= info.context:  # a summary in parts uses more than one context
        facts.append(f"context {used:,} of {info.context:,}")
    if finished.reason == "length":
        facts.append("cut off at the length limit")
    return facts


def _tokens(choices: Sequence[SampledToken]) -> list[Frame]:
    tokens = []
    pending = b""
    for choice in choices:
        pending += choice.chosen.piece
        text = pending.decode(errors="replace")
        if text.endswith("\ufffd") and choice is not choices[-1]:  # half a character joins the next token
            continue
        pending = b""
        rivals = [(rival.text, _probability(rival.logprob)) for rival in choice.top]
        tokens.append({"text": text, "probability": _probability(choice.chosen.logprob), "rivals": rivals})
    return tokens


def _probability(logprob: float) -> float:
    return round(math.exp(logprob), 4)
