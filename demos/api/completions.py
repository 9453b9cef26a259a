"""/v1/chat/completions and /v1/completions."""

import time
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import replace
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from demos.api.bodies import GenerationBody, inputs_of
from demos.api.choices import ChatShape, ChoiceShape, TextShape, sources_field, usage_of
from demos.api.messages import read_conversation
from demos.api.model_names import chat_name
from demos.api.streaming import event_stream, follow_answers, new_id
from demos.api.tools import ConversationBody
from demos.web import Json
from demos.web.async_stream import interleaved
from demos.web.visitors import visitor_of
from demos.web.work import work_on
from engines import AnswerOptions, BadInput, Finished, Limits, Quartet, Reply, Sampling, Tokens
from engines.internal import TextEvent

LEGACY_DEFAULTS = Sampling(max_tokens=16)  # OpenAI's, for /v1/completions
PROMPTS_AT_ONCE = 8  # of a list, and never more than a quarter of a visitor's allowance
TOKEN_BYTES = 100  # of JSON for a token and its scores, roughly

Batch = tuple[int, list[TextEvent]]  # events, and the number of the prompt that they answer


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
    visitor = visitor_of(request)
    model, messages = await read_conversation(quartet, body, body.messages, visitor)
    stream = quartet.chat.stream(messages, sampling, model=model, visitor=visitor, options=options)
    batches = ((0, events) async for events in follow_answers(stream, n))
    return await _Completion(batches, ChatShape(), n).respond(body, stream.model)


async def complete(quartet: Quartet, request: Request, body: CompletionBody) -> Response:
    """Continue or score bare prompts."""
    prompts = inputs_of(body.prompt, "prompt")
    model = chat_name(quartet, body.model, with_ids=bool(body.logit_bias) or Tokens in map(type, prompts))
    name = quartet.chat.model(model).name
    options = AnswerOptions(n=1 if body.n is None else body.n, echo=bool(body.echo))
    # This is how a text is scored. The engines write at least one token, which is then left out.
    prompt_only = options.echo and (body.model_extra or {}).get("max_tokens") == 0
    sampling = body.sampling(logprobs=body.logprobs, max_tokens=1 if prompt_only else None).over(LEGACY_DEFAULTS)
    limits = quartet.settings.limits
    if len(prompts) > 1:
        _check_list(prompts, sampling, options, limits)
    visitor = visitor_of(request)

    async def answers_to(number: int) -> AsyncGenerator[Batch, None]:
        try:
            stream = quartet.chat.complete([prompts[number]], sampling, model=model, visitor=visitor, options=options)
            async for events in follow_answers(stream, options.n):
                yield number, events
        except BadInput as error:
            if len(prompts) > 1:
                error.args = (f"Prompt {number + 1}: {error}",)
            raise

    at_once = max(1, min(PROMPTS_AT_ONCE, limits.requests_per_visitor // 4))
    batches = interleaved(map(answers_to, _alike_together(prompts)), at_once)
    completion = _Completion(batches, TextShape(prompt_only=prompt_only), options.n, prompt_only=prompt_only)
    return await completion.respond(body, name)


def _check_list(prompts: list[str | Tokens], sampling: Sampling, options: AnswerOptions, limits: Limits) -> None:
    """All its answers are held until the last has ended."""
    answers = len(prompts) * options.n
    limits.check("completions", answers, "The request asks for {} completions")
    limits.check(
        "text_chars", sum(len(each) for each in prompts if isinstance(each, str)), "The text has {} characters"
    )
    if sampling.logprobs is not None:
        echoed = options.n * sum(map(len, prompts)) if options.echo else 0  # a text is taken at a token a character
        tokens = echoed + answers * min(sampling.max_tokens or limits.output_tokens, limits.output_tokens)
        limits.check("json_values", tokens * (1 + sampling.logprobs), "The answers could hold {} log-probabilities")


def _alike_together(prompts: list[str | Tokens]) -> list[int]:
    """Their numbers, in an order in which each finds in the cache whatever opening it shares with another."""
    keys = [(each, ()) if isinstance(each, str) else ("", each.ids) for each in prompts]
    return sorted(range(len(prompts)), key=keys.__getitem__)


class _Completion:
    """The `n` answers to each of a request's prompts, sent whole or as chunks."""

    def __init__(self, batches: AsyncIterator[Batch], shape: ChoiceShape, n: int, *, prompt_only: bool = False) -> None:
        self._batches = batches
        self._shape = shape
        self._n = n
        self._prompt_only = prompt_only
        self._finished: list[Finished] = []

    async def respond(self, body: GenerationBody, model: str) -> Response:
        head = {
            "id": new_id(f"{self._shape.id_prefix}-"),
            "object": self._shape.object_name(bool(body.stream)),
            "created": int(time.time()),
            "model": model,
        }
        if body.stream:
            with_usage = bool((body.stream_options or {}).get("include_usage"))
            return await event_stream(self._chunks(head, with_usage))
        events: defaultdict[int, list[TextEvent]] = defaultdict(list)
        async for number, batch in self._batches:
            events[number] += batch
        replies = [reply for number in sorted(events) for reply in self._gather(number, events[number])]

        def whole() -> Response:
            choices = [_choice(reply, self._shape.whole(reply)) for reply in replies]
            usage = usage_of(self._finished)
            return JSONResponse(head | {"choices": choices, "usage": usage} | sources_field(replies[0].sources))

        scored = sum(len(reply.tokens) + len(reply.echo.tokens if reply.echo else ()) for reply in replies)
        return await work_on(TOKEN_BYTES * scored, whole)

    async def _chunks(self, head: Json, with_usage: bool) -> AsyncIterator[list[Json]]:
        async for number, events in self._batches:
            yield [
                head | {"choices": [_choice(part, self._shape.chunk(part, events))]} | sources_field(part.sources)
                for part in self._gather(number, events)
                if part != Reply(index=part.index)
            ]
        if with_usage:
            yield [head | {"choices": [], "usage": usage_of(self._finished)}]

    def _gather(self, number: int, events: list[TextEvent]) -> list[Reply]:
        """The answers to one prompt. Their indexes run on from those of the prompt before."""
        replies = [Reply(index=index).add(events) for index in range(self._n)]
        for reply in replies:
            reply.index += number * self._n
            if reply.finished and self._prompt_only:
                reply.finished = replace(reply.finished, reason="length", completion_tokens=0)
            if reply.finished:
                self._finished.append(reply.finished)
        return replies


def _choice(reply: Reply, fields: Json) -> Json:
    return {"index": reply.index, **fields, "finish_reason": reply.finished.reason if reply.finished else None}
