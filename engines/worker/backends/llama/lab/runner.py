"""The Runner of a GGUF model: plain requests go to the shared context, and the lab's to one of their own."""

from collections.abc import Callable, Hashable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from engines.protocol.runner import Job, JobSteps, Runner
from engines.types.capabilities import Capability
from engines.types.errors import BadInput, WrongWidth
from engines.types.events import Progress
from engines.types.inspection import Inspection
from engines.types.requests import Generate
from engines.types.sampling import Sampling
from engines.worker.backends.llama.lab.architectures import TAP_POINTS
from engines.worker.backends.llama.lab.forward import ForwardPass
from engines.worker.backends.llama.lab.inspector import Inspector
from engines.worker.backends.llama.lab.isolation import AdaptedDecoder, IsolatedContext
from engines.worker.backends.llama.lab.prompts import PromptReader
from engines.worker.generation.decoder import Decoder
from native.llama.model import LlamaModel

# Each holds KV cells in plain memory, and takes its share of the steps.
MAX_ADAPTED = 4
MAX_INSPECTIONS = 2
WAITING = Progress("Waiting for other experiments")


@dataclass(frozen=True)
class LabParts:
    """What the lab borrows from a loaded model."""

    model: LlamaModel
    open_context: Callable[[], IsolatedContext]
    open_inspector: Callable[[Callable[[], int]], Inspector]
    make_runner: Callable[[Decoder], Runner]
    prompts: PromptReader
    adapters: tuple[str, ...]


@dataclass(eq=False)
class _Adapted:
    runner: Runner
    jobs: int = 0


class LabRunner(Runner):
    """Wraps the plain Runner. Each choice of steering and adapters gets another, and so a prefix cache of its own."""

    def __init__(self, plain: Runner, parts: LabParts) -> None:
        self._plain = plain
        self._parts = parts
        self._points = TAP_POINTS.get(parts.model.architecture)
        self._adapted: dict[Hashable, _Adapted] = {}  # the one that was stepped longest ago first
        self._inspections = 0
        capabilities = plain.info.capabilities | self._capabilities()
        self.info = replace(plain.info, capabilities=capabilities, layers=parts.model.layers, loras=parts.adapters)

    def run(self, job: Job) -> JobSteps:
        self.wake()
        match job.request:
            case Inspection() as request:
                yield from self._inspect(request)
            case Generate(sampling=sampling) if sampling.steering or sampling.lora or sampling.repeatable:
                yield from self._generate(job, sampling)
            case _:
                yield from self._plain.run(job)

    def step(self) -> None:
        """Only one adapted runner steps each time, so plain answers never wait for more than one."""
        self._plain.step()
        key = next((key for key, adapted in self._adapted.items() if adapted.jobs), None)
        if key is not None:
            self._adapted[key] = self._adapted.pop(key)
            self._adapted[key].runner.step()

    def wake(self) -> None:
        for runner in (self._plain, *(adapted.runner for adapted in list(self._adapted.values()))):
            runner.threads = self.threads

    def close(self) -> None:
        self._plain.close()

    @cached_property
    def _context(self) -> IsolatedContext:
        """Opened at first use, so that a model which only chats pays nothing for the lab."""
        return self._parts.open_context()

    @cached_property
    def _inspector(self) -> Inspector:
        return self._parts.open_inspector(lambda: self.threads)

    def _capabilities(self) -> set[Capability]:
        capabilities = {Capability.REPEATABLE}
        if self._parts.adapters:
            capabilities.add(Capability.LORA)
        if self._points:
            capabilities |= {Capability.STEERING, Capability.HIDDEN_STATES}
        if self._points and not self._parts.model.recurrent:
            capabilities.add(Capability.PATCHING)
        return capabilities

    def _generate(self, job: Job, sampling: Sampling) -> JobSteps:
        self._check_adaptation(sampling)
        # A repeatable answer must not find a prefix that was evaluated in other chunks, so it shares with nobody.
        key = object() if sampling.repeatable else (sampling.steering, sampling.lora)
        yield from _wait_for(lambda: key in self._adapted or self._make_room())
        if key not in self._adapted:
            self._adapted[key] = _Adapted(self._parts.make_runner(AdaptedDecoder(self._context, sampling)))
            self.wake()
        adapted = self._adapted[key]
        adapted.jobs += 1
        try:
            yield from adapted.runner.run(job)
        finally:
            adapted.jobs -= 1
            if sampling.repeatable:
                self._adapted.pop(key).runner.close()

    def _make_room(self) -> bool:
        idle = next((key for key, adapted in self._adapted.items() if not adapted.jobs), None)
        if len(self._adapted) == MAX_ADAPTED and idle is not None:
            self._adapted.pop(idle).runner.close()
        return len(self._adapted) < MAX_ADAPTED

    def _check_adaptation(self, sampling: Sampling) -> None:
        for steering in sampling.steering:
            self._inspector.check_layers([steering.layer])
            if (width := len(steering.vector)) != self.info.width:
                raise WrongWidth(f"The steering vector has width {width}; the model's is {self.info.width}.", width)
        for lora in sampling.lora:
            if lora.name not in self.info.loras:
                raise BadInput(f"There is no adapter {lora.name[:60]!r}. Choose from: {', '.join(self.info.loras)}.")

    def _inspect(self, request: Inspection[Any]) -> JobSteps:
        assert self._points
        prompts = yield from self._parts.prompts.read(request.prompts, lambda: self.threads)
        yield from _wait_for(lambda: self._inspections < MAX_INSPECTIONS)
        self._inspections += 1
        try:
            with ExitStack() as stack:
                passes = [ForwardPass(spans, self._context, self._points, lambda: self.threads) for spans in prompts]
                yield from self._inspector.inspect(request, [stack.enter_context(closing(each)) for each in passes])
        finally:
            self._inspections -= 1


def _wait_for(ready: Callable[[], bool]) -> JobSteps:
    if not ready():
        yield WAITING
    while not ready():
        yield None
