"""One run of an experiment for the page: ask the engine, and say what to show."""

import base64
import io
import json
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field, replace
from html import escape
from pathlib import Path
from typing import Any, TypeVar

from PIL import Image
from starlette.concurrency import run_in_threadpool

from demos.lab.setup import LabSetup
from demos.lab.views import answers
from demos.lab.views.attention import attention_html
from demos.lab.views.charts import Layout, caption
from demos.lab.views.lens import lens_html
from demos.lab.views.patching import patching_html
from demos.ui.runs import Run
from demos.web.adaptation import write_adaptation
from engines import (
    Answers,
    Attention,
    BadInput,
    FilledPrompt,
    FilledSlot,
    Lens,
    Message,
    NextTokens,
    Patching,
    Picture,
    Progress,
    Quartet,
    Steering,
    Stream,
    SweepPoint,
)
from engines.internal import SWEEP_STEPS, Position, save_rows

T = TypeVar("T")

PICTURE_EDGE = 384


class Stopped(Exception):
    """The visitor stopped the run before a step had its result."""


@dataclass
class Findings:
    """What the page shows so far."""

    progress: Progress | None = None
    answers: Answers | None = None
    html: str = ""
    downloads: dict[str, bytes] = field(default_factory=dict)


class LabSession:
    """Each view is a method that fills in `findings`, and yields whenever there is more to show."""

    def __init__(self, quartet: Quartet, setup: LabSetup, files: Mapping[str, Path], run: Run) -> None:
        self.findings = Findings(Progress("Starting"))
        self._quartet = quartet
        self._lab = quartet.inject
        self._setup = setup
        self._files = files
        self._run = run
        self._target: dict[str, Any] = {"model": setup.model, "visitor": run.visitor}
        self._events: list[object] = []  # of the latest step
        self._pictures: dict[str, list[str]] = {}  # by slot, as data URLs

    async def answers(self) -> AsyncIterator[None]:
        experiment = self._setup.experiment(self._files)
        async for _ in self._follow(self._lab.fill(experiment, **self._target)):
            yield
        slots = self._all(FilledSlot)
        plain = _text(self._last(FilledPrompt))
        await self._load_pictures(slots)
        if slots:
            self.findings.html = answers.slots_html(slots, self._pictures)
        async for _ in self._follow(self._lab.run(experiment, **self._target)):
            yield
        control = caption(f"With the slots left out, the prompt is “{plain}”")
        self.findings.html = control + answers.chances_html(self._last(NextTokens)) + self.findings.html
        self.findings.downloads = {f"{slot.name[:60]}.npy": save_rows(slot.rows) for slot in slots}

    async def sweep(self) -> AsyncIterator[None]:
        async for _ in self._follow(self._lab.sweep(self._setup.experiment(self._files), **self._target)):
            if points := self._all(SweepPoint):
                self.findings.html = answers.sweep_html(points)
                self.findings.progress = Progress("Sweeping", len(points) / SWEEP_STEPS)
            yield

    async def lens(self) -> AsyncIterator[None]:
        prompt = await self._fill(self._setup.prompt)
        pin = [self._setup.pin] if self._setup.pin else []
        async for _ in self._follow(self._lab.lens(prompt.injected, pin, **self._target)):
            yield
        lens = self._last(Lens)
        control = None
        if prompt.slots and prompt.plain:
            async for _ in self._follow(self._lab.lens(prompt.plain, pin, **self._target)):
                yield
            control = self._last(Lens), Layout(self._last(Lens).positions, (), {})
        self.findings.html += lens_html(lens, self._layout(lens.positions, prompt), self._setup.layer, control)

    async def attention(self) -> AsyncIterator[None]:
        prompt = await self._fill(self._setup.prompt)
        async for _ in self._follow(self._lab.attention(prompt.injected, self._setup.position, **self._target)):
            yield
        attention = self._last(Attention)
        layout = self._layout(attention.positions, prompt)
        self.findings.html += attention_html(attention, layout, self._setup.layer, self._setup.head)

    async def patching(self) -> AsyncIterator[None]:
        if not self._setup.other_prompt:
            raise BadInput("Patching needs another prompt of the same length, which goes on with another word.")
        source = await self._fill(self._setup.prompt)
        target = await self._fill(self._setup.other_prompt)
        warnings = self.findings.html
        self.findings.progress = Progress("Patching, from the last position back")
        async for _ in self._follow(self._lab.patch(source.injected, target.injected, **self._target)):
            if self._all(Patching):
                latest = self._last(Patching)
                layouts = self._layout(latest.source, source), self._layout(latest.target, target)
                self.findings.html = warnings + patching_html(latest, *layouts)
            yield

    async def steering(self) -> AsyncIterator[None]:
        setup = self._setup
        prompt = await self._fill(setup.prompt)
        vectors: list[Steering] = []
        if setup.vector_file:
            vectors = await self._results(self._read_vectors())
        elif any(setup.examples) or not setup.lora:
            async for _ in self._follow(self._lab.steering_vector(*setup.examples, setup.layer, **self._target)):
                yield
            vectors = [self._last(Steering)]
            self.findings.downloads = {f"steering-layer-{setup.layer}.npy": save_rows(vectors[0].vector)}
        steering = [replace(vector, scale=setup.strength) for vector in vectors]
        async for _ in self._follow(self._lab.compare(prompt.injected, steering, setup.loras, **self._target)):
            yield
        if "chat" in self._quartet.settings.shown_tabs and self._lab.model(setup.model).spec.role == "chat":
            self.findings.html += _carry_button(setup, steering)

    async def _follow(self, stream: Stream[Any]) -> AsyncIterator[None]:
        """Keep a step's events, and show those that need no more than their own values."""
        self._events = []
        async for events in self._run.follow(stream):
            self._events += events
            for event in events:
                if isinstance(event, Progress):
                    self.findings.progress = event
                if isinstance(event, Answers):
                    self.findings.answers = event
                    self.findings.progress = Progress("Answering")
            yield
        if self._run.stopped:
            raise Stopped

    async def _results(self, stream: Stream[T]) -> list[T]:
        results = await self._run.results(stream)
        if self._run.stopped:
            raise Stopped
        return results

    def _all(self, kind: type[T]) -> list[T]:
        return [event for event in self._events if isinstance(event, kind)]

    def _last(self, kind: type[T]) -> T:
        return self._all(kind)[-1]

    async def _fill(self, prompt: str) -> FilledPrompt:
        async for _ in self._follow(self._lab.fill(self._setup.experiment(self._files, prompt), **self._target)):
            pass
        await self._load_pictures(self._all(FilledSlot))
        self.findings.html += answers.warnings_html(self._all(FilledSlot))
        return self._last(FilledPrompt)

    async def _load_pictures(self, slots: list[FilledSlot]) -> None:
        names = list({name for slot in slots for name in slot.pictures})
        reading = self._quartet.vision.read([(self._files[name], "low") for name in names], visitor=self._run.visitor)
        previews = [await run_in_threadpool(_preview, picture) for picture in await self._results(reading)]
        for slot in slots:
            self._pictures[slot.name] = [previews[names.index(name)] for name in slot.pictures]

    def _read_vectors(self) -> Stream[Steering]:
        name = self._setup.vector_file
        if name not in self._files:
            raise BadInput(f"No file named {name[:80]!r} was added. The files are: {', '.join(self._files)}.")
        return self._lab.read_steering(self._files[name], self._setup.layer, **self._target)

    def _layout(self, positions: tuple[Position, ...], prompt: FilledPrompt) -> Layout:
        return Layout(positions, prompt.slots, self._pictures)


def _preview(picture: Picture) -> str:
    """Square, as the encoder saw it."""
    buffer = io.BytesIO()
    Image.fromarray(picture.pixels).resize((PICTURE_EDGE, PICTURE_EDGE)).save(buffer, "JPEG", quality=80)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()


def _text(prompt: FilledPrompt) -> str:
    return "".join(each.text if isinstance(each, Message) else str(each) for each in prompt.plain)


def _carry_button(setup: LabSetup, steering: list[Steering]) -> str:
    """assets/js/lab.js hands its data to the chat tab."""
    labels = [f"Steered at strength {setup.strength:g}"] if steering else []
    labels += [f"{lora.name} at {lora.scale:g}" for lora in setup.loras]
    detail = {"model": setup.model, "label": ", ".join(labels), **write_adaptation(steering, setup.loras)}
    return f'<button class="carry" data-steer="{escape(json.dumps(detail))}">Chat with these settings</button>'
