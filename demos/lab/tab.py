"""The lab's block, and the actions that assets/js/lab calls."""

import asyncio
import base64
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import replace
from pathlib import Path

from typing_extensions import TypedDict

from demos.lab import guide
from demos.lab.endpoint import add_endpoint
from demos.lab.recipe import python_for
from demos.lab.session import LabSession
from demos.lab.setup import FIELDS, LabSetup, View, open_setup, save_setup
from demos.lab.views.report import report
from demos.ui.actions import Upload
from demos.ui.runs import Run
from demos.ui.scripts import scripted_block
from demos.ui.status import loading
from demos.ui.widgets import model_choices
from demos.web.work import work_on
from engines import Progress, Quartet, QuartetError
from engines.internal import MEGABYTE, BadArgument, Capability, Model

# The form's field for each argument of the engine's that it names differently.
FIELD_OF = {"target": "other_prompt", "answers": "source_answer", "other": "beside"}


class Offer(TypedDict):
    examples: list[guide.GuidedExample]
    first: LabSetup
    views: dict[str, Sequence[View]]  # by field: those that read it


class ModelChoice(TypedDict):
    name: str
    label: str
    layers: int  # 0 until it has loaded
    loras: Sequence[str]


class Frame(TypedDict, total=False):
    """What has changed in a run."""

    progress: Progress
    html: str
    error: str
    field: str  # that the error is about
    python: str
    report: str


class Opened(TypedDict):
    setup: LabSetup
    files: dict[str, str]  # in base64
    hint: str


def build(quartet: Quartet) -> None:
    tab = _Tab(quartet)
    examples = [replace(each, setup=tab.on_its_model(each.setup)) for each in guide.examples(quartet.settings)]
    first = examples[0].setup if examples else tab.on_its_model(guide.TEXT_EXAMPLES[0].setup)
    offer = Offer(examples=examples, first=first, views={name: LabSetup.views_of(name) for name in FIELDS})
    actions: dict[str, Callable[..., object]] = {
        "models": tab.choices,
        "run": tab.run,
        "save": tab.save,
        "open": tab.open,
    }
    scripted_block("lab", "lab/main.js", quartet, actions=actions, setup=offer, html_template="")
    add_endpoint(quartet)


class _Tab:
    def __init__(self, quartet: Quartet) -> None:
        self._quartet = quartet
        self._limits = quartet.settings.limits

    def choices(self) -> list[ModelChoice]:
        models = self._models()
        choices = []
        for model, (label, name) in zip(models, model_choices(models), strict=True):
            info = model.info
            if info and info.precision not in label:
                label += f":{info.precision}"
            choices.append(
                ModelChoice(name=name, label=label, layers=info.layers if info else 0, loras=info.loras if info else ())
            )
        return choices

    async def run(self, setup: LabSetup, files: dict[str, Upload], sweep: bool, run: Run) -> AsyncIterator[Frame]:
        paths = guide.with_samples({name: Path(path) for name, path in files.items()})
        field = "model"
        session = None
        try:
            models: list[Model] = []
            for field in ("model", "beside") if setup.beside else ("model",):
                models.append(self._quartet.inject.model(getattr(setup, field)))
                async for progress in loading(models[-1]):
                    yield Frame(progress=replace(progress, stage=f"{models[-1].name}: {progress.stage}"))
                await asyncio.to_thread(models[-1].describe)  # raises the cause, if it has failed
            setup = self._suited(setup, models)
            sessions = [LabSession(self._quartet, setup, [model], paths, run) for model in models]
            steps = [(each, getattr(each, "sweep" if sweep else setup.view)) for each in sessions]
            if setup.beside:
                both = LabSession(self._quartet, setup, models, paths, run)
                steps.insert(0, (both, both.divergence))
            shown = ""
            for session, view in steps:
                async for _ in view():
                    html = _sections([each for each, _ in steps])
                    yield Frame(progress=session.progress) | (Frame(html=html) if html != shown else Frame())
                    shown = html
        except QuartetError as error:
            field = session.field if session else field
            if isinstance(error, BadArgument):
                field = FIELD_OF.get(error.argument, error.argument)
            yield Frame(error=str(error), field=field)
            return
        html = _sections([each for each, _ in steps])
        python = await asyncio.to_thread(python_for, setup, models, paths, sweep=sweep)
        yield Frame(html=html, python=python, report=report(setup, html, python))

    async def save(self, setup: LabSetup, files: dict[str, Upload]) -> str:
        paths = {name: Path(path) for name, path in files.items()}
        size = sum(path.stat().st_size for path in paths.values()) * 4 // 3  # as base64
        self._limits.check("body_mb", size / MEGABYTE, "The experiment would take {} MB")
        return await work_on(size, lambda: save_setup(setup, paths).decode())

    async def open(self, path: Upload) -> Opened:
        size = Path(path).stat().st_size
        self._limits.check("body_mb", size / MEGABYTE, "The file has {} MB")
        return await work_on(size, lambda: self._opened(Path(path)))

    def on_its_model(self, setup: LabSetup) -> LabSetup:
        """With its own models if those are here, and else with the first that suits it."""
        models = self._models()
        named = [model for model in models if model.name == setup.model]
        seeing = [model for model in models if model.spec.role == "vision" and setup.has_picture]
        beside = setup.beside if any(model.name == setup.beside for model in models) else ""
        return replace(setup, model=(named or seeing or models)[0].name, beside=beside)

    def _suited(self, setup: LabSetup, models: Sequence[Model]) -> LabSetup:
        """A base model has no chat template."""
        is_base = any(model.describe().base_model for model in models)
        return replace(setup, raw=True) if is_base and setup.raw is None else setup

    def _opened(self, path: Path) -> Opened:
        saved, files = open_setup(path.read_bytes(), self._limits)
        setup = self.on_its_model(saved)
        hints = []
        if setup.model != saved.model:
            hints.append(f"It was saved for {saved.model}, which is not here. It runs on {setup.model}.")
        if setup.beside != saved.beside:
            hints.append(f"Its second model, {saved.beside}, is not here.")
        encoded = {name: base64.b64encode(data).decode() for name, data in files.items()}
        return Opened(setup=setup, files=encoded, hint=" ".join(hints))

    def _models(self) -> list[Model]:
        """Those that may take rows. If none does, all stay, so that a run says why."""
        models = self._quartet.inject.models
        usable = [model for model in models if not model.info or Capability.PROMPT_EMBEDS in model.info.capabilities]
        return usable or models


def _sections(sessions: Sequence[LabSession]) -> str:
    return "".join(f"<section>{session.html}</section>" for session in sessions if session.html)
