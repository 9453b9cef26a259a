"""The page: a heading, and a tab for each kind of model that is configured."""

from typing import Any

import gradio as gr

from demos import chat, lab, speech, vision
from demos.ui.widgets import ASSETS, PRIVATE_EVENT
from engines import Quartet

HEADING = """
<header class="masthead">
  <span class="mark" aria-hidden="true"><i></i><i></i><i></i><i></i></span>
  <h1>Quartet</h1>
  <p>Small models that talk, listen, look and take vectors.</p>
</header>
"""


def build_page(quartet: Quartet) -> gr.Blocks:
    settings = quartet.settings
    page = gr.Blocks(title="Quartet", analytics_enabled=False)
    with page:
        gr.HTML(HEADING)
        with gr.Tabs() as tabs:
            if settings.chat:
                with gr.Tab("Chat", id="chat"):
                    message = chat.build(quartet)
            if settings.speech:
                with gr.Tab("Speech", id="speech"):
                    ask, transcript = speech.build(quartet)
            if settings.vision:
                with gr.Tab("Vision", id="vision"):
                    vision.build(quartet)
            if settings.chat or settings.vision:
                with gr.Tab("Embedding lab", id="inject"):
                    lab.build(quartet)
        if settings.chat and settings.speech:
            ask.click(_ask_about, transcript, [tabs, message], **PRIVATE_EVENT)
    # The engines have their own queue, which is fair and batches; Gradio's would only stand in front of it.
    page.queue(default_concurrency_limit=None, max_size=4 * settings.limits.queue_depth)
    # Left alone, Gradio polls its empty queue every millisecond: a tenth of a core, taken from the models.
    page._queue.sleep_when_free, page._queue.progress_update_sleep_when_free = 0.04, 0.5
    return page


def theme_options() -> dict[str, Any]:
    """Arguments of `launch` that style the page. The fonts are the visitor's own, so nothing is fetched."""
    theme = gr.themes.Base(
        primary_hue="teal",
        secondary_hue="teal",
        neutral_hue="stone",
        radius_size="lg",
        font=[gr.themes.Font(name) for name in ("ui-sans-serif", "system-ui", "sans-serif")],
        font_mono=[gr.themes.Font(name) for name in ("ui-monospace", "monospace")],
    ).set(
        body_background_fill="*neutral_50",
        body_text_color_subdued="*neutral_500",
        button_primary_background_fill="*primary_700",
        button_primary_background_fill_hover="*primary_600",
        button_primary_background_fill_dark="*primary_700",
        color_accent="*primary_600",
    )
    return {
        "theme": theme,
        "css_paths": sorted(ASSETS.glob("css/*.css")),
        "head": f"<script>{(ASSETS / 'js/page.js').read_text(encoding='utf-8')}</script>",
        "favicon_path": ASSETS / "icon.svg",
    }


def _ask_about(transcript: str) -> tuple[gr.Tabs, str]:
    return gr.Tabs(selected="chat"), f"Here is a transcript:\n\n{transcript}\n\nWhat is it about?"
