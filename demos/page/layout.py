"""The page: a heading, and the tabs that the settings ask for."""

from collections.abc import Callable

import gradio as gr
from engines.internal import Tab

from demos import chat, lab, speech, vision
from demos.page.masthead import masthead
from engines import Quartet

TABS: dict[Tab, tuple[str, Callable[[Quartet], object]]] = {
    "chat": ("Chat", chat.build),
    "speech": ("Speech", speech.build),
    "vision": ("Vision", vision.build),
    "lab": ("Embedding lab", lab.build),
}


def build_page(quartet: Quartet) -> gr.Blocks:
    settings = quartet.settings
    page = gr.Blocks(title=settings.title, analytics_enabled=False)
    with page:
        masthead(settings)
        _lay_out_tabs(quartet)
    # The engines have their own queue, which is fair and batches; Gradio's would only stand in front of it.
    page.queue(default_concurrency_limit=None, max_size=4 * settings.limits.queue_depth)
    # Left alone, Gradio polls its empty queue every millisecond: a tenth of a core, taken from the models.
    page._queue.sleep_when_free = 0.04
    page._queue.progress_update_sleep_when_free = 0.5
    return page


def _lay_out_tabs(quartet: Quartet) -> None:
    shown = quartet.settings.shown_tabs
    if len(shown) == 1:
        _, build = TABS[shown[0]]
        build(quartet)
        return
    with gr.Tabs():
        for name in shown:
            label, build = TABS[name]
            # Drawn while it is closed too, so that it hears the other tabs and picks its work up after a reload.
            with gr.Tab(label, id=name, render_children=True):
                build(quartet)
