"""Each tab as a part of someone else's `gr.Blocks`, under a plain `launch()`, or beside their own in `serve`."""

import gradio as gr

from demos.page import QuartetPage, add_tab
from demos.server.guest import guard_at_launch
from demos.ui.widgets import ASSETS, current_page
from engines import BadInput, Quartet
from engines.internal import Tab

WHOLE_PAGE_STYLES = ("page.css", "masthead.css")


def chat_tab(quartet: Quartet) -> None:
    """Add a conversation with the chat models to the `gr.Blocks` that is open."""
    _add("chat", quartet)


def speech_tab(quartet: Quartet) -> None:
    """Add speech-to-text to the `gr.Blocks` that is open."""
    _add("speech", quartet)


def vision_tab(quartet: Quartet) -> None:
    """Add a conversation about pictures to the `gr.Blocks` that is open."""
    _add("vision", quartet)


def lab_tab(quartet: Quartet) -> None:
    """Add the embedding lab to the `gr.Blocks` that is open."""
    _add("lab", quartet)


def _add(tab: Tab, quartet: Quartet) -> None:
    settings = quartet.settings
    if tab not in settings.shown_tabs:
        raise BadInput(f"These settings have no {tab} tab. Name a model for it, and list it in `tabs` if that is set.")
    page = current_page()
    if isinstance(page, QuartetPage):  # which has the styles and the guard
        add_tab(tab, quartet)
        return
    gr.set_static_paths([ASSETS, *settings.examples.files])
    gr.HTML(head=_styles(), visible="hidden")
    guard_at_launch(page, settings, add_tab(tab, quartet))


def _styles() -> str:
    """The second copy outranks Gradio's own rules, as the sheets that `launch` is given do."""
    sheets = (path for path in sorted(ASSETS.glob("css/**/*.css")) if path.name not in WHOLE_PAGE_STYLES)
    css = "\n".join(path.read_text(encoding="utf-8") for path in sheets)
    return f"<style>{css}\n.gradio-container.gradio-container .contain {{\n{css}}}</style>"
