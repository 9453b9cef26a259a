"""/v1/chat/completions and /v1/completions."""

import time
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from demos.api.bodies import GenerationBody, inputs_of
from demos.api.choices import ChatShape, ChoiceShape, TextShape, sources_field, usage_of
from demos.api.messages import MessageReader
from demos.api.streaming import event_stream, follow_answers, new_id
from demos.api.tools import ConversationBody
from demos.web import Json
from demos.web.visitors import visitor_of
from engines import AnswerOptions, BadInput, Finished, Quartet, Reply, Sampling, Stream
from engines.internal import TextEvent

LEGACY_DEFAULTS = Sampling(max_tokens=16)  # OpenAI's, for /v1/completions


class ChatBody(ConversationBody):
    messages: list[Json]
    n: int | None = None
    logprobs: bool | None = None
    reasoning_effort: str | None = None
    continue_final_message: bool | None = None
    add_generation_prompt: bool | None = None


class CompletionBody(GenerationBody):
    prompt: str | list[Any]
    n: int | None = None
    logprobs: int | None = None
    echo: bool | None = None


async def chat(quartet: Quartet, request: Request, body: ChatBody) -> Response:
    """Answer a conversation."""
    if body.top_logprobs and not body.logprobs:
        raise BadInput("top_logprobs needs logprobs to be true.")
    continues = bool(body.continue_final_message)
    if body.add_generation_prompt is continues:
        raise BadInput("add_generation_prompt must be false with continue_final_message, and true without it.")
    sampling = body.sampling(logprobs=(body.top_logprobs or 0) if body.logprobs else None)
    n = 1 if body.n is None else body.n
    options = body.options(n=n, reasoning_effort=body.reasoning_effort, continue_final_message=continues)
    quartet.chat.model(body.model)  # an unknown name is refused before any file is read
    visitor = visitor_of(request)
    messages = await MessageReader(quartet, body.model, visitor).read(body.messages)
    stream = quartet.chat.stream(messages, sampling, model=body.model, visitor=visitor, options=options)
    return await _Completion(stream, ChatShape(), n).respond(body)


async def complete(quartet: Quartet, request: Request, body: CompletionBody) -> Response:
    """Continue or score bare prompts."""
    prompts = inputs_of(body.prompt, "prompt")
    if len(prompts) > 1:
        raise BadInput("A prompt that is a list of several is not supported. Send them as separate requests.")
    options = AnswerOptions(n=1 if body.n is None else body.n, echo=bool(body.echo))
    # This is how a text is scored. The engines write at least one token, which is then left out.
    prompt_only = options.echo and (body.model_extra or {}).get("max_tokens") == 0
    sampling = body.sampling(logprobs=body.logprobs, max_tokens=1 if prompt_only else None).over(LEGACY_DEFAULTS)
    stream = quartet.chat.complete(prompts, sampling, model=body.model, visitor=visitor_of(request), options=options)
    completion = _Completion(stream, TextShape(prompt_only=prompt_only), options.n, prompt_only=prompt_only)
    return await completion.respond(body)


class _Completion:
    """The `n` answers to one request, sent whole or as chunks."""

    def __init__(self, stream: Stream[TextEvent], shape: ChoiceShape, n: int, *, prompt_only: bool = False) -> None:
        self._stream = stream
        self._shape = shape
        self._n = n
        self._prompt_only = prompt_only
        self._finished: list[Finished] = []

    async def respond(self, body: GenerationBody) -> Response:
        head = {
            "id": new_id(f"{self._shape.id_prefix}-"),
            "object": self._shape.object_name(bool(body.stream)),
            "created": int(time.time()),
            "model": self._stream.model,
        }
        if body.stream:
            with_usage = bool((body.stream_options or {}).get("include_usage"))
            return await event_stream(self._chunks(head, with_usage))
        replies = self._gather([event async for events in follow_answers(self._stream, self._n) for event in events])
        choices = [_choice(reply, self._shape.whole(reply)) for reply in replies]
        usage = usage_of(self._finished)
        return JSONResponse(head | {"choices": choices, "usage": usage} | sources_field(replies[0].sources))

    async def _chunks(self, head: Json, with_usage: bool) -> AsyncIterator[list[Json]]:
        async for events in follow_answers(self._stream, self._n):
            yield [
                head | {"choices": [_choice(part, self._shape.chunk(part, events))]} | sources_field(part.sources)
                for part in self._gather(events)
                if part != Reply(index=part.index)
            ]
        if with_usage:
            yield [head | {"choices": [], "usage": usage_of(self._finished)}]

    def _gather(self, events: list[TextEvent]) -> list[Reply]:
        replies = [Reply(index=index).add(events) for index in range(self._n)]
        for reply in replies:
            if reply.finished and self._prompt_only:
                reply.finished = replace(reply.finished, reason="length", completion_tokens=0)
            if reply.finished:
                self._finished.append(reply.finished)
        return replies


def _choice(reply: Reply, fields: Json) -> Json:
    return {"index": reply.index, **fields, "finish_reason": reply.finished.reason if reply.finished else None}
