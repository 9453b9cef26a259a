"""Each tab as a part of someone else's `gr.Blocks`, working under a plain `launch()`."""

from collections.abc import Callable

import gradio as gr
from engines.internal import Tab

from demos import chat, lab, speech, vision
from demos.ui.widgets import ASSETS, current_page
from engines import BadInput, Quartet

WHOLE_PAGE_STYLES = ("page.css", "masthead.css")


def chat_tab(quartet: Quartet) -> None:
    """Add a conversation with the chat models to the `gr.Blocks` that is open."""
    _add("chat", chat.build, quartet)


def speech_tab(quartet: Quartet) -> None:
    """Add speech-to-text to the `gr.Blocks` that is open."""
    _add("speech", speech.build, quartet)


def vision_tab(quartet: Quartet) -> None:
    """Add a conversation about pictures to the `gr.Blocks` that is open."""
    _add("vision", vision.build, quartet)


def lab_tab(quartet: Quartet) -> None:
    """Add the embedding lab to the `gr.Blocks` that is open."""
    _add("lab", lab.build, quartet)


def _add(tab: Tab, build: Callable[[Quartet], object], quartet: Quartet) -> None:
    settings = quartet.settings
    if tab not in settings.shown_tabs:
        raise BadInput(f"These settings have no {tab} tab. Name a model for it, and list it in `tabs` if that is set.")
    page = current_page()
    gr.set_static_paths([ASSETS, *settings.examples.files])
    earlier = set(page.fns)
    gr.HTML(head=_styles(), visible="hidden")
    build(quartet)
    # Gradio would run one of each event at a time. The engines have their own queue, which is fair and batches.
    for number in page.fns.keys() - earlier:
        if page.fns[number].concurrency_limit == "default":
            page.fns[number].concurrency_limit = None


def _styles() -> str:
    """The second copy outranks Gradio's own rules, as the sheets that `launch` is given do."""
    sheets = (path for path in sorted(ASSETS.glob("css/**/*.css")) if path.name not in WHOLE_PAGE_STYLES)
    css = "\n".join(path.read_text(encoding="utf-8") for path in sheets)
    return f"<style>{css}\n.gradio-container.gradio-container .contain {{\n{css}}}</style>"
