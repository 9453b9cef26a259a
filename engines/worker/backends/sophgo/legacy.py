"""The Runner for the older libraries, which hold one conversation and choose each token themselves."""

from collections import deque

from engines.protocol.heartbeat import heartbeat
from engines.protocol.runner import Job, JobSteps, Runner
from engines.types.events import Delta, Started
from engines.types.messages import Message
from engines.types.model import ModelInfo, WorkerSpec
from engines.types.requests import Generate
from engines.worker.backends.sophgo.legacy_models import Baichuan, Qwen
from engines.worker.generation.output.meter import Meter
from engines.worker.generation.output.text_stream import TextStream
from engines.worker.generation.prompt import truncation
from engines.worker.generation.prompt.turns import with_system_prompt
from native.sophgo.chat import MAX_TOKENS


class LegacyRunner(Runner):
    """Answers one request at a time, in the order of their arrival."""

    def __init__(self, legacy_model: Baichuan | Qwen, spec: WorkerSpec) -> None:
        self._model = legacy_model
        self._spec = spec
        self._queue: deque[object] = deque()
        devices = ", ".join(map(str, spec.options.sophgo_devices))
        card = (("Context", f"{legacy_model.context} tokens"), ("Runs on", f"Sophgo device {devices}"))
        self.info = ModelInfo(f"Sophgo {legacy_model.name}", context=legacy_model.context, card=card)

    def run(self, job: Job) -> JobSteps:
        assert isinstance(job.request, Generate)
        job.request.options.refuse_thinking()
        ticket = object()
        self._queue.append(ticket)
        try:
            while self._queue[0] is not ticket:
                yield None
            yield from self._generate(with_system_prompt(job.request, self._spec))
        finally:
            self._queue.remove(ticket)

    def close(self) -> None:
        self._model.close()

    def _generate(self, request: Generate) -> JobSteps:
        model = self._model
        meter = Meter()
        markup = model.count([Message("user", "")])
        kept = truncation.fit(request, model.context, model.count, lambda message: model.count([message]) - markup)
        size = model.count(kept)
        yield Started(size, len(request.messages) - len(kept))
        limit = min(request.sampling.max_tokens or MAX_TOKENS, MAX_TOKENS - size, self._spec.limits.output_tokens)
        text = TextStream(request.sampling.stop, skip_space=True)
        heartbeat.record(heartbeat.job, cells=size)
        for piece in model.answer(kept):
            meter.tick()
            yield Delta(text.push(piece))
            if text.stopped or meter.tokens >= limit:
                break
            yield None
        yield Delta(text.flush())
        yield meter.finished("length" if meter.tokens >= limit and not text.stopped else "stop", size)
