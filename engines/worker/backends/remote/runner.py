"""The remote Runner. Requests wait on an event loop of their own, so that any of them can be dropped at once."""

import asyncio
import os
import threading
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import replace

from engines.models.files import ModelFiles
from engines.protocol.runner import Job, JobSteps, Runner, WaitingRunner
from engines.types.capabilities import Capability
from engines.types.errors import Unavailable
from engines.types.model import ModelInfo, WorkerSpec
from engines.types.requests import Embed, Generate
from engines.types.sampling import Sampling
from engines.types.transcription import Transcribe
from engines.worker.backends.remote import speech, text
from engines.worker.backends.remote.server import Server
from engines.worker.generation.prompt.system_prompt import with_system_prompt


def load(files: ModelFiles, spec: WorkerSpec) -> Runner:
    return RemoteRunner(files.target, spec)


class RemoteRunner(WaitingRunner):
    def __init__(self, target: str, spec: WorkerSpec) -> None:
        super().__init__()
        options, self._spec = spec.options, spec
        key = options.remote_key or os.environ.get("QUARTET_REMOTE_KEY")
        self._server = server = Server(target, key, options.remote_timeout)
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

        listed = asyncio.run_coroutine_threadsafe(server.call("GET", "models"), self._loop).result().get("data") or []
        names = [entry["id"] for entry in listed]
        server.model = server.model or (spec.role if spec.role in names else next(iter(names), ""))
        # llama-server has one model, and answers to any name.
        entry = next(
            (each for each in listed if each["id"] == server.model or each.get("owned_by") == "llamacpp"), None
        )
        if not entry:
            raise Unavailable(f"The remote server has no model {server.model!r}. It has: {', '.join(names[:10])}.")
        self._dialect = text.DIALECTS.get(entry.get("owned_by", ""), {})
        features = {*map(Capability, [*text.STANDARD, *self._dialect]), Capability.COMPLETIONS, Capability.EMBEDDINGS}
        features |= {Capability.IMAGES} if spec.role == "vision" else set()
        context = entry.get("max_model_len") or (entry.get("meta") or {}).get("n_ctx") or 0
        card = (("Runs on", f"a remote server ({entry.get('owned_by', 'unknown')})"),)
        can = speech.CAPABILITIES if spec.role == "speech" else frozenset(features)
        self.info = ModelInfo("remote", can, context, card=card, uses_cores=False)

    def run(self, job: Job) -> JobSteps:
        events: deque[object] = deque()

        async def relay(source: AsyncIterator[object]) -> None:
            async for event in source:
                events.append(event)
                self.wake()

        if source := self._source(job):
            future = asyncio.run_coroutine_threadsafe(relay(source), self._loop)
            future.add_done_callback(lambda _: self.wake())
            try:
                while not future.done() or events:
                    yield events.popleft() if events else None
                future.result()
            finally:
                future.cancel()

    def _source(self, job: Job) -> AsyncIterator[object] | None:
        """None for a picture sent ahead of its question, which only a local encoder gains from."""
        if isinstance(job.request, Transcribe):
            return speech.transcribe(self._server, job.request)
        match job.request:
            case Generate() as request:
                # Some servers refuse a limit that the context has no room for, so only a context's share is set.
                most = min(self._spec.limits.output_tokens, self.info.context // 2 or 1024)
                request = replace(request, sampling=request.sampling.over(Sampling(max_tokens=most)))
                return text.generate(self._server, with_system_prompt(request, self._spec), self._dialect)
            case Embed() as inputs:
                return text.embed(self._server, inputs)
        return None
