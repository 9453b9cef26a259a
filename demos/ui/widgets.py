"""Small pieces that several tabs show."""

from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr

from engines import Quartet
from engines.internal import Model

ASSETS = Path(__file__).resolve().parents[2] / "assets"
EXAMPLE_FILES = ASSETS / "examples"

# For events that only keep the page in step: no spinner, and not part of the API.
PRIVATE_EVENT: dict[str, Any] = {"show_progress": "hidden", "api_visibility": "private"}


def current_page() -> gr.Blocks:
    page = gr.context.Context.root_block
    assert page, "tabs are built inside `with gr.Blocks()`"
    return page


def model_choices(models: Sequence[Model]) -> list[tuple[str, str]]:
    """Labels and names. A picker is narrow, so owners are left out unless that makes two labels alike."""
    labels = [model.spec.options.label or model.name.rpartition("/")[2] for model in models]
    named = zip(labels, (model.name for model in models), strict=True)
    return [(label if labels.count(label) == 1 else name, name) for label, name in named]


def label_of(quartet: Quartet, model: Model) -> str:
    """What the page calls a model that answers."""
    labels = {name: label for label, name in model_choices(quartet.pool.of("chat", "vision"))}
    return labels.get(model.name, model.name)


def progress_html(label: str, fraction: float | None) -> str:
    value = "" if fraction is None else f' value="{fraction:.3f}"'
    return f'<div class="working" role="status"><span>{escape(label)}</span><progress{value}></progress></div>'
