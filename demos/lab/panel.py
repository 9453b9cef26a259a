"""The findings' half of the lab."""

from html import escape

import gradio as gr

from demos.lab.session import Findings
from demos.lab.setup import View
from demos.ui.scripts import scripted_block
from demos.ui.widgets import Form, progress_html
from demos.web.uploads import save_download
from engines import Quartet

# By view: the labels of the two answers. The other views have none.
ANSWER_LABELS: dict[View, tuple[str, str]] = {
    "answers": ("With the rows", "With the slots left out"),
    "steering": ("Steered", "Plain"),
}
EMPTY = '<p class="placeholder">Press Run, or choose an example.</p>'
CUT = " … (cut off at the length limit)"
STOPPED = " … (stopped)"


class Panel:
    """Shows a session's Findings."""

    def __init__(self, quartet: Quartet, view: View) -> None:
        self.hint = gr.HTML(elem_classes="hint")
        self.progress = gr.HTML()
        with gr.Row(visible=view in ANSWER_LABELS) as self.answers:
            labels = ANSWER_LABELS.get(view, ("", ""))
            self.texts = [gr.Textbox(label=label, lines=3, interactive=False, min_width=240) for label in labels]
        self.html = scripted_block("findings", "lab.js", quartet, value=EMPTY, container=True)
        self.downloads = gr.File(label="Downloads", file_count="multiple", interactive=False, visible=False)
        with gr.Accordion("Repeat it in Python", open=False):
            self.python = gr.HTML(elem_classes="python")
        self.outputs = [self.progress, self.answers, *self.texts, self.html, self.downloads, self.python]

    def cleared(self, view: View | None, python: str = "") -> Form:
        """None is a run that has no answers to show."""
        labels = ANSWER_LABELS.get(view) if view else None
        texts = [gr.update(value="", label=label) for label in labels or ("", "")]
        return dict(zip(self.texts, texts, strict=True)) | {
            self.answers: gr.update(visible=bool(labels)),
            self.progress: "",
            self.html: "" if python else EMPTY,
            self.downloads: gr.update(visible=False),
            self.python: f"<pre>{escape(python)}</pre>",
        }

    def working(self, findings: Findings) -> Form:
        progress = findings.progress
        bar = progress_html(progress.stage, progress.fraction) if progress else ""
        return self._answers(findings, "") | {self.progress: bar, self.html: findings.html}

    def ended(self, findings: Findings, *, stopped: bool = False) -> Form:
        updates = self._answers(findings, STOPPED if stopped else "") | {self.html: findings.html}
        updates[self.progress] = '<p class="facts"><span>Stopped</span></p>' if stopped else ""
        if findings.downloads:
            updates |= self.offering(findings.downloads)
        return updates

    def offering(self, files: dict[str, bytes]) -> Form:
        paths = [str(save_download(name, data)) for name, data in files.items()]
        return {self.downloads: gr.update(value=paths, visible=True)}

    def _answers(self, findings: Findings, ending: str) -> Form:
        answers = findings.answers
        if not answers:
            return {}
        first = answers.injected + (CUT if answers.injected_cut else ending)
        second = answers.plain + (CUT if answers.plain_cut else ending)
        return dict(zip(self.texts, (first, second), strict=True))
