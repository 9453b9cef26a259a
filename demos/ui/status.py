"""A tab's banner: how its model's start-up is going, or why it failed."""

import asyncio
from collections.abc import AsyncIterator, Callable
from html import escape
from typing import Any

import gradio as gr
from engines.internal import Model

from demos.ui.runs import shown_errors
from demos.ui.widgets import PRIVATE_EVENT, current_page, progress_html

POLL_SECONDS = 0.5


def model_status(find: Callable[..., Model], picker: gr.Dropdown | None = None, *, load: bool = True) -> None:
    """`find` takes the picker's value, if there is a picker. The page is only updated while the model loads.

    With `load=False`, a model on standby is left to start when it is first asked.
    """
    with gr.Row(elem_classes="model-status", visible=False) as row:
        banner = gr.HTML()
        retry = gr.Button("Retry", size="sm", scale=0, visible=False)

    async def watch(*choice: str) -> AsyncIterator[tuple[Any, ...]]:
        with shown_errors():
            model = find(*choice)
            if load and model.status.state != "failed":
                model.start()
        shown = None
        while shown is None or shown.state == "loading":
            if model.status != shown:
                shown = model.status
                yield gr.Row(visible=bool(shown.detail)), _banner(model), gr.Button(visible=shown.state == "failed")
            if shown.state == "loading":
                await asyncio.sleep(POLL_SECONDS)

    def restart(*choice: str) -> None:
        with shown_errors():
            find(*choice).start()

    page = current_page()
    inputs = [picker] if picker else []
    outputs = [row, banner, retry]
    gr.on(
        [page.load, *(each.change for each in inputs)], watch, inputs, outputs, trigger_mode="multiple", **PRIVATE_EVENT
    )
    retry.click(restart, inputs, **PRIVATE_EVENT).then(watch, inputs, outputs, **PRIVATE_EVENT)


def _banner(model: Model) -> str:
    status = model.status
    if status.state == "loading":
        return progress_html(f"{model.name}: {status.detail}", status.fraction)
    lead = f"{model.name} is not available. " if status.state == "failed" else ""
    return f'<p class="notice {status.state}" role="alert">{escape(lead + status.detail)}</p>'
