"""The speech tab: one block of HTML, run by assets/js/speech/, and the functions that it calls here."""

from collections.abc import Callable
from pathlib import Path

import gradio as gr
from engines.internal import LANGUAGES, MAX_SPEAKERS, SpeechExample

from demos.speech.calls import server_function
from demos.speech.documents import Documents
from demos.speech.endpoint import add_endpoint
from demos.speech.files import FileJobs
from demos.speech.live import LiveJobs
from demos.speech.recordings import Recordings
from demos.ui.scripts import bundle
from demos.ui.status import model_status
from demos.ui.widgets import ASSETS, EXAMPLE_FILES
from engines import Quartet

EXAMPLES = (
    SpeechExample(EXAMPLE_FILES / "speech.wav", "A short note"),
    SpeechExample(EXAMPLE_FILES / "speech-meeting.mp3", "A meeting"),
)


def build(quartet: Quartet) -> None:
    """Add the tab's contents to the open `gr.Blocks`."""
    settings = quartet.settings
    examples = EXAMPLES if settings.examples.speech is None else settings.examples.speech
    model_status(quartet.speech.model)
    gr.HTML(
        html_template=(ASSETS / "html/speech.html").read_text(encoding="utf-8"),
        js_on_load=bundle(ASSETS / "js/speech/main.js"),
        server_functions=_server_functions(quartet, [example.file for example in examples]),
        apply_default_css=False,
        elem_id="speech",
        # The script's `props`.
        languages=sorted(LANGUAGES.items(), key=lambda entry: entry[1]),
        examples=[example.label or example.file.stem for example in examples],
        maxSpeakers=MAX_SPEAKERS,
        uploadMb=settings.limits.upload_mb,
        canAsk="chat" in settings.shown_tabs,
    )
    add_endpoint(quartet.speech)


def _server_functions(quartet: Quartet, examples: list[Path]) -> list[Callable[..., object]]:
    limits = quartet.settings.limits
    files = FileJobs(quartet.speech, limits)
    live = LiveJobs(quartet.speech, limits)
    recordings = Recordings(quartet.speech, limits, examples)
    documents = Documents(quartet)
    lasting: list[Callable[..., object]] = [
        *(files.features, files.start, files.follow),
        *(live.start_captions, live.hear, live.end_captions),
        *(recordings.has_upload, recordings.example, recordings.playable),
    ]
    conversions = (documents.open_transcript, documents.write_transcript, documents.write_zip)
    return [*map(server_function, lasting), *(server_function(each, stop_on_leaving=True) for each in conversions)]
