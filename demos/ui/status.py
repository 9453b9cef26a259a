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


def model_status(find: Callable[[], Model]) -> None:
    """The page is only updated while the model loads."""
    with gr.Row(elem_classes="model-status", visible=False) as row:
        banner = gr.HTML()
        retry = gr.Button("Retry", size="sm", scale=0, visible=False)
    # Short requests, since a stream would hold one of a browser's six connections through a long download.
    timer = gr.Timer(POLL_SECONDS, active=False)

    def report() -> tuple[Any, ...]:
        with shown_errors():
            model = find()
        status = model.status
        failed = gr.Button(visible=status.state == "failed")
        return gr.Row(visible=bool(status.detail)), _banner(model), failed, gr.Timer(active=status.state == "loading")

    def start() -> tuple[Any, ...]:
        with shown_errors():
            find().start()
        return report()

    def visit() -> tuple[Any, ...]:
        with shown_errors():
            find().start_if_due()
        return report()

    options = {"outputs": [row, banner, retry, timer], "queue": False, **PRIVATE_EVENT}
    current_page().load(visit, **options)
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
