"""Choosing a chat model, and reading its card."""

from html import escape
from typing import Any

import gradio as gr
from starlette.concurrency import run_in_threadpool

from demos.chat.controls import Controls
from demos.ui.runs import shown_errors
from demos.ui.widgets import PRIVATE_EVENT, current_page, model_choices
from demos.web.access import is_owner
from engines import BadInput, HubName, Quartet, QuartetError, parse_hub_name, parse_name


def names(quartet: Quartet) -> list[tuple[str, str]]:
    return model_choices(quartet.pool.of("chat"))


def model_panel(quartet: Quartet, picker: gr.Dropdown, controls: Controls) -> None:
    with gr.Accordion("About this model", open=False):
        card = gr.HTML()
    with gr.Accordion("Load another model", open=False, visible=False) as loader:
        wanted = gr.Textbox(label="Hub model", placeholder="owner/repo or owner/repo:Q4_K_M", submit_btn="Load")

    async def describe(name: str) -> dict[Any, Any]:
        try:
            info = await run_in_threadpool(quartet.chat.model(name).describe)
        except QuartetError:  # the banner says why
            return {card: ""}
        rows = "".join(f"<dt>{escape(label)}</dt><dd>{escape(value)}</dd>" for label, value in info.card)
        return {card: f'<dl class="card">{rows}</dl>', **controls.visibility(info.features)}

    def greet(request: gr.Request) -> tuple[Any, Any]:
        return gr.update(choices=names(quartet)), gr.update(visible=is_owner(quartet.settings, request.request))

    def add(name: str, request: gr.Request) -> tuple[Any, str]:
        with shown_errors():
            if not is_owner(quartet.settings, request.request):
                raise BadInput("Only the owner can load models, on a local start that is not shared.")
            parse_hub_name(name := name.strip())
            if not isinstance(parse_name(name), HubName):
                raise BadInput("That name is also a local path. Give it with --chat instead.")
            for failed in quartet.pool.of("chat"):  # earlier typing mistakes
                if failed.status.state == "failed" and failed.spec.name not in quartet.settings.chat:
                    quartet.pool.remove(failed)
            model = quartet.pool.add(name, "chat")
            return gr.update(choices=names(quartet), value=model.name), ""

    page = current_page()
    page.load(greet, outputs=[picker, loader], **PRIVATE_EVENT)
    gr.on([page.load, picker.change], describe, picker, [card, *controls.by_name.values()], **PRIVATE_EVENT)
    wanted.submit(add, wanted, [picker, wanted], **PRIVATE_EVENT)
