"""The chat tab's layout, and what each of its controls does.

The browser holds the conversation and sends it with every action, so a restart of the server loses nothing.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import gradio as gr

from demos.chat.controls import Controls
from demos.chat.conversation import Conversation, from_json, load
from demos.chat.endpoint import add_endpoint
from demos.chat.models import model_panel, names
from demos.ui.answers import probabilities_html, report_html
from demos.ui.markup import as_typed
from demos.ui.runs import Runs, shown_errors
from demos.ui.status import model_status
from demos.ui.widgets import BUSY, IDLE, PRIVATE_EVENT, Form, Updates, conversation_view, current_page, scripted_html
from engines import MEGABYTE, Message, Quartet, QuartetError, Reply, Segment, decode_text

EXAMPLES = (
    "What is the capital of Australia?",
    "How do I reverse a string in Python?",
    "Explain in two sentences why the sky is blue.",
    "Give me three tips for a job interview.",
)
# Gradio reloads the page after any break in the connection, which would empty the message box.
KEEP_DRAFT = "(text) => { sessionStorage.setItem('quartet.draft', text); }"
KEPT_DRAFT = "(text) => text || (sessionStorage.getItem('quartet.draft') ?? '')"


def build(quartet: Quartet) -> gr.Textbox:
    """Returns the message box, for other tabs to fill."""
    return _Tab(quartet).box


class _Tab:
    def __init__(self, quartet: Quartet) -> None:
        self.quartet, self.limits, self.runs = quartet, quartet.settings.limits, Runs()
        self.picker = gr.Dropdown(names(quartet), label="Model", render=False, filterable=False)
        model_status(quartet.chat.model, self.picker)
        with gr.Row(elem_id="chat"):
            with gr.Column(scale=5, min_width=320):
                self._lay_out_conversation()
            with gr.Column(scale=2, min_width=280):
                self._lay_out_side()
        self._connect()
        add_endpoint(quartet, self.runs)

    def _lay_out_conversation(self) -> None:
        examples: list[Any] = [{"text": text} for text in EXAMPLES]
        self.view = conversation_view("Ask anything, or start from an example.", examples, editable="user")
        self.box = gr.Textbox(
            label="Message", show_label=False, placeholder="Type a message", max_lines=8, submit_btn=True
        )
        self.report = gr.HTML()
        self.colours = gr.HTML()
        with gr.Accordion("Dictate", open=False, visible=bool(self.quartet.settings.speech)):
            self.voice = gr.Audio(sources=["microphone"], type="filepath", show_label=False, editable=False)

    def _lay_out_side(self) -> None:
        self.picker.render()
        self.saved = scripted_html("conversations.js", "conversations", html_template="", padding=True)
        self.importer = gr.UploadButton("Import a conversation", size="sm", elem_id="import")
        with gr.Accordion("Settings", open=False):
            self.system = gr.Textbox(label="System prompt", placeholder="Empty uses the model's default", lines=2)
            self.controls = Controls(self.limits)
        model_panel(self.quartet, self.picker, self.controls)

    def _connect(self) -> None:
        form: set[Any] = {self.saved, self.box, self.system, self.picker, *self.controls.by_name.values()}
        outputs = [self.saved, self.view, self.box, self.system, self.report, self.colours]
        for trigger, handler in (
            (self.box.submit, self.send),
            (self.view.example_select, self.send_example),
            (self.view.retry, self.retry),
            (self.view.edit, self.edit),
            (self.view.undo, self.undo),
            (self.view.clear, self.clear),
            (self.saved.select, self.open),
        ):
            trigger(handler, form, outputs, **PRIVATE_EVENT)
        self.box.change(None, self.box, js=KEEP_DRAFT, **PRIVATE_EVENT)
        current_page().load(None, self.box, self.box, js=KEPT_DRAFT, **PRIVATE_EVENT)
        self.box.stop(self.runs.stop, **PRIVATE_EVENT)
        self.importer.upload(self.import_file, self.importer, outputs, **PRIVATE_EVENT)
        self.voice.stop_recording(self.dictate, [self.voice, self.box], [self.voice, self.box], **PRIVATE_EVENT)

    async def send(self, form: Form, request: gr.Request) -> Updates:
        typed = form[self.box] or ""
        if not typed.strip():
            yield {self.box: gr.skip()}
            return
        async for update in self._answer(self._held(form).plus(Message("user", typed)), form, request, clear=True):
            yield update

    async def send_example(self, form: Form, request: gr.Request, event: gr.SelectData) -> Updates:
        async for update in self._answer(self._held(form).plus(Message("user", event.value["text"])), form, request):
            yield update

    async def retry(self, form: Form, request: gr.Request) -> Updates:
        held = self._held(form)
        with shown_errors():
            asked = held.before(held.question_at(len(held.turns)) + 1)
        async for update in self._answer(asked, form, request):
            yield update

    async def edit(self, form: Form, request: gr.Request, event: gr.EditData) -> Updates:
        index = event.index if isinstance(event.index, int) else event.index[0]
        asked = self._held(form).before(index).plus(Message("user", as_typed(str(event.value))))
        async for update in self._answer(asked, form, request):
            yield update

    def undo(self, form: Form) -> Form:
        held = self._held(form)
        with shown_errors():
            index = held.question_at(len(held.turns))
        typed = "\n".join(filter(None, (held.turns[index].text, form[self.box])))
        return self._show(held.before(index)) | {self.box: typed}

    def clear(self, form: Form) -> Form:
        return self._show(Conversation())

    def open(self, form: Form) -> Form:
        with shown_errors():
            chosen = load(form[self.saved], self.limits)
        return self._show(chosen) | ({self.system: chosen.system} if chosen.turns else {})

    def import_file(self, path: str) -> Form:
        with shown_errors():
            self.limits.check("body_mb", Path(path).stat().st_size / MEGABYTE, "The file has {} MB")
            text = decode_text(Path(path).read_bytes())
            # Under a new id, so that it cannot overwrite a saved conversation that has since gone on.
            imported = replace(load(text, self.limits) if text else from_json(None), id=Conversation().id)
        return self._show(imported) | {self.system: imported.system}

    async def dictate(self, path: str | None, typed: str, request: gr.Request) -> tuple[None, str]:
        heard = [typed or ""]
        with self.runs.begin(request) as run:
            if path:
                async for events in run.follow(self.quartet.speech.transcribe(path, visitor=run.visitor)):
                    heard += [event.text for event in events if isinstance(event, Segment)]
        return None, " ".join(filter(None, map(str.strip, heard)))

    async def _answer(self, asked: Conversation, form: Form, request: gr.Request, *, clear: bool = False) -> Updates:
        reply = Reply()
        with self.runs.begin(request) as run:
            try:
                model = self.quartet.chat.model(form[self.picker])
                sampling = self.controls.sampling(form, model.info.features if model.info else None)
                stream = self.quartet.chat.stream(
                    asked.prompt(), sampling, model=model.name, trim=True, visitor=run.visitor
                )
                batches = run.follow(stream)
                box = BUSY | ({"value": ""} if clear else {})
                yield self._show(asked) | {self.box: box, self.report: report_html(reply, model)}
                async for events in batches:
                    shown = _answered(asked, reply.add(events)).shown()
                    yield {self.view: shown, self.report: report_html(reply, model)}
            except QuartetError:
                # With no answer to keep, everything goes back to how it was, the typed text included.
                back = _answered(asked, reply) if reply.text else self._held(form)
                typed = {} if reply.text else {"value": form[self.box] or ("" if clear else _edited(asked, back))}
                yield self._show(back) | {self.box: IDLE | typed}
                raise
            yield self._show(_answered(asked, reply)) | {
                self.box: dict(IDLE),
                self.report: report_html(reply, model, stopped=run.stopped),
                self.colours: probabilities_html(reply),
            }

    def _held(self, form: Form) -> Conversation:
        with shown_errors():
            return replace(load(form[self.saved], self.limits), system=form[self.system] or "")

    def _show(self, conversation: Conversation) -> Form:
        return {self.saved: conversation.dump(), self.view: conversation.shown(), self.report: "", self.colours: ""}


def _answered(asked: Conversation, reply: Reply) -> Conversation:
    """Even an empty answer takes its turn: many templates insist that the roles alternate."""
    return asked.plus(Message("assistant", reply.text))


def _edited(asked: Conversation, held: Conversation) -> str:
    """The wording of a failed edit, which exists nowhere else."""
    return "" if asked.turns[-1] in held.turns else asked.turns[-1].text
