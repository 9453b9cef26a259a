"""Text requests as OpenAI's bodies, and its chunks as events."""

import base64
import io
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from engines.types.errors import ContextOverflow, Unavailable
from engines.types.events import Candidate, Delta, Embedding, SampledToken, Started
from engines.types.messages import Message, Part, Picture
from engines.types.requests import Embed, Generate
from engines.worker.backends.remote.server import Server
from engines.worker.generation.output.meter import Meter

STANDARD = {"temperature", "top_p", "frequency_penalty", "presence_penalty", "logit_bias", "logprobs", "json_schema"}
_LLAMA_CPP = ("top_k", "min_p", "typical_p", "xtc_probability", "xtc_threshold", "repeat_penalty", "repeat_last_n")
_LLAMA_CPP_NAMES = {name: name for name in (*_LLAMA_CPP, "mirostat", "mirostat_tau", "mirostat_eta", "grammar")}
_VLLM_NAMES = {"top_k": "top_k", "min_p": "min_p", "repeat_penalty": "repetition_penalty"}
# By the `owned_by` of a server's models: its names for the further samplers. Servers ignore names they lack.
DIALECTS = {"llamacpp": _LLAMA_CPP_NAMES, "quartet": _LLAMA_CPP_NAMES, "vllm": _VLLM_NAMES, "sglang": _VLLM_NAMES}


async def generate(server: Server, request: Generate, dialect: Mapping[str, str]) -> AsyncIterator[object]:
    """Only the remote server can count tokens, so an overlong conversation is halved until it is accepted."""
    kept = request.messages
    while True:
        try:
            async for event in _answer(server, replace(request, messages=kept), dialect):
                yield Started(0, len(request.messages) - len(kept)) if isinstance(event, Started) else event
            return
        except ContextOverflow:
            starts = [index for index, message in enumerate(kept) if message.role == "user"]
            if not request.trim or len(starts) < 2:
                raise
            kept = (*kept[: kept[0].role == "system"], *kept[starts[len(starts) // 2] :])


async def embed(server: Server, request: Embed) -> AsyncIterator[Embedding]:
    for part in request.inputs:
        body = {"model": server.model, "input": part if isinstance(part, str) else list(part.ids)}
        reply = await server.call("POST", "embeddings", json=body)
        yield Embedding(np.array(reply["data"][0]["embedding"], np.float32), reply["usage"]["prompt_tokens"])


async def _answer(server: Server, request: Generate, dialect: Mapping[str, str]) -> AsyncIterator[object]:
    meter, started, reason = Meter(), False, None
    usage: dict[str, Any] = {}
    path = "completions" if request.raw else "chat/completions"
    async for chunk in server.events(path, {"model": server.model, **_body(request, dialect)}):
        if not started:
            started = True
            yield Started(0)
        usage = chunk.get("usage") or usage
        for choice in chunk.get("choices", [])[:1]:
            reason = choice.get("finish_reason") or reason
            text = choice.get("text") or choice.get("delta", {}).get("content") or ""
            if (choices := _choices(choice.get("logprobs") or {})) or text:
                meter.tick()
                yield Delta(text, choices)
    if not reason:
        raise Unavailable("The remote server's answer was cut off.")
    meter.tokens = usage.get("completion_tokens", meter.tokens)
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    yield meter.finished("length" if reason == "length" else "stop", usage.get("prompt_tokens", 0), cached)


def _body(request: Generate, dialect: Mapping[str, str]) -> dict[str, Any]:
    given = request.sampling.given()
    logprobs, schema = given.pop("logprobs", None), given.pop("json_schema", None)
    names = {name: name for name in (*STANDARD, "max_tokens", "stop", "seed")} | dict(dialect)
    body = {names[name]: value for name, value in given.items() if name in names}
    if body.get("top_k") == 0 and dialect is _VLLM_NAMES:
        body["top_k"] = -1
    if logprobs is not None:
        body |= {"logprobs": logprobs} if request.raw else {"logprobs": True, "top_logprobs": max(1, logprobs)}
    if schema is not None:
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
    prompt = {"prompt": request.messages[0].text} if request.raw else {"messages": [*map(_message, request.messages)]}
    return body | prompt | {"stream": True, "stream_options": {"include_usage": True}}


def _message(message: Message) -> dict[str, Any]:
    plain = all(isinstance(part, str) for part in message.parts)
    return {"role": message.role, "content": message.text if plain else [*map(_part, message.parts)]}


def _part(part: Part) -> dict[str, Any]:
    if not isinstance(part, Picture):
        return {"type": "text", "text": part}
    Image.fromarray(part.pixels).save(buffer := io.BytesIO(), "PNG", compress_level=1)
    url = "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
    return {"type": "image_url", "image_url": {"url": url, "detail": part.detail}}


def _choices(logprobs: Mapping[str, Any]) -> tuple[SampledToken, ...]:
    def candidate(entry: Mapping[str, Any]) -> Candidate:
        return Candidate(entry.get("id", -1), bytes(entry.get("bytes") or entry["token"].encode()), entry["logprob"])

    entries: Sequence[Mapping[str, Any]] = logprobs.get("content") or [
        # The shape of /v1/completions.
        {"token": token, "logprob": logprob, "top_logprobs": [{"token": t, "logprob": p} for t, p in top.items()]}
        for token, logprob, top in zip(
            *(logprobs.get(name) or () for name in ("tokens", "token_logprobs", "top_logprobs")), strict=False
        )
    ]
    return tuple(
        SampledToken(candidate(each), tuple(map(candidate, each.get("top_logprobs") or ()))) for each in entries
    )
