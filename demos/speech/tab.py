"""The speech tab's layout, and the transcription of files and recordings."""

import time
from pathlib import Path

import gradio as gr
from starlette.concurrency import run_in_threadpool

from demos.speech import live, view
from demos.speech.controls import Controls
from demos.speech.panel import Panel
from demos.transcripts import check_format, render
from demos.ui.runs import Runs
from demos.ui.status import model_status
from demos.ui.widgets import EXAMPLE_FILES, PRIVATE_EVENT, Form, Updates
from engines import Quartet, QuartetError, Segment, SpeechOptions, Transcript

EXAMPLES = {"A short note": "speech.wav", "A meeting": "speech-meeting.mp3"}


def build(quartet: Quartet) -> tuple[gr.Button, gr.Textbox]:
    """Returns the "Ask about this" button and the transcript's text, for the page to connect to the chat tab."""
    panel = _Tab(quartet).panel
    return panel.ask, panel.text


class _Tab:
    def __init__(self, quartet: Quartet) -> None:
        self.speech, self.runs, self.source = quartet.speech, Runs(), gr.State()
        model_status(self.speech.model)
        with gr.Row(elem_id="speech"):
            with gr.Column(scale=2, min_width=300):
                self._lay_out_input(quartet)
            with gr.Column(scale=3, min_width=320):
                self.panel = Panel(can_chat=bool(quartet.settings.chat))
        self._connect()

    def _lay_out_input(self, quartet: Quartet) -> None:
        with gr.Tabs():
            with gr.Tab("File"):
                self.file = gr.File(label="Audio or video", height=170)
            with gr.Tab("Record"):
                self.recorder = gr.Audio(
                    sources=["microphone"], type="filepath", show_label=False, editable=False, elem_id="recorder"
                )
            with gr.Tab("Live captions"):
                self.live = live.LiveCaptions(quartet)
        with gr.Row(elem_classes="example-row"):
            self.examples = {gr.Button(label, size="sm", scale=0, min_width=60): f for label, f in EXAMPLES.items()}
        with gr.Row():
            self.again = gr.Button("Transcribe", variant="primary", min_width=60)
            self.stop = gr.Button("Stop", min_width=60)
        self.controls = Controls(self.speech.model())

    def _connect(self) -> None:
        inputs, outputs = {self.source, self.live.ticket, *self.controls.inputs}, self.panel.outputs
        choices = [
            self.file.upload(lambda path: path, self.file, self.source, **PRIVATE_EVENT),
            self.recorder.stop_recording(lambda path: path, self.recorder, self.source, **PRIVATE_EVENT),
        ]
        for button, name in self.examples.items():
            choices.append(
                button.click(lambda name=name: str(EXAMPLE_FILES / name), None, self.source, **PRIVATE_EVENT)
            )
        for chosen in choices:
            chosen.then(self.run, inputs, outputs, trigger_mode="multiple", **PRIVATE_EVENT)
        self.again.click(self.run, inputs, outputs, **PRIVATE_EVENT)
        gr.on([self.stop.click, self.live.microphone.start_recording], self.runs.stop, **PRIVATE_EVENT)
        self.stop.click(None, js=live.STOP, **PRIVATE_EVENT)
        self.live.connect(self.controls, self.panel)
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
        panel, transcript, lines, began = self.panel, Transcript(), "", time.perf_counter()
        with self.runs.begin(request) as run:
            self.live.check_ended(form)
            options, stem = self.controls.options(form), Path(path).stem
            batches = run.follow(self.speech.transcribe(path, options, visitor=run.visitor))
            yield panel.cleared() | {panel.player: view.player_html(path), panel.report: view.working_html(transcript)}
            try:
                async for events in batches:
                    lines += view.segments_html(event for event in events if isinstance(event, Segment))
                    yield {panel.lines: lines, panel.report: view.working_html(transcript.add(events))}
            except QuartetError:
                player = {} if transcript.segments else {panel.player: ""}
                yield panel.done(transcript, stem, "Stopped by an error", translated=options.translate) | player
                raise
            done, seconds = transcript.finished, time.perf_counter() - began
            fact = f"{view.clock(done.duration)} of audio in {seconds:.1f} s" if done else "Stopped"
            yield await run_in_threadpool(panel.done, transcript, stem, fact, translated=options.translate)
