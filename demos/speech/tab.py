"""The speech tab: one block of HTML, run by assets/js/speech/, the actions that it calls, and `/transcribe`."""

from collections.abc import Callable, Iterable
from pathlib import Path
from string import Template

import gradio as gr
from typing_extensions import TypedDict

from demos.speech.files import FileJobs
from demos.speech.live import LiveJobs
from demos.speech.recordings import Recordings
from demos.speech.transcript_actions import TranscriptActions
from demos.transcripts import check_format, render
from demos.transcripts.downloads import UNFINISHED
from demos.transcripts.records import VERSION, SavedSegment, SavedTranscript, TranscriptRecord
from demos.ui.runs import Runs
from demos.ui.scripts import scripted_block
from demos.ui.status import model_status
from demos.ui.widgets import ASSETS, EXAMPLE_FILES
from engines import Quartet, Settings, SpeechOptions, Transcript
from engines.internal import LANGUAGES, MAX_SPEAKERS, NO_SPEAKERS, Speech, SpeechExample

EXAMPLES = (
    SpeechExample(EXAMPLE_FILES / "speech.wav", "A short note"),
    SpeechExample(EXAMPLE_FILES / "speech-meeting.mp3", "A meeting"),
)


class SpeechSetup(TypedDict):
    """What the script is given at its start."""

    examples: list[str]  # their labels
    languages: dict[str, str]  # names by code
    blankRecord: TranscriptRecord
    blankLine: SavedSegment
    canAsk: bool  # the page has a Chat tab
    unfinished: str  # the notice of a partial transcript
    noSpeakers: str  # how the notice starts that goes once a speaker is named


def examples_of(settings: Settings) -> tuple[SpeechExample, ...]:
    return EXAMPLES if settings.examples.speech is None else settings.examples.speech


def build(quartet: Quartet) -> None:
    """Add the tab's contents to the open `gr.Blocks`."""
    settings = quartet.settings
    examples = examples_of(settings)
    model_status(quartet.speech.model)
    setup = SpeechSetup(
        examples=[example.label or example.file.stem for example in examples],
        languages=LANGUAGES,
        blankRecord=TranscriptRecord(
            id="0" * 16, version=VERSION, name="", created=0, transcript=SavedTranscript(segments=[])
        ),
        blankLine=SavedSegment(start=0, end=0, text=""),
        canAsk="chat" in settings.shown_tabs,
        unfinished=UNFINISHED.text,
        noSpeakers=NO_SPEAKERS,
    )
    actions = _actions(quartet, [example.file for example in examples])
    scripted_block("speech", "speech/main.js", quartet, actions=actions, setup=setup, html_template=_markup())
    _add_endpoint(quartet.speech)


def _markup() -> str:
    def options(choices: Iterable[tuple[object, str]]) -> str:
        return "".join(f'<option value="{value}">{label}</option>' for value, label in choices)

    return Template((ASSETS / "html/speech.html").read_text(encoding="utf-8")).substitute(
        languages=options(sorted(LANGUAGES.items(), key=lambda entry: entry[1])),
        speaker_counts=options((count, f"Say who speaks, of {count} people") for count in range(2, MAX_SPEAKERS + 1)),
    )


def _actions(quartet: Quartet, examples: list[Path]) -> dict[str, Callable[..., object]]:
    files = FileJobs(quartet.speech, quartet.settings.limits)
    live = LiveJobs(quartet.speech, quartet.settings.limits)
    recordings = Recordings(quartet.speech, examples)
    transcripts = TranscriptActions(quartet)
    actions: list[Callable[..., object]] = [
        *(files.capabilities, files.start, files.follow),
        *(live.hear, live.end_captions),
        *(recordings.example, recordings.playable_copy),
        *(transcripts.edit, transcripts.retime),
        *(transcripts.open_file, transcripts.write_file, transcripts.write_zip, transcripts.as_document),
    ]
    return {action.__name__: action for action in actions}


def _add_endpoint(speech: Speech) -> None:
    """`/transcribe`, for Gradio's clients."""
    runs = Runs()

    async def transcribe(
        audio: str, language: str, translate: bool, prompt: str, response_format: str, request: gr.Request
    ) -> str:
        """Recognise a recording. `response_format` is text, srt, vtt, json, verbose_json or diarized_json."""
        transcript = Transcript()
        with runs.begin(request) as run:
            check_format(response_format or "")
            options = SpeechOptions(language, translate, prompt or "", diarize=response_format == "diarized_json")
            async for events in run.follow(speech.transcribe(audio or "", options, visitor=run.visitor)):
                transcript.add(events)
        return render(transcript, response_format, translated=translate)

    with gr.Group(visible=False):
        arguments = [gr.File(label="audio"), gr.Textbox(""), gr.Checkbox(False), gr.Textbox(""), gr.Textbox("text")]
        gr.Button().click(transcribe, arguments, gr.Textbox(label="transcript"), api_name="transcribe")
