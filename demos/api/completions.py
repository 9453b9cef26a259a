"""/v1/chat/completions and /v1/completions."""

import secrets
import time
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from demos.api.bodies import ChatBody, CompletionBody, GenerationBody, inputs_of, messages_of, read_body
from demos.api.http import event_stream, while_connected
from demos.web.async_stream import follow, gather
from demos.web.visitors import visitor_of
from engines import (
    BadInput,
    Candidate,
    Finished,
    Quartet,
    Reply,
    SampledToken,
    Sampling,
    Stream,
    TextEvent,
    Unavailable,
)

Json = dict[str, Any]
Shape = Callable[[Reply, bool], Json]  # a reply, or the new part of one, and whether it is streamed -> a choice

# Seconds between chunks. Waking the server and the client for each token would take cores from the model.
FIRST_PAUSE, LAST_PAUSE = 0.005, 0.06
LEGACY_DEFAULTS = Sampling(max_tokens=16)  # OpenAI's, for /v1/completions


async def chat(quartet: Quartet, request: Request) -> Response:
    body = await read_body(quartet, request, ChatBody)
    if body.top_logprobs and not body.logprobs:
        raise BadInput("top_logprobs needs logprobs to be true.")
    sampling = body.sampling((body.top_logprobs or 0) if body.logprobs else None)
    model = quartet.chat.model(body.model)
    messages = await run_in_threadpool(messages_of, quartet, body)
    stream = quartet.chat.stream(messages, sampling, model=body.model, visitor=visitor_of(request))
    head = _head("chatcmpl", "chat.completion.chunk" if body.stream else "chat.completion", model.name)
    return await while_connected(request, _respond(stream, body, head, _chat_choice))


async def complete(quartet: Quartet, request: Request) -> Response:
    body = await read_body(quartet, request, CompletionBody)
    prompts = inputs_of(body.prompt, "prompt")
    if len(prompts) > 1:
        raise BadInput("A prompt that is a list of several is not supported. Send them as separate requests.")
    sampling = body.sampling(body.logprobs).over(LEGACY_DEFAULTS)
    stream = quartet.chat.complete(prompts, sampling, model=body.model, visitor=visitor_of(request))
    head = _head("cmpl", "text_completion", quartet.chat.model(body.model).name)
    return await while_connected(request, _respond(stream, body, head, _TextChoices()))


async def _respond(stream: Stream[TextEvent], body: GenerationBody, head: Json, shape: Shape) -> Response:
    if body.stream:
        with_usage = bool((body.stream_options or {}).get("include_usage"))
        return await event_stream(_chunks(stream, head, shape, with_usage))
    reply = Reply().add(await gather(stream))
    if not reply.finished:
        raise Unavailable("The answer was cut off.")
    return JSONResponse(head | {"choices": [_choice(reply, shape, False)], "usage": _usage(reply.finished)})


async def _chunks(stream: Stream[TextEvent], head: Json, shape: Shape, with_usage: bool) -> AsyncIterator[list[Json]]:
    async for events in follow(stream, FIRST_PAUSE, LAST_PAUSE):
        news = Reply().add(events)
        if news.started or news.text or news.choices or news.finished:
            chunks = [head | {"choices": [_choice(news, shape, True)]}]
            if news.finished and with_usage:
                chunks.append(head | {"choices": [], "usage": _usage(news.finished)})
            yield chunks


def _head(prefix: str, kind: str, model: str) -> Json:
    return {"id": f"{prefix}-{secrets.token_hex(12)}", "object": kind, "created": int(time.time()), "model": model}


def _choice(reply: Reply, shape: Shape, streamed: bool) -> Json:
    return {"index": 0, **shape(reply, streamed), "finish_reason": reply.finished and reply.finished.reason}


def _usage(finished: Finished) -> Json:
    return {
        "prompt_tokens": finished.prompt_tokens,
        "completion_tokens": finished.completion_tokens,
        "total_tokens": finished.prompt_tokens + finished.completion_tokens,
        "prompt_tokens_details": {"cached_tokens": finished.cached_tokens},
        "completion_tokens_details": {"accepted_prediction_tokens": finished.guessed_tokens},
    }


def _chat_choice(reply: Reply, streamed: bool) -> Json:
    def entry(candidate: Candidate) -> Json:
        return {"token": candidate.text, "logprob": candidate.logprob, "bytes": list(candidate.piece)}

    message = ({"role": "assistant"} if reply.started else {}) | {"content": reply.text}
    content = [entry(choice.chosen) | {"top_logprobs": list(map(entry, choice.top))} for choice in reply.choices]
    return {"delta" if streamed else "message": message, "logprobs": {"content": content} if content else None}


class _TextChoices:
    """Remembers how far the text has come, since offsets run on from one chunk to the next."""

    def __init__(self) -> None:
        self._offset = 0

    def __call__(self, reply: Reply, streamed: bool) -> Json:
        return {"text": reply.text, "logprobs": self._logprobs(reply.choices) if reply.choices else None}

    def _logprobs(self, choices: Sequence[SampledToken]) -> Json:
        offsets = []
        for choice in choices:
            offsets.append(self._offset)
            self._offset += len(choice.chosen.text)
        return {
            "tokens": [choice.chosen.text for choice in choices],
            "token_logprobs": [choice.chosen.logprob for choice in choices],
            "top_logprobs": [{each.text: each.logprob for each in choice.top} for choice in choices],
            "text_offset": offsets,
        }
