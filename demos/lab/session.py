"""One view on one model: ask the engine, and say what to show."""

import asyncio
import base64
import io
import json
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace
from html import escape
from pathlib import Path
from typing import Any, TypeVar

from PIL import Image

from demos.lab.setup import LabSetup
from demos.lab.views import answers
from demos.lab.views.attention import attention_view
from demos.lab.views.divergence import divergence_view
from demos.lab.views.layout import Layout, Parts, as_html, caption, notice
from demos.lab.views.lens import lens_view
from demos.lab.views.patching import patching_view
from demos.lab.views.plots import download_link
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
from engines.internal import SWEEP_STEPS, BadArgument, Model, Position, save_rows, save_steering

T = TypeVar("T")

PICTURE_EDGE = 384


class LabSession:
    """Each view is a method that fills in `html`, and yields whenever there is more to show. The models are loaded."""

    def __init__(
        self, quartet: Quartet, setup: LabSetup, models: Sequence[Model], files: Mapping[str, Path], run: Run
    ) -> None:
        """There is one model, or two for `divergence`."""
        self.html = ""
        self.progress = Progress("Starting")
        self.field = "prompt"  # of the form: the one that the step under way reads
        self._quartet = quartet
        self._lab = quartet.inject
        self._setup = setup
        self._models = models
        self._files = files
        self._run = run
        self._target: dict[str, Any] = {"model": models[0].name, "visitor": run.visitor}
        self._edited: dict[str, Any] = self._target | {"ablate": setup.ablated}
        self._events: list[object] = []  # of the latest step
        self._pictures: dict[str, list[str]] = {}  # by slot, as data URLs
        self._warnings: Parts = []

    async def answers(self) -> AsyncIterator[None]:
        prompt = await self._fill(self._setup.prompt)
        slots = self._all(FilledSlot)
        if not slots:
            labels: Sequence[str] = ("Ablated", "Plain") if self._setup.ablated else ("Answer",)
            async for _ in self._answer(self._lab.compare(prompt.injected, **self._edited), labels):
                yield
            await self._show([answers.texts_html(self._last(Answers), labels), self._carry_button([])])
            return
        labels = ("With the rows", "With the slots left out")
        async for _ in self._answer(self._lab.run(self._setup.experiment(self._files), **self._target), labels):
            yield
        links = [(f"{slot.name[:60]}.npy", save_rows(slot.rows)) for slot in slots]
        parts: Parts = [
            answers.texts_html(self._last(Answers), labels),
            caption(f"With the slots left out, the prompt is “{_text(prompt)}”"),
            answers.chances_plot(self._last(NextTokens)),
            answers.slots_html(slots, self._pictures),
        ]
        await self._show([*parts, _downloads(links)])

    async def sweep(self) -> AsyncIterator[None]:
        self.field = "slots"
        async for _ in self._follow(self._lab.sweep(self._setup.experiment(self._files), **self._target)):
            if points := self._all(SweepPoint):
                await self._show([answers.sweep_plot(points)])
                self.progress = Progress("Sweeping", len(points) / SWEEP_STEPS)
            yield

    async def lens(self) -> AsyncIterator[None]:
        prompt = await self._fill(self._setup.prompt)
        pin = [self._setup.pin] if self._setup.pin else []
        lenses: list[Lens] = []
        for parts in [prompt.injected, prompt.plain] if prompt.slots and prompt.plain else [prompt.injected]:
            async for _ in self._follow(self._lab.lens(parts, pin, **self._edited)):
                yield
            lenses.append(self._last(Lens))
        layout = self._layout(lenses[0].positions, prompt)
        control = lenses[1] if lenses[1:] else None
        await self._show(await asyncio.to_thread(lens_view, lenses[0], layout, self._setup.layer, control))

    async def attention(self) -> AsyncIterator[None]:
        setup = self._setup
        block, head = setup.block_and_head
        prompt = await self._fill(setup.prompt)
        async for _ in self._follow(self._lab.attention(prompt.injected, setup.position, **self._edited)):
            yield
        attention = self._last(Attention)
        layout = self._layout(attention.positions, prompt)
        await self._show(await asyncio.to_thread(attention_view, attention, layout, block, head, setup.ablated))

    async def patching(self) -> AsyncIterator[None]:
        setup = self._setup
        if not setup.other_prompt:
            raise BadArgument("Patching needs another prompt of the same length, with another answer.", "target")
        source = await self._fill(setup.prompt)
        target = await self._fill(setup.other_prompt)
        stream = self._lab.patch(source.injected, target.injected, by=setup.by, answers=setup.answers, **self._edited)
        async for _ in self._follow(stream):
            if self._all(Patching):
                latest = self._last(Patching)
                layouts = self._layout(latest.source, source), self._layout(latest.target, target)
                await self._show(patching_view(latest, *layouts, setup.ablated))
            yield

    async def steering(self) -> AsyncIterator[None]:
        setup = self._setup
        prompt = await self._fill(setup.prompt)
        vectors: list[Steering] = []
        after: Parts = []
        if setup.vector_file:
            vectors = await self._read_vectors()
            after = [_file_was_used(setup, vectors)]
        elif any(setup.examples) or not (setup.lora or setup.ablated):
            self.field = "positive"
            async for _ in self._follow(self._lab.steering_vector(*setup.examples, setup.layer, **self._edited)):
                yield
            vectors = [self._last(Steering)]
            link = f"steering-layer-{setup.layer}.npz", save_steering(vectors[0])
            after = [caption(f"Steered by the examples, at layer {setup.layer}."), _downloads([link])]
        steering = [replace(vector, scale=setup.strength) for vector in vectors]
        self.field = "prompt"
        labels = ("Steered" if steering else "Edited", "Plain")
        async for _ in self._answer(self._lab.compare(prompt.injected, steering, setup.loras, **self._edited), labels):
            yield
        await self._show([answers.texts_html(self._last(Answers), labels), *after, self._carry_button(steering)])

    async def divergence(self) -> AsyncIterator[None]:
        self._lab.check_same_shape(*self._models)
        prompt = await self._fill(self._setup.prompt)
        self._warnings.clear()  # each model's own view shows them
        self.progress = Progress("Comparing the models")
        yield
        try:
            [found] = await self._run.results(self._lab.diverge(prompt.injected, self._models[1].name, **self._edited))
        except BadInput as error:  # each model may still run the view
            await self._show([notice(f"Their states cannot be compared. {error}")])
        else:
            await self._show(divergence_view(found, self._layout(found.first.positions, prompt)))

    async def _show(self, parts: Parts) -> None:
        setup = self._setup
        facts = [" beside ".join(map(named_with_precision, self._models))]
        facts.append("no chat template" if setup.is_raw else "with the chat template")
        facts += [f"ablated: {', '.join(setup.ablated)}"] if setup.ablated else []
        source = " · ".join(facts)
        body = await asyncio.to_thread(as_html, [*self._warnings, *parts], source)
        self.html = f'<p class="source">{escape(source)}</p>{body}'

    async def _follow(self, stream: Stream[Any]) -> AsyncIterator[None]:
        self._events = []
        async for events in self._run.follow(stream):
            self._events += events
            self.progress = next((each for each in reversed(events) if isinstance(each, Progress)), self.progress)
            yield

    async def _answer(self, stream: Stream[Any], labels: Sequence[str]) -> AsyncIterator[None]:
        self.progress = Progress("Answering")
        async for _ in self._follow(stream):
            if self._all(Answers):
                await self._show([answers.texts_html(self._last(Answers), labels)])
            yield

    def _all(self, kind: type[T]) -> list[T]:
        return [event for event in self._events if isinstance(event, kind)]

    def _last(self, kind: type[T]) -> T:
        return self._all(kind)[-1]

    async def _fill(self, prompt: str) -> FilledPrompt:
        self.field = "slots"
        stream = self._lab.fill(self._setup.experiment(self._files, prompt), **self._target)
        self._events = list(await self._run.results(stream))
        slots = self._all(FilledSlot)
        await self._load_pictures(slots)
        self._warnings += [notice(f"Slot {slot.name}: {warning}") for slot in slots for warning in slot.warnings]
        self.field = "prompt"
        return self._last(FilledPrompt)

    async def _load_pictures(self, slots: list[FilledSlot]) -> None:
        names = list({name for slot in slots for name in slot.pictures})
        reading = self._quartet.vision.read([(self._files[name], "low") for name in names], visitor=self._run.visitor)
        previews = [await asyncio.to_thread(_preview, picture) for picture in await self._run.results(reading)]
        for slot in slots:
            self._pictures[slot.name] = [previews[names.index(name)] for name in slot.pictures]

    async def _read_vectors(self) -> list[Steering]:
        self.field = "vector_file"
        name = self._setup.vector_file
        if name not in self._files:
            raise BadInput(f"No file named {name[:80]!r} was added. The files are: {', '.join(self._files)}.")
        return await self._run.results(self._lab.read_steering(self._files[name], self._setup.layer, **self._target))

    def _layout(self, positions: tuple[Position, ...], prompt: FilledPrompt) -> Layout:
        return Layout(positions, prompt.slots, self._pictures)

    def _carry_button(self, steering: list[Steering]) -> str:
        """assets/js/lab/main.js hands its data to the chat tab."""
        setup, [model] = self._setup, self._models
        labels = [f"Steered at strength {setup.strength:g}"] if steering else []
        labels += [f"{lora.name} at {lora.scale:g}" for lora in setup.loras]
        labels += [f"Ablated {', '.join(setup.ablated)}"] if setup.ablated else []
        if not labels or "chat" not in self._quartet.settings.shown_tabs or model not in self._quartet.pool.of("chat"):
            return ""
        edits = write_adaptation(steering, setup.loras, setup.ablated)
        detail = escape(json.dumps({"model": model.name, "label": ", ".join(labels), **edits}))
        return f'<button type="button" class="labelled live" data-steer="{detail}">Chat with these settings</button>'


def named_with_precision(model: Model) -> str:
    precision = model.info.precision if model.info else ""
    return f"{model.name.removesuffix(f':{precision}')} at {precision}" if precision else model.name


def _file_was_used(setup: LabSetup, vectors: Sequence[Steering]) -> str:
    layers = ", ".join(str(vector.layer) for vector in vectors)
    used = f"Steered by the file {setup.vector_file}, at layer {layers}."
    return (
        notice(f"{used} The examples were not used: clear the file's name to use them.")
        if any(setup.examples)
        else caption(used)
    )


def _downloads(files: Sequence[tuple[str, bytes]]) -> str:
    return f'<p class="files">{"".join(download_link(name, name, data) for name, data in files)}</p>'


def _preview(picture: Picture) -> str:
    """Square, as the encoder saw it."""
    buffer = io.BytesIO()
    Image.fromarray(picture.pixels).resize((PICTURE_EDGE, PICTURE_EDGE)).save(buffer, "JPEG", quality=80)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()


def _text(prompt: FilledPrompt) -> str:
    return "".join(each.text if isinstance(each, Message) else str(each) for each in prompt.plain)
