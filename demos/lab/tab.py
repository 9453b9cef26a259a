"""The embedding lab's layout, and what each of its controls does."""

from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr

from demos.lab import guide
from demos.lab.endpoint import add_endpoint
from demos.lab.form import LabForm, layer_range, uploaded, with_samples
from demos.lab.panel import Panel
from demos.lab.recipe import python_for
from demos.lab.session import LabSession, Stopped
from demos.lab.setup import LabSetup, View, open_setup, save_setup
from demos.lab.views.charts import caption
from demos.ui.runs import Runs, shown_errors
from demos.ui.status import model_status
from demos.ui.widgets import PRIVATE_EVENT, Form, Updates, current_page, model_choices
from demos.web.uploads import save_download
from demos.web.work import work_on
from engines import Quartet, QuartetError
from engines.internal import MEGABYTE, Capability, Model

Steps = Callable[[LabSession], AsyncIterator[None]]

STEPS: dict[View, Steps] = {
    "answers": LabSession.answers,
    "lens": LabSession.lens,
    "attention": LabSession.attention,
    "patching": LabSession.patching,
    "steering": LabSession.steering,
}
CLICKABLE = {"pin": str, "position": int, "layer": int, "head": int}  # the fields that a click on a chart may set
# On a narrow screen the findings lie below the form.
INTO_VIEW = (
    "() => { if (innerWidth < 800) document.querySelector('#lab .results').scrollIntoView({ behavior: 'smooth' }); }"
)


def build(quartet: Quartet) -> None:
    _Tab(quartet)


class _Tab:
    def __init__(self, quartet: Quartet) -> None:
        self.quartet = quartet
        self.runs = Runs()
        self._latest: dict[str | None, LabSession] = {}  # by browser session; only it may write to the page
        examples = guide.examples(quartet.settings)
        first = self._on_its_model((examples or guide.TEXT_EXAMPLES)[0].setup)
        self.form = LabForm(first, model_choices(self._models()))
        model_status(quartet.inject.model, self.form.controls["model"], load=False)
        gr.Markdown(guide.INTRODUCTION)
        with gr.Row(elem_classes="example-row"):
            self.examples = {gr.Button(each.label, size="sm", scale=0, min_width=60): each for each in examples}
        with gr.Row(elem_id="lab"):
            with gr.Column(scale=2, min_width=300):
                self._lay_out_form(first.view)
            with gr.Column(scale=3, min_width=320, elem_classes="results"):
                self.panel = Panel(quartet, first.view)
        self._connect()
        add_endpoint(quartet, self.runs)

    def _lay_out_form(self, view: View) -> None:
        self.form.render("view", "prompt", "other_prompt", "slots", "weight", "pin", "layer", "position", "head")
        self.form.render("strength", "positive", "negative", "vector_file", "lora", "lora_strength")
        with gr.Row():
            self.run_button = gr.Button("Run", variant="primary", min_width=60)
            self.sweep_button = gr.Button("Sweep w", min_width=60, visible=view == "answers")
            self.stop_button = gr.Button("Stop", min_width=60)
        self.form.render("model", "raw")
        with gr.Accordion("Formulas and files", open=False):
            gr.Markdown(guide.GUIDE)
            self.form.files.render()
            self.file_names = gr.HTML()
        with gr.Row():
            self.save_button = gr.Button("Save experiment", size="sm", min_width=60)
            self.open_button = gr.UploadButton("Open experiment", size="sm", min_width=60)

    def _connect(self) -> None:
        controls = self.form.controls
        inputs = self.form.inputs
        outputs = [*inputs, *self.panel.outputs, self.panel.hint, self.sweep_button]
        options = {"inputs": inputs, "outputs": outputs, "trigger_mode": "multiple", **PRIVATE_EVENT}
        sliders = [controls[name].release for name in ("weight", "layer", "strength", "lora_strength")]
        entries = [controls[name].submit for name in ("pin", "position", "head")]
        gr.on([self.run_button.click, *sliders, *entries], self.run, **options)
        self.sweep_button.click(self.sweep, **options)
        self.stop_button.click(self.runs.stop, **PRIVATE_EVENT)
        gr.on([controls["view"].input, controls["model"].input], self.rearrange, **options)
        self.panel.html.select(self.apply_click, **options).success(self.run, **options)
        for button, example in self.examples.items():
            shown = button.click(partial(self.show, example.setup, example.hint), None, outputs, **PRIVATE_EVENT)
            shown.success(self.run, **options)
        gr.on(
            [each.click for each in (self.run_button, self.sweep_button, *self.examples)],
            None,
            js=INTO_VIEW,
            **PRIVATE_EVENT,
        )
        self.save_button.click(self.save, **options)
        self.open_button.upload(self.open, self.open_button, outputs, **PRIVATE_EVENT).success(self.run, **options)
        self.form.files.change(_file_names, self.form.files, self.file_names, **PRIVATE_EVENT)
        by_model = [controls["model"], controls["layer"]]
        current_page().load(self.list_models, by_model, by_model, **PRIVATE_EVENT)

    async def run(self, form: Form, request: gr.Request) -> Updates:
        async for update in self._present(form, request, sweep=False):
            yield update

    async def sweep(self, form: Form, request: gr.Request) -> Updates:
        async for update in self._present(form, request, sweep=True):
            yield update

    async def rearrange(self, form: Form, request: gr.Request) -> Form:
        """Findings of another view or model would mislead, so they go."""
        self._latest.pop(request.session_hash, None)
        await self.runs.stop(request)
        with shown_errors():
            setup = self.form.read(form)
            arranged = self.form.arranged(setup, self._model(setup).info)
        return arranged | self.panel.cleared(setup.view) | self._around(setup, hint="")

    def show(self, setup: LabSetup, hint: str) -> Form:
        setup = self._on_its_model(setup)
        return self.form.showing(setup, self._model(setup).info) | self._around(setup, hint)

    def apply_click(self, _: Form, event: gr.EventData) -> Form:
        name, _equals, value = str(getattr(event, "action", "")).partition("=")
        return {self.form.controls[name]: CLICKABLE[name](value)} if name in CLICKABLE else gr.skip()

    async def save(self, form: Form) -> Form:
        with shown_errors():
            files = uploaded(form[self.form.files])
            size = sum(path.stat().st_size for path in files.values()) * 4 // 3  # as base64
            self.quartet.settings.limits.check("body_mb", size / MEGABYTE, "The experiment would take {} MB")
            setup = self.form.read(form)
            return await work_on(size, lambda: self.panel.offering({"experiment.json": save_setup(setup, files)}))

    async def open(self, path: str) -> Form:
        with shown_errors():
            size = Path(path).stat().st_size
            self.quartet.settings.limits.check("body_mb", size / MEGABYTE, "The file has {} MB")
            return await work_on(size, lambda: self._opened(Path(path)))

    def _opened(self, path: Path) -> Form:
        setup, files = open_setup(path.read_bytes(), self.quartet.settings.limits)
        used = self._on_its_model(setup).model
        hint = "" if used == setup.model else f"It was saved for {setup.model}, which is not here. It runs on {used}."
        return self.show(setup, hint) | {self.form.files: [str(save_download(*file)) for file in files.items()]}

    def list_models(self, chosen: str, layer: int) -> tuple[Any, Any]:
        models = self._models()
        model = next((model for model in models if model.name == chosen), models[0])
        picker = gr.update(choices=model_choices(models)) | ({} if model.name == chosen else {"value": model.name})
        return picker, layer_range(layer, model.info)

    async def _present(self, form: Form, request: gr.Request, *, sweep: bool) -> Updates:
        await self.runs.stop(request)
        with self.runs.begin(request) as run:
            setup = self.form.read(form)
            model = self._model(setup)
            files = with_samples(uploaded(form[self.form.files]))
            session = LabSession(self.quartet, setup, files, run)
            python = python_for(setup, model.spec.role, files)
            self._latest[run.session] = session
            try:
                yield self.panel.cleared(None if sweep else setup.view, python) | self.panel.working(session.findings)
                async for _ in (LabSession.sweep if sweep else STEPS[setup.view])(session):
                    if not run.stopped:
                        yield self.panel.working(session.findings)
            except Stopped:
                pass
            except QuartetError:
                yield self.panel.ended(session.findings)
                raise
            finally:
                superseded = self._latest.get(run.session) is not session
                if not superseded:
                    del self._latest[run.session]
            if not superseded:
                yield self.panel.ended(session.findings, stopped=run.stopped) | self.form.arranged(setup, model.info)

    def _around(self, setup: LabSetup, hint: str) -> Form:
        return {
            self.sweep_button: gr.update(visible=setup.view == "answers"),
            self.panel.hint: caption(hint) if hint else "",
        }

    def _model(self, setup: LabSetup) -> Model:
        return self.quartet.inject.model(setup.model)

    def _on_its_model(self, setup: LabSetup) -> LabSetup:
        """With its own model if that is here, and else with the first that suits it."""
        models = self._models()
        named = [model for model in models if model.name == setup.model]
        seeing = [model for model in models if model.spec.role == "vision" and "image(" in setup.slots]
        return replace(setup, model=(named or seeing or models)[0].name)

    def _models(self) -> list[Model]:
        """Those that may take rows. If none does, all stay, so that a run says why."""
        models = self.quartet.pool.of("chat", "vision")
        usable = [model for model in models if not model.info or Capability.PROMPT_EMBEDS in model.info.capabilities]
        return usable or models


def _file_names(paths: list[str] | None) -> str:
    with shown_errors():
        names = uploaded(paths)
    return caption("In formulas these are: " + ", ".join(f'"{name}"' for name in names)) if names else ""
