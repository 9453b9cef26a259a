"""The lab's action for `gradio_client`. Its arguments stay the same however the page changes."""

import unicodedata
from collections.abc import AsyncIterator, Iterable
from itertools import count
from pathlib import Path

import gradio as gr

from demos.lab.guide import with_samples
from demos.lab.setup import LabSetup
from demos.ui.runs import Runs
from engines import Answers, Quartet


def add_endpoint(quartet: Quartet) -> None:
    runs = Runs()

    async def inject(
        prompt: str, slots: str, files: list[str] | None, weight: float, raw: bool, model: str, request: gr.Request
    ) -> AsyncIterator[tuple[str, str]]:
        """The answer with the slots filled, and with them left out."""
        with runs.begin(request) as run:
            setup = LabSetup(prompt=prompt or "", slots=slots or "", weight=weight or 0, raw=raw)
            stream = quartet.inject.run(
                setup.experiment(with_samples(_by_name(files))), model=model, visitor=run.visitor
            )
            async for events in run.follow(stream):
                if answers := [event for event in events if isinstance(event, Answers)]:
                    yield answers[-1].injected, answers[-1].plain

    with gr.Group(visible=False):
        arguments = [
            gr.Textbox(),
            gr.Textbox(),
            gr.File([], file_count="multiple"),
            gr.Number(0.5),
            gr.Checkbox(False),
            gr.Textbox(""),
        ]
        gr.Button().click(inject, arguments, [gr.Textbox(), gr.Textbox()], api_name="inject")


def _by_name(paths: Iterable[str] | None) -> dict[str, Path]:
    """Of two files with one name, the second becomes `name (2)`."""
    files: dict[str, Path] = {}
    for path in map(Path, paths or ()):
        stem = unicodedata.normalize("NFC", path.stem)  # macOS hands over accents as separate characters
        names = (f"{stem} ({number}){path.suffix}" if number > 1 else stem + path.suffix for number in count(1))
        files[next(name for name in names if name not in files)] = path
    return files
