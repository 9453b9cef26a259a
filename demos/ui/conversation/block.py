"""The block that holds a conversation, with its script, its styles and its endpoint."""

import json
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.route_utils import BUILD_PATH_LIB

from demos.ui.conversation import answers, files, models
from demos.ui.conversation.calls import Action, add_endpoint
from demos.ui.conversation.tab import ConversationTab, Example
from demos.ui.scripts import bundle
from demos.ui.widgets import ASSETS
from engines import BadInput, Quartet

ACTIONS: dict[str, Action] = {
    "answer": answers.answer,
    "read": files.read,
    "prepare": files.prepare,
    "import": files.import_conversation,
    "dictate": files.dictate,
    "models": models.report,
    "load": models.load,
}
THUMBNAIL_EDGE = 160  # pixels


def conversation_block(quartet: Quartet, tab: ConversationTab) -> None:
    """It brings all that it needs, so it works in any `gr.Blocks`."""
    quartet.pool.find(None, tab.name)  # refuse a tab that has no model
    endpoint = f"{tab.name}_page"
    setup = {
        "tab": tab.name,
        "endpoint": endpoint,
        "welcome": tab.welcome,
        "placeholder": tab.placeholder,
        "examples": [_shown_example(quartet, example) for example in tab.examples],
        "known": models.known_models(quartet, tab),
        "dictation": bool(quartet.settings.speech),
        "upload_mb": quartet.settings.limits.upload_mb,
        "katex": {"script": _gradio_asset("katex-*.js"), "styles": _gradio_asset("katex-*.css")},
    }
    sheets = [ASSETS / "css/widgets.css", *sorted(ASSETS.glob("css/conversation/*.css"))]
    styles = "\n".join(sheet.read_text(encoding="utf-8") for sheet in sheets)
    gr.HTML(
        html_template="",
        js_on_load=bundle(ASSETS / "js/conversation/main.js"),
        head=f"<style>{styles}</style>",
        apply_default_css=False,
        elem_id=tab.name,
        setup=json.dumps(setup),
    )
    add_endpoint(quartet, tab, endpoint, ACTIONS)


def _gradio_asset(pattern: str) -> str:
    """The path under which Gradio serves a file of its own page. The name holds a hash of its content."""
    (file,) = Path(BUILD_PATH_LIB).glob(pattern)
    return f"/assets/{file.name}"


def _shown_example(quartet: Quartet, example: Example) -> dict[str, Any]:
    if not example.picture:
        return {"text": example.text}
    return {"text": example.text, "file": example.picture.name, "thumbnail": _thumbnail(quartet, example.picture)}


def _thumbnail(quartet: Quartet, file: Path) -> str:
    """Empty for an example that is a document, or that cannot be read. The cause is shown when it is tried."""
    try:
        return files.picture_url(quartet.vision.load(file), THUMBNAIL_EDGE)
    except BadInput:
        return ""
