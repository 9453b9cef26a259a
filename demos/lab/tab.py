"""The embedding lab's layout, and what each of its controls does."""

from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr

from demos.lab import findings, guide
from demos.ui.runs import Runs
from demos.ui.status import model_status
from demos.ui.widgets import EXAMPLE_FILES, PRIVATE_EVENT, Form, Updates, current_page, model_choices, progress_html
from demos.web.uploads import save_download
from engines import (
    SWEEP_STEPS,
    Answers,
    Capability,
    Experiment,
    FilledSlot,
    LabExample,
    Model,
    NextTokens,
    Quartet,
    SweepPoint,
    parse_definitions,
    save_rows,
)

FIRST_WEIGHT = 0.7


def build(quartet: Quartet) -> None:
    _Tab(quartet)


class _Tab:
    def __init__(self, quartet: Quartet) -> None:
        self.quartet = quartet
        self.runs = Runs()
        self.picker = gr.Dropdown(model_choices(self._models()), label="Model", render=False, filterable=False)
        model_status(quartet.inject.model, self.picker, load=False)
        gr.Markdown(guide.INTRODUCTION)
        with gr.Row(elem_classes="example-row"):
            examples = guide.examples(quartet.settings)
            self.examples = {gr.Button(each.label, size="sm", scale=0, min_width=60): each for each in examples}
        with gr.Row(elem_id="lab"):
            with gr.Column(scale=2, min_width=300):
                self._lay_out_experiment()
            with gr.Column(scale=3, min_width=320):
                self._lay_out_findings()
        self._connect()

    def _lay_out_experiment(self) -> None:
        first = next(iter(self.examples.values()), guide.TEXT_EXAMPLES[0])
        self.prompt = gr.Textbox(first.prompt, label="Prompt", lines=2)
        self.slots = gr.Textbox(first.slots, label="Slots, one on each line", lines=2, elem_classes="formula")
        self.weight = gr.Slider(0, 1, FIRST_WEIGHT, step=0.01, label="Weight w", buttons=[])
        with gr.Row():
            self.run_button = gr.Button("Run", variant="primary", min_width=60)
            self.sweep_button = gr.Button("Sweep w", min_width=60)
            self.stop_button = gr.Button("Stop", min_width=60)
        self.picker.render()
        self.raw = gr.Checkbox(first.raw, label="Leave out the chat template")
        with gr.Accordion("Formulas and files", open=False):
            gr.Markdown(guide.GUIDE)
            self.files = gr.File(label="Your files", file_count="multiple", height=140)

    def _lay_out_findings(self) -> None:
        self.progress = gr.HTML(visible=False)
        with gr.Row():
            with gr.Column(min_width=240):
                self.injected = gr.Textbox(label="With the rows", lines=3, interactive=False)
                self.injected_chances = gr.HTML()
            with gr.Column(min_width=240):
                self.plain = gr.Textbox(label="With the slots left out", lines=3, interactive=False)
                self.plain_chances = gr.HTML()
        self.plot = gr.HTML()
        self.rows = gr.HTML()
        self.downloads = gr.File(label="Rows as .npy", file_count="multiple", interactive=False, visible=False)

    def _connect(self) -> None:
        fields = [self.picker, self.prompt, self.slots, self.raw]
        form: set[Any] = {*fields, self.weight, self.files}
        self.texts = [self.injected, self.plain, self.injected_chances, self.plain_chances, self.rows]
        outputs = [*self.texts, self.progress, self.plot, self.downloads]
        self.run_button.click(self.run, form, outputs, **PRIVATE_EVENT)
        self.sweep_button.click(self.sweep, form, outputs, **PRIVATE_EVENT)
        self.stop_button.click(self.runs.stop, **PRIVATE_EVENT)
        current_page().load(self.list_models, self.picker, self.picker, **PRIVATE_EVENT)
        for button, example in self.examples.items():
            button.click(partial(self.load_example, example), None, fields, **PRIVATE_EVENT).then(
                self.run, form, outputs, **PRIVATE_EVENT
            )
        with gr.Group(visible=False):
            arguments = [
                gr.Textbox(),
                gr.Textbox(),
                gr.File([], file_count="multiple"),
                gr.Number(0.5),
                gr.Checkbox(False),
                gr.Textbox(""),
            ]
            gr.Button().click(self.inject, arguments, [gr.Textbox(), gr.Textbox()], api_name="inject")

    def list_models(self, chosen: str) -> Any:
        models = self._models()
        kept = any(model.name == chosen for model in models)
        return gr.update(choices=model_choices(models)) | ({} if kept else {"value": models[0].name})

    def load_example(self, example: LabExample) -> tuple[str, str, str, bool]:
        models = self._models()
        seeing = [model for model in models if model.spec.role == "vision" and "image(" in example.slots]
        return (seeing or models)[0].name, example.prompt, example.slots, example.raw

    async def inject(
        self,
        prompt: str,
        slots: str,
        files: list[str] | None,
        weight: float,
        raw: bool,
        model: str,
        request: gr.Request,
    ) -> AsyncIterator[tuple[str, str]]:
        """The answer with the slots filled, and with them left out."""
        with self.runs.begin(request) as run:
            experiment = _experiment(prompt, slots, files, weight, raw)
            async for events in run.follow(self.quartet.inject.run(experiment, model=model, visitor=run.visitor)):
                for answers in [event for event in events if isinstance(event, Answers)][-1:]:
                    yield answers.injected, answers.plain

    async def run(self, form: Form, request: gr.Request) -> Updates:
        await self.runs.stop(request)
        slots: list[FilledSlot] = []
        hidden = {self.plot: "", self.downloads: gr.update(visible=False)}
        with self.runs.begin(request) as run:
            stream = self.quartet.inject.run(self._read(form), model=form[self.picker], visitor=run.visitor)
            batches = run.follow(stream)
            yield dict.fromkeys(self.texts, "") | hidden | self._working("Filling the slots", None)
            async for update in self._until_done(
                self._present(event, slots) async for each in batches for event in each
            ):
                yield update

    async def sweep(self, form: Form, request: gr.Request) -> Updates:
        points: list[SweepPoint] = []
        with self.runs.begin(request) as run:
            stream = self.quartet.inject.sweep(self._read(form), model=form[self.picker], visitor=run.visitor)
            batches = run.follow(stream)
            yield self._working("Finding where the answers part", None)
            async for update in self._until_done(self._plot(each, points) async for each in batches):
                yield update

    async def _until_done(self, updates: Updates) -> Updates:
        """Pass the updates on, then take the progress bar away, after an error too."""
        done = {self.progress: gr.update(visible=False)}
        try:
            async for update in updates:
                yield update
        except Exception:
            yield done
            raise
        yield done

    def _present(self, event: FilledSlot | Answers | NextTokens, slots: list[FilledSlot]) -> Form:
        match event:
            case FilledSlot():
                slots.append(event)
                return {self.rows: findings.slots_html(slots)} | self._working("Answering", None)
            case Answers(injected, plain):
                return {self.injected: injected, self.plain: plain}
            case NextTokens(after, injected, plain):
                paths = [str(save_download(f"{slot.name[:60]}.npy", save_rows(slot.rows))) for slot in slots]
                return {
                    self.injected_chances: findings.chances_html(after, injected),
                    self.plain_chances: findings.chances_html(after, plain),
                    self.downloads: gr.update(value=paths, visible=True),
                }

    def _plot(self, new: list[SweepPoint], points: list[SweepPoint]) -> Form:
        points += new
        return {self.plot: findings.sweep_html(points)} | self._working("Sweeping", len(points) / SWEEP_STEPS)

    def _working(self, label: str, fraction: float | None) -> Form:
        return {self.progress: gr.update(value=progress_html(label, fraction), visible=True)}

    def _models(self) -> list[Model]:
        """Those that may take rows, the lab's own first. If none does, all stay, so that a run says why."""
        own = self.quartet.inject.model()
        models = sorted(self.quartet.pool.of("chat", "vision"), key=lambda model: model is not own)
        return [
            model for model in models if not model.info or Capability.PROMPT_EMBEDS in model.info.features
        ] or models

    def _read(self, form: Form) -> Experiment:
        return _experiment(*(form[field] for field in (self.prompt, self.slots, self.files, self.weight, self.raw)))


def _experiment(prompt: str, slots: str, uploads: list[str] | None, weight: float, raw: bool) -> Experiment:
    paths = [*(EXAMPLE_FILES / name for name in guide.SAMPLE_FILES), *map(Path, uploads or [])]
    files = {path.name: path for path in paths}
    return Experiment(prompt or "", parse_definitions(slots or ""), files, weight or 0, raw)
