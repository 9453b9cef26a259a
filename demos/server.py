"""Putting the page and the routes on a port."""

import gradio as gr

from demos.api import routes
from demos.page import build_page, look
from engines import Quartet


def launch(quartet: Quartet) -> gr.Blocks:
    settings = quartet.settings
    page = build_page(quartet)
    page.launch(
        server_name=settings.host,
        server_port=settings.port,
        share=False,
        prevent_thread_lock=True,
        ssr_mode=False,
        app_kwargs={"routes": routes(quartet)},
        **look(),
    )
    return page
