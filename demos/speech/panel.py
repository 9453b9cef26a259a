"""The transcript's half of the speech tab, which files and live captions both fill."""

import gradio as gr

from demos.speech import view
from demos.ui.widgets import Form, scripted_html
from engines import Transcript


class Panel:
    def __init__(self, *, can_chat: bool) -> None:
        self._can_chat = can_chat
        self.player = gr.HTML(elem_id="player")
        self.lines = scripted_html("transcript.js", "transcript", value=view.EMPTY)
        self.report, self.downloads = gr.HTML(), gr.HTML()
        self.ask = gr.Button("Ask about this", visible=False)
        self.text = gr.Textbox(visible=False)
        self.outputs = [self.player, self.lines, self.report, self.downloads, self.ask, self.text]

    def cleared(self) -> Form:
        blank = dict.fromkeys((self.player, self.lines, self.report, self.downloads), "")
        return {**blank, self.ask: gr.update(visible=False)}

    def done(self, transcript: Transcript, stem: str, fact: str, *, translated: bool) -> Form:
        """`stem` names the downloads, and `fact` says how the run ended."""
        found = bool(transcript.segments)
        return {
            self.lines: view.segments_html(transcript.segments) or view.EMPTY,
            self.report: view.summary_html(transcript, fact),
            self.downloads: view.downloads_html(transcript, stem, translated) if found else "",
            self.ask: gr.update(visible=found and self._can_chat),
            self.text: transcript.text,
        }
