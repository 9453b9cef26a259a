"""The page: a heading, and the tabs that the settings or a program ask for."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import gradio as gr
from gradio.block_function import BlockFunction

from demos import chat, lab, speech, vision
from demos.page.masthead import masthead
from demos.ui.runs import shown_errors
from demos.ui.widgets import current_page
from engines import BadInput, Quartet
from engines.internal import Tab

TabBuilders = Mapping[str, Callable[[Quartet], object]]  # by label: what adds the tab's components

TABS: dict[Tab, tuple[str, Callable[[Quartet], object]]] = {
    "chat": ("Chat", chat.build),
    "speech": ("Speech", speech.build),
    "vision": ("Vision", vision.build),
    "lab": ("Embedding lab", lab.build),
}


class QuartetPage(gr.Blocks):
    """Where a function of the owner's lets an error of the engines through, the visitor is shown its cause."""

    async def call_function(self, *arguments: Any, **options: Any) -> Any:
        with shown_errors():
            return await super().call_function(*arguments, **options)


def build_page(quartet: Quartet, tabs: TabBuilders | None = None) -> gr.Blocks:
    settings = quartet.settings
    if tabs is None:
        tabs = {TABS[name][0]: partial(add_tab, name) for name in settings.shown_tabs}
    _check(tabs)
    page = QuartetPage(title=settings.title, analytics_enabled=False)
    with page:
        masthead(settings)
        _lay_out(tabs, quartet)
    page.queue(max_size=4 * settings.limits.queue_depth)
    # Left alone, Gradio polls its empty queue every millisecond: a tenth of a core, taken from the models.
    page._queue.sleep_when_free = 0.04
    page._queue.progress_update_sleep_when_free = 0.5
    return page


def add_tab(name: Tab, quartet: Quartet) -> list[BlockFunction]:
    """Add the contents of one of Quartet's tabs to the page that is open. Gives its events."""
    page = current_page()
    earlier = set(page.fns)
    _, build = TABS[name]
    build(quartet)
    events = [event for number, event in page.fns.items() if number not in earlier]
    # Gradio would run one of each event at a time. The engines have their own queue, which is fair and batches.
    for event in events:
        if event.concurrency_limit == "default":
            event.concurrency_limit = None
    return events


def _check(tabs: object) -> None:
    """A finished `gr.Blocks` is callable too, but it has put its files outside the server's folder."""
    if not isinstance(tabs, Mapping) or any(not callable(add) or isinstance(add, gr.Blocks) for add in tabs.values()):
        raise BadInput('`tabs` maps each label to a function that adds its components, as in {"Chat": chat_tab}.')


def _lay_out(tabs: TabBuilders, quartet: Quartet) -> None:
    if len(tabs) == 1:
        [add] = tabs.values()
        add(quartet)
        return
    with gr.Tabs():
        for label, add in tabs.items():
            with gr.Tab(label):
                add(quartet)
