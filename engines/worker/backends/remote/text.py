"""A language model on a remote server."""

import hmac
import secrets
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

import numpy as np

from engines.types.errors import BadInput, ContextOverflow
from engines.types.events import Echo, Embedding, Finished, Started, TextEvent
from engines.types.fairness import SELF_TEST
from engines.types.messages import Message
from engines.types.requests import Embed, Generate
from engines.worker.backends.remote.bodies import Json, body_of
from engines.worker.backends.remote.chunks import ChunkReader, sampled_tokens
from engines.worker.backends.remote.dialects import Dialect
from engines.worker.backends.remote.server import Server


class RemoteCache:
    """Keeps visitors apart in the other server's prefix cache, as far as that server lets it."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._key = secrets.token_bytes(32)  # so that a salt tells nothing of its visitor's address
        self._first_visitor: str | None = None
        self.is_shared = False  # it holds the prompts of several visitors, with nothing to part them

    def fields(self, visitor: str) -> Json:
        """For the body of the visitor's next request."""
        if self._dialect.takes_cache_salt:
            return {"cache_salt": hmac.new(self._key, ascii(visitor).encode(), "sha256").hexdigest()}
        if visitor == SELF_TEST:
            return {}
        if self._first_visitor is None:
            self._first_visitor = visitor
        self.is_shared |= visitor != self._first_visitor
        return {"cache_prompt": False} if self.is_shared and self._dialect.takes_cache_prompt else {}


class RemoteText:
    """Generates and embeds. Only the server can count tokens, so what does not fit is learnt from its refusals."""

    def __init__(self, server: Server, dialect: Dialect) -> None:
        self._server = server
        self._dialect = dialect
        self._cache = RemoteCache(dialect)
        self._limit_name = "max_tokens"  # in chat; OpenAI's newer models ask for another, which older servers ignore

    async def generate(self, request: Generate, visitor: str) -> AsyncIterator[TextEvent]:
        reader = ChunkReader(request)
        echo = await self._echo(request, visitor) if request.options.echo else None
        kept, chunks = await self._open_trimmed(request, visitor)
        yield Started(0, dropped_messages=len(request.messages) - len(kept))
        if echo:
            yield echo
        async for chunk in chunks:
            for delta in reader.read(chunk):
                yield delta
        for event in reader.finish():
            yield replace(event, cached_tokens=0) if isinstance(event, Finished) and self._cache.is_shared else event

    async def embed(self, request: Embed) -> AsyncIterator[Embedding]:
        for part in request.inputs:
            body = {"model": self._server.model, "input": part if isinstance(part, str) else list(part.ids)}
            reply = await self._server.call("POST", "embeddings", json=body)
            yield Embedding(np.array(reply["data"][0]["embedding"], np.float32), reply["usage"]["prompt_tokens"])

    async def _echo(self, request: Generate, visitor: str) -> Echo:
        """A request of its own, since a stream does not say where the prompt's tokens end."""
        if not request.raw:
            raise BadInput("A remote model can echo a bare prompt, but not a conversation.")
        prompt = request.messages[0].text
        if request.sampling.logprobs is None:
            return Echo(prompt)
        body = {"prompt": prompt, "echo": True, "logprobs": request.sampling.logprobs, "max_tokens": 1}
        body |= self._cache.fields(visitor)
        reply = await self._server.call("POST", "completions", json={"model": self._server.model, **body})
        choice = reply["choices"][0]
        tokens = sampled_tokens(choice.get("logprobs") or {})
        prompt_tokens = reply["usage"]["prompt_tokens"]
        if len(tokens) < prompt_tokens or not choice["text"].startswith(prompt[:1]):
            raise BadInput("The remote server does not support echo with logprobs.")
        return Echo(prompt, tokens[:prompt_tokens])

    async def _open_trimmed(self, request: Generate, visitor: str) -> tuple[tuple[Message, ...], AsyncIterator[Any]]:
        """The messages that were accepted, and their answer. An overlong conversation is halved until it is."""
        kept = request.messages
        while True:
            try:
                return kept, await self._open(replace(request, messages=kept), visitor)
            except ContextOverflow:
                starts = [index for index, message in enumerate(kept) if message.role == "user"]
                if not request.trim or len(starts) < 2:
                    raise
                system = kept[:1] if kept[0].role == "system" else ()
                kept = (*system, *kept[starts[len(starts) // 2] :])

    async def _open(self, request: Generate, visitor: str) -> AsyncIterator[Any]:
        path = "completions" if request.raw else "chat/completions"
        body: Json = {"model": self._server.model, **body_of(request, self._dialect), **self._cache.fields(visitor)}
        limit_name = "max_tokens" if request.raw else self._limit_name
        try:
            return await self._server.stream(path, body | {limit_name: request.sampling.max_tokens})
        except BadInput as refusal:
            if "Use 'max_completion_tokens'" in str(refusal) and limit_name == "max_tokens" and not request.raw:
                self._limit_name = "max_completion_tokens"
                return await self._open(request, visitor)
            if not isinstance(refusal, ContextOverflow) and "tokens is too large" not in str(refusal):
                raise
        # vLLM and OpenAI refuse a limit that the answer could never reach. Without one it ends sooner still.
        return await self._server.stream(path, body | {limit_name: None})
