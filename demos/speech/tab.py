"""The speech tab's layout, and what each of its controls does."""

import time
from pathlib import Path
from typing import Any

import gradio as gr
from starlette.concurrency import run_in_threadpool

from demos.runs import Runs, shown_errors
from demos.speech import view
from demos.status import model_status
from demos.transcripts import check_format, render
from demos.visitors import visitor_of
from demos.widgets import ASSETS, QUIET, Form, Updates, current_page
from engines import Quartet, QuartetError, Segment, SpeechOptions, Transcript
from engines.captions import Captions
from engines.languages import LANGUAGES

EXAMPLES = {"A short note": "speech.wav", "A meeting": "speech-meeting.mp3"}
BEAMS = 5
CHUNK_SECONDS = 0.5


def build(quartet: Quartet) -> tuple[gr.Button, gr.Textbox]:
    """Returns the "Ask about this" button and the transcript's text, for the page to connect to the chat tab."""
    tab = _Tab(quartet)
    return tab.ask, tab.text


class _Tab:
    def __init__(self, quartet: Quartet) -> None:
        self.speech, self.limits, self.runs = quartet.speech, quartet.settings.limits, Runs()
        self.can_chat = bool(quartet.settings.chat)
        self.captions, self.source = gr.State(), gr.State()
        model_status(self.speech.model)
        with gr.Row(elem_id="speech"):
            with gr.Column(scale=2, min_width=300):
                self._lay_out_input()
            with gr.Column(scale=3, min_width=320):
                self._lay_out_transcript()
        self._connect()

    def _lay_out_input(self) -> None:
        microphone: dict[str, Any] = {"sources": ["microphone"], "type": "filepath", "show_label": False}
        with gr.Tabs():
            with gr.Tab("File"):
                self.file = gr.File(label="Audio or video", height=170)
            with gr.Tab("Record"):
                self.recorder = gr.Audio(**microphone, editable=False, elem_id="recorder")
            with gr.Tab("Live captions"):
                self.live = gr.Audio(**microphone, streaming=True, elem_id="live")
        with gr.Row(elem_classes="example-row"):
            self.examples = {gr.Button(label, size="sm", scale=0, min_width=60): f for label, f in EXAMPLES.items()}
        with gr.Row():
            self.again = gr.Button("Transcribe", variant="primary", min_width=60)
            self.stop = gr.Button("Stop", min_width=60)
        with gr.Accordion("Language and options", open=False):
            languages = [("Detect", ""), *sorted((name, code) for code, name in LANGUAGES.items())]
            self.controls = {
                "language": gr.Dropdown(languages, value="", label="Language"),
                "translate": gr.Checkbox(label="Translate to English"),
                "prompt": gr.Textbox(label="Names and terms to expect", placeholder="Kubernetes, Ngozi, mRNA"),
                "beam_size": gr.Radio([("Greedy", 1), ("Beam search, slower", BEAMS)], value=1, label="Search"),
            }

    def _lay_out_transcript(self) -> None:
        self.player = gr.HTML(elem_id="player")
        script = (ASSETS / "transcript.js").read_text(encoding="utf-8")
        self.lines = gr.HTML(
            view.EMPTY, js_on_load=script, elem_id="transcript", container=True, apply_default_css=False
        )
        self.report, self.downloads = gr.HTML(), gr.HTML()
        self.ask = gr.Button("Ask about this", visible=False)
        self.text = gr.Textbox(visible=False)

    def _connect(self) -> None:
        options: set[Any] = set(self.controls.values())
        outputs = [self.player, self.lines, self.report, self.downloads, self.ask, self.text, self.captions]
        choices = [
            self.file.upload(lambda path: path, self.file, self.source, **QUIET),
            self.recorder.stop_recording(lambda path: path, self.recorder, self.source, **QUIET),
        ]
        for button, name in self.examples.items():
            choices.append(button.click(lambda name=name: str(ASSETS / name), None, self.source, **QUIET))
        for chosen in choices:
            chosen.then(self.run, {self.source, *options}, outputs, trigger_mode="multiple", **QUIET)
        self.again.click(self.run, {self.source, *options}, outputs, **QUIET)
        self.stop.click(self.runs.stop, **QUIET)
        self.live.start_recording(self.begin_captions, options, outputs, **QUIET)
        self.live.stream(self.caption, [self.live, self.captions], self.lines, stream_every=CHUNK_SECONDS, **QUIET)
        self.live.stop_recording(self.end_captions, {self.captions, *options}, outputs, **QUIET)
        current_page().load(self.show_options, None, list(self.controls.values()), **QUIET)
        with gr.Group(visible=False):
            arguments = [
                gr.File(label="audio"),
                gr.Textbox(""),
                gr.Checkbox(False),
                gr.Textbox(""),
                gr.Textbox("text"),
            ]
            gr.Button().click(self.transcribe, arguments, gr.Textbox(label="transcript"), api_name="transcribe")

    async def transcribe(
        self, audio: str, language: str, translate: bool, prompt: str, response_format: str, request: gr.Request
    ) -> str:
        """Recognise a recording. `response_format` is text, srt, vtt, json or verbose_json."""
        transcript = Transcript()
        with self.runs.begin(request) as run:
            check_format(response_format or "")
            options = SpeechOptions(language, translate, prompt or "")
            async for events in run.follow(self.speech.transcribe(audio or "", options, visitor=run.visitor)):
                transcript.add(events)
        return render(transcript, response_format, translated=translate)

    async def run(self, form: Form, request: gr.Request) -> Updates:
        if not (path := form[self.source]):
            raise gr.Error("Add a file, make a recording or choose an example first.", print_exception=False)
        await self.runs.stop(request)
        transcript, lines, began = Transcript(), "", time.perf_counter()
        with self.runs.begin(request) as run:
            batches = run.follow(self.speech.transcribe(path, self._options(form), visitor=run.visitor))
            yield self._cleared() | {self.player: view.player_html(path), self.report: view.working_html(transcript)}
            try:
                async for events in batches:
                    lines += view.segments_html(event for event in events if isinstance(event, Segment))
                    yield {self.lines: lines, self.report: view.working_html(transcript.add(events))}
            except QuartetError:
                yield self._done(transcript, form, Path(path).stem, "Stopped by an error")
                raise
            done, seconds = transcript.finished, time.perf_counter() - began
            fact = f"{view.clock(done.duration)} of audio in {seconds:.1f} s" if done else "Stopped"
            yield await run_in_threadpool(self._done, transcript, form, Path(path).stem, fact)

    def begin_captions(self, form: Form, request: gr.Request) -> Form:
        with shown_errors():
            captions = Captions(self.speech, self.limits, self._options(form), visitor_of(request.request))
        return self._cleared() | {self.captions: captions, self.lines: view.tentative_html("")}

    def caption(self, chunk: str | None, captions: Captions | None) -> Any:
        if not (chunk and captions):
            return gr.skip()
        with shown_errors():
            captions.hear(Path(chunk))
        return view.segments_html(captions.settled.segments) + view.tentative_html(captions.tentative)

    def end_captions(self, form: Form) -> Form:
        if not (captions := form[self.captions]):
            return {self.captions: None}
        with shown_errors():
            captions.finish()
        return self._done(captions.settled, form, "captions") | {self.captions: None}

    def show_options(self) -> list[Any]:
        try:
            features = self.speech.model().describe().features
        except QuartetError:  # the banner says why
            return [gr.skip()] * len(self.controls)
        return [gr.update(visible=name in features) for name in self.controls]

    def _options(self, form: Form) -> SpeechOptions:
        return SpeechOptions(**{name: form[control] for name, control in self.controls.items() if form[control]})

    def _cleared(self) -> Form:
        blank = dict.fromkeys((self.player, self.lines, self.report, self.downloads), "")
        return {**blank, self.ask: gr.update(visible=False)}

    def _done(self, transcript: Transcript, form: Form, stem: str, *facts: str) -> Form:
        found, translated = bool(transcript.segments), form[self.controls["translate"]]
        return {
            self.lines: view.segments_html(transcript.segments) or view.EMPTY,
            self.report: view.summary_html(transcript, *facts),
            self.downloads: view.downloads_html(transcript, stem, translated) if found else "",
            self.ask: gr.update(visible=found and self.can_chat),
            self.text: transcript.text,
        }
