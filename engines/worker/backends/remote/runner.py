"""The remote Runner."""

import asyncio
import threading
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from engines.models.files import ModelFiles
from engines.protocol.heartbeat import heartbeat
from engines.protocol.runner import Job, JobSteps, Runner, WaitingRunner
from engines.types.capabilities import Capabilities, Capability
from engines.types.errors import Unavailable
from engines.types.model import ModelInfo, WorkerSpec
from engines.types.requests import Embed, Generate
from engines.types.sampling import Sampling
from engines.types.transcription import Transcribe
from engines.worker.backends.remote import speech
from engines.worker.backends.remote.dialects import DIALECTS, Dialect
from engines.worker.backends.remote.server import Server
from engines.worker.backends.remote.text import RemoteText
from engines.worker.generation.prompt.turns import with_system_prompt

BEAT_SECONDS = 0.25


def load(files: ModelFiles, spec: WorkerSpec) -> Runner:
    return RemoteRunner(files.target, spec)


class RemoteRunner(WaitingRunner):
    """Relays requests to another server. They wait on an event loop, so that any of them can be dropped at once."""

    def __init__(self, target: str, spec: WorkerSpec) -> None:
        super().__init__()
        self._spec = spec
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

        server = Server(target, spec.options.remote_key, spec.options.remote_timeout)
        listed = asyncio.run_coroutine_threadsafe(server.call("GET", "models"), self._loop).result()
        entry = _find_model(listed.get("data") or [], server.model, spec.role)
        server.model = server.model or entry["id"]
        dialect = DIALECTS.get(entry.get("owned_by", ""), Dialect())
        self._text = RemoteText(server, dialect)
        self._speech = speech.RemoteSpeech(server)
        self.info = ModelInfo(
            backend="remote",
            capabilities=_capabilities(spec, dialect, entry),
            context=entry.get("max_model_len") or (entry.get("meta") or {}).get("n_ctx") or 0,
            card=(("Runs on", f"a remote server ({entry.get('owned_by', 'unknown')})"),),
            uses_cores=False,
        )
        self._loop.call_soon_threadsafe(self._beat)

    def run(self, job: Job) -> JobSteps:
        source = self._source(job)
        if source is None:
            return
        events: deque[object] = deque()

        async def relay() -> None:
            async for event in source:
                events.append(event)
                self.wake()

        future = asyncio.run_coroutine_threadsafe(relay(), self._loop)
        future.add_done_callback(lambda _: self.wake())
        try:
            while not future.done() or events:
                yield events.popleft() if events else None
            future.result()
        finally:
            future.cancel()

    def _beat(self) -> None:
        """Waiting for the other server is progress, up to `remote_timeout`. A loop that stands still is not."""
        heartbeat.record()
        self._loop.call_later(BEAT_SECONDS, self._beat)

    def _source(self, job: Job) -> AsyncIterator[object] | None:
        """None for a picture sent ahead of its question, which only a local encoder gains from."""
        match job.request:
            case Transcribe() as recording:
                return self._speech.transcribe(recording)
            case Generate() as request:
                return self._text.generate(self._with_defaults(request), job.visitor)
            case Embed() as inputs:
                return self._text.embed(inputs)
        return None

    def _with_defaults(self, request: Generate) -> Generate:
        sampling = request.sampling.over(Sampling(max_tokens=self._spec.limits.output_tokens))
        options = request.options
        if options.wants_thinking is None:
            options = replace(options, thinking=self._spec.options.thinking)
        return with_system_prompt(replace(request, sampling=sampling, options=options), self._spec)


def _find_model(entries: list[dict[str, Any]], name: str, role: str) -> dict[str, Any]:
    """The entry of /v1/models for a name. With no name, the one called after the role, or the first."""
    by_name = {entry["id"]: entry for entry in entries}
    # Ollama lists `name:latest`, and answers to `name`.
    candidates = [name, f"{name}:latest"] if name else [role, *by_name]
    # llama-server has one model, and answers to any name.
    candidates += [entry["id"] for entry in entries if entry.get("owned_by") == "llamacpp"]
    for candidate in candidates:
        if candidate in by_name:
            return by_name[candidate]
    raise Unavailable(f"The remote server has no model {name!r}. It has: {', '.join(list(by_name)[:10])}.")


def _capabilities(spec: WorkerSpec, dialect: Dialect, entry: dict[str, Any]) -> Capabilities:
    if spec.role == "speech":
        return speech.CAPABILITIES
    if spec.role == "embedding":
        return frozenset({Capability.EMBEDDINGS})
    capabilities = dialect.capabilities
    if spec.role == "vision":
        capabilities |= {Capability.IMAGES}
    # Only another Quartet says whether its model can reason. For the rest, the operator's setting does.
    if Capability.REASONING in entry.get("features", ()) or spec.options.thinking is not None:
        capabilities |= {Capability.REASONING}
    return capabilities
