"""A language model on a remote server."""

from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

import numpy as np

from engines.types.errors import BadInput, ContextOverflow
from engines.types.events import Echo, Embedding, Started, TextEvent
from engines.types.messages import Message
from engines.types.requests import Embed, Generate
from engines.worker.backends.remote.bodies import Json, body_of
from engines.worker.backends.remote.chunks import ChunkReader, sampled_tokens
from engines.worker.backends.remote.dialects import Dialect
from engines.worker.backends.remote.server import Server


class RemoteText:
    """Generates and embeds. Only the server can count tokens, so what does not fit is learnt from its refusals."""

    def __init__(self, server: Server, dialect: Dialect) -> None:
        self._server = server
        self._dialect = dialect
        self._limit_name = "max_tokens"  # in chat; OpenAI's newer models ask for another, which older servers ignore

    async def generate(self, request: Generate) -> AsyncIterator[TextEvent]:
        reader = ChunkReader(request)
        echo = await self._echo(request) if request.options.echo else None
        kept, chunks = await self._open_trimmed(request)
        yield Started(0, dropped_messages=len(request.messages) - len(kept))
        if echo:
            yield echo
        async for chunk in chunks:
            for delta in reader.read(chunk):
                yield delta
        for event in reader.finish():
            yield event

    async def embed(self, request: Embed) -> AsyncIterator[Embedding]:
        for part in request.inputs:
            body = {"model": self._server.model, "input": part if isinstance(part, str) else list(part.ids)}
            reply = await self._server.call("POST", "embeddings", json=body)
            yield Embedding(np.array(reply["data"][0]["embedding"], np.float32), reply["usage"]["prompt_tokens"])

    async def _echo(self, request: Generate) -> Echo:
        """A request of its own, since a stream does not say where the prompt's tokens end."""
        if not request.raw:
            raise BadInput("A remote model can echo a bare prompt, but not a conversation.")
        prompt = request.messages[0].text
        if request.sampling.logprobs is None:
            return Echo(prompt)
        body = {"prompt": prompt, "echo": True, "logprobs": request.sampling.logprobs, "max_tokens": 1}
        reply = await self._server.call("POST", "completions", json={"model": self._server.model, **body})
        choice = reply["choices"][0]
        tokens = sampled_tokens(choice.get("logprobs") or {})
        prompt_tokens = reply["usage"]["prompt_tokens"]
        if len(tokens) < prompt_tokens or not choice["text"].startswith(prompt[:1]):
            raise BadInput("The remote server does not support echo with logprobs.")
        return Echo(prompt, tokens[:prompt_tokens])

    async def _open_trimmed(self, request: Generate) -> tuple[tuple[Message, ...], AsyncIterator[Any]]:
        """The messages that were accepted, and their answer. An overlong conversation is halved until it is."""
        kept = request.messages
        while True:
            try:
                return kept, await self._open(replace(request, messages=kept))
            except ContextOverflow:
                starts = [index for index, message in enumerate(kept) if message.role == "user"]
                if not request.trim or len(starts) < 2:
                    raise
                system = kept[:1] if kept[0].role == "system" else ()
                kept = (*system, *kept[starts[len(starts) // 2] :])

    async def _open(self, request: Generate) -> AsyncIterator[Any]:
        path = "completions" if request.raw else "chat/completions"
        body: Json = {"model": self._server.model, **body_of(request, self._dialect)}
        limit_name = "max_tokens" if request.raw else self._limit_name
        try:
            return await self._server.stream(path, body | {limit_name: request.sampling.max_tokens})
        except BadInput as refusal:
            if "Use 'max_completion_tokens'" in str(refusal) and limit_name == "max_tokens" and not request.raw:
                self._limit_name = "max_completion_tokens"
                return await self._open(request)
            if not isinstance(refusal, ContextOverflow) and "tokens is too large" not in str(refusal):
                raise
        # vLLM and OpenAI refuse a limit that the answer could never reach. Without one it ends sooner still.
        return await self._server.stream(path, body | {limit_name: None})
