"""The Runner for the older libraries, which hold one conversation and choose each token themselves."""

from collections import deque

from engines.protocol.runner import Job, Runner, Turns
from engines.types.events import Delta, Started
from engines.types.messages import Message
from engines.types.model import Launch, ModelInfo
from engines.types.requests import Generate, require
from engines.worker.backends.sophgo.legacy_models import Baichuan, Qwen
from engines.worker.generation.output.meter import Meter
from engines.worker.generation.output.text_stream import TextStream
from engines.worker.generation.prompt import truncation
from engines.worker.generation.prompt.system_prompt import with_system_prompt
from native.sophgo.chat import MAX_TOKENS


class LegacyRunner(Runner):
    def __init__(self, talker: Baichuan | Qwen, launch: Launch) -> None:
        self._talker, self._launch = talker, launch
        self._line: deque[object] = deque()
        devices = ", ".join(map(str, launch.options.sophgo_devices))
        card = (("Context", f"{talker.context} tokens"), ("Runs on", f"Sophgo device {devices}"))
        self.info = ModelInfo(f"Sophgo {talker.name}", context=talker.context, card=card)

    def run(self, job: Job) -> Turns:
        require(job.request, self.info.features)
        self._line.append(ticket := object())
        try:
            while self._line[0] is not ticket:
                yield None
            yield from self._generate(with_system_prompt(job.request, self._launch))
        finally:
            self._line.remove(ticket)

    def close(self) -> None:
        self._talker.close()

    def _generate(self, request: Generate) -> Turns:
        talker, meter = self._talker, Meter()
        markup = talker.count([Message("user", "")])
        kept = truncation.fit(request, talker.context, talker.count, lambda each: talker.count([each]) - markup)
        size = talker.count(kept)
        yield Started(size, len(request.messages) - len(kept))
        limit = min(request.sampling.max_tokens or MAX_TOKENS, MAX_TOKENS - size, self._launch.limits.output_tokens)
        text = TextStream(request.sampling.stop, skip_space=True)
        for piece in talker.answer(kept):
            meter.tick()
            yield Delta(text.push(piece))
            if text.stopped or meter.tokens >= limit:
                break
            yield None
        yield Delta(text.flush())
        yield meter.finished("length" if meter.tokens >= limit and not text.stopped else "stop", size)
