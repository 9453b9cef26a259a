"""The lab's controls: one for each field of LabSetup, shown in the views that read it."""

import unicodedata
from collections.abc import Iterable
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

import gradio as gr

from demos.lab import guide
from demos.lab.setup import FIELDS, LabSetup, View, read_setup
from demos.ui.widgets import EXAMPLE_FILES, Form
from engines import BadInput
from engines.internal import ModelInfo

VIEWS: dict[View, str] = {
    "answers": "Answers",
    "lens": "Lens",
    "attention": "Attention",
    "patching": "Patching",
    "steering": "Steering",
}
# The other fields are shown in every view.
SHOWN_IN: dict[str, tuple[View, ...]] = {
    "layer": ("lens", "attention", "steering"),
    "pin": ("lens",),
    "position": ("attention",),
    "head": ("attention",),
    "other_prompt": ("patching",),
    **dict.fromkeys(("positive", "negative", "vector_file", "strength", "lora", "lora_strength"), ("steering",)),
}
LORA_FIELDS = ("lora", "lora_strength")
# Until a model has loaded and told its own.
MOST_LAYERS = 32


class LabForm:
    """Makes its controls unrendered, for the tab to place."""

    def __init__(self, first: LabSetup, models: list[tuple[str, str]]) -> None:
        views = [(label, view) for view, label in VIEWS.items()]
        controls: dict[str, tuple[Any, dict[str, Any]]] = {
            "view": (gr.Radio, {"choices": views, "label": "View", "container": False, "elem_classes": "views"}),
            "model": (gr.Dropdown, {"choices": models, "label": "Model", "filterable": False}),
            "prompt": (gr.Textbox, {"label": "Prompt", "max_lines": 8}),
            "other_prompt": (gr.Textbox, {"label": "The prompt to patch into", "max_lines": 8}),
            "slots": (gr.Textbox, {"label": "Slots, one on each line", "lines": 2, "elem_classes": "formula"}),
            "weight": (gr.Slider, _slider("Weight w", 0, 1, 0.01)),
            "raw": (gr.Checkbox, {"label": "Leave out the chat template"}),
            "pin": (gr.Textbox, {"label": "Token to follow, with its space"}),
            "position": (gr.Number, {"label": "Position that looks (-1 is the last)", "precision": 0}),
            "layer": (gr.Slider, _slider("Layer", 0, MOST_LAYERS, 1)),
            "head": (gr.Number, {"label": "Head (0 is their mean)", "precision": 0, "minimum": 0}),
            "strength": (gr.Slider, _slider("Strength", -3, 3, 0.1)),
            "positive": (gr.Textbox, {"label": "Steer toward, one example on each line", "lines": 3, "max_lines": 4}),
            "negative": (gr.Textbox, {"label": "Steer away from", "lines": 3, "max_lines": 4}),
            "vector_file": (gr.Textbox, {"label": "Or the name of a vector's file that you added"}),
            "lora": (gr.Dropdown, {"choices": [("None", "")], "label": "Adapter", "allow_custom_value": True}),
            "lora_strength": (gr.Slider, _slider("Adapter's strength", -2, 2, 0.1)),
        }
        self.controls: dict[str, Any] = {
            name: kind(value=getattr(first, name), visible=_is_shown(name, first.view, None), render=False, **options)
            for name, (kind, options) in controls.items()
        }
        self.files = gr.File(label="Your files", file_count="multiple", height=140, render=False)
        self.inputs: set[Any] = {*self.controls.values(), self.files}

    def render(self, *names: str) -> None:
        for name in names:
            self.controls[name].render()

    def read(self, form: Form) -> LabSetup:
        return read_setup({name: form[self.controls[name]] for name in FIELDS})

    def showing(self, setup: LabSetup, info: ModelInfo | None) -> Form:
        """Updates that put `setup` in the controls."""
        arranged = self.arranged(setup, info)
        return {
            self.controls[name]: {"value": value} | arranged[self.controls[name]]
            for name, value in asdict(setup).items()
        }

    def arranged(self, setup: LabSetup, info: ModelInfo | None) -> Form:
        """Updates that suit the controls to the setup's view and to a model. Only a layer that it lacks is changed."""
        updates = {name: gr.update(visible=_is_shown(name, setup.view, info)) for name in self.controls}
        updates["layer"] |= layer_range(setup.layer, info)
        if info:
            updates["lora"]["choices"] = [("None", ""), *((name, name) for name in info.loras)]
        return {self.controls[name]: update for name, update in updates.items()}


def layer_range(layer: int, info: ModelInfo | None) -> dict[str, Any]:
    """An update for the slider. Its value is lowered with its maximum, since Gradio refuses a form that is past it."""
    last = info.layers if info and info.layers else max(layer, MOST_LAYERS)
    return gr.update(maximum=last, value=last) if layer > last else gr.update(maximum=last)


def uploaded(paths: Iterable[str] | None) -> dict[str, Path]:
    """By the names that formulas use. Of two files with one name, the second becomes `name (2)`."""
    files: dict[str, Path] = {}
    for path in map(Path, paths or ()):
        if not path.is_file():
            raise BadInput(f"{path.name} is no longer there. Uploads are removed after a while; add it again.")
        stem = unicodedata.normalize("NFC", path.stem)  # macOS hands over accents as separate characters
        names = (f"{stem} ({number}){path.suffix}" if number > 1 else stem + path.suffix for number in count(1))
        files[next(name for name in names if name not in files)] = path
    return files


def with_samples(files: dict[str, Path]) -> dict[str, Path]:
    return {name: EXAMPLE_FILES / name for name in guide.SAMPLE_FILES} | files


def _is_shown(name: str, view: View, info: ModelInfo | None) -> bool:
    if name in LORA_FIELDS and not (info and info.loras):
        return False
    return view in SHOWN_IN.get(name, (view,))


def _slider(label: str, lowest: float, highest: float, step: float) -> dict[str, Any]:
    return {"label": label, "minimum": lowest, "maximum": highest, "step": step, "buttons": []}
