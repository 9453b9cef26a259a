"""A tab's banner: how its model's start-up is going, or why it failed."""

import asyncio
from collections.abc import AsyncIterator, Callable
from html import escape
from typing import Any

import gradio as gr

from demos.ui.runs import shown_errors
from demos.ui.widgets import PRIVATE_EVENT, current_page, progress_html
from engines import Progress
from engines.internal import Model

POLL_SECONDS = 0.5


def model_status(find: Callable[..., Model], picker: gr.Dropdown | None = None, *, load: bool = True) -> None:
    """`find` takes the picker's value, if there is a picker. The page is only updated while the model loads.

    With `load=False`, a model on standby is left to start when it is first asked.
    """
    with gr.Row(elem_classes="model-status", visible=False) as row:
        banner = gr.HTML()
        retry = gr.Button("Retry", size="sm", scale=0, visible=False)
    # Short requests, since a stream would hold one of a browser's six connections through a long download.
    timer = gr.Timer(POLL_SECONDS, active=False)

    def report(*choice: str) -> tuple[Any, ...]:
        with shown_errors():
            model = find(*choice)
        status = model.status
        failed = gr.Button(visible=status.state == "failed")
        return gr.Row(visible=bool(status.detail)), _banner(model), failed, gr.Timer(active=status.state == "loading")

    def start(*choice: str) -> tuple[Any, ...]:
        with shown_errors():
            find(*choice).start()
        return report(*choice)

    def choose(*choice: str) -> tuple[Any, ...]:
        if load:
            with shown_errors():
                find(*choice).start_if_due()
        return report(*choice)

    inputs = [picker] if picker else []
    options = {"inputs": inputs, "outputs": [row, banner, retry, timer], "queue": False, **PRIVATE_EVENT}
    gr.on([current_page().load, *(each.change for each in inputs)], choose, trigger_mode="multiple", **options)
    timer.tick(report, **options)
    retry.click(start, **options)


async def loading(model: Model) -> AsyncIterator[Progress]:
    """Starts a model that has never loaded, and follows it until it is ready or has failed."""
    model.start_if_due()
    while model.info is None and model.status.state == "loading":
        yield Progress(model.status.detail, model.status.fraction)
        await asyncio.sleep(POLL_SECONDS)


def _banner(model: Model) -> str:
    status = model.status
    if status.state == "loading":
        return progress_html(f"{model.name}: {status.detail}", status.fraction)
    lead = f"{model.name} is not available. " if status.state == "failed" else ""
    return f'<p class="notice {status.state}" role="alert">{escape(lead + status.detail)}</p>'
