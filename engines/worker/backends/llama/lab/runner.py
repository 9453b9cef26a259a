"""The Runner of a GGUF model: plain requests go to the shared context, and the lab's to one of their own."""

from collections.abc import Callable, Collection, Hashable, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

from engines.protocol.runner import Job, JobSteps, Runner
from engines.types.adaptation import Component
from engines.types.capabilities import Capability
from engines.types.errors import BadArgument, WrongWidth
from engines.types.events import Progress
from engines.types.fairness import Gate, Ticket
from engines.types.inspection import Inspection, Patch
from engines.types.messages import Span
from engines.types.requests import Generate
from engines.types.sampling import Sampling
from engines.worker.backends.llama.lab.architectures import TAP_POINTS
from engines.worker.backends.llama.lab.edits import Edit, ablate, steer
from engines.worker.backends.llama.lab.forward import ForwardPass
from engines.worker.backends.llama.lab.inspector import Inspector
from engines.worker.backends.llama.lab.isolation import AdaptedDecoder, IsolatedContext
from engines.worker.backends.llama.lab.prompts import PromptReader
from engines.worker.generation.decoder import Decoder
from engines.worker.generation.runner import TextRunner
from engines.worker.turns import through, wait_at
from native.llama.model import LlamaModel

# Each holds KV cells in plain memory.
MAX_ADAPTED = 4
MAX_INSPECTIONS = 2
NEEDS_ISOLATION = {Capability.STEERING, Capability.LORA, Capability.ABLATE, Capability.REPEATABLE}
WAITING = Progress("Waiting for other experiments")


@dataclass(frozen=True)
class LabParts:
    """What the lab borrows from a loaded model."""

    model: LlamaModel
    flash: bool  # whether flash attention suits it
    open_context: Callable[[bool], IsolatedContext]  # with flash attention, or without
    open_inspector: Callable[[Callable[[], int]], Inspector]
    make_runner: Callable[[Decoder], TextRunner]
    prompts: PromptReader
    adapters: tuple[str, ...]


class LabRunner(Runner):
    """Wraps the plain Runner. An edited or repeatable answer gets another, with its own prefix cache."""

    def __init__(self, plain: Runner, parts: LabParts) -> None:
        self._plain = plain
        self._parts = parts
        self._points = TAP_POINTS.get(parts.model.architecture)
        self._answers = Gate(MAX_ADAPTED)
        self._inspections = Gate(MAX_INSPECTIONS)
        self._idle: dict[Hashable, TextRunner] = {}  # kept for follow-ups, the least recently used first
        self._context = cache(parts.open_context)  # at first use, so a model that only chats pays nothing for the lab
        model = parts.model
        self.info = replace(
            plain.info,
            capabilities=plain.info.capabilities | self._capabilities(),
            layers=model.layers,
            heads=model.heads,
            precision=model.quantisation.replace(" - Medium", "_M").replace(" - Small", "_S").replace(" - Large", "_L"),
            loras=parts.adapters,
        )

    def run(self, job: Job) -> JobSteps:
        self.wake()
        match job.request:
            case Inspection() as request:
                yield from self._inspect(request, job.visitor)
            case Generate(sampling=sampling) if sampling.needs() & NEEDS_ISOLATION:
                yield from self._generate(job, sampling)
            case _:
                yield from self._plain.run(job)

    def step(self) -> None:
        """The lab's jobs do their own steps, so that the worker's rotation counts them."""
        self._plain.step()

    def batched_jobs(self) -> Collection[int]:
        return self._plain.batched_jobs()

    def wake(self) -> None:
        self._plain.threads = self.threads

    def close(self) -> None:
        self._plain.close()

    @cached_property
    def _outputs(self) -> set[str]:
        """The points of the heads and the MLPs that this model has."""
        assert self._points
        blocks = range(self.info.layers)
        points = [*map(self._points.heads, blocks), *map(self._points.mlp, blocks)]
        return self._context(False).present(points, self.threads)

    @cached_property
    def _inspector(self) -> Inspector:
        return self._parts.open_inspector(lambda: self.threads)

    def _capabilities(self) -> set[Capability]:
        capabilities = {Capability.REPEATABLE}
        if self._parts.adapters:
            capabilities.add(Capability.LORA)
        if self._points:
            capabilities |= {Capability.STEERING, Capability.ABLATE, Capability.HIDDEN_STATES}
        if self._points and not self._parts.model.recurrent:
            capabilities.add(Capability.PATCHING)
        return capabilities

    def _generate(self, job: Job, sampling: Sampling) -> JobSteps:
        edits = self._edits(sampling)
        # Flash attention is quicker, but how it rounds depends on the number of threads.
        context = self._context(self._parts.flash and not sampling.repeatable)
        key = (job.visitor, sampling.steering, sampling.lora, sampling.ablate)
        ticket = self._answers.join(job.visitor)
        try:
            yield from wait_at(self._answers, ticket, WAITING)
            # A repeatable answer must not find a prefix that was evaluated in other chunks, nor leave one.
            runner = None if sampling.repeatable else self._idle.pop(key, None)
            runner = runner or self._parts.make_runner(AdaptedDecoder(context, edits))
            runner.threads = self.threads
            yield from self._answer(job, runner, ticket, None if sampling.repeatable else key)
        finally:
            self._answers.leave(ticket)

    def _answer(self, job: Job, runner: TextRunner, ticket: Ticket, key: Hashable | None) -> JobSteps:
        """Afterwards the runner is kept under `key`, unless a step of it has failed."""
        try:
            with closing(runner.run(job)) as steps:
                for event in steps:
                    yield event
                    if event is not None:
                        continue
                    if not ticket.is_inside:
                        runner.vacate()
                        yield from wait_at(self._answers, ticket, WAITING)
                    self._evict_idle()
                    runner.threads = self.threads
                    runner.step()
        except Exception:
            key = None
            raise
        finally:
            if key is None or self._idle.setdefault(key, runner) is not runner:
                runner.close()

    def _evict_idle(self) -> None:
        while len(self._idle) + len(self._answers.inside) > MAX_ADAPTED:
            self._idle.pop(next(iter(self._idle))).close()

    def _edits(self, sampling: Sampling) -> list[Edit]:
        """Those that a request asks for, once each is known to fit the model."""
        for steering in sampling.steering:
            self._inspector.check_layers([steering.layer])
            if (width := len(steering.vector)) != self.info.width:
                raise WrongWidth(f"The steering vector has width {width}; the model's is {self.info.width}.", width)
        for lora in sampling.lora:
            if lora.name not in self.info.loras:
                choices = ", ".join(self.info.loras)
                raise BadArgument(f"There is no adapter {lora.name[:60]!r}. Choose from: {choices}.", "lora")
        if not self._points:
            return list(sampling.lora)
        self._check_components(map(Component.named, sampling.ablate), "ablate")
        ablation = ablate(sampling.ablate, self._points, self.info.heads)
        return [*sampling.lora, *steer(sampling.steering, self._points), *ablation]

    def _check_components(self, components: Iterable[Component], argument: str) -> None:
        assert self._points
        blocks, heads = self.info.layers, self.info.heads
        for component in components:
            if component.block >= blocks or (component.head or 0) >= heads:
                ranges = f"this model's blocks run from 0 to {blocks - 1}, and its heads from 0 to {heads - 1}"
                raise BadArgument(f"There is no {component}: {ranges}.", argument)
            if self._points.output(component) not in self._outputs:
                lacked = "single MLP" if component.head is None else "attention heads"
                raise BadArgument(f"Block {component.block} of this model has no {lacked}.", argument)

    def _inspect(self, request: Inspection[Any], visitor: str) -> JobSteps:
        edits = self._edits(request.edits)
        if isinstance(request, Patch) and request.by == "mlp":
            self._check_components((Component(block, None) for block in range(self.info.layers)), "by")
        prompts = yield from self._parts.prompts.read(request.prompts, visitor, lambda: self.threads)
        yield from through(self._inspections, visitor, WAITING, partial(self._watch, request, prompts, edits))

    def _watch(self, request: Inspection[Any], prompts: list[list[Span]], edits: list[Edit]) -> JobSteps:
        assert self._points
        context = self._context(False)
        with ExitStack() as stack:
            passes = [ForwardPass(spans, context, self._points, edits, lambda: self.threads) for spans in prompts]
            yield from self._inspector.inspect(request, [stack.enter_context(closing(each)) for each in passes])
