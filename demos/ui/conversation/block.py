"""The block that holds a conversation, with its script, its styles and its actions."""

from functools import partial
from pathlib import Path

from gradio.route_utils import BUILD_PATH_LIB
from pydantic import BaseModel

from demos.ui.conversation import comparison, files, models, talk, voting
from demos.ui.conversation.read_aloud import read_aloud
from demos.ui.conversation.tab import ConversationTab, Example
from demos.ui.scripts import scripted_block
from demos.ui.widgets import ASSETS
from engines import BadInput, Quartet

THUMBNAIL_EDGE = 160  # pixels


class ShownExample(BaseModel):
    text: str
    file_name: str = ""
    thumbnail: str = ""


class Setup(BaseModel):
    """What the script starts from."""

    tab: str
    examples: list[ShownExample]
    model: models.ModelView
    voting: voting.VotingSetup
    dictation: bool
    talk: bool
    voice: bool
    katex_script: str
    katex_styles: str


def conversation_block(quartet: Quartet, tab: ConversationTab) -> None:
    """It brings all that it needs, so it works in any `gr.Blocks`."""
    quartet.pool.find(None, tab.name)  # refuse a tab that has no model
    votes = voting.voting_of(quartet)
    setup = Setup(
        tab=tab.name,
        examples=[_shown_example(quartet, example) for example in tab.examples],
        model=models.model_view(quartet, tab),
        voting=voting.voting_setup(quartet, tab),
        dictation=bool(quartet.settings.speech),
        voice=bool(quartet.voice.names),
        talk=bool(tab.name == "chat" and quartet.settings.speech and quartet.voice.names),
        katex_script=_gradio_asset("katex-*.js"),
        katex_styles=_gradio_asset("katex-*.css"),
    )
    sheets = [ASSETS / "css/widgets.css", *sorted(ASSETS.glob("css/conversation/*.css"))]
    styles = "\n".join(sheet.read_text(encoding="utf-8") for sheet in sheets)
    scripted_block(
        tab.name,
        "conversation/main.js",
        quartet,
        actions={
            "answer": partial(voting.sealed_answer, quartet, tab),
            "compare": partial(comparison.compare, quartet, tab),
            "vote": votes.cast,
            "results": votes.results,
            "pairs": votes.pairs,
            "read": partial(files.read, quartet),
            "read_example": partial(files.read_example, quartet, tab),
            "prepare": partial(files.prepare, quartet, tab),
            "render_page": partial(files.render_page, quartet),
            "import": partial(files.import_conversation, quartet),
            "dictate": partial(files.dictate, quartet),
            "read_aloud": partial(read_aloud, quartet),
            "prepare_talk": partial(talk.prepare_talk, quartet),
            "answer_aloud": partial(talk.answer_aloud, quartet, tab),
            "render": partial(talk.render, quartet),
            "model": partial(models.report, quartet, tab),
            "load": partial(models.load, quartet),
        },
        setup=setup.model_dump(mode="json"),
        html_template="",
        head=f"<style>{styles}</style>",
    )


def _gradio_asset(pattern: str) -> str:
    """The path under which Gradio serves a file of its own page. The name holds a hash of its content."""
    (file,) = Path(BUILD_PATH_LIB).glob(pattern)
    return f"/assets/{file.name}"


def _shown_example(quartet: Quartet, example: Example) -> ShownExample:
    if not example.file:
        return ShownExample(text=example.text)
    return ShownExample(text=example.text, file_name=example.file.name, thumbnail=_thumbnail(quartet, example.file))


def _thumbnail(quartet: Quartet, file: Path) -> str:
    """Empty for an example that is a document, or that cannot be read. The cause is shown when it is tried."""
    try:
        return files.picture_url(quartet.vision.load(file), THUMBNAIL_EDGE)
    except BadInput:
        return ""
