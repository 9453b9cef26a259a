"""`/transcribe`, for Gradio's clients."""

import gradio as gr
from engines.internal import Speech

from demos.transcripts import check_format, render
from demos.ui.runs import Runs
from engines import SpeechOptions, Transcript


def add_endpoint(speech: Speech) -> None:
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
