"""The speech tab's options."""

from typing import Any

import gradio as gr

from demos.ui.widgets import PRIVATE_EVENT, Form, current_page
from engines import LANGUAGES, Model, QuartetError, SpeechOptions

BEAMS = 5


class Controls:
    def __init__(self, model: Model) -> None:
        self._model = model
        with gr.Accordion("Language and options", open=False):
            languages = [("Detect", ""), *sorted((name, code) for code, name in LANGUAGES.items())]
            self._named = {
                "language": gr.Dropdown(languages, value="", label="Language"),
                "translate": gr.Checkbox(label="Translate to English"),
                "prompt": gr.Textbox(label="Names and terms to expect", placeholder="Kubernetes, Ngozi, mRNA"),
                "beam_size": gr.Radio([("Greedy", 1), ("Beam search, slower", BEAMS)], value=1, label="Search"),
            }
        self.inputs: set[Any] = set(self._named.values())
        current_page().load(self._show_honoured, None, list(self._named.values()), **PRIVATE_EVENT)

    def options(self, form: Form) -> SpeechOptions:
        return SpeechOptions(**{name: form[control] for name, control in self._named.items() if form[control]})

    def _show_honoured(self) -> list[Any]:
        try:
            features = self._model.describe().features
        except QuartetError:  # the banner says why
            return [gr.skip()] * len(self._named)
        return [gr.update(visible=name in features) for name in self._named]
